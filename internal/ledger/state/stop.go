package state

import (
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/storable"
	"github.com/leasehold-dev/leasehold/lease"
)

// A holder is stopped in three steps, whoever wants it to stop and for whatever reason:
//
//  1. [Tx.Stop] stores a notice with the lease. Each replica starts a timer for the grace when it sees that.
//  2. The first replica whose timer runs out stores that the grace is over. Renewals are refused from then on, and
//     the saga terminates a worker that it launched.
//  3. The slot reopens as any other does: on release, on expiry or on proof.
//
// No step shortens the lease's ttl. So a holder that never hears of the notice still gives up before its slot moves.

// CheckStorableStop refuses a stop notice in a store of format 1, where a replica of the first release would drop it.
func (p *Pool) CheckStorableStop() error {
	if p.format() == record.Format1 {
		return storable.CannotHold("a stop notice")
	}
	return nil
}

// Stoppable reports whether [Tx.Stop] may be given a live lease and a notice.
func (p *Pool) Stoppable(l *Lease, notice record.Stop) bool {
	// A worker that the saga has lost sight of may turn up again, and must then find its notice.
	mayStillWork := l.State != lease.StateFailed || l.sagaStillTries()
	return l.takesNotice(notice) && mayStillWork && !l.beingRetired() && p.sound(l)
}

// takesNotice reports whether a notice is the lease's first, or may replace the one that it has. Only a shorter grace may.
// A runner's notice gives way only to a revocation, which also replaces one that waits for the CI system.
func (l *Lease) takesNotice(notice record.Stop) bool {
	if l.Stop == nil {
		return true
	}
	shortensGrace := notice.Grace < l.Stop.Grace
	if l.Runner == nil {
		return shortensGrace
	}
	isRevocation := notice.Reason == lease.ReasonRevoked
	hurriesRevocation := l.Stop.Reason == lease.ReasonRevoked && shortensGrace
	return isRevocation && (l.AwaitsRemoval() || hurriesRevocation)
}

// beingRetired reports whether the job of a lease that the saga runs is over, so that nothing is left to stop.
func (l *Lease) beingRetired() bool {
	return l.Provisioned && l.Launched().SagaRule().OnCancel == record.CancelTooLate
}

// Stop ends a waiter, or tells a holder to stop, and returns the lease as it then is. It works in a frozen pool too.
// The rest of its joint claim is stopped with it. Its caller has checked [Pool.CheckStorableStop] and [Pool.Stoppable].
func (tx *Tx) Stop(pool *PoolTx, l *Lease, notice record.Stop, by lease.Actor) *record.Lease {
	stopped := tx.stopAlone(pool, l, notice, by)
	if l.Joint() && !l.State.Waits() {
		tx.stopRest(l, notice, by)
	}
	return stopped
}

func (tx *Tx) stopAlone(pool *PoolTx, l *Lease, notice record.Stop, by lease.Actor) *record.Lease {
	r := l.Lease
	r.Stop = &notice
	if l.Stop != nil && notice.For == "" {
		notice.For = l.Stop.For // Its room stays bound.
	}
	if l.State.Waits() {
		notice.Grace = 0
		return tx.End(pool, newLease(pool.name, l.ID(), r), Ending{Kind: lease.EventWithdrawn, Reason: notice.Reason, By: by, Note: notice.Note})
	}
	if l.Stop != nil && notice.Note == "" {
		// The holder goes on seeing the earlier note. The event has only what its own sender said.
		kept := notice
		kept.Note = l.Stop.Note
		r.Stop = &kept
	}
	l = tx.PutLease(pool, l.ID(), r)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventStopping, By: by, Reason: notice.Reason, Note: notice.Note})
	return &l.Lease
}

// mayEndGrace reports whether the end of a lease's grace may be stored. No slot that has drifted may be written. But a holder
// of format 1 has a key of its own, and can renew through such drift, so its grace has to end as long as that key is intact.
func (p *Pool) mayEndGrace(l *Lease) bool {
	hasIntactKey := !l.inSlot && !l.standIn && !p.drift.suspects[l.key()]
	return p.sound(l) || hasIntactKey
}

// endGrace stores that a lease's grace is over.
func (tx *Tx) endGrace(pool *PoolTx, l *Lease) {
	r := l.Lease
	r.Stop = &record.Stop{Reason: l.Stop.Reason, Note: l.Stop.Note, For: l.Stop.For}
	l = tx.PutLease(pool, l.ID(), r)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventGraceEnded, Reason: r.Stop.Reason})
}

// checkRenewable refuses a holder whose grace is over, and whoever would start a run for it. The refusal is that of a
// lease which has ended, because every client takes that for a lost lease. It names the true state, since the lease
// still has its slot.
func checkRenewable(l *Lease) error {
	if !l.PastGrace() {
		return nil
	}
	refusal := refuse(lease.ErrEnded, lease.ReasonLeaseEnded, "the grace of lease %s is over: %s", l.ID(), l.ShowStop().Message())
	return withLeaseState(refusal, l.ID(), l.State)
}

// updateGraceTimer starts, brings forward or stops the timer of a lease's grace. l is nil if it has ended.
func (p *Pool) updateGraceTimer(id lease.ID, l *Lease, now time.Time) {
	grace := graceOf(id)
	if l == nil || !l.InGrace() {
		p.timers.stop(grace)
		return
	}
	end := now.Add(l.Stop.Grace.Std())
	if !p.timers.overdue(grace, end) {
		p.timers.stop(grace)
		p.timers.start(grace, end)
	}
}

// GraceEndsBy reports whether a live lease's grace is over, or will be at a time on this replica's clock.
func (s *State) GraceEndsBy(l *Lease, at time.Time) bool {
	return l.PastGrace() || s.poolOf(l).timers.overdue(graceOf(l.ID()), at)
}

// graceLeft returns how much of a running grace is left on this replica's clock.
func (p *Pool) graceLeft(l *Lease, now time.Time) lease.Duration {
	// Within the decision that stores a notice, the timer is still that of the notice before, if there was one.
	end, running := p.timers.byID[graceOf(l.ID())]
	if !running {
		return l.Stop.Grace
	}
	return min(l.Stop.Grace, lease.Duration(max(0, end.Sub(now).Truncate(time.Millisecond))))
}
