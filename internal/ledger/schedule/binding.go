package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// Binding says that the room which a waiter needs is kept for it, as leaving holders give that up.
type Binding struct {
	// Evicted is set if any holder was evicted for the waiter. Otherwise it only counts on room that was on its way.
	Evicted bool
	// Worker is where its room is, in a pool that places leases on workers.
	Worker lease.WorkerID
	// Resource is the one that is kept for it, in a pool with resources.
	Resource lease.ResourceName
}

// binding is a bound waiter, and its part in the handover of each of its limits.
type binding struct {
	*Demand
	pool   *pool
	gauges []gauge
	// owed lines up with gauges.
	owed []int
}

// byBindingOrder puts first the waiters that evicted, and then the earlier request.
func byBindingOrder(a, b *binding) bool {
	if a.Binding.Evicted != b.Binding.Evicted {
		return a.Binding.Evicted
	}
	return byArrival(a.Demand, b.Demand)
}

// bindingOf returns a waiter's binding, or nil. In a config without preemption no waiter has one.
func (b *Board) bindingOf(id lease.ID) *binding {
	if b.preemption == nil {
		return nil
	}
	return b.preemption.bindings[id]
}

func (b *Board) bind(d *Demand) {
	gauges := b.gaugesOf(d, d.Binding.Worker)
	bound := &binding{Demand: d, pool: b.pools[d.Pool], gauges: gauges, owed: make([]int, len(gauges))}
	b.preemption.bindings[d.ID] = bound
	b.preemption.bindingOrder.Set(bound)
	for _, g := range gauges {
		b.countHandover(g, d, handover{bound: g.Takes(d.Units)})
	}
	b.updateOwed(bound)
}

func (b *Board) unbind(bound *binding) {
	delete(b.preemption.bindings, bound.ID)
	b.preemption.bindingOrder.Delete(bound)
	for i, g := range bound.gauges {
		b.countHandover(g, bound.Demand, handover{bound: -g.Takes(bound.Units), owed: -bound.owed[i]})
	}
}

// needBeyondVictims returns what a bound waiter needs of a limit beyond what its own victims still have there.
func (b *Board) needBeyondVictims(bound *binding, g gauge) int {
	need := g.Takes(bound.Units)
	all := b.preemption.victims[bound.ID]
	if all == nil {
		return need
	}
	return max(need-all.room[g.Limit], 0)
}

// updateOwed has to be called after a change to a bound waiter's victims.
func (b *Board) updateOwed(bound *binding) {
	if !bound.Binding.Evicted {
		return
	}
	for i, g := range bound.gauges {
		owed := b.needBeyondVictims(bound, g)
		b.countHandover(g, bound.Demand, handover{owed: owed - bound.owed[i]})
		bound.owed[i] = owed
	}
}

// Bound lists the bound waiters. The board may change meanwhile.
func (b *Board) Bound() []*Demand {
	var waiters []*Demand
	if b.preemption != nil {
		for bound := range b.preemption.bindingOrder.Scan {
			waiters = append(waiters, bound.Demand)
		}
	}
	return waiters
}

// Victims reports whether a waiter is bound, and lists the holders that were evicted for it and have yet to go.
func (b *Board) Victims(waiter lease.ID) (ids []lease.ID, bound bool) {
	if b.bindingOf(waiter) == nil {
		return nil, false
	}
	all := b.preemption.victims[waiter]
	if all == nil {
		return nil, true
	}
	return all.ids.Keys(), true
}

// shortGauge returns the first limit in which a bound waiter lacks room now. It may take all that is free and not owed to
// another waiter, except for what is reserved.
func (b *Board) shortGauge(bound *binding, reserved reservations) (gauge, bool) {
	for i, g := range bound.gauges {
		free, h := g.read()
		room := free - (h.owed - bound.owed[i]) - reserved.keptOf(g)
		if g.bucket != nil {
			room -= b.reservedUnits(reserved, g.bucket.level, bound.Demand)
		}
		workerIsBarred := g.worker != nil && (!g.worker.takes(bound.Demand) || reserved.cover(g.worker))
		resourceIsBarred := g.resource != nil && !g.resource.takes(bound.Demand)
		if g.Takes(bound.Units) > room || workerIsBarred || resourceIsBarred {
			return g, true
		}
	}
	return gauge{}, false
}

// takes reports whether a worker would take a demand if it were idle.
func (m *workerState) takes(d *Demand) bool {
	return m.group != nil && !m.barsAll() && m.Capacity >= d.Units && m.accepts(d)
}

