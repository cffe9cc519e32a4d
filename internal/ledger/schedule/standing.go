package schedule

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// preemption is what a board keeps only while some pool of its config has preemption.
type preemption struct {
	index *preempt.Index
	// evictable has the holders in the index, and leaving those that are about to end.
	evictable map[lease.ID]*preempt.Holder
	leaving   map[lease.ID]*leavingHolder
	// victims has those of leaving that were evicted, by the waiter that it was for. That may have gone since.
	victims map[lease.ID]*victims
	// bindings has the bound waiters, and bindingOrder the same in the order in which they are served.
	bindings     map[lease.ID]*binding
	bindingOrder *btree.BTreeG[*binding]
	// priorities counts each tenant's waiters that are not bound, by priority.
	priorities map[lease.Tenant]*sizes
	// Only the tenants in these two can have a waiter that may evict. One that is outranking has a waiter of higher priority
	// than a holder in the index, and one that is entitled has a waiter and something left of its guarantee.
	outranking, entitled map[lease.Tenant]struct{}
}

// leavingHolder is a holder that is about to end.
type leavingHolder struct {
	*Demand
	gauges     []gauge
	evictedFor lease.ID
}

// victims is the holders that were evicted for one waiter and have yet to go, and the room that they have in each limit.
type victims struct {
	ids  btree.Set[lease.ID]
	room map[preempt.Limit]int
}

// startPreemption builds the board's preemption for a new policy, if that has any. No holder has a standing at first.
func (b *Board) startPreemption() {
	if !b.policy.preempts {
		return
	}
	b.preemption = &preemption{
		index: preempt.NewIndex(), evictable: map[lease.ID]*preempt.Holder{}, leaving: map[lease.ID]*leavingHolder{},
		victims: map[lease.ID]*victims{}, bindings: map[lease.ID]*binding{}, bindingOrder: newTree(byBindingOrder),
		priorities: map[lease.Tenant]*sizes{}, outranking: map[lease.Tenant]struct{}{}, entitled: map[lease.Tenant]struct{}{},
	}
	for name := range b.pools {
		for _, d := range slices.Collect(b.Waiters(name, "")) {
			b.notePreemptor(d, 1)
		}
	}
}

// stopPreemption takes every handover out of the limits, before the policy changes.
func (b *Board) stopPreemption() {
	if b.preemption == nil {
		return
	}
	for _, bound := range b.preemption.bindings {
		b.unbind(bound)
	}
	for id := range b.preemption.leaving {
		b.ClearStanding(id)
	}
	b.preemption = nil
}

// Preempts reports whether any pool has preemption. If none has, no holder may be given a standing.
func (b *Board) Preempts() bool { return b.preemption != nil }

// MarkEvictable gives a holder the standing of one that may be evicted. A holder has at most one standing. It loses that
// by [Board.ClearStanding], which has to come before the holder is removed, and by [Board.Configure].
func (b *Board) MarkEvictable(d *Demand, worker lease.WorkerID, fence lease.Fence) {
	h := &preempt.Holder{
		ID: d.ID, Pool: d.Pool, Tenant: d.Tenant, Worker: worker, Units: d.Units, Priority: d.Priority, Tier: b.Tier(d.Class),
		Fence: fence, Arrival: d.Arrival, Limits: []preempt.Limit{{Kind: preempt.Slots, Name: string(d.Pool)}},
	}
	if worker != "" {
		h.Limits = append(h.Limits, capacityLimit(d.Pool, worker))
	}
	if d.Holds != "" {
		h.Resource, h.Limits = d.Holds, append(h.Limits, resourceLimit(d.Pool, d.Holds))
	}
	for _, g := range b.quotaGauges(d) {
		if !g.outlastsHolders() && !g.isUnlimited() {
			h.Limits = append(h.Limits, g.Limit)
		}
	}
	b.preemption.evictable[d.ID] = h
	b.preemption.index.Add(h)
	b.reconsider(d.Tenant)
}

// MarkLeaving gives a holder the standing of one whose room is on its way. evictedFor is a waiter, or empty.
func (b *Board) MarkLeaving(d *Demand, worker lease.WorkerID, evictedFor lease.ID) {
	h := &leavingHolder{d, slices.DeleteFunc(b.gaugesOf(d, worker), gauge.outlastsHolders), evictedFor}
	b.preemption.leaving[d.ID] = h
	b.countLeaving(h, 1)
}

// ClearStanding takes a holder's standing away, if it has one.
func (b *Board) ClearStanding(id lease.ID) {
	p := b.preemption
	if p == nil {
		return
	}
	evictable, leaving := p.evictable[id], p.leaving[id]
	if evictable != nil {
		delete(p.evictable, id)
		p.index.Remove(evictable)
		b.reconsider(evictable.Tenant)
	}
	if leaving != nil {
		delete(p.leaving, id)
		b.countLeaving(leaving, -1)
	}
}

// countLeaving counts a holder's room as on its way if change is 1, and undoes that if it is -1.
func (b *Board) countLeaving(h *leavingHolder, change int) {
	for _, g := range h.gauges {
		b.countHandover(g, h.Demand, handover{leaving: change * g.Takes(h.Units)})
	}
	if h.evictedFor == "" {
		return
	}
	p := b.preemption
	all := p.victims[h.evictedFor]
	if all == nil {
		all = &victims{room: map[preempt.Limit]int{}}
		p.victims[h.evictedFor] = all
	}
	for _, g := range h.gauges {
		all.room[g.Limit] += change * g.Takes(h.Units)
	}
	if change > 0 {
		all.ids.Insert(h.ID)
	} else {
		all.ids.Delete(h.ID)
	}
	if all.ids.Len() == 0 {
		delete(p.victims, h.evictedFor)
	}
	bound := p.bindings[h.evictedFor]
	if bound != nil {
		b.updateOwed(bound)
	}
}

// notePreemptor counts a waiter in, just after it was added, or out, just before it is removed.
func (b *Board) notePreemptor(d *Demand, change int) {
	p := b.preemption
	switch {
	case p == nil:
		return
	case d.Binding != nil && change > 0:
		b.bind(d)
	case d.Binding != nil:
		b.unbind(p.bindings[d.ID])
	default:
		priorities := p.priorities[d.Tenant]
		if priorities == nil {
			priorities = &sizes{}
			p.priorities[d.Tenant] = priorities
		}
		priorities.count(d.Priority, change)
		if priorities.Len() == 0 {
			delete(p.priorities, d.Tenant)
		}
		b.reconsider(d.Tenant)
	}
}

// reconsider has to be called after a change to a tenant's use, waiters or standings. It works out again whether the tenant
// may evict, and how much may be taken from it.
func (b *Board) reconsider(name lease.Tenant) {
	p := b.preemption
	if p == nil {
		return
	}
	b.step()
	q := b.quotaNamed(b.policy.tenantLevel, &selector{tenant: name})
	p.index.SetExcess(name, q.active-q.leaving-q.limit.guaranteed)
	outranking, entitled := false, false
	priorities := p.priorities[name]
	if priorities != nil {
		highest, _, _ := priorities.Max()
		lowest, hasEvictable := p.index.LowestPriority(name)
		outranking, entitled = hasEvictable && highest > lowest, q.guaranteeLeft() > 0
	}
	setMember(p.outranking, name, outranking)
	setMember(p.entitled, name, entitled)
}

func setMember[T comparable](set map[T]struct{}, member T, in bool) {
	if in {
		set[member] = struct{}{}
	} else {
		delete(set, member)
	}
}
