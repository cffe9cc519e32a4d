package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// claim gives a lease a slot, and a worker or a resource if one is named. state says whether the lease is then held or offered.
func (tx *Tx) claim(pool *PoolTx, id lease.ID, r record.Lease, worker lease.WorkerID, resource lease.ResourceName, state lease.State, by lease.Actor) *Lease {
	n, generation := pool.nextSlot(resource)
	r.Resource = pool.resources.listed[resource]
	r.State, r.Worker, r.Claim = state, worker, &record.Claim{Slot: n, Generation: generation}
	r.Binding = nil
	layoutOf(id).claimed(tx, pool, id, &r)
	tx.notePlacement(pool, worker, id, r.Tenant)
	if state == lease.StateHeld {
		return tx.admit(pool, id, r, by)
	}
	tx.noteEffect(pool, EffectClaim)
	l := tx.PutLease(pool, id, r)
	tx.EmitLease(pool, id, &l.Lease, lease.Event{Kind: lease.EventOffered, By: by})
	return l
}

// nextSlot returns the slot to claim. Unless that is a resource's, it prefers one that this commit reopened, which saves a
// compare, a write and a read.
func (pool *PoolTx) nextSlot(resource lease.ResourceName) (int, lease.Generation) {
	if resource != "" {
		return pool.slotFor(resource)
	}
	for len(pool.reopened) > 0 {
		n := pool.reopened[0]
		pool.reopened = pool.reopened[1:]
		if n < pool.config.Slots && pool.slots[n].Open() {
			return n, pool.slots[n].Generation
		}
	}
	return pool.freeSlot()
}

// admit makes a lease with a slot held. A worker may exist from then on, so its plan and its job attempt are
// used up, and get no second slot.
func (tx *Tx) admit(pool *PoolTx, id lease.ID, r record.Lease, by lease.Actor) *Lease {
	r.State, r.AdmittedAt = lease.StateHeld, tx.wall
	l := tx.PutLease(pool, id, r)
	layoutOf(id).admitted(tx, l)
	tx.countAgainstRates(pool, l)
	tx.noteEffect(pool, EffectClaim)
	waited := max(0, tx.wall.Sub(r.AskedAt))
	pool.proposal.Claimed, pool.proposal.Waited = append(pool.proposal.Claimed, id), append(pool.proposal.Waited, waited)
	tx.EmitLease(pool, id, &l.Lease, lease.Event{Kind: lease.EventAdmitted, By: by, Waited: lease.Duration(waited)})
	return l
}

// collect admits a lease that was offered a slot. The commit has the guards and the readback of a claim.
func (tx *Tx) collect(pool *PoolTx, l *Lease, by lease.Actor) *Lease {
	tx.guardLive(pool, keys.Slot(pool.name, l.Claim.Slot))
	l = tx.admit(pool, l.ID(), l.Lease, by)
	tx.ReadBackLease(l)
	return l
}

// reopen opens a claim's slot at its next generation. receipt is empty unless evidence reopened it.
func (tx *Tx) reopen(pool *PoolTx, claim *record.Claim, receipt lease.Digest) {
	used := tx.usedResource(pool, claim.Slot)
	tx.putSlot(pool, claim.Slot, record.Slot{State: record.SlotOpen, Generation: claim.Generation + 1, Resource: used, Receipt: receipt})
	pool.reopened = append(pool.reopened, claim.Slot)
	tx.noteEffect(pool, EffectReopen)
}

// returnOffer takes the slot back from an offered lease whose pool has frozen. The lease keeps its place in the queue.
func (tx *Tx) returnOffer(pool *PoolTx, l *Lease) *Lease {
	tx.reopen(pool, l.Claim, "")
	r := l.Lease
	r.State = lease.StateQueued
	tx.EmitLease(pool, l.ID(), &r, lease.Event{Kind: lease.EventOfferReturned, Reason: lease.ReasonPoolFrozen})
	r.Claim, r.Resource = nil, nil
	return tx.PutLease(pool, l.ID(), r)
}

// Ending is how a lease ends.
type Ending struct {
	Kind   lease.EventKind
	Reason lease.Reason
	By     lease.Actor
	// Note goes into the event. For a retirement that is the receipt's digest instead.
	Note     string
	Outcome  lease.Outcome
	Evidence *lease.Evidence
	Receipt  lease.Digest
}

// End ends a lease and reopens its slot, if it has one. The waiters of a joint claim end together. It checks nothing, so
// a held lease of a proof pool has to be ended through [Tx.Retire].
func (tx *Tx) End(pool *PoolTx, l *Lease, how Ending) *record.Lease {
	var claim []*Lease
	if l.Joint() && l.State.Waits() {
		claim = tx.state.claimOf(l)
	}
	r, id := l.Lease, l.ID()
	r.State, r.Reason, r.EndedAt = lease.StateEnded, how.Reason, tx.wall
	r.Outcome, r.Evidence, r.Receipt = how.Outcome, how.Evidence, how.Receipt
	r.QuarantinedFor, r.Binding = "", nil
	if r.Stop != nil {
		// The waiter that it was evicted for has a history of its own, which may be swept sooner.
		r.Stop = &record.Stop{Reason: r.Stop.Reason, Note: r.Stop.Note, Grace: r.Stop.Grace}
	}
	r.TrimRequest()
	r.EraseSecrets()
	if r.Claim != nil {
		tx.reopen(pool, r.Claim, how.Receipt)
	}
	if r.Launch != nil && r.Launch.Run != "" && !r.Provisioned {
		tx.putRun(pool, r.Launch.Run, id, r.Scope, lease.RunEnded)
	}
	tx.deleteLease(pool, id)
	layoutOf(id).ended(tx, pool, id, &r, how.Kind.EndsHold())
	if how.Receipt != "" {
		how.Note = string(how.Receipt)
	}
	tx.EmitLease(pool, id, &r, lease.Event{Kind: how.Kind, By: how.By, Note: how.Note})
	tx.countOutcome(pool, l, how)
	if r.MemberOf != "" {
		tx.noteEndedMember(id, &r)
	}
	tx.withdrawRest(claim, l.Stop, how)
	return &r
}
