package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/freezekey"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// Freeze freezes a pool, or all pools.
type Freeze struct {
	// PoolName is [keys.All] for all pools.
	PoolName lease.PoolName
	Cause    freeze.Cause
	Caller   lease.Caller
	// Leases are marked as failed, where they still have a slot, as far as the Txn has room.
	Leases []lease.ID
}

// Pool implements [Command].
func (c *Freeze) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (*Freeze) Phase() Phase { return PhaseFreeze }

// Apply implements [Command].
func (c *Freeze) Apply(tx *Tx) (Result, error) {
	pool, err := c.usePool(tx)
	if err != nil {
		return Result{}, err
	}
	cause := c.Cause
	cause.By = cmp.Or(cause.By, string(c.Caller.Name))
	froze := tx.Freeze(pool, cause)
	for _, id := range c.Leases {
		l, ok := pool.leases[id]
		if ok && l.Claim != nil && !l.NeedsOperator() {
			tx.Try(func() { tx.markFailed(pool, l, cause) })
		}
	}
	return Result{Repeated: !froze}, nil
}

// usePool returns the pool to freeze, if the caller may freeze it.
func (c *Freeze) usePool(tx *Tx) (*PoolTx, error) {
	if c.PoolName == keys.All {
		if len(c.Caller.Pools) > 0 || c.Caller.Scoped() {
			return nil, refuse(lease.ErrDenied, lease.ReasonNoGrant, "an identity that is confined to some pools or to a tenant may not freeze all pools")
		}
		return tx.Use(tx.state.all), nil
	}
	return tx.Configured(c.PoolName, c.Caller)
}

// Fail is a holder's report that it cannot account for its worker. It fails the lease, and freezes the pool unless
// that quarantines. The reason plays no part in that choice, because the holder picks it.
type Fail struct {
	Holder
	Reason freeze.Reason
	Note   string
	// AlwaysFreeze freezes a pool that quarantines too. It is for a sender who could freeze the pool anyway.
	AlwaysFreeze bool
	// Owed is set once the holder has been told that the report will be stored later. A pool that the report
	// would have frozen is then frozen even if the lease has expired meanwhile.
	Owed bool
}

// Phase implements [Command].
func (*Fail) Phase() Phase { return PhaseFreeze }

// Apply implements [Command].
func (c *Fail) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	cause := freeze.Cause{Reason: c.Reason, Subject: string(c.ID), Note: c.Note, By: string(c.Caller.Name)}
	expiredWithSlot := found.Reason == lease.ReasonExpired && !found.AdmittedAt.IsZero()
	onlyItsSlot := found.Pool.quarantines() && !c.AlwaysFreeze
	switch {
	case c.Owed && expiredWithSlot && onlyItsSlot:
		// The slot has reopened, as any silent holder's does in a release pool, so there is nothing left to close.
		tx.Emit(found.Pool, lease.Event{
			Kind: lease.EventProgress, By: c.Caller.Name, Reason: lease.Reason(c.Reason), Lease: c.ID, Scope: found.Scope, Job: found.Job, Attempt: found.Attempt,
			Note: "the holder's report of a failure was stored only after the lease had expired: " + c.Note,
		})
		return Result{}, nil
	case c.Owed && expiredWithSlot:
		froze := tx.Freeze(found.Pool, cause)
		return Result{Repeated: !froze}, nil
	case found.Live == nil:
		return Result{}, Ended(c.ID, found.Lease)
	case found.State.Waits():
		return Result{}, WrongState(c.ID, found.Lease, "it has launched nothing, so release it")
	case found.Provisioned:
		return Result{}, WrongState(c.ID, found.Lease, "the pool's provisioners hold it")
	case found.NeedsOperator() && found.Pool.status.Frozen, found.Quarantined() && onlyItsSlot:
		return found.repeated(c.Target), nil
	case onlyItsSlot:
		return tx.answer(tx.FailWorker(found.Pool, found.Live, cause), c.Caller), nil
	}
	return tx.answer(tx.Fail(found.Pool, found.Live, cause), c.Caller), nil
}

