package runners

import (
	"cmp"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// target is all that decides how many runners a set should have.
type target struct {
	// runners are the set's live leases.
	runners []*state.Lease
	// jobs wait for one of the set's runners, or run on one.
	jobs int
	// spares is how many runners to keep ready beyond the jobs, and limit the most to have in all.
	spares, limit int
	// queueBeyond is how many runners may be queued beyond the limit. It matters for a set without a max, whose limit is its
	// pool's size. If that set held every slot, it would otherwise have no waiter when one reopened, and another set would get
	// that slot whatever their weights.
	queueBeyond int
	// othersWaiting counts the jobs of other sets that wait for the room which this one's runners take.
	othersWaiting int
	// room is how many more runners would be granted now, and roomAtMost how many could ever run at once.
	room, roomAtMost int
	// onTrial allows only one runner without a job.
	onTrial bool
}

// change is what it takes to reach a target.
type change struct {
	// forJobs runners are to be asked for and queued if need be. spares are asked for without queueing.
	forJobs, spares int
	// surplus are the runners to stop.
	surplus []*state.Lease
}

// countsForJob reports whether a runner stands for one of its set's jobs, or could take one. A worker that has exited by itself
// still counts until the CI system has told of its job, because until then that job is still counted too.
func countsForJob(l *state.Lease) bool {
	exitedUnreported := l.State == lease.StateHeld && l.Stop == nil && !l.Runner.HasResult()
	return l.RunnerState() != lease.RunnerDone || exitedUnreported
}

// census sorts a set's runners by what can be done with them.
type census struct {
	// queued and unused are in the order in which to stop them. The unused have a slot, and no job.
	queued, unused []*state.Lease
	// holding counts the runners with a slot that count for a job, and busy those of them that are known to have one.
	holding, busy int
	// leaving counts those whose slot is about to be free.
	leaving int
}

func (t target) census() (c census) {
	for _, l := range t.runners {
		runnerState := l.RunnerState()
		switch {
		case runnerState == lease.RunnerQueued:
			c.queued = append(c.queued, l)
		case countsForJob(l):
			c.holding++
			if l.Runner.Job != nil {
				c.busy++
			} else if runnerState != lease.RunnerDone {
				c.unused = append(c.unused, l)
			}
		case l.State == lease.StateHeld:
			c.leaving++
		}
	}
	slices.SortFunc(c.queued, byLeastProgress)
	slices.SortFunc(c.unused, byLeastProgress)
	return c
}

// byLeastProgress puts first the runner that is furthest from being able to take a job.
func byLeastProgress(a, b *state.Lease) int {
	progress := func(l *state.Lease) int {
		switch {
		case l.Launched().Started:
			return 2
		case l.Registered():
			return 1
		default:
			return 0
		}
	}
	return cmp.Or(cmp.Compare(progress(a), progress(b)), cmp.Compare(b.Arrival, a.Arrival))
}

// most returns how many runners may count for a job.
func (t target) most(c census) int {
	if t.onTrial {
		return min(t.limit, c.busy+1)
	}
	return t.limit
}

// change returns the asks and stops that bring the set to its target. It never stops a runner that is known to have a job.
func (t target) change() (to change) {
	c := t.census()
	// The CI system's count may lag behind what it has said of single runners.
	forJobs := min(max(t.jobs, c.busy), t.most(c))
	spares := t.spares
	if t.othersWaiting > 0 {
		// Spares make way for the jobs of other sets, as far as the runners that are leaving anyway do not.
		stillNeeded := max(t.othersWaiting-c.leaving, 0)
		spares = max(min(spares, c.holding-forJobs-stillNeeded), 0)
	}
	inAll := min(forJobs+spares, t.most(c))

	// Jobs above the limit get a queued runner each, but no more of those than the set has slots to give back.
	beyond := 0
	if !t.onTrial && c.holding <= t.limit {
		beyond = min(max(t.jobs-forJobs, 0), t.queueBeyond, c.holding)
	}
	toQueue := max(forJobs+beyond-c.holding, 0)
	tooManyQueued, tooManyHolding := max(len(c.queued)-toQueue, 0), max(c.holding-inAll, 0)
	to.surplus = slices.Concat(c.queued[:tooManyQueued], c.unused[:min(tooManyHolding, len(c.unused))])

	// Runners that are on their way out still count against the limit. Spares come only once no job lacks a runner.
	underLimit := max(t.limit+beyond-len(t.runners), 0)
	to.forJobs = min(max(toQueue-len(c.queued), 0), underLimit)
	if toQueue == 0 && len(c.queued) == 0 {
		to.spares = min(max(inAll-c.holding, 0), underLimit, t.room)
	}
	return to
}

// capacity returns how many jobs the CI system may give the set: as many as it has room for, and one more. Without that
// one, a set with no room would never hear of a job, and so never queue a runner. With more, it would take jobs that
// another set could have run sooner.
func (t target) capacity() int {
	c := t.census()
	couldGet := min(c.holding+t.room+1, t.roomAtMost)
	return min(max(couldGet, c.holding), t.most(c))
}
