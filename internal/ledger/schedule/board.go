package schedule

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// Demand is what one lease asks for. It must not change while it is on a board.
type Demand struct {
	ID        lease.ID
	Pool      lease.PoolName
	Tenant    lease.Tenant
	Workspace lease.Workspace
	Class     lease.Class
	// Units is at least 1. Priority orders a tenant's own waiters, highest first.
	Units, Priority int
	// Provider and Runtime are the request's. For quotas, those of its pool take their place.
	Provider lease.Provider
	Runtime  lease.Runtime
	Key      lease.Key
	// Labels have to match those of its resource or its worker. Resource is the one resource that will do, if it names one.
	Labels   lease.Labels
	Resource lease.ResourceName
	// Region is a preference. Residency is a constraint, as [Board.Residency] returned it.
	Region    lease.Region
	Residency []lease.Region
	// Arrival is lower for an earlier request, in any pool. FairTag comes from [Board.NextFairTag].
	Arrival, FairTag int64
	AskedAt          time.Time
	// AdmittedAt is when a holder began to spend its budgets. It is zero for an offer.
	AdmittedAt time.Time
	// Holds is the resource that a holder has.
	Holds lease.ResourceName
	// With is set on the waiter that is the first of a joint claim. It has a copy of each member, without the fair tag.
	With []Demand
	// Binding is set on a waiter to which room is bound. It counts only while some pool has preemption.
	Binding *Binding

	// The booleans stand together so that they share one word: every live lease has a Demand.

	// Stuck marks a holder that no release or timeout is going to end, such as a lapsed or a failed
	// lease. It has its slot and its units until somebody steps in.
	Stuck bool
	// Offered marks a holder that has yet to be admitted. It counts against its rates until it is.
	Offered bool
	// Member marks the other waiters of a joint claim. They stand in their pools' queues, and are granted only with the first.
	Member bool
}

// Board is the scheduler's picture of the ledger: the config, what holders use, the waiters and the workers.
type Board struct {
	policy  policy
	buckets map[string]*bucket
	holders map[*Demand]struct{}
	tiers   []*tier
	pools   map[lease.PoolName]*pool
	// members has the waiters that are members of joint claims.
	members map[lease.ID]*Demand
	// ready lists the open pools that have both a waiter and a free slot, in no order.
	ready []*pool
	// windows has the admissions that count against a rate, once for each, in the order in which they cease to.
	windows *btree.BTreeG[windowEntry]
	// preemption is nil unless some pool has that.
	preemption *preemption
	// budgets is nil unless some quota has one.
	budgets *budgets
	// listed has the quotas that [Board.Quotas] reports, in its order.
	listed *btree.BTreeG[listedQuota]
	// subqueues counts those that were ever made, to give each a serial.
	subqueues uint64
	// steps is nil except in tests, which count the work that a call does.
	steps *int
}

// New returns an empty board, on which no pool is open.
func New() *Board {
	b := &Board{
		policy:  newPolicy(config.Config{}),
		buckets: map[string]*bucket{},
		holders: map[*Demand]struct{}{},
		pools:   map[lease.PoolName]*pool{},
		members: map[lease.ID]*Demand{},
		windows: newTree(byUntil),
	}
	b.resetTiers()
	b.relistQuotas()
	return b
}

// step counts a look at one quota, queue or pool.
func (b *Board) step() {
	if b.steps != nil {
		*b.steps++
	}
}

// SetPool records how many of a pool's slots are not open, and whether the pool itself is open or
// frozen. A pool that was never set, or is not in the config, is not open.
func (b *Board) SetPool(name lease.PoolName, taken int, open bool) {
	p := b.ensurePool(name)
	p.taken, p.open, p.paused = taken, open, false
	b.poolChanged(p)
}

// AddHolder counts a lease against its quotas and its worker, but not against the pool's slots.
// A lease with no tenant, as a damaged record has, still counts against the platform.
func (b *Board) AddHolder(d *Demand, worker lease.WorkerID) {
	b.holders[d] = struct{}{}
	b.countHolder(d, worker, 1)
}

// RemoveHolder undoes [Board.AddHolder], and takes the same pointer.
func (b *Board) RemoveHolder(d *Demand, worker lease.WorkerID) {
	delete(b.holders, d)
	b.countHolder(d, worker, -1)
}

// countHolder adds a holder to every count if change is 1, and takes it out if change is -1.
func (b *Board) countHolder(d *Demand, worker lease.WorkerID, change int) {
	units := change * d.Units
	if d.Stuck {
		p := b.ensurePool(d.Pool)
		p.stuck += change
		b.poolChanged(p)
	}
	b.countHeld(d, change)
	b.countRunning(d, change)
	if worker != "" {
		p := b.ensurePool(d.Pool)
		affected := p.fleet.use(worker, units, handover{})
		b.rerankTenants(p, affected)
		b.poolChanged(p)
	}
	b.tenantChanged(d.Tenant, units)
}

// tenantChanged has to be called after any change to the use of a tenant's own quota, with the room that this took.
func (b *Board) tenantChanged(name lease.Tenant, taken int) {
	for _, in := range b.tiers {
		t := in.tenants[name]
		if t != nil {
			b.shareChanged(t, taken)
		}
	}
	b.reconsider(name)
}

// countHeld counts a holder in or out of its buckets.
func (b *Board) countHeld(d *Demand, change int) {
	used := usage{active: change * d.Units}
	if d.Stuck {
		used.stuck = used.active
	}
	for _, at := range b.levelsOf(d).all {
		if at.kind == ofUse || (at.kind == ofRates && d.Offered) {
			b.countUnits(at, d, used)
		}
	}
}

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}
