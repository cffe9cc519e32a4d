package schedule

import (
	"slices"

	"github.com/leasehold-dev/leasehold/config"
)

// Configure replaces the pools' settings and the quotas. What is on the board stays there, and counts as the new
// config says, except that the holders lose their standings.
func (b *Board) Configure(cfg config.Config) {
	next := newPolicy(cfg)
	b.stopPreemption()
	b.stopMeters()
	admissions := b.takeAdmissions()
	if next.countsLike(&b.policy) {
		b.changeLimits(next)
	} else {
		b.recount(next)
	}
	b.listResources(cfg.Pools)
	for _, a := range admissions {
		b.AddAdmission(a.demand, a.at)
	}
	b.startMeters()
	b.startPreemption()
}

// changeLimits puts a policy in force that has the same buckets and queues. It looks at each of those, and at no lease.
func (b *Board) changeLimits(next policy) {
	b.policy = next
	for _, k := range b.buckets {
		k.level = next.levels[k.level.index]
		k.limit, k.waiting = k.level.match(&k.name), nil
	}
	b.relistQuotas()
	for _, p := range b.pools {
		p.poolPolicy = b.policy.pools[p.name]
		for q := range b.queuesOf(p.name, "") {
			for _, sub := range q.subqueues {
				b.listInBuckets(sub, sub.front)
				b.updateEligible(sub)
			}
			b.reorder(q)
		}
		b.poolChanged(p)
	}
}

// recount puts any policy in force, by taking every lease out of the buckets and queues and putting it back.
func (b *Board) recount(next policy) {
	var waiters []*Demand
	for name := range b.pools {
		waiters = slices.AppendSeq(waiters, b.Waiters(name, ""))
	}
	for _, d := range slices.Backward(waiters) {
		b.RemoveWaiter(d)
	}
	b.policy = next
	clear(b.buckets)
	b.resetTiers()
	b.relistQuotas()
	for _, p := range b.pools {
		p.poolPolicy = b.policy.pools[p.name]
	}
	for d := range b.holders {
		b.countHeld(d, 1)
	}
	for _, d := range waiters {
		b.AddWaiter(d)
	}
}