// fitBound reports whether a bound waiter could be granted now, and where. If it could not, it returns the limit
// that is short, unless its pool is not open.
func (b *Board) fitBound(bound *binding, now time.Time) (at placement, short gauge, fits bool) {
	b.step()
	if !bound.pool.isOpen() {
		return placement{}, gauge{}, false
	}
	var reserved reservations
	short, isShort := b.shortGauge(bound, nil)
	lacksOnlyPlace := !isShort || short.worker != nil || short.resource != nil
	// A waiter that still has victims to wait for must not go early on room that is reserved for a starving request. One that
	// has none left ignores the reservations.
	if lacksOnlyPlace && b.preemption.victims[bound.ID] != nil {
		reserved = b.reservedAgainst(bound.Demand, now)
		short, isShort = b.shortGauge(bound, reserved)
	}
	switch {
	case isShort && short.bucket != nil:
	case bound.Binding.Resource != "" || bound.pool.needsResource(bound.Demand):
		return bound.fitBoundToResource(short, isShort, reserved)
	case !isShort:
		return placement{worker: bound.Binding.Worker}, gauge{}, true
	case short.worker != nil:
		at, fits = bound.pool.place(bound.Demand, reserved)
	}
	return at, short, fits
}

// grantBound yields the bound waiters that fit, and reports false if yield did. One pass finds them all, because no grant
// makes room.
func (b *Board) grantBound(now time.Time, yield func(Grant) bool) bool {
	for _, d := range b.Bound() {
		at, _, fits := b.fitBound(b.bindingOf(d.ID), now)
		if fits && !yield(at.grant(d.ID)) {
			return false
		}
	}
	return true
}

// explainBound is [Board.Explain] for a bound waiter of an open pool.
func (b *Board) explainBound(bound *binding, now time.Time) Verdict {
	_, short, fits := b.fitBound(bound, now)
	switch {
	case fits:
		return verdict(lease.DecisionQueued, lease.ReasonNextInLine)
	case short.bucket != nil:
		v := verdict(lease.DecisionQueued, short.bucket.level.reason)
		v.Quota = short.bucket.limit.entry
		return v
	case short.worker != nil:
		return verdict(lease.DecisionQueued, lease.ReasonNoWorker)
	case short.resource != nil:
		return verdict(lease.DecisionQueued, lease.ReasonNoResource)
	}
	return verdict(lease.DecisionQueued, lease.ReasonPoolFull)
}

// Unmet lists the bound waiters for which too little room is on its way: a victim has lapsed or was let off, a limit was
// lowered, or not all victims fitted one commit. The waiter that is furthest short comes first, and else they go [byBindingOrder].
func (b *Board) Unmet() []*Demand {
	if b.preemption == nil {
		return nil
	}
	var waiters []*Demand
	shortBy := map[*Demand]int{}
	for bound := range b.preemption.bindingOrder.Scan {
		lacks := b.lacksOfBound(bound)
		if len(lacks) == 0 && !bound.isStranded() {
			continue
		}
		waiters = append(waiters, bound.Demand)
		for _, lack := range lacks {
			shortBy[bound.Demand] = max(shortBy[bound.Demand], lack.Amount)
		}
	}
	slices.SortStableFunc(waiters, func(x, y *Demand) int { return cmp.Compare(shortBy[y], shortBy[x]) })
	return waiters
}

// IsUnmet reports whether [Board.Unmet] would list a bound waiter.
func (b *Board) IsUnmet(waiter lease.ID) bool {
	bound := b.bindingOf(waiter)
	return bound.isStranded() || len(b.lacksOfBound(bound)) > 0
}

// isStranded reports whether evicting more could not help a bound waiter: its worker or its resource no longer takes it,
// or its pool has closed while it keeps a part of a quota. A waiter in a closed pool that keeps only a slot and a worker
// is not stranded, because nobody else could use those.
func (bound *binding) isStranded() bool {
	return slices.ContainsFunc(bound.gauges, func(g gauge) bool {
		if g.bucket != nil {
			return !bound.pool.isOpen() && !g.isUnlimited()
		}
		if g.resource != nil {
			return !g.resource.takes(bound.Demand)
		}
		// In a pool that has got resources since, a slot is of no use without one.
		if bound.pool.needsResource(bound.Demand) {
			return true
		}
		return g.worker != nil && !g.worker.takes(bound.Demand)
	})
}

// lacksOfBound returns how much more has to be freed for a bound waiter, in each limit that will still be short once the
// leaving holders have gone.
func (b *Board) lacksOfBound(bound *binding) (lacks []preempt.Lack) {
	b.step()
	for _, g := range bound.gauges {
		deficit := -g.spare()
		if deficit <= 0 {
			continue
		}
		// If its own victims have all that it needs, the deficit is another waiter's.
		need := b.needBeyondVictims(bound, g)
		if need > 0 {
			free, h := g.read()
			overLimit := max(-(free + h.leaving), 0)
			lacks = append(lacks, preempt.Lack{Limit: g.Limit, Amount: min(deficit, need+overLimit)})
		}
	}
	return lacks
}

// MoreVictims returns the further holders to evict for a bound waiter that is unmet. It reports false if there are too few.
func (b *Board) MoreVictims(waiter lease.ID, search *Search) (Eviction, bool) {
	bound := b.bindingOf(waiter)
	if !bound.pool.isOpen() || bound.isStranded() {
		return Eviction{}, false
	}
	chosen, enough := b.preemption.index.Choose(b.preemptor(bound.Demand, search), b.lacksOfBound(bound))
	return evictionOf(bound.Demand, placement{bound.Binding.Worker, bound.Binding.Resource}, chosen), enough
}
