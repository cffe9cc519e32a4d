package saga

import (
	"errors"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// errLeaseChanged refuses a command because another replica, or an operator, wrote the lease first. It is no failure.
var errLeaseChanged = errors.New("the lease has moved on")

// ExpectedStep is the compare of the saga's compare-and-swap: a command applies only if the lease is
// still in the saga's charge, and still has the stamp that the command's sender saw.
type ExpectedStep struct {
	state.Target
	Stamp record.CommitID
}

func (s ExpectedStep) find(tx *state.Tx) (state.Found, error) {
	found, err := tx.Find(s.Target)
	if err != nil || !sagaRuns(found.Live) || found.Launched().Stamp != s.Stamp {
		return found, errLeaseChanged
	}
	if found.Pool.Config() == nil {
		return found, state.NoPool(s.Pool())
	}
	return found, found.CheckSound(s.ID)
}

// Advance returns the command that stores a lease's next launch, worker and reason, with their events. The launch has a new
// stamp. If it is about to be sent, or secrets to be made, the commit has the guards and the readback of a claim, and
// pool has to be the config in force.
func Advance(from ExpectedStep, to record.Lease, pool *config.Pool, events ...lease.Event) state.Command {
	return advance{from, &draft{LaunchUpdate: state.LaunchUpdate{Lease: to}, pool: pool, events: events}}
}

type advance struct {
	ExpectedStep
	to *draft
}

// Apply implements [state.Command].
func (c advance) Apply(tx *state.Tx) (state.Result, error) {
	found, err := c.find(tx)
	inCharge := found.Live != nil && heldOrQuarantined(found.Lease)
	if inCharge && found.Launched().Stamp == c.to.Launch.Stamp {
		return state.Result{Repeated: true}, nil
	}
	if err != nil {
		return state.Result{}, err
	}
	if err := record.CheckSagaMove(found.Launched(), *c.to.Launch); err != nil {
		return state.Result{}, err
	}
	pool := found.Pool
	if c.to.startsWork() {
		if err := tx.CheckAdmits(pool); err != nil {
			return state.Result{}, err
		}
		configChanged := pool.Config() != c.to.pool
		// A cancelled lease gets no new run. Sending its old run again is still needed to settle that.
		newRunAfterCancel := found.CalledOff() && !c.to.Launch.Resent
		if configChanged || newRunAfterCancel {
			return state.Result{}, errLeaseChanged
		}
		tx.GuardSlot(pool, found.Claim)
	}
	if c.to.Launch.Step == record.StepSending {
		if err := tx.CountLaunch(pool); err != nil {
			return state.Result{}, err
		}
	}
	r := *found.Lease
	r.Launch, r.Worker, r.Reason = c.to.Launch, c.to.Worker, c.to.Reason
	resumes := r.Quarantined() && liftsQuarantine(r.Launch.Step)
	if resumes {
		r.State, r.QuarantinedFor = lease.StateHeld, ""
	}
	l := tx.PutLease(pool, c.ID, r)
	if resumes {
		tx.EmitLease(pool, c.ID, &l.Lease, lease.Event{Kind: lease.EventResumed, Note: "the provisioner has accounted for the run, which ends the quarantine"})
	}
	if c.to.startsWork() {
		tx.ReadBackLease(l)
	}
	for _, event := range c.to.events {
		tx.EmitLease(pool, c.ID, &l.Lease, event)
	}
	return state.Result{}, nil
}

// Retire returns the command that ends a lease whose worker and volumes are gone, and reopens its slot.
func Retire(from ExpectedStep, proof *state.Proof) state.Command { return retire{from, proof} }

type retire struct {
	ExpectedStep
	proof *state.Proof
}

// Apply implements [state.Command].
func (c retire) Apply(tx *state.Tx) (state.Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return state.Result{}, err
	}
	retirement := state.Retirement{Proof: c.proof}
	switch {
	case found.Cancelled:
		retirement.Reason = lease.ReasonCancelled
	case found.Reason == lease.ReasonLaunchExhausted:
		retirement.Reason = lease.ReasonLaunchExhausted
	}
	return tx.Retire(found, c.Target, retirement)
}

// Fail returns the command that marks a lease as failed, which leaves it to the operator, and freezes its pool. For
// doubt about one worker, a pool that quarantines does that instead.
func Fail(from ExpectedStep, cause freeze.Cause, aboutOneWorker bool) state.Command {
	return fail{from, cause, aboutOneWorker}
}

type fail struct {
	ExpectedStep
	cause          freeze.Cause
	aboutOneWorker bool
}

// Phase implements [state.Command].
func (fail) Phase() state.Phase { return state.PhaseFreeze }

// Apply implements [state.Command].
func (c fail) Apply(tx *state.Tx) (state.Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return state.Result{}, err
	}
	var failed *state.Lease
	switch {
	case found.NeedsOperator():
		return state.Result{Repeated: true}, nil
	case !c.aboutOneWorker:
		failed = tx.Fail(found.Pool, found.Live, c.cause)
	case found.Quarantined():
		return state.Result{Repeated: true}, nil
	default:
		failed = tx.FailWorker(found.Pool, found.Live, c.cause)
	}
	return state.Result{Lease: new(failed.Info(c.ID))}, nil
}

// AddEvent returns the command that stores an event about a lease, and changes nothing. The event names no state and
// no slot, because readers take those for a change, and would list an ended lease twice.
func AddEvent(id lease.ID, event lease.Event) state.Command {
	return addEvent{state.Target{ID: id}, event}
}

type addEvent struct {
	state.Target
	event lease.Event
}

// Apply implements [state.Command].
func (c addEvent) Apply(tx *state.Tx) (state.Result, error) {
	found, err := tx.Find(c.Target)
	if err != nil {
		return state.Result{}, err
	}
	event := c.event
	event.Lease, event.Scope, event.Job, event.Attempt = c.ID, found.Scope, found.Job, found.Attempt
	tx.Emit(found.Pool, event)
	return state.Result{}, nil
}
