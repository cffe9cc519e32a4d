package state

import (
	"errors"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Command is one request to change the ledger.
type Command interface {
	// Pool names the pool that the command writes, or [keys.All].
	Pool() lease.PoolName
	Phase() Phase
	// Apply decides the command. If it returns an error, its writes and events are rolled back. Its guards
	// stay, so that etcd confirms the data that the refusal rests on.
	//
	// Apply may be called again on a later state: when the command did not fit the Txn, when the Txn lost
	// to another, and after a commit that may have applied. So it must recognize its own earlier success.
	Apply(tx *Tx) (Result, error)
}

// Phase orders the commands of a batch. They were all waiting at the same time, so no caller can tell
// that they were reordered.
type Phase uint8

// The phases. Waiters are granted between the last two, so that no new ask overtakes them.
const (
	// PhaseFreeze comes first, so that no commit holds both a freeze and a claim that it forbids.
	PhaseFreeze Phase = iota
	// PhaseSweep comes early, because a sweep needs much room, and must not starve under load.
	PhaseSweep
	// PhaseRenew is for renewals, heartbeats and other commands that seldom need a guard of their own.
	PhaseRenew
	// PhaseHolder is for commands that change or end a lease, and so may free a slot.
	PhaseHolder
	// PhaseAsk is for new leases.
	PhaseAsk
)

// Result is what a command returns. Which field is set depends on the command.
type Result struct {
	Lease    *lease.Info
	Worker   *lease.WorkerInfo
	Run      *lease.RunInfo
	Revoked  *Revoked
	Resource *lease.ResourceInfo
	Clean    *CleanTask
	// Revision is that of the commit, or of an earlier one that the command only repeated.
	Revision int64
	// Repeated is set when the command had succeeded before.
	Repeated bool
}

// Input is all that a decision depends on, besides the state.
type Input struct {
	Commands []Command
	Now      time.Time
	Commit   record.CommitID
	// Replica is named in heads, and in the events that no caller caused, such as an expiry.
	Replica lease.Actor
	// Writable says in which pools the decision may expire, grant and freeze without a command.
	Writable func(lease.PoolName) bool
	// WhyUnwritable returns the refusal of a joint claim with a member in a pool that is not Writable. It returns nil if
	// a later decision may write that pool.
	WhyUnwritable func(lease.PoolName) error
	// Probe, if it is set, is a pool whose head is written in any case, to find out whether etcd allows that.
	Probe lease.PoolName
	// Passive leaves expiring and granting to other replicas.
	Passive bool
	// PutOffEvictions leaves the search for new victims to a later decision.
	PutOffEvictions bool
	// AdmitNothing treats every pool as closed. The replica sets it while it owes a freeze that is not in Commands.
	AdmitNothing bool
	// ShortOfSpace refuses new leases, workers and runs with [ErrShortOfSpace].
	ShortOfSpace bool
	// Recount makes such a refusal write its pool's head, because etcd counts its free space only at a write.
	Recount bool
	// Facts are keys that the state does not hold, as a failed Txn returned them. See [Tx.Lookup].
	Facts map[keys.Key]store.Entry
}

// Decide proposes one commit, and leaves the state as it was, except that the rates' windows, the budgets and the pools'
// min_run move on to the time given. Commands that do not fit stay undecided.
func (s *State) Decide(in Input) *Proposal {
	s.board.AdvanceWindows(in.Now)
	s.AdvanceBudgets(in.Now)
	s.passMinRuns(in.Now)
	tx := newTx(s, in)
	defer tx.undoTo(0)
	s.deciding = true
	tx.onRollback(func() { s.deciding = false })
	only, ok := sweepAlone(in.Commands)
	if ok {
		tx.batch = only
		tx.decidePhase(PhaseSweep)
		return tx.finish()
	}
	tx.batch = s.selectBatch(in.Commands)
	probed := s.byName[in.Probe]
	if in.Probe != keys.All && probed != nil && tx.mayWrite(probed) {
		tx.touchHead(tx.Use(probed))
	}

	if in.AdmitNothing {
		s.setWithheld(true)
		tx.onRollback(func() { s.setWithheld(false) })
	}
	// A passive replica, such as an operator's, writes nothing until it is given a command.
	if !in.Passive || len(tx.batch) > 0 {
		tx.freezeDriftedPools()
	}
	tx.decidePhase(PhaseFreeze)
	tx.decidePhase(PhaseSweep)
	tx.decidePhase(PhaseRenew)
	tx.decidePhase(PhaseHolder)
	if !in.Passive {
		tx.announceCrossings()
		tx.upkeep()
	}
	if !in.Passive && !s.board.LacksSpending() {
		tx.reviewBindings()
		tx.reclaim()
		tx.grant()
		tx.preempt()
	}
	tx.decidePhase(PhaseAsk)
	return tx.finish()
}

func (s *State) setWithheld(withheld bool) {
	s.withheld = withheld
	s.all.updateScheduler()
}

// decidePhase decides a phase's commands in order, until the Txn is full or the phase has to yield.
func (tx *Tx) decidePhase(phase Phase) {
	half, pastHalf := tx.halfwayTo(wholeTxn), false
	for i, command := range tx.batch {
		if tx.full {
			return
		}
		if command == nil || command.Phase() != phase || tx.isBehind(command) {
			continue
		}
		if !pastHalf && tx.reached(half) {
			pastHalf = true
			yielded := tx.yieldPhase(phase, tx.batch[i:])
			if yielded {
				return
			}
		}
		tx.proposal.Answers[i] = tx.decideCommand(command)
	}
}

// errNextCommit is what a command returns to stay undecided, and be applied again by the next decision.
var errNextCommit = errors.New("the command has to wait for the next commit")

// decideCommand applies a command as one step.
func (tx *Tx) decideCommand(command Command) Answer {
	tx.effect = EffectNone
	before := tx.savepoint()
	result, refusal := tx.applyCommand(command)
	if refusal != nil {
		tx.rollBackChanges(before)
		tx.recountSpace(command.Pool(), refusal)
	}
	postponed := errors.Is(refusal, errNextCommit)
	if postponed {
		tx.rollBackGuards(before)
	}
	err := tx.keepIfFits(before)
	switch {
	case postponed || errors.Is(err, errTxnFull):
		return Answer{}
	case err != nil:
		return Answer{Decided: true, Err: err}
	}
	return Answer{Decided: true, Result: result, Err: refusal, Effect: tx.effect}
}

// applyCommand refuses a command whose pool or store a later release has written, and applies any other.
func (tx *Tx) applyCommand(command Command) (Result, error) {
	if tx.state.settings.Newer() {
		return Result{}, tx.state.settings.Err
	}
	p, ok := tx.state.byName[command.Pool()]
	if ok && p.Newer() {
		return Result{}, newerFormat(tx.Use(p).head.Format)
	}
	result, err := command.Apply(tx)
	if result.Lease != nil {
		tx.showMembers(result.Lease)
	}
	return result, err
}

// mayWrite reports whether this decision may change a pool without a command: to expire, grant or freeze.
func (tx *Tx) mayWrite(p *Pool) bool {
	configuredInstallation := p.name == keys.All && tx.state.settings.Revision != 0
	configured := p.config != nil || configuredInstallation
	return configured && !p.Newer() && tx.in.Writable(p.name)
}
