package state

import (
	"cmp"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// GuardSlot makes the commit depend on a lease's slot, as a claim does.
func (tx *Tx) GuardSlot(pool *PoolTx, claim *record.Claim) {
	tx.guardLive(pool, keys.Slot(pool.name, claim.Slot))
}

// putRun stores the record by which a run is known after its lease has named another, or has ended.
func (tx *Tx) putRun(pool *PoolTx, run lease.RunID, id lease.ID, scope lease.Scope, state lease.RunState) {
	tx.Put(keys.Run(pool.name, run), record.Encode(&record.Run{Lease: id, Scope: scope, State: state, At: tx.wall}))
}

// lookupRun returns what is stored of a run, or nil.
func (tx *Tx) lookupRun(pool *PoolTx, run lease.RunID) *record.Run {
	stored, err := record.Decode[record.Run](tx.Lookup(keys.Run(pool.name, run)).Value)
	if err != nil || Forgotten(stored, pool.config.Launch, tx.wall) {
		return nil
	}
	return stored
}

// Forgotten reports whether a run's record no longer counts: the run was refused, no lease ever named
// it, and the pool's refusal memory has passed.
func Forgotten(run *record.Run, policy config.Launch, now time.Time) bool {
	return run.Lease == "" && run.State == lease.RunRefused && now.Sub(run.At) > policy.RefusalMemory.Std()
}

// storeLaunch stores a lease whose run has moved on, with that run's own record.
func (tx *Tx) storeLaunch(pool *PoolTx, id lease.ID, r record.Lease, event lease.Event) *Lease {
	l := tx.PutLease(pool, id, r)
	tx.putRun(pool, r.Launch.Run, id, r.Scope, r.Launch.RunState)
	tx.EmitLease(pool, id, &l.Lease, event)
	return l
}

// neverStarted marks a lease's run as overdue when its start timeout has passed.
func (tx *Tx) neverStarted(pool *PoolTx, l *Lease) {
	update := NewLaunchUpdate(&l.Lease, pool.config.Launch, tx.wall)
	update.RunOverdue()
	update.SpendTry()
	tx.storeLaunch(pool, l.ID(), update.Lease, lease.Event{Kind: lease.EventLaunchFailed, Note: "the run did not start in time"})
}

// launching finds a lease that may have runs named by its holder.
func (tx *Tx) launching(t Target) (Found, error) {
	found, err := tx.Find(t)
	switch {
	case err != nil:
	case !t.Caller.ReachesWorker(found.Worker):
		err = NoLease(t.ID)
	case found.Live == nil:
		err = Ended(t.ID, found.Lease)
	case found.Pool.config == nil:
		err = NoPool(found.Pool.name)
	case found.Provisioned:
		err = WrongState(t.ID, found.Lease, "the pool's provisioners launch its worker")
	case found.State != lease.StateHeld && found.State != lease.StateLapsed:
		err = WrongState(t.ID, found.Lease, "only a lease that holds a slot has runs")
	}
	return found, err
}

// RunEnded is the refusal of a run that is over.
func RunEnded(run lease.RunID) error {
	return refuse(lease.ErrWrongState, lease.ReasonRunEnded, "run %q has ended", run)
}

// DeployedElsewhere is the refusal of a run that belongs to another lease, pool or tenant. It does not say which.
func DeployedElsewhere(run lease.RunID) error {
	return refuse(lease.ErrWrongState, lease.ReasonDeployedElsewhere, "run %q belongs to another lease, pool or tenant", run)
}

// Deployed names the run that was launched for a lease.
type Deployed struct {
	Target
	Run    lease.RunID
	Worker lease.WorkerID
	// Elsewhere is set if another pool has a record of the run.
	Elsewhere bool
}

// Apply implements [Command].
func (c Deployed) Apply(tx *Tx) (Result, error) {
	found, err := tx.launching(c.Target)
	if err != nil {
		return Result{}, err
	}
	pool, r, launch := found.Pool, *found.Lease, found.Launched()
	if pool.config.Placement == config.PlaceWorkers {
		c.Worker = cmp.Or(c.Worker, r.Worker)
	}
	c.Worker = cmp.Or(c.Worker, lease.WorkerID(c.Run))
	sameRun, lastRunEnded := launch.Run == c.Run, launch.RunState == lease.RunEnded
	workerIsFixed := !lastRunEnded && (sameRun || pool.config.Placement == config.PlaceWorkers)
	if workerIsFixed && c.Worker != r.Worker {
		return Result{}, WrongState(c.ID, &r, "it has another worker")
	}
	if sameRun && !lastRunEnded {
		return found.repeated(c.Target), nil
	}
	known := tx.lookupRun(pool, c.Run)
	if err := cmp.Or(c.checkRun(tx, &r, known), tx.CheckAdmits(pool), checkRenewable(found.Live), c.checkMayLaunch(&r)); err != nil {
		return Result{}, err
	}
	update := NewLaunchUpdate(&r, pool.config.Launch, tx.wall)
	update.Worker = c.Worker
	update.NameRun(c.Run)
	update.RunAccepted()
	if known != nil && known.State == lease.RunRefused {
		// The report that the run found no capacity overtook this command.
		update.RunRefused()
		update.WaitForCapacity()
	}
	tx.GuardSlot(pool, r.Claim)
	tx.restartTimer(pool, timerID{runStart, string(c.ID)})
	return tx.answer(tx.storeLaunch(pool, c.ID, update.Lease, lease.Event{Kind: lease.EventRunNamed, By: c.Caller.Name}), c.Caller), nil
}

// checkRun refuses a run that has ended, or that is another lease's or tenant's. known is the run's
// record in this pool, or nil.
func (c Deployed) checkRun(tx *Tx, r *record.Lease, known *record.Run) error {
	tx.GuardAllPools()
	// Apply has answered for the lease's last run already, unless that has ended.
	isLastRun := r.Launched().Run == c.Run
	reportedEnded := known != nil && known.State == lease.RunEnded
	if isLastRun || reportedEnded {
		return RunEnded(c.Run)
	}
	ofLiveLease := tx.state.runs[c.Run] != ""
	ofOtherLease := known != nil && known.Lease != "" && known.Lease != c.ID
	ofOtherScope := known != nil && !lease.Caller{Tenant: known.Tenant, Workspace: known.Workspace}.Reaches("", r.Scope)
	if c.Elsewhere || ofLiveLease || ofOtherLease || ofOtherScope {
		return DeployedElsewhere(c.Run)
	}
	return nil
}

// checkMayLaunch refuses a new run if the lease is out of tries, or if its last run may still have a worker.
func (c Deployed) checkMayLaunch(r *record.Lease) error {
	if r.Reason == lease.ReasonLaunchExhausted {
		return refuse(lease.ErrWrongState, lease.ReasonLaunchExhausted, "lease %s has spent every launch try; retire it with a compensation receipt", c.ID)
	}
	last := r.Launched()
	lastIsOver := last.RunState == lease.RunRefused || last.RunState == lease.RunEnded
	if last.Run != "" && !lastIsOver {
		return refuse(lease.ErrWrongState, lease.ReasonRunUnsettled, "run %q of lease %s may still exist; report it as refused or ended first", last.Run, c.ID)
	}
	return nil
}

// Take says that a lease's run has started.
type Take struct {
	Target
	Run lease.RunID
}

// Apply implements [Command].
func (c Take) Apply(tx *Tx) (Result, error) {
	found, err := tx.launching(c.Target)
	if err != nil {
		return Result{}, err
	}
	r, launch := *found.Lease, found.Launched()
	switch {
	case launch.Run != c.Run && tx.state.runs[c.Run] != "":
		return Result{}, DeployedElsewhere(c.Run)
	case launch.Run != c.Run:
		return Result{}, WrongState(c.ID, &r, "that is not the run that was named last")
	case launch.RunState == lease.RunEnded:
		return Result{}, RunEnded(c.Run)
	case launch.RunState == lease.RunStarted:
		return found.repeated(c.Target), nil
	}
	if err := checkRenewable(found.Live); err != nil {
		return Result{}, err
	}
	update := NewLaunchUpdate(&r, found.Pool.config.Launch, tx.wall)
	update.RunStarted()
	return tx.answer(tx.storeLaunch(found.Pool, c.ID, update.Lease, lease.Event{Kind: lease.EventRunStarted, By: c.Caller.Name}), c.Caller), nil
}
