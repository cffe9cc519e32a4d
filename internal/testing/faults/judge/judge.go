package judge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// Check is one of the judge's checks. It is an error, so that [errors.Is] tells which ones failed.
type Check string

// The checks.
const (
	Ledger       Check = "the ledger broke a rule"
	Linearizable Check = "the answers are not linearizable"
	Durable      Check = "an answer is not in the ledger"
	Expected     Check = "a client got an unexpected answer"
	Needless     Check = "a pool froze needlessly"
	Overlap      Check = "workers overlapped"
	Fenced       Check = "a resource took a stale write"
	Whole        Check = "a joint claim was half granted"
	Stopped      Check = "a stop notice was not kept to"
	Clean        Check = "a holder did not have a clean resource to itself"
	Placed       Check = "an agent was given a lease that is not its worker's"
	Capped       Check = "more runners ran than their pool has slots"
	Spent        Check = "a lease was granted under a spent budget"
	Drained      Check = "something was left at the end"
	Used         Check = "a feature was not used"
	Replaced     Check = "the replicas of the first release did not grant, or swept"
	Live         Check = "grants did not flow in time"
	Punctual     Check = "a timeout did not fire on time"
	Retained     Check = "history was swept too early"
	Formats      Check = "the run did not have the formats that it was set up for"
	Metered      Check = "usage differs from a replay of the ledger"
	Progress     Check = "the run made too little progress"
)

// Error implements error.
func (c Check) Error() string { return string(c) }

// Summary is the figures of a run.
type Summary struct {
	Answers map[Answer]int
	// Answered counts the calls that got an answer, and Linearized the steps that the models were given.
	Answered, Linearized, Revisions int
	Grants, Events                  map[string]int
	GrantsByFormat                  map[int]int
	// AcrossUpgrade counts the leases that were live when the store was upgraded.
	AcrossUpgrade int
	// MeteredLeases counts the leases in the reported usage.
	MeteredLeases int
	// Workers counts real worker processes. Writes and StaleWrites are what the resource took and refused.
	Workers, Writes, StaleWrites    int
	MedianRecovery, SlowestRecovery time.Duration
	LatestTimeout                   time.Duration
	Swept                           audit.Swept
	// Visits counts those that were judged.
	Visits, Tasks, MostRunners int
	Uses                       map[audit.Feature]int
	GrantsByReplica            map[string]int
}

// maxFindings keeps one fault from burying the other checks under its repeats.
const maxFindings = 5

type trial struct {
	History
	Summary  Summary
	ledger   *audit.Ledger
	seen     map[int64]Instant
	retained map[string]Instant
	promised map[string]Instant
	findings []error
	counts   map[Check]int
}

// Judge runs every check, and returns the first findings of each.
func Judge(h History) (Summary, error) {
	t := &trial{History: h, ledger: audit.New(), seen: map[int64]Instant{}, counts: map[Check]int{}}
	t.countAnswers()
	t.Ops, t.ledger.Skews = withMembers(h.Ops), h.Setup.Skews
	t.replay()
	t.retained, t.promised = t.retainedUntil(), t.promises()
	t.checkRetention()
	t.checkAnswers()
	t.checkFreezes()
	t.checkSlots()
	t.checkJobs()
	t.checkExactPools()
	t.checkJointClaims()
	t.checkStops()
	t.checkVisits()
	t.checkBudgets()
	t.checkWork()
	t.checkTasks()
	t.checkRunners()
	t.checkLiveness()
	t.checkTimeouts()
	t.checkProgress()
	t.checkUses()
	t.checkNothingLeft()
	t.checkFormats()
	t.checkReleased()
	t.checkUsage()
	return t.Summary, errors.Join(t.findings...)
}

func (t *trial) check(ok bool, check Check, format string, args ...any) {
	if ok {
		return
	}
	t.counts[check]++
	if t.counts[check] <= maxFindings {
		t.findings = append(t.findings, fmt.Errorf("%w: %w", check, fmt.Errorf(format, args...)))
	}
}

