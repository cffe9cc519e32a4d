package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// revisions numbers some revisions from 2 on, and has each seen ten seconds after the one before.
func revisions(changes ...[]audit.Change) (all []Revision) {
	for i, c := range changes {
		all = append(all, Revision{Number: int64(2 + i), Seen: time.Duration(i) * 10 * time.Second, Changes: c})
	}
	return all
}

// puts takes keys of the pool "release" and their values, in turn.
func puts(keysAndValues ...string) (changes []audit.Change) {
	for i := 0; i < len(keysAndValues); i += 2 {
		changes = append(changes, audit.Change{Key: "/leasehold/v1/pools/release/" + keysAndValues[i], Value: []byte(keysAndValues[i+1])})
	}
	return changes
}

func verdict(h History) error {
	h.Setup.Pools = setup.Pools
	_, err := Judge(h)
	return err
}

func TestAStopNoticeCutsNoTTLShortAndItsGraceEndsTheRenewals(t *testing.T) {
	// The grace is over at 10 s, and the lease expires at 20 s.
	stopped := revisions(
		puts("leases/x", `{"state":"held","claim":{},"stop":{"reason":"revoked","grace":"10s"}}`),
		puts("leases/x", `{"state":"held","claim":{},"stop":{"reason":"revoked"}}`),
		puts("ended/x", `{"state":"ended","reason":"revoked"}`, "events/1", `{"events":[{"kind":"expired","lease":"x","state":"ended"}]}`),
	)
	renewal := func(at, ttl time.Duration) History {
		return History{Revisions: stopped, Ops: []Op{{Kind: Renew, Answer: Held, Pool: "release", Lease: "x", Call: at, Return: at, TTL: ttl}}}
	}
	assert.NotErrorIs(t, verdict(renewal(9*time.Second, 11*time.Second)), Stopped)
	assert.ErrorIs(t, verdict(renewal(9*time.Second, 12*time.Second)), Stopped)
	assert.ErrorIs(t, verdict(renewal(11*time.Second, time.Second)), Stopped)
}

func TestWhatWasAnsweredOfTroubleHasToBeInTheLedger(t *testing.T) {
	untroubled := revisions(puts("leases/x", `{"state":"held","claim":{}}`))
	troubled := revisions(puts("leases/x", `{"state":"failed","claim":{},"quarantined_for":"worker_unproven","stop":{"reason":"revoked"}}`))
	for _, op := range []Op{told(Revoke, Done, "release", "x"), told(Fail, Done, "release", "x"), told(Renew, Lost, "release", "x")} {
		assert.NotErrorIs(t, verdict(History{Revisions: troubled, Ops: []Op{op}}), Durable, op)
		assert.ErrorIs(t, verdict(History{Revisions: untroubled, Ops: []Op{op}}), Durable, op)
	}
}

func TestAJointClaimIsHeldWhole(t *testing.T) {
	first, member := puts("leases/x", `{"state":"held","claim":{},"members":[{"lease":"y"}]}`), puts("leases/y", `{"state":"held","claim":{"slot":1}}`)
	together := revisions(append(member, first...))
	claim := func(members ...Member) Op {
		return with(held("release", "x", 0, 0, 2), func(op *Op) { op.With = members })
	}
	y := Member{Pool: "a", Lease: "y", Held: true, Claim: Claim{Slot: 1, Fence: 2}}
	assert.NotErrorIs(t, verdict(History{Revisions: together, Ops: script(claim(y))}), Whole)
	assert.ErrorIs(t, verdict(History{Revisions: together, Ops: script(claim())}), Whole)
	assert.ErrorIs(t, verdict(History{Revisions: together, Ops: script(claim(Member{Pool: "a", Lease: "y"}))}), Whole)
	assert.ErrorIs(t, verdict(History{Revisions: revisions(first, member), Ops: script(claim(y))}), Whole)

	y.Pool = "proof"
	assert.NotErrorIs(t, verdict(History{Ops: script(claim(y))}), Linearizable)
	assert.ErrorIs(t, verdict(History{Ops: script(claim(y), held("proof", "z", 1, 1, 7))}), Linearizable, "a member's slot went to another")
}

