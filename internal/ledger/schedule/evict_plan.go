package schedule

import (
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// evictionPlan works out what one waiter lacks.
type evictionPlan struct {
	*Board
	waiter    *Demand
	pool      *pool
	preemptor *preempt.Waiter
	reserved  reservations
}

// choose returns a placement and victims for the waiter, given the room that it can count on in each limit.
func (e *evictionPlan) choose(room func(gauge) int) (placement, []*preempt.Holder, bool) {
	d, index := e.waiter, e.preemption.index
	lackIn := func(g gauge) preempt.Lack { return preempt.Lack{Limit: g.Limit, Amount: g.Takes(d.Units) - room(g)} }
	slots := slotsGauge(e.pool)
	lacks := []preempt.Lack{lackIn(slots)}
	for _, g := range e.quotaGauges(d) {
		if !g.isUnlimited() {
			lacks = append(lacks, lackIn(g))
		}
	}
	if e.pool.hasResources() {
		return e.chooseWithResource(lacks[1:], lackIn)
	}
	lackOn := func(id lease.WorkerID) (preempt.Lack, bool) {
		w := e.pool.fleet.workers[id]
		if w == nil || !w.takes(d) {
			return preempt.Lack{}, false
		}
		return lackIn(workerGauge(e.pool, w)), true
	}
	at, placed := e.pool.place(d, e.reserved)
	if !placed {
		for _, id := range slices.Sorted(maps.Keys(e.pool.fleet.emptying)) {
			e.preemptor.Step()
			lack, suits := lackOn(id)
			if suits && lack.Amount <= 0 {
				at.worker, placed = id, true
				break
			}
		}
	}
	if !placed {
		worker, victims, enough := index.ChooseWithWorker(e.preemptor, lacks, slots.Limit, lackOn)
		return placement{worker: worker}, victims, enough
	}
	victims, enough := index.Choose(e.preemptor, lacks)
	return at, victims, enough
}

// roomNow returns the room in a limit that the waiter could take now. Room that is kept for others is left out, but never
// makes the result negative by itself: the waiter does not evict on their behalf.
func (e *evictionPlan) roomNow(g gauge) int {
	free, h := g.read()
	return min(g.spare(), e.withoutReserved(g, max(free-h.kept(), 0)))
}

// roomToCome is [evictionPlan.roomNow] plus the room that leaving holders will free, and that is bound to nobody.
//
// A waiter beyond its guarantee may not count on that room while other tenants wait for it too. If it could, a tenant that
// kept one lease of low priority running, as a possible victim, would be bound to each slot that came free, ahead of the
// fair order.
func (e *evictionPlan) roomToCome(g gauge) int {
	own := e.Queued(e.pool.name, e.waiter.Tenant, "")
	othersWait := e.pool.queued > own
	if g.bucket != nil {
		othersWait = g.Kind == preempt.SharedQuota && g.bucket.queued > own
	}
	if othersWait && !e.preemptor.Guaranteed {
		return e.roomNow(g)
	}
	return e.withoutReserved(g, g.spare())
}

// withoutReserved takes what is reserved for large requests out of some room, as far as that goes.
func (e *evictionPlan) withoutReserved(g gauge, room int) int {
	switch {
	case g.bucket != nil:
		return max(room-e.reservedUnits(e.reserved, g.bucket.level, e.waiter), min(room, 0))
	case g.worker != nil && e.reserved.cover(g.worker):
		return min(room, 0)
	}
	return max(room-e.reserved.keptOf(g), min(room, 0))
}

// chooseWithResource is [evictionPlan.choose] in a pool with resources. lacks has what the waiter lacks in its quotas. It lacks
// no slot besides, because the resource that it is bound to is one.
func (e *evictionPlan) chooseWithResource(lacks []preempt.Lack, lackIn func(gauge) preempt.Lack) (placement, []*preempt.Holder, bool) {
	d, p, index := e.waiter, e.pool, e.preemption.index
	at, placed := p.place(d, e.reserved)
	// While slots that have left the config fill the pool, a victim's resource would not be given out either.
	overfull := p.taken > p.slots || (placed && !p.hasSlot())
	if overfull {
		return placement{}, nil, false
	}
	lackOn := func(name lease.ResourceName) (preempt.Lack, bool) {
		r := p.stock.byName[name]
		if r == nil || !r.takes(d) || r.handover.bound > 0 {
			return preempt.Lack{}, false
		}
		return lackIn(resourceGauge(p, r)), true
	}
	for name := range p.stock.coming.Scan {
		if placed {
			break
		}
		e.preemptor.Step()
		lack, suits := lackOn(name)
		at, placed = placement{resource: name}, suits && lack.Amount <= 0
	}
	if !placed {
		name, victims, enough := index.ChooseWithResource(e.preemptor, lacks, slotsGauge(p).Limit, lackOn)
		return placement{resource: name}, victims, enough
	}
	victims, enough := index.Choose(e.preemptor, lacks)
	return at, victims, enough
}
