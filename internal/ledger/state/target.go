package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// Target is the lease that a command is about, and who sends it.
type Target struct {
	ID     lease.ID
	Caller lease.Caller
}

// Pool implements [Command].
func (t Target) Pool() lease.PoolName { return t.ID.Pool() }

// Lease returns the lease that the command is about.
func (t Target) Lease() lease.ID { return t.ID }

// Phase implements [Command].
func (Target) Phase() Phase { return PhaseHolder }

// Found is a lease that a command looked up.
type Found struct {
	*record.Lease
	Pool *PoolTx
	// Live is nil for a lease that has ended, and Revision is then that of its end.
	Live     *Lease
	Revision int64
}

// Find looks a lease up, live or ended. One outside the caller's reach is not found.
func (tx *Tx) Find(t Target) (Found, error) {
	p := tx.state.byName[t.Pool()]
	if p == nil || p.name == keys.All {
		return Found{}, NoLease(t.ID)
	}
	found := Found{Pool: tx.Use(p), Live: p.leases[t.ID]}
	if found.Live != nil {
		found.Lease = &found.Live.Lease
	} else {
		ended, revision, err := tx.findEnded(found.Pool, t.ID)
		if err != nil {
			return Found{}, err
		}
		found.Lease, found.Revision = ended, revision
	}
	if !t.Caller.Reaches(p.name, found.Scope) {
		return Found{}, NoLease(t.ID)
	}
	return found, nil
}

// Holder is a [Target] with the hash of the secret that the caller showed.
type Holder struct {
	Target
	Secret lease.Digest
}

// Authenticate refuses a caller who does not hold the lease.
func (h Holder) Authenticate(r *record.Lease) error {
	recoveredByCaller := r.Recovered && r.Holder == h.Caller.Name
	if h.Caller.OnlyRecovered && !recoveredByCaller {
		return refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may act only on leases that it recovered")
	}
	if r.HolderHash.Equal(h.Secret) {
		return nil
	}
	// A lease that was rebuilt from its events, or from a slot's summary, no longer knows its secret.
	secretLost := r.HolderHash == ""
	switch {
	case secretLost && r.State == lease.StateEnded:
		return Ended(h.ID, r)
	case secretLost:
		return WrongState(h.ID, r, "its record was changed or deleted outside Leasehold, and "+onlyOperators)
	}
	refusal := refuse(lease.ErrDenied, lease.ReasonWrongSecret, "that is not the secret of lease %s", h.ID)
	refusal.Code = lease.CodeHandle
	return refusal
}

// find is [Tx.Find] for a command that only the lease's holder may send.
func (h Holder) find(tx *Tx) (Found, error) {
	found, err := tx.Find(h.Target)
	if err == nil {
		err = h.Authenticate(found.Lease)
	}
	return found, err
}

// CheckSound refuses a lease that has ended, or whose slot has drifted.
func (f Found) CheckSound(id lease.ID) error {
	if f.Live == nil {
		return Ended(id, f.Lease)
	}
	if !f.Pool.sound(f.Live) {
		refusal := refuse(lease.ErrFrozen, lease.ReasonPoolFrozen, "the slot of lease %s was changed outside Leasehold; an operator has to reconcile the pool", id)
		refusal.Code = lease.CodeState
		return refusal
	}
	return nil
}

// repeated is the answer to a command that has taken effect before.
func (f Found) repeated(t Target) Result {
	return Result{Lease: new(f.InfoFor(t.ID, t.Caller)), Revision: f.Revision, Repeated: true}
}

// end is [Tx.End] on behalf of a command's caller, and returns the answer to that command.
func (tx *Tx) end(f Found, t Target, how Ending) Result {
	how.By = t.Caller.Name
	return Result{Lease: new(tx.End(f.Pool, f.Live, how).InfoFor(t.ID, t.Caller))}
}