func (t *trial) replay() {
	// An empty etcd is at revision 1.
	last := int64(1)
	for _, revision := range t.Revisions {
		t.check(revision.Number == last+1, Ledger, "the record goes from revision %d to %d", last, revision.Number)
		err := t.ledger.Apply(revision.Number, revision.Changes)
		t.check(err == nil, Ledger, "%w", err)
		t.check(revision.Number > t.ReplacedAt || t.ledger.Swept().Commits == 0, Replaced, "history had been swept by revision %d", revision.Number)
		last, t.seen[revision.Number] = revision.Number, revision.Seen
	}
	t.Summary.Revisions, t.Summary.Events = len(t.Revisions), t.ledger.EventCounts()
}

func (t *trial) countAnswers() {
	t.Summary.Answers = map[Answer]int{}
	for _, op := range t.Ops {
		t.Summary.Answers[op.Answer]++
	}
	t.Summary.Answered = len(t.Ops) - t.Summary.Answers[Unknown]
}

func (t *trial) checkAnswers() {
	for _, op := range t.Ops {
		t.check(op.Answer != Unexpected, Expected, "%+v", op)
		t.check(t.stored(op), Durable, "%+v", op)
	}
}

func (t *trial) stored(op Op) bool {
	facts, known := t.ledger.LeaseFacts(op.Lease)
	switch {
	case op.Answer == Held:
		return facts.HeldAt != 0 && facts.Job == op.Job && facts.Slot == op.Slot && facts.Generation == op.Generation && slices.Contains(facts.Fences, op.Fence)
	case op.Answer == Waiting:
		return known
	case op.Answer == Gone:
		return facts.EndedAt != 0
	case op.Answer == Lost:
		return facts.GraceOverAt != 0 || facts.Joint
	case op.Answer == Swept:
		return t.mayBeSwept(op, facts)
	case op.Answer == Done && op.Run != "":
		return t.ledger.RunHad(op.Pool, op.Run, string(op.Kind))
	case op.Answer == Done && op.Kind == End:
		return endedByClient(facts)
	case op.Answer == Done && op.Kind == Fail:
		return facts.QuarantinedAt != 0
	case op.Answer == Done && op.Kind == Revoke:
		return facts.StoppedAt != 0
	case op.Answer == Done && op.Kind == Freeze:
		return slices.ContainsFunc(t.ledger.Freezes(), func(f audit.Freeze) bool { return f.Pool == op.Pool && f.Note == op.Note })
	}
	return true
}

func endedByClient(facts audit.LeaseFacts) bool {
	return facts.Ending == "released" || facts.Ending == "retired" || facts.Reason == "cancelled"
}

func (t *trial) checkLiveness() {
	var times []time.Duration
	for _, recovery := range t.Recoveries {
		t.check(recovery.Took <= t.Setup.RecoverWithin, Live, "it took %s after %s", recovery.Took, recovery.After)
		times = append(times, recovery.Took)
	}
	slices.Sort(times)
	if len(times) > 0 {
		t.Summary.MedianRecovery, t.Summary.SlowestRecovery = times[len(times)/2], times[len(times)-1]
	}
}

func (t *trial) checkTimeouts() {
	for _, timeout := range t.Timeouts {
		t.check(timeout.Late < t.Setup.TimeoutWithin, Punctual, "lease %s was still %s %s after its ttl", timeout.Lease, timeout.State, timeout.Late)
		t.Summary.LatestTimeout = max(t.Summary.LatestTimeout, timeout.Late)
	}
}

func (t *trial) checkProgress() {
	t.Summary.Grants = map[string]int{}
	for _, facts := range t.ledger.AllLeaseFacts() {
		if facts.HeldAt != 0 {
			t.Summary.Grants[facts.Pool]++
		}
	}
	t.check(t.Summary.Answered >= t.Setup.MinOps, Progress, "%d calls were answered, of %d", t.Summary.Answered, t.Setup.MinOps)
	for _, name := range slices.Sorted(maps.Keys(t.Setup.Pools)) {
		enough := t.Setup.Pools[name].Occasional || t.Summary.Grants[name] >= t.Setup.MinGrants
		t.check(enough, Progress, "pool %s admitted %d leases, of %d", name, t.Summary.Grants[name], t.Setup.MinGrants)
	}
}
