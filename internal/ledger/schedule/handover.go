package schedule

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/preempt"
	"github.com/leasehold-dev/leasehold/lease"
)

// handover is the room in one limit that is passing from holders to bound waiters.
//
// Say that a full quota has three holders of one unit each evicted for a waiter of three units. Then leaving and bound are
// both 3. When the first victim has ended, leaving is 2 and owed is 1: the unit that is now free is kept for the waiter.
type handover struct {
	// leaving is what the holders have that are about to end, and bound what the bound waiters need.
	leaving, bound int
	// owed is the part of bound that waiters which evicted need now, because none of their own victims still has it.
	owed int
}

func (h handover) plus(other handover) handover {
	return handover{h.leaving + other.leaving, h.bound + other.bound, h.owed + other.owed}
}

// kept is how much of the limit's free room only a bound waiter may take: what is owed, and at least so much that all of
// them fit once the leaving have gone.
func (h handover) kept() int { return max(h.owed, h.bound-h.leaving) }

// gauge is one limit that a demand counts against: a quota, a pool's slots, or a worker or a resource of a pool.
type gauge struct {
	preempt.Limit
	// Either bucket or pool is set, and worker or resource only with pool.
	bucket   *bucket
	pool     *pool
	worker   *workerState
	resource *resource
}

// read returns the limit's free room, with what is kept of it, and its handover.
func (g gauge) read() (free int, h handover) {
	switch {
	case g.bucket != nil:
		return g.bucket.limit.active - g.bucket.active, g.bucket.handover
	case g.worker != nil:
		return g.worker.Capacity - g.worker.used, g.worker.handover
	case g.resource != nil:
		return g.resource.read()
	}
	return g.pool.slots - g.pool.taken, g.pool.handover
}

// spare returns the room that the limit will have once the leaving holders have gone and the bound waiters are in.
func (g gauge) spare() int {
	free, h := g.read()
	return free + h.leaving - h.bound
}

// outlastsHolders reports whether the limit is a rate or a budget, to which a holder's end gives nothing back.
func (g gauge) outlastsHolders() bool { return g.bucket != nil && g.bucket.level.kind != ofUse }

func (g gauge) isUnlimited() bool { return g.bucket != nil && g.bucket.limit.active == unlimited }

func slotsGauge(p *pool) gauge {
	return gauge{Limit: preempt.Limit{Kind: preempt.Slots, Name: string(p.name)}, pool: p}
}

func capacityLimit(pool lease.PoolName, worker lease.WorkerID) preempt.Limit {
	return preempt.Limit{Kind: preempt.WorkerCapacity, Name: string(pool) + "/" + string(worker)}
}

func workerGauge(p *pool, w *workerState) gauge {
	return gauge{Limit: capacityLimit(p.name, w.ID), pool: p, worker: w}
}

// quotaGauges returns the quotas that limit a demand which is on the board, in the order of the checks. Its tenant's is
// among them even without a limit, for the sake of the guarantee.
func (b *Board) quotaGauges(d *Demand) (gauges []gauge) {
	for _, at := range b.levelsOf(d).all {
		if len(at.limits) == 0 && at != b.policy.tenantLevel {
			continue
		}
		b.step()
		k := b.bucketOf(at, d)
		if k == nil || (k.limit.active == unlimited && at != b.policy.tenantLevel) {
			continue
		}
		limit := preempt.Limit{Kind: preempt.OwnQuota, Name: string(at.appendBucketKey(nil, &k.name))}
		if at.spansTenants() {
			limit.Kind = preempt.SharedQuota
		}
		gauges = append(gauges, gauge{Limit: limit, bucket: k})
	}
	return gauges
}

// gaugesOf returns all the limits of a demand that is on the board. The caller has to count a handover in them, or the
// board may keep a pool or a worker of which it has nothing to remember.
func (b *Board) gaugesOf(d *Demand, worker lease.WorkerID) []gauge {
	p := b.ensurePool(d.Pool)
	resource := d.Holds
	if d.Binding != nil {
		resource = d.Binding.Resource
	}
	if resource != "" {
		// The resource stands for its slot, which no other resource could make up for.
		return append(b.quotaGauges(d), resourceGauge(p, b.stockOf(p).ensure(resource)))
	}
	gauges := append(b.quotaGauges(d), slotsGauge(p))
	if worker != "" {
		gauges = append(gauges, workerGauge(p, p.fleet.ensure(worker)))
	}
	return gauges
}

// countHandover adds a change to the handover of one of a demand's limits, and updates the queues that this affects.
func (b *Board) countHandover(g gauge, d *Demand, change handover) {
	switch {
	case change == handover{}:
	case g.bucket != nil:
		k, before := g.bucket, g.bucket.kept()
		k.handover = k.handover.plus(change)
		b.roomChanged(k, d, k.kept()-before)
		if k.level == b.policy.tenantLevel {
			b.tenantChanged(d.Tenant, k.kept()-before)
		}
	case g.worker != nil:
		b.rerankTenants(g.pool, g.pool.fleet.use(g.worker.ID, 0, change))
		b.poolChanged(g.pool)
	case g.resource != nil:
		g.pool.stock.update(g.resource.name, func(r *resource) { r.handover = r.handover.plus(change) })
		b.poolChanged(g.pool)
	default:
		g.pool.handover = g.pool.handover.plus(change)
		b.poolChanged(g.pool)
	}
}