func TestAHolderMeetsNoFileAndLosesNone(t *testing.T) {
	const inTime, tooLate = 10 * time.Second, time.Hour
	visits := func(all ...Visit) error {
		return verdict(History{Ops: script(held("release", "x", 0, 0, 5), held("release", "y", 0, 1, 7)), Visits: all})
	}
	x, y := Visit{Lease: "x", Wrote: inTime}, Visit{Lease: "y", Wrote: inTime, Met: []string{"x"}}
	assert.ErrorIs(t, visits(x, y), Clean)
	x.Wrote = tooLate
	assert.NotErrorIs(t, visits(x, y), Clean, "a holder that was paused may write after the clean")
	assert.ErrorIs(t, visits(Visit{Lease: "x", Wiped: true, Left: inTime}), Clean)
	assert.NotErrorIs(t, visits(Visit{Lease: "x", Wiped: true, Left: tooLate}), Clean)
}

func TestRunnersAreCountedFromTheirOwnRecords(t *testing.T) {
	runners := func(steps ...RunnerStep) error { return verdict(History{Setup: Setup{RunnerCap: 1}, Runners: steps}) }
	assert.NotErrorIs(t, runners(RunnerStep{1, false}, RunnerStep{1, true}, RunnerStep{2, false}), Capped)
	assert.NotErrorIs(t, runners(RunnerStep{1, false}, RunnerStep{2, false}), Capped, "one that was killed")
	assert.ErrorIs(t, runners(RunnerStep{1, false}, RunnerStep{2, false}, RunnerStep{1, true}), Capped)
}

func TestNothingMayBeLeftInTheLedger(t *testing.T) {
	assert.NotErrorIs(t, verdict(History{Revisions: revisions(puts("slots/0", `{"state":"open"}`))}), Drained)
	for key, value := range map[string]string{
		"leases/x": `{"state":"queued"}`, "slots/0": `{"state":"claimed"}`, "slots/1": `{"state":"open","resource":{"dirty":true}}`, "runners/roster/set/x": "{}",
	} {
		assert.ErrorIs(t, verdict(History{Revisions: revisions(puts(key, value))}), Drained, key)
	}
}

func TestTheFirstReleaseHasToGrantAndMustNotSweep(t *testing.T) {
	granted := revisions(append(puts("leases/x", `{"state":"held","claim":{}}`), audit.Change{Key: "/leasehold/v1/heads/release", Value: []byte(`{"by":"old"}`)}))
	assert.NotErrorIs(t, verdict(History{Setup: Setup{Released: []string{"old"}}, Revisions: granted}), Replaced)
	assert.ErrorIs(t, verdict(History{Setup: Setup{Released: []string{"idle"}}, Revisions: granted}), Replaced)
	assert.NotErrorIs(t, verdict(History{Revisions: sweptLease(0), ReplacedAt: 3}), Replaced)
	assert.ErrorIs(t, verdict(History{Revisions: sweptLease(0), ReplacedAt: 4}), Replaced)
}

func TestASpentBudgetGrantsNothing(t *testing.T) {
	at := func(clock string) string { return `{"at":"2030-01-01T` + clock + `Z"}` }
	const held = `{"state":"held","tenant":"acme","claim":{}}`
	h := History{Revisions: revisions(
		puts("leases/x", held, "events/1", at("10:00:00")),
		puts("ended/x", `{"state":"ended"}`, "events/2", at("11:00:00")),
		puts("leases/y", held, "events/3", at("11:00:01")),
	)}
	under := func(budget time.Duration) error {
		h.Setup.Pools = map[string]Pool{"release": {Budget: budget}}
		_, err := Judge(h)
		return err
	}
	assert.NotErrorIs(t, under(time.Hour+time.Second), Spent)
	assert.ErrorIs(t, under(time.Hour), Spent)
}
