package lease

import "time"

// EventKind is what changed.
type EventKind string

// What happens to a lease.
const (
	EventQueued        EventKind = "queued"
	EventOffered       EventKind = "offered"
	EventOfferReturned EventKind = "offer_returned"
	EventAdmitted      EventKind = "admitted"
	EventLapsed        EventKind = "lapsed"
	EventResumed       EventKind = "resumed"
	EventRecovered     EventKind = "recovered"
	EventFailed        EventKind = "failed"
	// EventStopping gives a holder a stop notice, and says who sent it and why. EventGraceEnded ends that notice's
	// grace, unless it had none.
	EventStopping   EventKind = "stopping"
	EventGraceEnded EventKind = "grace_ended"
	// EventRoomBound binds room that is on its way to a waiter, and names in its note those who were told to stop for it.
	// EventRoomUnbound gives that room up, because it can no longer let the waiter in.
	EventRoomBound   EventKind = "room_bound"
	EventRoomUnbound EventKind = "room_unbound"
	// EventQuarantined takes the place of EventFailed where the failure closes only the lease's own slot.
	EventQuarantined EventKind = "quarantined"
	// EventWithdrawn ends a lease that was never held: a waiter, or an offer that nobody collected.
	EventWithdrawn EventKind = "withdrawn"
	EventReleased  EventKind = "released"
	EventRetired   EventKind = "retired"
	EventExpired   EventKind = "expired"
	EventAttested  EventKind = "attested"
)

// What happens to a lease's run.
const (
	EventRunNamed     EventKind = "run_named"
	EventRunRefused   EventKind = "run_refused"
	EventRunStarted   EventKind = "run_started"
	EventRunEnded     EventKind = "run_ended"
	EventLaunchFailed EventKind = "launch_failed"
	// EventProgress is any other stored step of a launch or a retirement.
	EventProgress EventKind = "progress"
)

// What happens to a resource, apart from its leases.
const (
	EventCleanStarted EventKind = "clean_started"
	EventCleaned      EventKind = "cleaned"
	// EventCleanFailed spends a try, and EventResourceQuarantined the last. EventCleanInterrupted spends none.
	EventCleanFailed         EventKind = "clean_failed"
	EventCleanInterrupted    EventKind = "clean_interrupted"
	EventResourceQuarantined EventKind = "resource_quarantined"
	EventResourceDisabled    EventKind = "resource_disabled"
	EventResourceEnabled     EventKind = "resource_enabled"
)

// What happens to a worker, a pool or the installation.
const (
	EventWorkerRegistered EventKind = "worker_registered"
	EventWorkerChanged    EventKind = "worker_changed"
	EventWorkerRemoved    EventKind = "worker_removed"
	EventFrozen           EventKind = "frozen"
	EventRepaired         EventKind = "repaired"
	EventReconciled       EventKind = "reconciled"
	EventApproved         EventKind = "approved"
	EventUnfrozen         EventKind = "unfrozen"
	EventConfigApplied    EventKind = "config_applied"
	EventUpgraded         EventKind = "upgraded"
	EventDenied           EventKind = "denied"
	// EventRunnerSet says that a runner set has a new listener, is in trouble or out of it, or is wound down.
	EventRunnerSet EventKind = "runner_set"
)

// What happens to a budget: 80% of it is spent, or all. Each is stored once for a period and a limit, and belongs to no pool.
const (
	EventBudgetNearlySpent EventKind = "budget_nearly_spent"
	EventBudgetSpent       EventKind = "budget_spent"
)

// EndsHold reports whether the event ends a lease that had been held.
func (k EventKind) EndsHold() bool {
	return k == EventReleased || k == EventRetired || k == EventExpired || k == EventAttested
}

// Event is one change of state, stored in the same Txn as the change.
type Event struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Cursor resumes a list or a stream after this event.
	Cursor Cursor `json:"cursor,omitempty"`
	// Revision is the etcd revision of the change. For a claim it is the fence.
	Revision int64 `json:"revision,omitempty"`
	// At is when the change was made, by the clock of the replica that made it.
	At time.Time `json:"at,omitzero"`
	// Kind is what changed.
	Kind EventKind `json:"kind"`
	// Pool is where it happened. It is empty for what belongs to no one pool.
	Pool PoolName `json:"pool,omitempty"`
	Scope
	// By is the identity or the replica that made the change.
	By Actor `json:"by"`
	// Reason says why. For a freeze it is the freeze's reason, and for a change of a worker's health it is the health.
	Reason Reason `json:"reason,omitempty"`
	// Note is free text. A caller that is confined to a tenant gets none, except that of a stop notice.
	Note string `json:"note,omitempty"`

	// Lease is the one that the event is about, if any.
	Lease ID `json:"lease,omitempty"`
	// State is the lease's state after the change.
	State State `json:"state,omitempty"`
	// Job is the lease's job.
	Job string `json:"job,omitempty"`
	// Attempt is which try of its job the lease is.
	Attempt int `json:"attempt,omitempty"`
	// Plan is the lease's plan. It is empty for the default plan.
	Plan string `json:"plan,omitempty"`
	// Units is what the lease counts against quotas. A store of format 1 leaves it out, as it does Class, Provider, Runtime and
	// Key.
	Units int `json:"units,omitempty"`
	// Class is the lease's kind of workload.
	Class Class `json:"class,omitempty"`
	// Provider is the one that the lease counts as.
	Provider Provider `json:"provider,omitempty"`
	// Runtime is the one that the lease counts as.
	Runtime Runtime `json:"runtime,omitempty"`
	// Key is what the lease is for.
	Key Key `json:"key,omitempty"`

	// Slot is the number of the slot that the event is about.
	Slot *int `json:"slot,omitempty"`
	// Generation counts the times that the Slot had reopened.
	Generation *Generation `json:"generation,omitempty"`
	// Resource is the one that the slot stands for.
	Resource ResourceName `json:"resource,omitempty"`
	// Worker is the lease's worker, or the one that the event is about.
	Worker WorkerID `json:"worker,omitempty"`
	// Run is the launch that the event is about.
	Run RunID `json:"run,omitempty"`
	// Provisioner launched the worker. Like InstanceType, Market and StartedAt, it is set when a launched worker starts, and
	// when its lease ends.
	Provisioner Provisioner `json:"provisioner,omitempty"`
	// InstanceType is the kind of machine that was launched.
	InstanceType InstanceType `json:"instance_type,omitempty"`
	// Market is how the launched machine was bought.
	Market Market `json:"market,omitempty"`
	// StartedAt is when the worker was first seen to have started.
	StartedAt time.Time `json:"started_at,omitzero"`
	// Ending is set when a launch fails, and when a launched worker or its lease ends.
	Ending
	// Waited is how long an admitted lease had waited. It is 0 for one that was admitted as it asked.
	Waited Duration `json:"waited,omitempty"`

	// Quota is set on an event about a budget: the selector that it has in the config.
	Quota *Selector `json:"quota,omitempty"`
	// Budget is set on an event about a budget, and says how that stood.
	Budget *BudgetUse `json:"budget,omitempty"`
}
