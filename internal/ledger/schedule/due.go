package schedule

import (
	"iter"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// A caller that has no room for all of [Board.Grants] can close a pool, and go on with the others. These
// methods tell it what it can then give out without taking anything from that pool's waiters.

// Ready lists the open pools that have both a waiter and a free slot, in no order. The board must not
// change meanwhile.
func (b *Board) Ready() iter.Seq[lease.PoolName] {
	return func(yield func(lease.PoolName) bool) {
		for _, p := range b.ready {
			if !yield(p.name) {
				return
			}
		}
	}
}

// Due returns the most units that a pool's waiters could be granted, or could reserve, if every grant were made.
func (b *Board) Due(name lease.PoolName) int {
	p := b.pools[name]
	if p.isOpen() && p.handover.bound > 0 {
		return p.queuedUnits // A bound waiter can be granted in a pool that is not ready.
	}
	if p == nil || !p.isReady() {
		return 0
	}
	hasLargeWaiter := p.queuedUnits > p.queued
	if hasLargeWaiter {
		return p.queuedUnits
	}
	return min(p.queued, p.slots-p.taken)
}

// LeavesEnough reports whether a demand would still fit its quotas if waiters were first granted some due
// units. It is not known which waiters those are, so it assumes the worst for each quota.
func (b *Board) LeavesEnough(d *Demand, due int, now time.Time) bool {
	for _, starving := range b.Starving(now) {
		due += starving.allUnits()
	}
	for at, sum := range b.jointQuotas(d) {
		q := b.quota(at, sum)
		if q.limit.active != unlimited && sum.Units > q.room()-min(due, q.queuedUnits) {
			return false
		}
	}
	return true
}

// MayQueue reports whether a new request that fits could be a waiter instead, whichever of its limits it
// then had to wait for.
func (b *Board) MayQueue(d *Demand) bool {
	for part := range d.parts {
		rejects := func(at *level) bool { return b.quota(at, part).limit.rejects }
		if b.pools[part.Pool].rejects || slices.ContainsFunc(b.levelsOf(part).limited, rejects) {
			return false
		}
	}
	return b.canQueueJoint(d)
}

// Pause closes a pool until the next [Board.SetPool], for a caller that puts its grants off. What starving joint claims
// reserve in other pools stays reserved, which it does not if one of their pools is frozen.
func (b *Board) Pause(name lease.PoolName) {
	p := b.pools[name]
	if p.isOpen() {
		p.open, p.paused = false, true
		b.poolChanged(p)
	}
}

// SetAside takes a joint waiter that has just been yielded as a grant off the board, for a caller that cannot store that
// grant. If keep is set, what it would get goes to nobody else. The function that it returns undoes all that.
func (b *Board) SetAside(claim *Demand, grant Grant, keep bool) (undo func()) {
	var undos []func()
	for _, g := range append([]Grant{grant}, grant.With...) {
		waiter := b.partIn(claim, g.ID.Pool())
		if keep {
			offered, p := *waiter, b.pools[waiter.Pool]
			offered.Offered = true
			b.AddHolder(&offered, g.Worker)
			b.countSetAside(p, g.Resource, 1)
			undos = append(undos, func() {
				b.RemoveHolder(&offered, g.Worker)
				b.countSetAside(p, g.Resource, -1)
			})
		}
		b.RemoveWaiter(waiter)
		undos = append(undos, func() { b.AddWaiter(waiter) })
	}
	return func() {
		for _, step := range slices.Backward(undos) {
			step()
		}
	}
}

// countSetAside keeps a slot, and its resource if it has one, if change is 1. It undoes that if change is -1.
func (b *Board) countSetAside(p *pool, name lease.ResourceName, change int) {
	p.setAside += change
	if name != "" {
		p.stock.update(name, func(r *resource) { r.handover.bound += change })
	}
	b.poolChanged(p)
}
