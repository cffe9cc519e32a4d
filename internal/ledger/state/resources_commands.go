package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// ResourceTarget is the resource that a command is about.
type ResourceTarget struct {
	PoolName lease.PoolName
	Name     lease.ResourceName
}

// Pool implements [Command].
func (t ResourceTarget) Pool() lease.PoolName { return t.PoolName }

// Phase implements [Command].
func (ResourceTarget) Phase() Phase { return PhaseHolder }

// checkIntact refuses to write a resource of a pool that has drifted, where it is not known which slot is the resource's.
func (p *Pool) checkIntact() error {
	if p.Drifted() {
		return refuse(lease.ErrFrozen, lease.ReasonPoolFrozen, "pool %s was changed outside Leasehold; an operator has to reconcile it", p.name)
	}
	return nil
}

// SetDisabled is an operator's command that takes a resource out of use, or puts it back. A holder keeps it either way.
type SetDisabled struct {
	ResourceTarget
	Disabled bool
	Note     string
	Caller   lease.Caller
}

// Apply implements [Command].
func (c SetDisabled) Apply(tx *Tx) (Result, error) {
	pool, err := tx.Configured(c.PoolName, c.Caller)
	switch {
	case err != nil:
		return Result{}, err
	case c.Caller.Scoped():
		return Result{}, refuse(lease.ErrDenied, lease.ReasonNoGrant, "a resource serves every tenant, and this identity is confined to one")
	case pool.resources.listed[c.Name] == nil && !pool.isDraining(c.Name):
		return Result{}, refuse(lease.ErrNotFound, lease.ReasonNotFound, "pool %s has no resource %s", c.PoolName, c.Name)
	}
	if err := pool.checkIntact(); err != nil {
		return Result{}, err
	}
	r, slot := pool.resource(c.Name)
	changed, kind := false, lease.EventResourceEnabled
	if c.Disabled {
		changed, kind = c.disable(&r), lease.EventResourceDisabled
	} else {
		changed = pool.enable(&r, pool.stateOf(&r, slot))
	}
	if changed {
		tx.putResource(pool, r)
		tx.Emit(pool, lease.Event{Kind: kind, By: c.Caller.Name, Resource: c.Name, Note: c.Note})
	}
	return Result{Resource: new(pool.Resource(c.Name, c.Caller)), Repeated: !changed}, nil
}

// disable reports whether it changed anything. A resource is still cleaned after its holder.
func (c SetDisabled) disable(r *record.Resource) bool {
	if r.Disabled && r.Note == c.Note {
		return false
	}
	r.Disabled, r.Note = true, c.Note
	return true
}

// enable puts a resource back in use, and reports whether that changed anything. Enabling one that is free has it cleaned,
// in case somebody has used it by hand.
func (p *Pool) enable(r *record.Resource, state lease.ResourceState) bool {
	cleans := p.clean().Enabled()
	isOutOfUse := r.Disabled || r.Quarantined
	needsExtraClean := cleans && state == lease.ResourceFree
	if !isOutOfUse && !needsExtraClean {
		return false
	}
	r.Disabled, r.Quarantined, r.Note, r.Failures, r.Failure = false, false, "", 0, ""
	r.Dirty, r.Used = false, !cleans
	if cleans {
		p.markDirty(r)
	}
	return true
}
