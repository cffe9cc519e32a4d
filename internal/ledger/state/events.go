package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Emit stores an event with the commit. It fills in the platform and the actor where they are empty.
func (tx *Tx) Emit(pool *PoolTx, event lease.Event) {
	if event.Platform == "" {
		event.Platform = tx.state.settings.Platform
	}
	if event.By == "" {
		event.By = tx.in.Replica
	}
	if len(tx.pools) == 1 && pool.proposal.Events == nil {
		pool.proposal.Events = make([]lease.Event, 0, min(len(tx.in.Commands), store.MaxGuards))
	}
	pool.proposal.Events = append(pool.proposal.Events, event)
	tx.touchHead(pool)
	tx.encodeLastEvent(pool)
}

// EmitLease stores an event about a lease as it now stands.
func (tx *Tx) EmitLease(pool *PoolTx, id lease.ID, r *record.Lease, event lease.Event) {
	event.Lease, event.State, event.Scope = id, r.State, r.Scope
	event.Job, event.Attempt, event.Plan, event.Worker = r.Job, r.Attempt, r.Plan, r.Worker
	if pool.format() >= record.Format2 {
		event.Units, event.Class, event.Provider, event.Runtime, event.Key = r.Units, r.Class, r.Provider, r.Runtime, r.Key
		if event.State == lease.StateEnded {
			event.Ending = r.Ending()
		}
		if r.Provisioned && r.Worker != "" && (event.State == lease.StateEnded || event.Kind == lease.EventRunStarted) {
			launch := r.Launched()
			event.Provisioner, event.StartedAt = lease.Provisioner(launch.Provisioner), launch.StartedAt
			event.InstanceType, event.Market = launch.InstanceType, launch.Market
		}
	} else {
		event.Ending = lease.Ending{}
	}
	if event.Reason == "" {
		event.Reason = r.CurrentReason()
	}
	if event.Run == "" {
		event.Run = r.Launched().Run
	}
	if r.Claim != nil {
		event.Slot, event.Generation = &r.Claim.Slot, &r.Claim.Generation
		event.Resource = r.ResourceName()
	}
	tx.Emit(pool, event)
}

// Record stores an event that changes no state, such as a denial.
type Record struct {
	PoolName lease.PoolName
	Event    lease.Event
}

// Pool implements [Command].
func (c *Record) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (*Record) Phase() Phase { return PhaseRenew }

// Apply implements [Command].
func (c *Record) Apply(tx *Tx) (Result, error) {
	pool, err := tx.useExisting(c.PoolName)
	if err != nil {
		return Result{}, err
	}
	tx.Emit(pool, c.Event)
	return Result{}, nil
}
