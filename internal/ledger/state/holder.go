package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// Renew keeps a holder or a waiter alive, and collects an offer.
type Renew struct{ Holder }

// Phase implements [Command].
func (Renew) Phase() Phase { return PhaseRenew }

// Apply implements [Command].
func (c Renew) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	if found.Live == nil {
		return Result{}, Ended(c.ID, found.Lease)
	}
	if found.State == lease.StateFailed {
		return Result{}, failedRefusal(c.ID, found.Lease)
	}
	if err := checkRenewable(found.Live); err != nil {
		return Result{}, err
	}
	return tx.renew(found.Pool, found.Live, c.Caller)
}

// renew renews a lease, with its members if it has any, and returns the answer.
func (tx *Tx) renew(pool *PoolTx, l *Lease, caller lease.Caller) (Result, error) {
	if l.Joint() {
		return tx.renewJoint(pool, l, caller)
	}
	return tx.answer(tx.renewAlone(pool, l, caller), caller), nil
}

// renewAlone restarts a lease's ttl. An offered lease is admitted, or goes back to the queue if its pool is
// frozen. A lapsed lease is held again.
func (tx *Tx) renewAlone(pool *PoolTx, l *Lease, caller lease.Caller) *Lease {
	switch {
	case l.State == lease.StateOffered && pool.admits():
		l = tx.collect(pool, l, caller.Name)
	case l.State == lease.StateOffered && pool.sound(l):
		l = tx.returnOffer(pool, l)
	case l.State == lease.StateLapsed:
		r := l.Lease
		r.State = lease.StateHeld
		l = tx.PutLease(pool, l.ID(), r)
		tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventResumed, By: caller.Name})
	}
	if l.expires() {
		tx.noteRenewal(pool, l.ID())
	}
	return l
}

// Release ends a waiter, or a holder in a release pool.
type Release struct {
	Holder
	Outcome lease.Outcome
}

// Apply implements [Command].
func (c Release) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	return c.giveBack(tx, found, c.Outcome, func() (Result, error) { return c.release(tx, found) })
}

func (c Release) release(tx *Tx, found Found) (Result, error) {
	givenBack := found.Reason == lease.ReasonReleased || found.Reason == lease.ReasonCancelled
	if found.Live == nil && givenBack && found.Outcome == c.Outcome {
		return found.repeated(c.Target), nil
	}
	if err := found.CheckSound(c.ID); err != nil {
		return Result{}, err
	}
	switch {
	case found.State.Waits():
		return tx.end(found, c.Target, Ending{Kind: lease.EventWithdrawn, Reason: lease.ReasonCancelled, Outcome: c.Outcome}), nil
	case found.State == lease.StateFailed:
		return Result{}, failedRefusal(c.ID, found.Lease)
	case found.Provisioned:
		return Result{}, WrongState(c.ID, found.Lease, "the pool's provisioners retire it; to call its job off, cancel it")
	case found.Reopen == lease.ReopenProof:
		return Result{}, WrongState(c.ID, found.Lease, "a slot of a proof pool reopens only when it is retired with evidence")
	}
	return tx.end(found, c.Target, Ending{Kind: lease.EventReleased, Reason: lease.ReasonReleased, Outcome: c.Outcome}), nil
}

// Recover takes over a lapsed lease under a new secret and a new fence. A stop notice stays as it is.
type Recover struct{ Holder }

// Apply implements [Command].
func (c Recover) Apply(tx *Tx) (Result, error) {
	found, err := tx.Find(c.Target)
	if err == nil {
		err = found.CheckSound(c.ID)
	}
	if err != nil {
		return Result{}, err
	}
	pool, r := found.Pool, *found.Lease
	recoveredWithThisSecret := r.Recovered && r.HolderHash.Equal(c.Secret)
	if recoveredWithThisSecret && r.State != lease.StateFailed {
		result, err := tx.renew(pool, found.Live, c.Caller)
		result.Repeated = true
		return result, err
	}
	if r.State != lease.StateLapsed {
		return Result{}, WrongState(c.ID, &r, "only a lapsed lease can be recovered")
	}
	if r.HolderHash.Equal(c.Secret) {
		return Result{}, lease.Invalid("recovering needs a new secret; with this one, renew the lease")
	}
	r.State, r.Holder, r.HolderHash, r.Recovered = lease.StateHeld, cmp.Or(c.Caller.Name, tx.in.Replica), c.Secret, true
	r.Claim = &record.Claim{Slot: r.Claim.Slot, Generation: r.Claim.Generation}
	layoutOf(c.ID).claimed(tx, pool, c.ID, &r)
	tx.noteEffect(pool, EffectClaim)
	l := tx.PutLease(pool, c.ID, r)
	tx.EmitLease(pool, c.ID, &l.Lease, lease.Event{Kind: lease.EventRecovered, By: r.Holder})
	return tx.renew(pool, l, c.Caller)
}
