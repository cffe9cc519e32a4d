package unfreeze

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Opened says which freeze was lifted, and on whose word.
type Opened struct {
	// Lifted is the freeze that was lifted. It is zero if the gate was open already.
	Lifted freeze.Status
	Report lease.Digest
	// Reconciler and Approver are empty in a pool with no approver keys.
	Reconciler lease.KeyID
	Approver   lease.KeyID
	// Rekeyed is set if the pool's approver keys were changed during the freeze.
	Rekeyed bool
}

// note returns the text of the unfreezing's event.
func (o Opened) note() string {
	note := fmt.Sprintf("lifted the freeze of revision %d", o.Lifted.Revision)
	switch {
	case o.Approver != "":
		note += fmt.Sprintf(" on report %s, signed by %s and approved by %s", o.Report, o.Reconciler, o.Approver)
	case o.Report != "":
		note += fmt.Sprintf(" on report %s, with no approver keys", o.Report)
	}
	if o.Rekeyed {
		note += "; the approver keys were changed during the freeze"
	}
	return note
}

// Open is the command that lifts one exact freeze, of a pool or of all pools.
type Open struct {
	PoolName lease.PoolName
	// Revision names the freeze, so that sending the command again can never lift a later one.
	Revision int64
	By       lease.Actor
	// Opened is the result. Apply sets it each time that it decides to open the gate, so read it only after the command has succeeded.
	Opened Opened
}

// Pool implements [state.Command].
func (c *Open) Pool() lease.PoolName { return c.PoolName }

// Phase implements [state.Command]. It is the last, so that no freeze follows in the same commit.
func (*Open) Phase() state.Phase { return state.PhaseAsk }

// Apply implements [state.Command].
func (c *Open) Apply(tx *state.Tx) (state.Result, error) {
	pool, err := c.usePool(tx)
	if err != nil {
		return state.Result{}, err
	}
	if !pool.Freeze().Frozen {
		return state.Result{Revision: pool.Gate().Revision, Repeated: true}, nil
	}
	opened := Opened{Lifted: pool.Freeze()}
	if c.PoolName != keys.All {
		if err := opened.checkReview(tx, pool.Pool); err != nil {
			return state.Result{}, err
		}
	}
	if pool.Gate().Revision != c.Revision {
		return state.Result{}, &lease.Error{Kind: lease.ErrFrozen, Reason: lease.ReasonPoolFrozen, Message: "the freeze got a new cause while it was being lifted; look at that first"}
	}
	open(tx, pool, c.By)
	tx.Emit(pool, lease.Event{Kind: lease.EventUnfrozen, By: c.By, Reason: lease.Reason(opened.Lifted.Reason()), Note: opened.note()})
	c.Opened = opened
	return state.Result{}, nil
}

func (c *Open) usePool(tx *state.Tx) (*state.PoolTx, error) {
	if c.PoolName == keys.All {
		return tx.Use(tx.State().Pool(keys.All)), nil
	}
	return tx.Configured(c.PoolName, lease.Caller{})
}

// checkReview refuses unless the pool's stored review allows its freeze to be lifted, and notes that review in o.
func (o *Opened) checkReview(tx *state.Tx, p *state.Pool) error {
	review := ParseReview(tx.Lookup(keys.Review(p.Name())).Value)
	o.Report, o.Rekeyed = review.Digest(), loadRekeyed(tx).has(p)
	reconciler, err := review.CheckReconciled(tx.State(), p)
	if err != nil || len(p.Config().ApproverKeys) == 0 {
		return err
	}
	approver, err := review.CheckApproved(p, reconciler)
	o.Reconciler, o.Approver = reconciler.ID(), approver.ID()
	return err
}
