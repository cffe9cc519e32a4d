package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

var (
	seeds = flag.Uint64("seeds", defaultSeeds, "how many schedules to run")
	first = flag.Uint64("first", 1, "the first seed")
	only  = flag.Uint64("seed", 0, "run this one schedule, and print its trace")
)

func TestSchedules(t *testing.T) {
	if *only != 0 {
		require.NoError(t, sim.Run(*only, sim.Options{Trace: func(line string) { fmt.Println(line) }}))
		return
	}
	stats, err := sim.RunMany(*first, *seeds)
	if err != nil {
		t.Fatalf("%v\nreplay it with: go test ./internal/testing/sim -run TestSchedules -seed <that seed>", err)
	}
	faults := 0
	for _, n := range stats.Faults {
		faults += n
	}
	t.Logf("%d schedules, %d faults, %d grants: %+v", *seeds, faults, stats.Events[lease.EventAdmitted], *stats)
	if *seeds >= 1000 {
		assertEverythingHappened(t, stats)
	}
}

// assertEverythingHappened fails a simulation that passes only because it no longer gets anywhere.
func assertEverythingHappened(t *testing.T, stats *sim.Stats) {
	assert.Positive(t, stats.Settled, "settled commits")
	assert.Greater(t, stats.Events[lease.EventAdmitted], 4*int(*seeds), "grants")
	for _, fault := range sim.Faults() {
		assert.Positive(t, stats.Faults[fault], fault)
	}
	for _, milestone := range sim.Milestones() {
		assert.Positive(t, stats.Reached[milestone], milestone)
	}
	for _, outcome := range commit.Outcomes() {
		assert.Positive(t, stats.Outcomes[outcome], outcome)
	}
	for _, kind := range []lease.EventKind{
		lease.EventQueued, lease.EventOffered, lease.EventOfferReturned, lease.EventLapsed, lease.EventResumed, lease.EventRecovered,
		lease.EventFailed, lease.EventWithdrawn, lease.EventReleased, lease.EventRetired, lease.EventExpired, lease.EventAttested,
		lease.EventWorkerChanged, lease.EventFrozen, lease.EventRepaired, lease.EventUnfrozen, lease.EventWorkerRemoved,
		lease.EventRunNamed, lease.EventRunRefused, lease.EventRunStarted, lease.EventRunEnded, lease.EventLaunchFailed,
		lease.EventStopping, lease.EventGraceEnded, lease.EventQuarantined, lease.EventRoomBound, lease.EventRoomUnbound,
		lease.EventBudgetNearlySpent, lease.EventBudgetSpent,
	} {
		assert.Positive(t, stats.Events[kind], kind)
	}
	for _, kind := range []keys.Kind{
		keys.KindEvents, keys.KindEnded, keys.KindReplay, keys.KindAttempt, keys.KindCarried, keys.KindRun, keys.KindWorker, keys.KindSlot,
	} {
		assert.Positive(t, stats.Swept[kind], "swept keys of kind %d", kind)
	}
	for _, reason := range []lease.Reason{
		lease.ReasonPoolFull, lease.ReasonPoolFrozen, lease.ReasonPlatformQuota, lease.ReasonTenantQuota, lease.ReasonReplay, lease.ReasonLeaseEnded,
		lease.ReasonPoolQuota, lease.ReasonClassQuota, lease.ReasonKeyQuota, lease.ReasonProviderCap, lease.ReasonRateLimit, lease.ReasonBudgetSpent,
	} {
		assert.Positive(t, stats.Refusals[reason], reason)
	}
}

func TestTheIndependentAuditAgrees(t *testing.T) {
	for seed := *first; seed < *first+*seeds/10; seed++ {
		ledger, broken := audit.New(), error(nil)
		require.NoError(t, sim.Run(seed, sim.Options{Observe: func(revision store.Revision) {
			changes := make([]audit.Change, len(revision.Changes))
			for i, entry := range revision.Changes {
				changes[i] = audit.Change{Key: string(entry.Key), Value: entry.Value, Deleted: !entry.Exists()}
			}
			broken = errors.Join(broken, ledger.Apply(revision.Number, changes))
		}}))
		require.NoError(t, broken, "seed %d", seed)
		require.Positive(t, ledger.EventCounts()[string(lease.EventConfigApplied)])
	}
}

func TestASeedGivesOneTrace(t *testing.T) {
	trace := func(seed uint64) (lines []string) {
		_ = sim.Run(seed, sim.Options{Trace: func(line string) { lines = append(lines, line) }})
		return lines
	}
	var previous []string
	for seed := range uint64(defaultSeeds / 20) {
		lines := trace(seed)
		require.Equal(t, lines, trace(seed), "seed %d", seed)
		require.NotEqual(t, previous, lines, "seed %d", seed)
		previous = lines
	}
}
