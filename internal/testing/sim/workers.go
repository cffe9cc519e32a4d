package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// drainWorker is an operator who drains a worker and brings it back, all through the fault phase. The worker sometimes
// restarts meanwhile, or is removed and registers again. Only w2 is drained, so that leases go on being placed.
func (c *client) drainWorker() {
	const id = "w2"
	for ; c.injecting; c.sleep(c.between(0, 600*time.Millisecond)) {
		if c.ledger.workers[id].Draining && c.oneIn(2) {
			c.register(id)
		}
		target := state.WorkerTarget{PoolName: placedPool, ID: id}
		if c.oneIn(10) {
			c.ledger.deregistered = id
			_, _ = c.send(state.Deregister{WorkerTarget: target})
			c.register(id)
		}
		_, _ = c.send(state.Drain{WorkerTarget: target, Draining: c.oneIn(2)})
	}
}

// removeOnRequest takes the deletion of a key, if that is the worker's whose removal was asked for. Any other is the sweep's.
func (l *ledger) removeOnRequest(deleted keys.Key) bool {
	asked := l.deregistered != "" && deleted == keys.Worker(placedPool, l.deregistered)
	if asked {
		delete(l.workers, l.deregistered)
	}
	return asked
}

// checkDrains checks that a drain begins and ends only with its event, and that a draining worker gets no lease.
func (l *ledger) checkDrains(c *change) {
	for i := range c.events {
		switch e := &c.events[i]; {
		case e.Reason == lease.ReasonWorkerDrained:
			l.draining[e.Worker] = true
		case e.Reason == lease.ReasonWorkerUndrained, e.Kind == lease.EventWorkerRemoved:
			delete(l.draining, e.Worker)
		case e.Kind == lease.EventWorkerRegistered:
			l.s.reachIf(l.draining[e.Worker], RegisteredWhileDraining)
		case e.Kind == lease.EventAdmitted && e.Pool == placedPool && l.draining[e.Worker]:
			l.s.failf("lease %s was placed on worker %s, which is draining", e.Lease, e.Worker)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.workers)) {
		switch draining := l.workers[id].Draining; {
		case draining && l.format == record.Format1:
			l.s.failf("worker %s is draining in a store of format 1", id)
		case draining != l.draining[id]:
			l.s.failf("the drain of worker %s began or ended without an event", id)
		}
	}
}
