package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Environment gives a [Committer] time, waiting and randomness. An [Engine] supplies the real ones, and
// the simulation its own.
type Environment interface {
	// Now is the clock that times requests to etcd. Leases are timed by [Options.Clock].
	Now() time.Time
	// Pause sleeps, and returns false if ctx ends first.
	Pause(ctx context.Context, d time.Duration) bool
	// Reach waits until the mirror has caught up with a revision.
	Reach(ctx context.Context, revision int64) error
	// Reload waits until the mirror has been loaded from etcd again.
	Reload(ctx context.Context) error
	// CommitID returns an id that no other commit has.
	CommitID() record.CommitID
	// Report is told what became of each decision.
	Report(Report)
}

// Committer decides batches of calls and commits them. One goroutine may call [Committer.Round] while
// another calls [Committer.Confirm]. Any goroutine may call [Committer.Fail] and [Committer.Owed].
type Committer struct {
	options Options
	store   store.Store
	mirror  *mirror.Mirror
	env     Environment
	owed    owedFreezes
	space   *space

	// Only the goroutine that calls Round uses the fields below.
	isolated isolatedPools
	// facts are keys that the mirror does not hold, as failed Txns returned them since the last commit.
	facts map[keys.Key]store.Entry
	// conflicts counts the races that this replica has lost in a row.
	conflicts int
	last      lastDecision
	// nextSearch is the time before which decisions put off the search for victims.
	nextSearch time.Time
}

// NewCommitter returns a committer that writes to a store, and decides on a mirror of that store.
func NewCommitter(options Options, s store.Store, m *mirror.Mirror, env Environment) *Committer {
	options = options.withDefaults()
	return &Committer{
		options: options, store: s, mirror: m, env: env,
		space: newSpace(options.StoreFullAdvice), isolated: isolatedPools{}, facts: map[keys.Key]store.Entry{},
	}
}

// RoundResult is what became of one batch.
type RoundResult struct {
	// Remaining are the calls to pass to the next round, in their order.
	Remaining []*Call
	// Unconfirmed is set if a commit applied. Pass it to [Committer.Confirm], which answers its calls.
	Unconfirmed *Unconfirmed
	// Idle is set when there was nothing to do. That stays so until a call comes, the mirror changes, or
	// the next timer runs out at Due. Due is zero if no timer runs.
	Idle bool
	Due  time.Time
	// Err is set if etcd did not answer, or the mirror could not catch up.
	Err error
}

// decision is a proposal, and the calls that it was made for.
type decision struct {
	proposal *state.Proposal
	// calls lines up with the proposal's answers. Its first owed entries are owed freezes, which have no caller.
	calls []*Call
	owed  int
	// revision is the mirror's when the decision was made.
	revision int64
	started  time.Time
	// nextTimer is when the next timer runs out, or zero.
	nextTimer time.Time
}

// callersCalls returns the decision's calls without the owed freezes.
func (d *decision) callersCalls() []*Call { return d.calls[d.owed:] }

// undecidedCalls returns the callers' calls that did not fit the Txn.
func (d *decision) undecidedCalls() []*Call {
	var undecided []*Call
	for i := d.owed; i < len(d.calls); i++ {
		if !d.proposal.Answers[i].Decided {
			undecided = append(undecided, d.calls[i])
		}
	}
	return undecided
}

// Round decides the calls, together with any expiries and grants that are due, and sends the result to
// etcd as one Txn. It answers only the calls that fail.
func (c *Committer) Round(ctx context.Context, calls []*Call) RoundResult {
	included := c.isolated.nextRound(c.env.Now())
	batch, postponed := c.selectCalls(included, calls)
	for {
		d := c.decide(included, batch)
		if d.proposal.Idle() {
			c.isolated.rejoin(included)
			// A round for one isolated pool does not show that the other pools have nothing to do.
			return RoundResult{Remaining: append(batch, postponed...), Idle: !included.isolated, Due: d.nextTimer}
		}
		c.askForTurn(d)
		sent := c.send(ctx, d)
		c.last.duration = c.env.Now().Sub(d.started)
		if sent.outcome == Conflict {
			wrongAssumption := c.recordFacts(d, sent.reply)
			if wrongAssumption {
				// The same batch is decided again at once. If new calls could join it, each might bring another
				// wrong assumption, and nothing would ever commit.
				c.env.Report(d.report(sent, c.env.Now()))
				continue
			}
		}
		result := c.handleOutcome(ctx, included, d, sent)
		result.Remaining = append(result.Remaining, postponed...)
		return result
	}
}

