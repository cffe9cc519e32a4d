package state

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// ForgetWorkers removes the workers that [Pool.StaleWorkers] names, as many as fit one commit.
type ForgetWorkers struct {
	PoolName lease.PoolName
	// KeptFrom is the revision at which the pool's history begins.
	KeptFrom int64
}

// Pool implements [Command].
func (c ForgetWorkers) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (ForgetWorkers) Phase() Phase { return PhaseHolder }

// Apply implements [Command].
func (c ForgetWorkers) Apply(tx *Tx) (Result, error) {
	pool, err := tx.useExisting(c.PoolName)
	if err != nil {
		return Result{}, err
	}
	for _, id := range pool.StaleWorkers(c.KeptFrom) {
		if tx.Writes(keys.Worker(pool.name, id)) {
			continue // An earlier command of this batch has heard from it.
		}
		removed := tx.Try(func() {
			tx.putWorker(pool, id, nil)
			tx.Emit(pool, lease.Event{Kind: lease.EventWorkerRemoved, Worker: id, Reason: lease.ReasonWorkerSilent})
		})
		if !removed {
			break
		}
	}
	return Result{}, nil
}

// StaleWorkers returns the workers that fell silent before the pool's history begins, and so more than
// a retention window ago. In a pool that was removed from the config, every worker counts as silent.
// In any other, one that is draining is kept: it may be switched off for repairs, and must not come back undrained.
func (p *Pool) StaleWorkers(keptFrom int64) []lease.WorkerID {
	if p.Drifted() {
		return nil
	}
	var stale []lease.WorkerID
	for id, w := range p.workers {
		silentInService := w.Silent && !w.Draining
		silent := silentInService || p.removed()
		if silent && p.drift.stamps[keys.Worker(p.name, id)].revision < keptFrom {
			stale = append(stale, id)
		}
	}
	slices.Sort(stale)
	return stale
}

// removed reports whether the pool is known not to be in the config.
func (p *Pool) removed() bool {
	settings := p.state.settings
	return p.name != keys.All && p.config == nil && settings.Revision != 0 && settings.Err == nil
}

// HasSlotsToDelete reports whether the pool was removed from the config, and only open slots are left of it.
func (p *Pool) HasSlotsToDelete() bool {
	return p.removed() && len(p.slots) > 0 && len(p.workers) == 0 && !p.Occupied() && !p.Drifted()
}

// DeleteSlots deletes the slots of a pool that was removed from the config.
//
// The pool's head, freeze key and permit stay. A replica may not write a permit. And if the pool came back
// with a new head, a replica of the first release would see its events number go back, and call that drift.
type DeleteSlots struct{ PoolName lease.PoolName }

// Pool implements [Command].
func (c DeleteSlots) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (DeleteSlots) Phase() Phase { return PhaseHolder }

// Apply implements [Command].
func (c DeleteSlots) Apply(tx *Tx) (Result, error) {
	pool, err := tx.useExisting(c.PoolName)
	if err != nil {
		return Result{}, err
	}
	if !pool.HasSlotsToDelete() || pool.writesHead() {
		return Result{}, nil
	}
	tx.DeleteRange(keys.Slots(pool.name))
	pool.emptied = true
	tx.Emit(pool, lease.Event{Kind: lease.EventConfigApplied, Note: "the pool is no longer in the config, so its slots were deleted"})
	return Result{}, nil
}