// Fail marks a lease as failed, and freezes its pool because of it.
func (tx *Tx) Fail(pool *PoolTx, l *Lease, cause freeze.Cause) *Lease {
	cause.Subject = string(l.ID())
	l = tx.markFailed(pool, l, cause)
	tx.Freeze(pool, cause)
	return l
}

func (tx *Tx) markFailed(pool *PoolTx, l *Lease, cause freeze.Cause) *Lease {
	r := l.Lease
	r.State, r.QuarantinedFor = lease.StateFailed, ""
	l = tx.PutLease(pool, l.ID(), r)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventFailed, By: lease.Actor(cause.By), Reason: lease.Reason(cause.Reason), Note: cause.Note})
	return l
}

// Freeze adds a cause to a pool's freeze key, and returns true, unless the key lists that cause already. The
// write voids any approval to unfreeze the pool.
func (tx *Tx) Freeze(pool *PoolTx, cause freeze.Cause) bool {
	if freezekey.Shows(pool.status, cause) && !pool.byHand {
		return false
	}
	tx.noteEffect(pool, EffectFreeze)
	status := pool.status
	if pool.byHand {
		// A freeze by hand has no event and no time yet, so the first replica that sees it records it.
		status = tx.addCause(pool, freeze.Status{}, status.Causes[0])
	}
	if !freezekey.Shows(status, cause) {
		status = tx.addCause(pool, status, cause)
	}
	data, _ := json.Marshal(status) // Strings and times always marshal.
	tx.Put(keys.Freeze(pool.name), data)
	tx.ReadBack(keys.Freeze(pool.name))
	pool.proposal.Froze = true
	if cause.Reason == freeze.Restored {
		tx.doubtResources(pool)
	}
	// The revision of this write is not known yet. Any revision that differs from the permit's closes the gate.
	old := pool.setGate(freezekey.Gate{Value: data, Revision: -1, PermitRevision: pool.gate.PermitRevision})
	tx.onRollback(func() { pool.setGate(old) })
	return true
}

// addCause emits the event of a freeze, and returns the status with its cause added.
func (tx *Tx) addCause(pool *PoolTx, status freeze.Status, cause freeze.Cause) freeze.Status {
	cause.By, cause.At = cmp.Or(cause.By, string(tx.in.Replica)), tx.wall
	tx.Emit(pool, lease.Event{Kind: lease.EventFrozen, By: lease.Actor(cause.By), Reason: lease.Reason(cause.Reason), Note: cause.Note})
	return freezekey.With(status, cause)
}

// freezeDriftedPools freezes pools that have drifted, and records freezes that were made by hand.
func (tx *Tx) freezeDriftedPools() {
	for _, p := range slices.SortedFunc(maps.Keys(tx.state.tampered), comparePools) {
		if !tx.mayWrite(p) {
			continue
		}
		cause := p.driftCause()
		if !p.Drifted() {
			cause = p.status.Causes[0]
		}
		if p.byHand || !freezekey.Shows(p.status, cause) {
			tx.Try(func() { tx.Freeze(tx.Use(p), cause) })
		}
	}
}

// CheckAdmits refuses whatever would start something in a pool that is frozen.
func (tx *Tx) CheckAdmits(pool *PoolTx) error {
	if pool.admits() {
		return nil
	}
	if err := tx.state.settings.Err; err != nil {
		return err
	}
	if tx.state.withheld && !pool.Frozen() {
		return refuse(lease.ErrUnavailable, lease.ReasonStoreRefused, "this replica admits nothing until etcd takes a freeze that it owes")
	}
	return refuse(lease.ErrFrozen, lease.ReasonPoolFrozen, "pool %s is frozen (%s) until an operator reconciles and unfreezes it",
		pool.name, cmp.Or(pool.status.Reason(), tx.state.all.status.Reason(), freeze.LedgerDrift))
}