// decide makes a proposal for the owed freezes and the calls. It holds the mirror's write lock meanwhile.
func (c *Committer) decide(included roundPools, calls []*Call) *decision {
	d := &decision{started: c.env.Now()}
	writable := func(pool lease.PoolName) bool { return c.options.serves(pool) && c.isolated.inRound(included, pool) }
	shortOfSpace, recount := c.space.isShort(d.started)
	d.proposal = c.mirror.Decide(func(s *state.State, restored bool) *state.Proposal {
		if restored {
			c.oweFreezesAfterRestore(s)
		}
		owed := c.owed.calls(writable)
		d.owed, d.calls = len(owed), slices.Concat(owed, calls)
		commands := make([]state.Command, len(d.calls))
		for i, call := range d.calls {
			commands[i] = call.Command
		}
		// An owed freeze that this decision does not see cannot stop its grants, so then nothing is admitted.
		tooManyOwed := d.owed > state.MaxBatch
		allPoolsFreezeLeftOut := !writable(keys.All) && c.owed.has(keys.All)

		now := c.options.Clock.Now()
		d.revision = s.Revision()
		putOffEvictions := now.Before(c.nextSearch)
		proposal := s.Decide(state.Input{
			Commands: commands, Now: now, Commit: c.env.CommitID(), Replica: c.options.Replica,
			WhyUnwritable: c.whyUnwritable, Probe: included.probed(),
			Writable: writable, Passive: c.options.Passive, Facts: c.facts, ShortOfSpace: shortOfSpace, Recount: recount,
			AdmitNothing: tooManyOwed || allPoolsFreezeLeftOut, PutOffEvictions: putOffEvictions,
		})
		// This follows the decision, which has moved the budgets on to now.
		d.nextTimer, _ = s.NextDue(now)
		if putOffEvictions && (d.nextTimer.IsZero() || c.nextSearch.Before(d.nextTimer)) {
			d.nextTimer = c.nextSearch
		}
		if !putOffEvictions {
			c.nextSearch = now.Add(searchPause(proposal.FruitlessSteps))
		}
		return proposal
	})
	return d
}

// recordFacts keeps, for the next decision, the keys that a failed Txn returned and that the proposal had
// assumed wrongly, such as a replay record that it took to be missing. It reports whether there were any.
func (c *Committer) recordFacts(d *decision, reply store.Reply) (recorded bool) {
	for _, entry := range reply.Entries {
		if entry.Key != d.proposal.EventsKey && !d.proposal.Assumed(entry) {
			c.facts[entry.Key] = entry
			recorded = true
		}
	}
	return recorded
}

// pauseWhenFull keeps a replica from retrying its expiries in a tight loop while etcd is out of space.
const pauseWhenFull = 200 * time.Millisecond

// handleOutcome does what the outcome of a Txn calls for, and says which calls have to be decided again.
func (c *Committer) handleOutcome(ctx context.Context, included roundPools, d *decision, sent sendResult) RoundResult {
	if sent.outcome == Committed {
		return c.handleCommitted(ctx, included, d, sent)
	}
	c.env.Report(d.report(sent, c.env.Now()))
	result := RoundResult{Remaining: d.callersCalls()}
	switch sent.outcome {
	case Conflict:
		if c.outlastedRetention(d) {
			result.Remaining = c.failDecided(d, Unreachable(errSwept))
		}
		result.Err = c.catchUpAfterConflict(ctx, d, sent.reply.Revision)
	case Refused:
		culpritFound := c.isolated.narrow(included, d, sent.err, c.env.Now())
		if culpritFound {
			c.options.Logger.Warn("etcd refused a commit", zap.Error(sent.err))
			result.Remaining = c.failDecided(d, refusedError(sent.err))
		}
	case Full:
		c.conflicts = 0 // Conflicts make a Txn ask for a turn. That is a put, for which a full etcd would refuse even a sweep.
		c.space.noteFull(c.env.Now())
		c.freezeByDeleting(ctx, d)
		result.Remaining = c.failDecided(d, c.space.refusal(lease.StoreFull))
		c.env.Pause(ctx, pauseWhenFull)
	case Unsettled:
		result.Remaining, result.Err = c.handleDoubt(d, lease.ReasonUnsettled, sent.err), sent.err
	default:
		result.Err = sent.err
	}
	return result
}

