package schedule

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// needsResource reports whether a demand can be granted only with a resource. In a pool that places leases on workers,
// labels are about those.
func (p *pool) needsResource(d *Demand) bool {
	return p.hasResources() || d.Resource != "" || (len(d.Labels) > 0 && !p.needsWorker)
}

// matching returns the pool's resources that suit a demand.
func (p *pool) matching(d *Demand) *match {
	if p.stock == nil {
		return &match{}
	}
	return p.stock.matching(d)
}

// placeOnResource is [pool.place] for a demand that needs a resource.
func (p *pool) placeOnResource(d *Demand, reserved reservations) (placement, bool) {
	suitable := p.matching(d)
	chosen := suitable.longestFree()
	if chosen != nil && reserved.keepResource(p, chosen) {
		chosen = suitable.longestFreeExcept(func(r *resource) bool { return reserved.keepResource(p, r) })
	}
	if chosen == nil {
		return placement{}, false
	}
	return placement{resource: chosen.name}, true
}

// mayShareResource reports whether a waiter has a free resource to take, or may wait for one that suits a newcomer too.
func (p *pool) mayShareResource(d, newcomer *Demand) bool {
	m := p.matching(d)
	switch {
	case m.longestFree() != nil:
		return true
	case d.Pool != newcomer.Pool:
		return false
	case d.Resource != "":
		return m.members[0].suits(newcomer)
	case newcomer.Resource != "":
		return slices.ContainsFunc(p.matching(newcomer).members, func(r *resource) bool { return r.suits(d) })
	}
	for key, value := range d.Labels {
		other, named := newcomer.Labels[key]
		if named && other != value {
			return false
		}
	}
	return true
}

// holdsResourceFor reports whether a holder has a resource that a waiter could use after it.
func (p *pool) holdsResourceFor(holder, waiter *Demand) bool {
	if holder.Pool != p.name || holder.Holds == "" || p.stock == nil {
		return false
	}
	r := p.stock.byName[holder.Holds]
	return r != nil && r.takes(waiter)
}

// takes reports whether a demand could have the resource once that is free.
func (r *resource) takes(d *Demand) bool { return r.isUsable() && r.suits(d) }

func resourceLimit(pool lease.PoolName, name lease.ResourceName) preempt.Limit {
	return preempt.Limit{Kind: preempt.Resource, Name: string(pool) + "/" + string(name)}
}

func resourceGauge(p *pool, r *resource) gauge {
	return gauge{Limit: resourceLimit(p.name, r.name), pool: p, resource: r}
}

// read is [gauge.read] for a resource, which has room for one lease. While it is being cleaned, that room is on its way.
func (r *resource) read() (free int, h handover) {
	h = r.handover
	switch r.state() {
	case lease.ResourceFree:
		free = 1
	case lease.ResourceCleaning:
		h.leaving++
	default:
	}
	return free, h
}

// fitBoundToResource is [Board.fitBound] for a waiter that lacks at most its resource. It takes any other that is free first.
func (bound *binding) fitBoundToResource(short gauge, isShort bool, reserved reservations) (placement, gauge, bool) {
	at, fits := placement{resource: bound.Binding.Resource}, true
	if isShort || at.resource == "" {
		at, fits = bound.pool.place(bound.Demand, reserved)
	}
	hasSlot := bound.pool.taken < bound.pool.slots
	if fits && !hasSlot {
		return placement{}, slotsGauge(bound.pool), false
	}
	return at, short, fits
}
