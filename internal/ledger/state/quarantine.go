package state

import (
	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A quarantined lease is a failed lease whose pool did not freeze for it. It keeps its slot and counts against its
// quotas, as every failed lease does, so the pool's size still bounds the workers that may exist. Unlike the others,
// it can be ended by whoever could end it before, on proof, and it does not keep its pool from being unfrozen.
//
// The lease stores that it is quarantined. So a pool's on_failure decides only what the next failure does, and
// changing it neither opens a slot nor lifts a freeze.

// quarantines reports whether doubt about one known worker closes only that worker's slot.
func (p *Pool) quarantines() bool {
	return p.config != nil && p.config.OnFailure == config.QuarantineOnFailure
}

// sagaStillTries reports whether a lease is quarantined, and the saga is still in charge of its worker.
func (l *Lease) sagaStillTries() bool { return l.Quarantined() && l.Provisioned }

// holderMayRetire reports whether a lease is quarantined, and its holder can still end it with evidence. A release is
// not enough even in a release pool, because a holder that has reported a failure may send one out of habit.
func holderMayRetire(r *record.Lease) bool {
	return r.Quarantined() && r.Reopen == lease.ReopenProof && !r.Provisioned
}

// failedRefusal is the refusal of a call that a failed lease does not allow. It says what can end the lease.
func failedRefusal(id lease.ID, r *record.Lease) error {
	switch {
	case holderMayRetire(r):
		return WrongState(id, r, "it is quarantined until it is retired with evidence, or an operator clears it")
	case r.Quarantined() && r.Provisioned:
		return WrongState(id, r, "it is quarantined until the pool's provisioners account for its worker, or an operator clears it")
	default:
		return WrongState(id, r, onlyOperators)
	}
}

// FailWorker deals with doubt about the one worker of a lease, as the pool's on_failure says: it quarantines the
// lease, or else does what [Tx.Fail] does. It also does that if the lease's slot has drifted.
func (tx *Tx) FailWorker(pool *PoolTx, l *Lease, cause freeze.Cause) *Lease {
	if !pool.quarantines() || !pool.sound(l) || l.NeedsOperator() {
		return tx.Fail(pool, l, cause)
	}
	r := l.Lease
	r.State, r.QuarantinedFor = lease.StateFailed, cause.Reason
	l = tx.PutLease(pool, l.ID(), r)
	tx.ReadBackLease(l)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{
		Kind: lease.EventQuarantined, By: lease.Actor(cause.By), Reason: lease.Reason(cause.Reason), Note: cause.Note,
	})
	return l
}