// outlastedRetention reports whether a decision took so long that an earlier copy of its Txn could have
// applied, and its events been swept since. A conflict then does not prove that the commit lost.
func (c *Committer) outlastedRetention(d *decision) (outlasted bool) {
	took := c.env.Now().Sub(d.started)
	c.mirror.View(func(s *state.State) {
		outlasted = took >= s.Retention(keys.Parse(d.proposal.EventsKey).Pool)
	})
	return outlasted
}

// reloadAfterConflicts is how many conflicts in a row are taken to mean that the mirror is wrong.
const reloadAfterConflicts = 500

// catchUpAfterConflict waits until the mirror has the revision at which a Txn's guards failed. If the
// mirror seems to be wrong, and not only behind, it has it loaded again instead.
func (c *Committer) catchUpAfterConflict(ctx context.Context, d *decision, revision int64) error {
	c.conflicts++
	comparedAt := revision
	if d.proposal.Txn.ElsePut != nil {
		comparedAt-- // The failed Txn's own request for a turn made this revision.
	}
	// If nothing was written between the decision and the compare, no race explains the conflict.
	unexplained := comparedAt <= d.revision
	if unexplained || c.conflicts%reloadAfterConflicts == 0 {
		c.options.Logger.Warn("the mirror disagrees with etcd, and is read again", zap.Int64("mirror", d.revision), zap.Int64("etcd", revision))
		return c.env.Reload(ctx)
	}
	return c.env.Reach(ctx, revision)
}

// handleCommitted brings the mirror up to a Txn that applied, and returns the commit for its readback.
func (c *Committer) handleCommitted(ctx context.Context, included roundPools, d *decision, sent sendResult) RoundResult {
	// A Txn that writes a head always makes a new revision, and no Txn sees an older one than the mirror's.
	wroteHead := len(d.proposal.Pools) > 0
	reusedRevision := wroteHead && sent.revision == d.revision
	wentBackInTime := sent.revision < d.revision || reusedRevision
	if wentBackInTime {
		// etcd was restored from a backup. The reload notices that, and the next round freezes every pool
		// before it decides these calls again.
		return RoundResult{Remaining: d.callersCalls(), Err: c.env.Reload(ctx)}
	}
	c.conflicts = 0
	clear(c.facts)
	c.isolated.rejoin(included)
	c.owed.removeDecided(d)
	result := RoundResult{Remaining: d.undecidedCalls(), Unconfirmed: &Unconfirmed{decision: d, sent: sent, committedAt: c.env.Now()}}
	if len(d.proposal.Txn.Writes) > 0 {
		c.space.noteWrites(d.proposal.Txn.Writes, c.env.Now())
		c.mirror.ApplyOwn(d.proposal, sent.revision)
		result.Err = c.env.Reach(ctx, sent.revision)
	}
	return result
}

// failDecided gives one error to every caller whose call was in a failed Txn, and returns the undecided calls.
func (c *Committer) failDecided(d *decision, err error) (undecided []*Call) {
	return c.failDecidedFunc(d, func(state.Command, state.Answer) error { return err })
}

// failDecidedFunc is [Committer.failDecided] with an error of its own for each call.
func (c *Committer) failDecidedFunc(d *decision, errorFor func(state.Command, state.Answer) error) (undecided []*Call) {
	for i := d.owed; i < len(d.calls); i++ {
		call, answer := d.calls[i], d.proposal.Answers[i]
		if answer.Decided {
			c.Fail(call, errorFor(call.Command, answer))
		}
	}
	return d.undecidedCalls()
}

// Fail answers a call with an error. If the call is a freeze, the replica now owes that freeze and keeps
// trying to store it, and the error gets the code that says so.
func (c *Committer) Fail(call *Call, err error) {
	if isFreeze(call.Command) {
		c.owed.add(call.Command)
		failure, ok := errors.AsType[*lease.Error](err)
		if ok {
			coded := *failure
			coded.Code = lease.CodeFreezeProof
			err = &coded
		}
	}
	call.answer(state.Result{}, err)
}
