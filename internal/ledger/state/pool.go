package state

import (
	"iter"
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/freezekey"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// Pool is the live keys of one pool, and the indexes over them.
type Pool struct {
	state *State
	name  lease.PoolName
	// config is nil for a pool that is not in the config, and for the installation.
	config       *config.Pool
	head         record.Head
	headRevision int64
	gate         freezekey.Gate
	// status and byHand cache what the gate's methods of those names return.
	status freeze.Status
	byHand bool

	slots   map[int]*Slot
	leases  map[lease.ID]*Lease
	workers map[lease.WorkerID]*record.Worker

	// open has the slots that can be claimed, and offers the leases that are offered one.
	open   btree.Set[int]
	offers btree.Set[lease.ID]
	// byPlan finds the live lease that has a plan or a job attempt.
	byPlan map[planName]lease.ID
	timers timers
	// launchTimes are when this replica saw the latest launches stored, oldest first.
	launchTimes []time.Time
	// rateSpans are those of the head.
	rateSpans []rateSpan
	// firstTimerAt is the pool's entry in [State.firstTimers], or zero if it has none.
	firstTimerAt time.Time
	drift        drift
	listing      listing
	workerIDs    btree.Set[lease.WorkerID]
	resources    resources
	journal      usage.Journal
}

// Slot is a slot in memory. It is replaced, never changed.
type Slot struct {
	record.Slot
	// damaged is set when the slot has drifted, and cannot be trusted.
	damaged bool
	// reopening is set on a proof slot during the decision that reopens it, which must not claim it again.
	reopening bool
	// closed is set if its resource is being cleaned or is out of use.
	closed bool
	// unknownHolder is set on a damaged slot that no lease claims. It counts one unit against the platform's quota.
	unknownHolder *schedule.Demand
}

// Open reports whether the slot can be claimed.
func (s *Slot) Open() bool { return s.Holder == nil && !s.damaged && !s.reopening && !s.closed }

func newPool(s *State, name lease.PoolName) *Pool {
	p := &Pool{
		state: s, name: name, slots: map[int]*Slot{}, leases: map[lease.ID]*Lease{}, byPlan: map[planName]lease.ID{},
		workers: map[lease.WorkerID]*record.Worker{}, timers: newTimers(), drift: newDrift(), listing: newListing(),
	}
	p.status, p.byHand = p.gate.Status(), p.gate.ByHand()
	return p
}

// Name returns the pool's name.
func (p *Pool) Name() lease.PoolName { return p.name }

// Config returns the pool's config, or nil if it has none. It is never changed, so it may be kept.
func (p *Pool) Config() *config.Pool { return p.config }

// reopen returns how the pool's slots reopen. A pool without a config needs proof, which is the stricter way.
func (p *Pool) reopen() lease.Reopen {
	if p.config == nil {
		return lease.ReopenProof
	}
	return p.config.Reopen
}

// Head returns the pool's latest commit and its revision.
func (p *Pool) Head() (record.Head, int64) { return p.head, p.headRevision }

// Gate returns the pool's own freeze key and permit.
func (p *Pool) Gate() freezekey.Gate { return p.gate }

// Freeze returns what the pool's own freeze key says.
func (p *Pool) Freeze() freeze.Status { return p.status }

// Frozen reports whether the pool's own freeze key or the all-pools key is closed.
func (p *Pool) Frozen() bool { return p.status.Frozen || p.state.all.status.Frozen }

// Taken returns how many slots are not open.
func (p *Pool) Taken() int { return len(p.slots) - p.open.Len() + p.resources.closedWithoutSlot.Len() }

// Occupied reports whether the pool has any lease, or any slot that is not open, other than those of resources which are out of use.
func (p *Pool) Occupied() bool { return len(p.leases) > 0 || p.Taken() > p.outOfUse() }

// Leases returns the live leases, in no order.
func (p *Pool) Leases() iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for _, l := range p.leases {
			p.state.visit()
			if !yield(l) {
				return
			}
		}
	}
}

// Holders returns the leases that have a slot, in no order.
func (p *Pool) Holders() iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for n, slot := range p.slots {
			p.state.visit()
			l := p.holder(n, slot)
			if l != nil && !yield(l) {
				return
			}
		}
	}
}

// holder returns the lease that has a slot, or nil. For a damaged slot that is the one which the audit chose.
func (p *Pool) holder(n int, slot *Slot) *Lease {
	if slot.damaged {
		return p.leases[p.drift.claimants[n]]
	}
	if slot.Holder != nil {
		return p.leases[slot.Holder.ID]
	}
	return nil
}

// admits reports whether anything may start in the pool.
func (p *Pool) admits() bool {
	configured := p.config != nil && p.state.settings.Err == nil
	if !configured || p.Newer() {
		return false
	}
	return !p.Frozen() && !p.Drifted() && !p.state.withheld
}

// Newer reports whether a later release wrote the pool, which this one must then leave alone.
func (p *Pool) Newer() bool { return p.head.Format > record.Newest || p.state.settings.Newer() }

// updateScheduler tells the scheduler how many of the pool's slots are taken, and whether it admits anything.
// Called on the installation, it does that for every pool. Whatever changes a pool's gate or drift has to call
// it, so it also keeps [State.tampered] in step.
func (p *Pool) updateScheduler() {
	if p.byHand || p.Drifted() {
		p.state.tampered[p] = struct{}{}
	} else {
		delete(p.state.tampered, p)
	}
	if p != p.state.all {
		p.state.board.SetPool(p.name, p.Taken(), p.admits())
		return
	}
	for _, pool := range p.state.pools[1:] {
		pool.updateScheduler()
	}
}

// freeSlot returns the lowest open slot, or else the first that has never been used. As long as the pool is
// not full, that slot's number is below the pool's size.
func (p *Pool) freeSlot() (int, lease.Generation) {
	n, ok := p.open.Min()
	if ok {
		return n, p.slots[n].Generation
	}
	return len(p.slots), 0
}
