package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// RunReport says that a run found no capacity, or that it is over. It may come before the run is named.
type RunReport struct {
	PoolName lease.PoolName
	Run      lease.RunID
	// State is [lease.RunRefused] or [lease.RunEnded].
	State  lease.RunState
	Caller lease.Caller
}

// Pool implements [Command].
func (c RunReport) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (RunReport) Phase() Phase { return PhaseHolder }

// Apply implements [Command].
func (c RunReport) Apply(tx *Tx) (Result, error) {
	pool, err := tx.Configured(c.PoolName, c.Caller)
	if err != nil {
		return Result{}, err
	}
	if pool.config.Provisioned() {
		return Result{}, refuse(lease.ErrWrongState, lease.ReasonWrongState, "the provisioners of pool %s report their own runs", pool.name)
	}
	// The report of another tenant's run changes nothing, and looks like that of a run not yet named.
	info := &lease.RunInfo{Pool: pool.name, Run: c.Run, State: c.State}
	l := pool.leases[tx.state.runs[c.Run]]
	if l != nil {
		if c.Caller.Reaches(pool.name, l.Scope) {
			l = c.ofLastRun(tx, pool, l)
			info.Lease, info.State, info.LaunchAfter = l.ID(), l.Launch.RunState, l.Launch.After
		}
		return Result{Run: info}, nil
	}
	known := tx.lookupRun(pool, c.Run)
	if known == nil || c.Caller.Reaches(pool.name, known.Scope) {
		if err := c.ofOtherRun(tx, pool, known, info); err != nil {
			return Result{}, err
		}
	}
	return Result{Run: info}, nil
}

func (c RunReport) event() lease.Event {
	if c.State == lease.RunRefused {
		return lease.Event{Kind: lease.EventRunRefused, By: c.Caller.Name, Run: c.Run}
	}
	return lease.Event{Kind: lease.EventRunEnded, By: c.Caller.Name, Run: c.Run}
}

// ofLastRun applies the report to the live lease that named the run last, and returns that lease as it then is.
func (c RunReport) ofLastRun(tx *Tx, pool *PoolTx, l *Lease) *Lease {
	was := l.Launched().RunState
	refusedAfterStart := was == lease.RunStarted && c.State == lease.RunRefused
	if l.standIn || was == lease.RunEnded || refusedAfterStart {
		return l
	}
	update := NewLaunchUpdate(&l.Lease, pool.config.Launch, tx.wall)
	switch {
	case c.State == lease.RunRefused:
		update.RunRefused()
		update.WaitForCapacity()
	case was == lease.RunNamed:
		// The run ended before it started. One that was overdue has spent its try already.
		update.RunEnded()
		update.SpendTry()
	default:
		update.RunEnded()
	}
	return tx.storeLaunch(pool, l.ID(), update.Lease, c.event())
}

// ofOtherRun remembers a run that is not named yet, or ends one that a newer run has replaced.
func (c RunReport) ofOtherRun(tx *Tx, pool *PoolTx, known *record.Run, info *lease.RunInfo) error {
	event := c.event()
	event.Scope = lease.Scope{Platform: tx.state.settings.Platform, Tenant: c.Caller.Tenant, Workspace: c.Caller.Workspace}
	if known != nil {
		info.Lease, event.Scope = known.Lease, known.Scope
		if known.State == lease.RunEnded || known.State == c.State {
			info.State = known.State
			return nil
		}
	} else if err := tx.checkSpace(); err != nil {
		return err
	}
	tx.putRun(pool, c.Run, info.Lease, event.Scope, c.State)
	tx.Emit(pool, event)
	return nil
}
