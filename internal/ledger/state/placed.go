package state

import (
	"iter"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file ties leases to the registered workers that they are placed on. Nothing in it is stored.

// WorkerName names a worker among those of all pools.
type WorkerName struct {
	Pool lease.PoolName
	ID   lease.WorkerID
}

// ChangedWorkers returns the workers that the latest revision changed, or whose leases it changed. The list is valid
// until the next [State.Apply].
func (s *State) ChangedWorkers() []WorkerName { return s.changedWorkers }

// LeasesOn yields the leases that are placed on a worker and come after a place, in order of arrival. A selector
// without a worker would match all leases.
func (p *Pool) LeasesOn(selector Selector, after Place) iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for at := after; ; {
			l := p.NextLease(at, selector, lease.StateHeld, lease.StateFailed)
			if l == nil || !yield(l) {
				return
			}
			at = l.Place()
		}
	}
}

// WorkerState returns where a live lease's registered worker stands, or "" if it is placed on none.
func (s *State) WorkerState(l *Lease) lease.WorkerState {
	if l.Worker == "" {
		return ""
	}
	p := s.poolOf(l)
	if p.config == nil || p.config.Placement != config.PlaceWorkers {
		return ""
	}
	return stateOfWorker(p.workers[l.Worker])
}

func stateOfWorker(w *record.Worker) lease.WorkerState {
	switch {
	case w == nil:
		return lease.WorkerRemoved
	case w.Silent:
		return lease.WorkerSilent
	}
	return lease.WorkerUp
}

// noteWorkerChange lists a worker as changed. If its state changed, which its leases show, it lists those too.
func (p *Pool) noteWorkerChange(id lease.WorkerID, old, w *record.Worker) {
	s := p.state
	s.changedWorkers = append(s.changedWorkers, WorkerName{p.name, id})
	if stateOfWorker(old) != stateOfWorker(w) {
		for l := range p.LeasesOn(Selector{Worker: id}, Place{}) {
			s.changedLeases = append(s.changedLeases, l.ID())
		}
	}
}

// noteWorkChange lists as changed the worker of a lease that was added, replaced or removed. The lease may be nil.
func (p *Pool) noteWorkChange(l *Lease) {
	if l != nil && p.workers[l.Worker] != nil {
		p.state.changedWorkers = append(p.state.changedWorkers, WorkerName{p.name, l.Worker})
	}
}

// WorkersAfter yields the registered workers whose ids come after one, sorted. An empty id comes before all.
func (p *Pool) WorkersAfter(after lease.WorkerID) iter.Seq2[lease.WorkerID, *record.Worker] {
	return func(yield func(lease.WorkerID, *record.Worker) bool) {
		p.workerIDs.Ascend(after, func(id lease.WorkerID) bool {
			p.state.visit()
			return id == after || yield(id, p.workers[id])
		})
	}
}
