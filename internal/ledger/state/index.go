package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/freezekey"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// The setters in this file keep a pool's indexes and the scheduler in step with its keys. Each takes nil to remove, and
// returns what it replaced.

func (p *Pool) setGate(gate freezekey.Gate) freezekey.Gate {
	old := p.gate
	p.gate, p.status, p.byHand = gate, gate.Status(), gate.ByHand()
	p.updateScheduler()
	return old
}

func (p *Pool) setSlot(n int, slot *Slot) *Slot {
	old := p.storeSlot(n, slot)
	p.slotChanged(n, old, slot)
	p.updateScheduler()
	return old
}

// storeSlot is the part of [Pool.setSlot] that concerns the slot alone.
func (p *Pool) storeSlot(n int, slot *Slot) *Slot {
	if slot != nil && slot.closed != p.closes(slot.Resource) {
		slot = new(*slot)
		slot.closed = !slot.closed
	}
	old := p.slots[n]
	if old != nil && old.unknownHolder != nil {
		p.state.board.RemoveHolder(old.unknownHolder, "")
	}
	if old != nil && old.Open() {
		p.open.Delete(n)
	}
	if slot == nil {
		delete(p.slots, n)
	} else {
		p.slots[n] = slot
		if slot.Open() {
			p.open.Insert(n)
		}
		if slot.unknownHolder != nil {
			p.state.board.AddHolder(slot.unknownHolder, "")
		}
	}
	return old
}

func (p *Pool) setLease(id lease.ID, l *Lease) *Lease {
	old := p.leases[id]
	if old != nil {
		p.unindex(old)
	}
	if l != nil {
		p.index(l)
	}
	if !p.state.deciding {
		p.listing.update(old, -1)
		p.listing.update(l, 1)
	}
	return old
}

// index adds a lease to the indexes and the scheduler.
func (p *Pool) index(l *Lease) {
	p.leases[l.ID()] = l
	for _, name := range planNames(&l.Work) {
		p.byPlan[name] = l.ID()
	}
	if l.Launch != nil && l.Launch.Run != "" {
		p.state.runs[l.Launch.Run] = l.ID()
	}
	if l.Runner != nil {
		p.state.indexRunner(l)
	}
	if l.State == lease.StateOffered {
		p.offers.Insert(l.ID())
		p.state.offering[p] = struct{}{}
	}
	if l.State == lease.StateQueued {
		p.state.board.AddWaiter(&l.demand)
	} else {
		p.state.board.AddHolder(&l.demand, l.Worker)
		p.giveStanding(l)
	}
}

// unindex removes a lease from the indexes and the scheduler. It keeps a plan or run that points to
// another lease, which a commit can have added before it removes this one.
func (p *Pool) unindex(l *Lease) {
	delete(p.leases, l.ID())
	for _, name := range planNames(&l.Work) {
		if p.byPlan[name] == l.ID() {
			delete(p.byPlan, name)
		}
	}
	if l.Launch != nil && p.state.runs[l.Launch.Run] == l.ID() {
		delete(p.state.runs, l.Launch.Run)
	}
	if l.Runner != nil {
		p.state.unindexRunner(l)
	}
	if l.State == lease.StateOffered {
		p.offers.Delete(l.ID())
		if p.offers.Len() == 0 {
			delete(p.state.offering, p)
		}
	}
	if l.State == lease.StateQueued {
		p.state.board.RemoveWaiter(&l.demand)
	} else {
		p.state.board.ClearStanding(l.ID())
		p.state.board.RemoveHolder(&l.demand, l.Worker)
	}
}

func (p *Pool) setWorker(id lease.WorkerID, w *record.Worker) *record.Worker {
	old := p.workers[id]
	if w == nil {
		delete(p.workers, id)
		p.workerIDs.Delete(id)
		p.state.board.RemoveWorker(p.name, id)
		return old
	}
	p.workers[id] = w
	p.workerIDs.Insert(id)
	p.state.board.PutWorker(&schedule.Worker{
		ID: id, Pool: p.name, Worker: w.Worker, QueueDepth: w.QueueDepth, Failures: w.Failures,
		Silent: w.Silent, Draining: w.Draining, Circuit: w.Circuit, OnTrial: w.Trial != "", Barred: w.Barred(),
	})
	return old
}
