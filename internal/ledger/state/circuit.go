package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A worker has a circuit breaker for each tenant. It opens after too many of that tenant's failures in a row, and
// the tenant then gets no leases there. After a cooldown it gets one trial lease, whose outcome closes the circuit
// or opens it again.
//
// A tenant reports its own outcomes, so its word must not take a worker from the others. The shared circuit, which
// applies to all, therefore opens only when several tenants fail. While it is on trial, each tenant gets a trial
// lease of its own. With one lease for all, a tenant could take it, and never end it or always fail it.

// sharedCircuit stands in for a tenant's name, to mean the circuit that applies to all.
const sharedCircuit lease.Tenant = ""

// coolDown puts an open circuit on trial.
func (tx *Tx) coolDown(pool *PoolTx, id lease.WorkerID, tenant lease.Tenant) {
	old := pool.workers[id]
	if old == nil {
		return
	}
	w, own := *old, old.CircuitOf(tenant)
	switch {
	case tenant == sharedCircuit && w.Circuit == lease.CircuitOpen:
		w.Circuit = lease.CircuitTrial
		w.EndStreaks()
	case own.Circuit == lease.CircuitOpen:
		own.Circuit = lease.CircuitTrial
		w.SetCircuit(own)
	default:
		return
	}
	tx.putWorker(pool, id, &w)
	tx.circuitChanged(pool, id, tenant, "", lease.ReasonCircuitTrial)
}

// notePlacement tells a worker's circuits of a new lease, which is its tenant's trial lease if one is due.
func (tx *Tx) notePlacement(pool *PoolTx, id lease.WorkerID, placed lease.ID, tenant lease.Tenant) {
	old := pool.workers[id]
	if old == nil {
		return
	}
	if pool.format() == record.Format1 {
		tx.startFormat1Trial(pool, id, placed)
		return
	}
	w, own := *old, old.CircuitOf(tenant)
	w.NoteServed(tenant)
	onTrial := w.Circuit == lease.CircuitTrial || own.Circuit == lease.CircuitTrial
	if onTrial {
		own.Circuit, own.Trial = lease.CircuitTrial, placed
		w.SetCircuit(own)
	}
	if onTrial || w.Served != old.Served {
		tx.putWorker(pool, id, &w)
	}
}

// countOutcome updates a worker's circuits when one of its leases ends. Once a circuit has opened, only a trial
// lease counts. If that ends with nothing to say of its worker, the tenant's next lease is the trial.
func (tx *Tx) countOutcome(pool *PoolTx, l *Lease, how Ending) {
	old := pool.workers[l.Worker]
	if old == nil || pool.config == nil {
		return
	}
	if pool.format() == record.Format1 || old.Trial == l.ID() {
		tx.countFormat1Outcome(pool, l, how)
		return
	}
	w, own := *old, old.CircuitOf(l.Tenant)
	trial := own.Trial == l.ID()
	if trial {
		own.Trial = ""
		w.SetCircuit(own)
	}
	bothClosed := w.Circuit == lease.CircuitClosed && own.Circuit == lease.CircuitClosed
	counts := speaksOfWorker(l, how) && (trial || bothClosed)
	clearsFailures := how.Outcome == lease.Success && (w.Failures > 0 || own.Failures > 0)
	switch {
	case !counts:
	case how.Outcome == lease.Failure:
		tx.countFailure(pool, l, &w, how.By)
	case trial, clearsFailures:
		tx.countSuccess(pool, l, &w, how.By)
	}
	if trial || w.Failures != old.Failures || len(w.TenantCircuits) != len(old.TenantCircuits) {
		tx.putWorker(pool, l.Worker, &w)
	}
}

// speaksOfWorker reports whether the way a lease ended says how its worker is doing. Only a release does, and not
// after a stop notice: work that is cut short fails on a healthy worker too.
func speaksOfWorker(l *Lease, how Ending) bool {
	return how.Kind == lease.EventReleased && l.Stop == nil
}

// countFailure changes w, a copy of the lease's worker, for a failure that counts.
func (tx *Tx) countFailure(pool *PoolTx, l *Lease, w *record.Worker, by lease.Actor) {
	own, limit := w.CircuitOf(l.Tenant), pool.config.Workers.CircuitFailures
	w.Failures++
	own.Failures++
	own.Streak++
	if own.Circuit == lease.CircuitTrial || own.Failures >= limit {
		own.Circuit = lease.CircuitOpen
		tx.circuitChanged(pool, l.Worker, l.Tenant, by, lease.ReasonCircuitOpen)
	}
	w.SetCircuit(own)
	if w.Circuit == lease.CircuitTrial {
		limit = 1
	}
	if w.Circuit != lease.CircuitOpen && failsForSeveral(w, limit) {
		w.Circuit = lease.CircuitOpen
		tx.circuitChanged(pool, l.Worker, sharedCircuit, by, lease.ReasonCircuitOpen)
	}
}

// failsForSeveral reports whether, with no success between, two tenants have each failed limit times, or limit
// tenants have failed. So however often one tenant fails, that counts for no more than one of the tenants needed.
func failsForSeveral(w *record.Worker, limit int) bool {
	failing, atLimit := 0, 0
	for _, c := range w.TenantCircuits {
		if c.Streak > 0 {
			failing++
		}
		if c.Streak >= limit {
			atLimit++
		}
	}
	enoughTenants := min(max(limit, 2), record.MaxTenantCircuits)
	return atLimit >= 2 || failing >= enoughTenants
}

// countSuccess changes w, a copy of the lease's worker, for a success that counts or a trial that did not fail.
// Other tenants' circuits stay as they are: a worker can be broken for one tenant alone.
func (tx *Tx) countSuccess(pool *PoolTx, l *Lease, w *record.Worker, by lease.Actor) {
	if w.CircuitOf(l.Tenant).Circuit == lease.CircuitTrial {
		tx.circuitChanged(pool, l.Worker, l.Tenant, by, lease.ReasonCircuitClosed)
	}
	w.SetCircuit(record.TenantCircuit{Tenant: l.Tenant, Circuit: lease.CircuitClosed})
	w.Failures = 0
	w.EndStreaks()
	if w.Circuit == lease.CircuitTrial {
		w.Circuit = lease.CircuitClosed
		tx.circuitChanged(pool, l.Worker, sharedCircuit, by, lease.ReasonCircuitClosed)
	}
}

// circuitChanged stores the event of a circuit's change. Where nobody names tenants, neither does the event.
func (tx *Tx) circuitChanged(pool *PoolTx, id lease.WorkerID, tenant lease.Tenant, by lease.Actor, reason lease.Reason) {
	event := lease.Event{Kind: lease.EventWorkerChanged, By: by, Worker: id, Reason: reason}
	if tenant != lease.LocalTenant {
		event.Tenant = tenant
	}
	tx.Emit(pool, event)
}
