package state

import (
	"bytes"
	"cmp"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/storable"
	"github.com/leasehold-dev/leasehold/lease"
)

// WorkerTarget is the worker that a command is about, and who sends it.
type WorkerTarget struct {
	PoolName lease.PoolName
	ID       lease.WorkerID
	Caller   lease.Caller
}

// Pool implements [Command].
func (t WorkerTarget) Pool() lease.PoolName { return t.PoolName }

// Phase implements [Command].
func (WorkerTarget) Phase() Phase { return PhaseRenew }

// CheckReach refuses a caller that is confined to other workers.
func (t WorkerTarget) CheckReach() error {
	if !t.Caller.ReachesWorker(t.ID) {
		return refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may not act as worker %s", t.ID)
	}
	return nil
}

// usePool is [Tx.Configured] for a caller that may act as the worker.
func (t WorkerTarget) usePool(tx *Tx) (*PoolTx, error) {
	if err := t.CheckReach(); err != nil {
		return nil, err
	}
	return tx.Configured(t.PoolName, t.Caller)
}

// find looks the worker up. One that the caller does not own is not found.
func (t WorkerTarget) find(tx *Tx) (*PoolTx, *record.Worker, error) {
	pool, err := t.usePool(tx)
	if err != nil {
		return nil, nil, err
	}
	w := pool.workers[t.ID]
	if w == nil || !w.OwnedBy(t.Caller) {
		return nil, nil, NoWorker(t.PoolName, t.ID)
	}
	return pool, w, nil
}

// NoWorker is the refusal of a worker that is not registered, or that the caller may not see.
func NoWorker(pool lease.PoolName, id lease.WorkerID) error {
	return refuse(lease.ErrNotFound, lease.ReasonNotFound, "pool %s has no worker %s; register it first", pool, id)
}

// beat stores a worker if it changed, and counts a heartbeat.
func (t WorkerTarget) beat(tx *Tx, pool *PoolTx, w *record.Worker) (changed bool) {
	old := pool.workers[t.ID]
	changed = old == nil || !bytes.Equal(record.Encode(old), record.Encode(w))
	if changed {
		tx.putWorker(pool, t.ID, w)
	}
	tx.noteHeartbeat(pool, t.ID)
	return changed
}

// Register adds a worker, or replaces its description. A worker that registers again keeps its failures, its circuits and its drain.
type Register struct {
	WorkerTarget
	Worker lease.Worker
}

// Apply implements [Command].
func (c *Register) Apply(tx *Tx) (Result, error) {
	pool, err := c.usePool(tx)
	if err != nil {
		return Result{}, err
	}
	if err := pool.checkStorableWorker(&c.Worker); err != nil {
		return Result{}, err
	}
	w := record.Worker{Circuit: lease.CircuitClosed, RegisteredAt: tx.wall}
	old := pool.workers[c.ID]
	if old != nil {
		w = *old
	}
	w.Worker, w.Silent = c.Worker, false
	w.Health = cmp.Or(w.Health, lease.Healthy)
	if c.Caller.Scoped() && len(w.Tenants) == 0 {
		w.Tenants = []lease.Tenant{c.Caller.Tenant}
	}
	ownsOld := old == nil || old.OwnedBy(c.Caller)
	switch {
	case pool.config.Placement != config.PlaceWorkers:
		return Result{}, refuse(lease.ErrWrongState, lease.ReasonWrongState, "pool %s does not place leases on workers: it needs placement: workers", pool.name)
	case !ownsOld || !w.OwnedBy(c.Caller):
		return Result{}, refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may register only workers that serve its own tenant alone")
	case old == nil && len(pool.workers) >= lease.MaxWorkers:
		return Result{}, lease.Invalid("pool %s has the limit of %d workers", pool.name, lease.MaxWorkers)
	}
	if old == nil {
		if err := tx.checkSpace(); err != nil {
			return Result{}, err
		}
	}
	changed := c.beat(tx, pool, &w)
	if changed {
		tx.Emit(pool, lease.Event{Kind: lease.EventWorkerRegistered, By: c.Caller.Name, Worker: c.ID})
	}
	return Result{Worker: new(w.Info(pool.name, c.ID, pool.UnitsOn(c.ID), c.Caller)), Repeated: old != nil}, nil
}

// Beat is a worker's heartbeat.
type Beat struct {
	WorkerTarget
	Heartbeat lease.Heartbeat
}

// Apply implements [Command].
func (c Beat) Apply(tx *Tx) (Result, error) {
	pool, old, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	w := *old
	w.Health, w.QueueDepth, w.Silent = cmp.Or(c.Heartbeat.Health, w.Health), c.Heartbeat.QueueDepth, false
	c.beat(tx, pool, &w)
	if old.Silent || old.Health != w.Health {
		tx.workerChanged(pool, c.ID, c.Caller.Name, lease.Reason(w.Health))
	}
	return Result{Worker: new(w.Info(pool.name, c.ID, pool.UnitsOn(c.ID), c.Caller))}, nil
}

// Drain keeps new leases from a worker, or ends that. It changes nothing else, and is no heartbeat.
type Drain struct {
	WorkerTarget
	Draining bool
}

// Apply implements [Command].
func (c Drain) Apply(tx *Tx) (Result, error) {
	pool, old, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	if c.Draining && pool.format() == record.Format1 {
		return Result{}, storable.CannotHold("a drain")
	}
	w, reason := *old, lease.ReasonWorkerUndrained
	w.Draining = c.Draining
	if w.Draining {
		reason = lease.ReasonWorkerDrained
	}
	repeated := w.Draining == old.Draining
	if !repeated {
		tx.putWorker(pool, c.ID, &w)
		tx.workerChanged(pool, c.ID, c.Caller.Name, reason)
	}
	return Result{Worker: new(w.Info(pool.name, c.ID, pool.UnitsOn(c.ID), c.Caller)), Repeated: repeated}, nil
}

// Deregister removes a worker. Its leases run on, and count against it if it registers again.
type Deregister struct{ WorkerTarget }

// Apply implements [Command].
func (c Deregister) Apply(tx *Tx) (Result, error) {
	pool, w, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	tx.putWorker(pool, c.ID, nil)
	tx.Emit(pool, lease.Event{Kind: lease.EventWorkerRemoved, By: c.Caller.Name, Worker: c.ID})
	return Result{Worker: new(w.Info(pool.name, c.ID, pool.UnitsOn(c.ID), c.Caller))}, nil
}

func (tx *Tx) workerChanged(pool *PoolTx, id lease.WorkerID, by lease.Actor, reason lease.Reason) {
	tx.Emit(pool, lease.Event{Kind: lease.EventWorkerChanged, By: by, Worker: id, Reason: reason})
}

// silence marks a worker whose heartbeats have stopped.
func (tx *Tx) silence(pool *PoolTx, id lease.WorkerID) {
	old := pool.workers[id]
	if old == nil || old.Silent {
		return
	}
	w := *old
	w.Silent = true
	tx.putWorker(pool, id, &w)
	tx.workerChanged(pool, id, "", lease.ReasonWorkerSilent)
}
