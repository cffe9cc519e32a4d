package state

import (
	"cmp"
	"iter"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// These are the reads that package view needs of the state's indexes and of the scheduler. None changes anything.

// visit counts a read's look at one lease, slot or worker.
func (s *State) visit() {
	if s.visits != nil {
		*s.visits++
	}
}

// Quotas returns the use of a tenant's quotas, or of one of its workspaces'. With no tenant it returns every quota's.
func (s *State) Quotas(tenant lease.Tenant, workspace lease.Workspace, now time.Time) iter.Seq[lease.QuotaUse] {
	return s.board.Quotas(tenant, workspace, now)
}

// QuotaTotals returns the use of the quotas, summed up over tenants, workspaces and keys.
func (s *State) QuotaTotals(now time.Time) iter.Seq[*schedule.Total] { return s.board.Totals(now) }

// Tier returns the place of a class in the order of classes, from 0.
func (s *State) Tier(class lease.Class) int { return s.board.Tier(class) }

// LeaseCount returns how many live leases the pool has, waiters included.
func (p *Pool) LeaseCount() int { return len(p.leases) }

// Slots returns the slots that have ever been used, by number.
func (p *Pool) Slots() iter.Seq2[int, *Slot] {
	return func(yield func(int, *Slot) bool) {
		for n := range len(p.slots) {
			p.state.visit()
			slot := p.slots[n]
			if slot != nil && !yield(n, slot) {
				return
			}
		}
	}
}

// HolderOf returns the lease that has a slot, or nil.
func (p *Pool) HolderOf(n int) *Lease {
	slot := p.slots[n]
	if slot == nil {
		return nil
	}
	return p.holder(n, slot)
}

// Waiters returns a tenant's queued leases in the scheduler's order, or everyone's if the tenant is empty.
func (p *Pool) Waiters(tenant lease.Tenant) iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for demand := range p.state.board.Waiters(p.name, tenant) {
			p.state.visit()
			if !yield(p.leases[demand.ID]) {
				return
			}
		}
	}
}

// Queued returns how many leases are queued in a scope. An empty tenant or workspace stands for any.
func (p *Pool) Queued(tenant lease.Tenant, workspace lease.Workspace) int {
	return p.state.board.Queued(p.name, tenant, workspace)
}

// WorkerIDs returns the registered workers, sorted.
func (p *Pool) WorkerIDs() iter.Seq[lease.WorkerID] {
	return func(yield func(lease.WorkerID) bool) {
		p.workerIDs.Scan(func(id lease.WorkerID) bool {
			p.state.visit()
			return yield(id)
		})
	}
}

// Worker returns a registered worker, or nil. It must not be changed.
func (p *Pool) Worker(id lease.WorkerID) *record.Worker { return p.workers[id] }

// UnitsOn returns the units of the leases that are placed on a worker, whether or not it is still registered.
func (p *Pool) UnitsOn(id lease.WorkerID) int { return p.state.board.Used(p.name, id) }

// Explain adds to a live lease's info what changes too often to be stored: why a queued lease waits, its position
// in the queue, what is left of a grace, and where its registered worker and its members stand.
func (s *State) Explain(l *Lease, info lease.Info, caller lease.Caller, now time.Time) lease.Info {
	info.WorkerState = cmp.Or(info.WorkerState, s.WorkerState(l))
	if info.AskedAt.IsZero() {
		// A stand-in may have no time at all. It was asked for before its loss froze the pool.
		causes := s.poolOf(l).Freeze().Causes
		info.AskedAt = now.UTC()
		if len(causes) > 0 {
			info.AskedAt = cmp.Or(causes[len(causes)-1].At, info.AskedAt)
		}
	}
	if l.InGrace() {
		info.Stop.In = s.poolOf(l).graceLeft(l, now)
	}
	if l.State == lease.StateQueued {
		s.explainWaiter(l, &info, caller, now)
	}
	if l.IsFirst() {
		s.showMembersNotice(l, &info, now)
	}
	s.ShowMembers(&info, now)
	return info
}
