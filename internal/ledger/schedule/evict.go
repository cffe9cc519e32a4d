package schedule

import (
	"iter"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// Search is one look for victims.
type Search struct {
	Now time.Time
	// MayEvictFor reports whether a pool's waiters may be bound, and MayEvictIn whether its holders may be victims.
	MayEvictFor, MayEvictIn func(lease.PoolName) bool
	// Steps counts the tenants, waiters and holders that the search has looked at.
	Steps int
}

// Eviction is a waiter to bind, and the holders to stop for it. There are none if enough room is on its way already.
type Eviction struct {
	Waiter   lease.ID
	Worker   lease.WorkerID
	Resource lease.ResourceName
	Victims  []lease.ID
}

func evictionOf(d *Demand, at placement, victims []*preempt.Holder) Eviction {
	e := Eviction{Waiter: d.ID, Worker: at.worker, Resource: at.resource}
	for _, h := range victims {
		e.Victims = append(e.Victims, h.ID)
	}
	return e
}

// Evictions yields the waiters that room can be made for, in the order in which they would be granted. The caller must have
// made all of [Board.Grants] first. Each is chosen from the board as it then stands: before taking the next, the caller must
// bind the waiter, and mark its victims as leaving.
func (b *Board) Evictions(search *Search) iter.Seq[Eviction] {
	return func(yield func(Eviction) bool) {
		if b.preemption == nil {
			return
		}
		for at := range b.bands {
			if !b.evictionsAt(at, search, yield) {
				return
			}
		}
	}
}

// contender is a tenant's waiters that may be able to evict, in its order. Of each subqueue it has only the front, because
// those behind that lack the same and may take no more.
type contender struct {
	rank
	fronts []*Demand
}

// evictionsAt yields the evictions of one band, and reports false if yield did.
func (b *Board) evictionsAt(at band, search *Search, yield func(Eviction) bool) bool {
	names := b.preemption.outranking
	if at.guaranteed && b.preemption.index.HasBorrowers() {
		names = b.preemption.entitled
	}
	if len(names) == 0 {
		return true
	}
	contenders := newTree(func(x, y contender) bool { return x.before(y.rank) })
	enter := func(fronts []*Demand) {
		if len(fronts) > 0 {
			first := at.tenants[fronts[0].Tenant].rank(fronts[0])
			first.guaranteed = at.guaranteed
			contenders.Set(contender{first, fronts})
		}
	}
	for name := range names {
		enter(b.frontsThatMayEvict(at, name, search))
	}
	for {
		first, found := contenders.PopMin()
		if !found {
			return true
		}
		d, rest := first.fronts[0], first.fronts[1:]
		eviction, possible := b.evictionFor(d, at, search)
		if possible {
			if !yield(eviction) {
				return false
			}
			rest = b.withNextFront(rest, d)
		}
		enter(rest)
	}
}

// frontsThatMayEvict returns a tenant's fronts of a band that are not bound and could have a victim, in its order.
func (b *Board) frontsThatMayEvict(at band, name lease.Tenant, search *Search) (fronts []*Demand) {
	b.look(search)
	t := at.tenants[name]
	if t == nil {
		return nil
	}
	lowest, hasEvictable := b.preemption.index.LowestPriority(name)
	mayTakeOthers := at.guaranteed && b.preemption.index.HasBorrowers()
	for _, q := range t.queues {
		b.look(search)
		if !q.pool.isOpen() || !search.MayEvictFor(q.pool.name) {
			continue
		}
		for d := range q.fronts.Scan {
			b.look(search)
			if !mayTakeOthers && (!hasEvictable || d.Priority <= lowest) {
				break
			}
			if d.Binding == nil && !d.isJoint() && t.rank(d).guaranteed == at.guaranteed {
				fronts = append(fronts, d)
			}
		}
	}
	slices.SortFunc(fronts, inTenantsOrder)
	return fronts
}

func inTenantsOrder(a, b *Demand) int { return trueFirst(byPriority(a, b), byPriority(b, a)) }

// withNextFront adds to a tenant's fronts the waiter that was behind one which has just been bound.
func (b *Board) withNextFront(fronts []*Demand, bound *Demand) []*Demand {
	sub := b.queueOf(bound).subqueues[b.shapeOf(bound)]
	if sub == nil || sub.front.ID == bound.ID {
		return fronts
	}
	i, _ := slices.BinarySearchFunc(fronts, sub.front, inTenantsOrder)
	return slices.Insert(fronts, i, sub.front)
}

func (b *Board) look(search *Search) {
	b.step()
	search.Steps++
}

func (b *Board) preemptor(d *Demand, search *Search) *preempt.Waiter {
	return &preempt.Waiter{
		Tenant: d.Tenant, Priority: d.Priority, Tier: b.Tier(d.Class), Guaranteed: b.isGuaranteed(d),
		MayEvictIn: search.MayEvictIn, Step: func() { b.look(search) },
	}
}

// evictionFor chooses the victims for a waiter, and reports false if it is not to be bound.
func (b *Board) evictionFor(d *Demand, at band, search *Search) (Eviction, bool) {
	b.look(search)
	p := b.pools[d.Pool]
	// The tenant's earlier waiters may have used up its guarantee. This one then comes up again in a later band.
	if b.isGuaranteed(d) != at.guaranteed || !b.canEverFit(d, p) {
		return Eviction{}, false
	}
	plan := evictionPlan{Board: b, waiter: d, pool: p, preemptor: b.preemptor(d, search), reserved: b.reservedAgainst(d, search.Now)}
	_, fits := b.fit(d, p, plan.reserved)
	if fits {
		return Eviction{}, false
	}
	place, victims, possible := plan.choose(plan.roomToCome)
	switch {
	case !possible:
	case len(victims) == 0:
		// Room that is on its way is bound only in place of an eviction. Otherwise it goes by the fair order.
		_, _, possible = plan.choose(plan.roomNow)
	default:
		possible = !b.tradesGuaranteeAway(d, victims, search)
	}
	return evictionOf(d, place, victims), possible
}

// tradesGuaranteeAway reports whether a waiter would replace leases that its tenant's guarantee covers with one that it does
// not, while another tenant waits within its guarantee. That one would then evict the newcomer, the victims would come back
// under the guarantee, and so on for ever.
func (b *Board) tradesGuaranteeAway(d *Demand, victims []*preempt.Holder, search *Search) bool {
	q := b.quota(b.policy.tenantLevel, d)
	left := q.guaranteeLeft() + q.leaving
	for _, h := range victims {
		if h.Tenant == d.Tenant {
			left += h.Units
		}
	}
	if left <= 0 || d.Units <= left {
		return false
	}
	// It goes on to the end, so that the count of its steps does not depend on the order of a map.
	rivals := 0
	for name := range b.preemption.entitled {
		if name != d.Tenant && b.waitsWithinGuarantee(name, search) {
			rivals++
		}
	}
	return rivals > 0
}

// waitsWithinGuarantee reports whether a tenant has a waiter in an open pool that fits its own quotas and its guarantee.
func (b *Board) waitsWithinGuarantee(name lease.Tenant, search *Search) bool {
	b.look(search)
	return slices.ContainsFunc(b.tiers, func(in *tier) bool {
		t := in.tenants[name]
		return t != nil && slices.ContainsFunc(t.queues, func(q *queue) bool {
			return !q.blocked && q.pool.isOpen() && q.bestRank(q.rank.waiter).guaranteed && !b.sharedBudgetIsSpent(q.rank.waiter)
		})
	})
}

// sharedBudgetIsSpent reports whether a budget that tenants share keeps all waiters out of a demand's pool.
func (b *Board) sharedBudgetIsSpent(d *Demand) bool {
	return slices.ContainsFunc(b.levelsOf(d).budgets, func(at *level) bool { return at.spansTenants() && b.isShort(at, d, nil) })
}
