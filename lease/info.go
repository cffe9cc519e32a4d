package lease

import (
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
)

// State is where a lease stands.
type State string

// The states of a lease.
const (
	// StateQueued waits in line and holds nothing.
	StateQueued State = "queued"
	// StateOffered has a slot of a proof pool set aside, which its next renewal collects.
	StateOffered State = "offered"
	// StateHeld holds a slot.
	StateHeld State = "held"
	// StateLapsed holds a slot of a proof pool, but its holder has gone silent.
	StateLapsed State = "lapsed"
	// StateFailed holds a slot whose worker's fate is in doubt. Unless the lease is quarantined, only an
	// operator's reconciliation can clear it.
	StateFailed State = "failed"
	// StateEnded holds nothing and never will.
	StateEnded State = "ended"
)

// States lists every state of a lease.
func States() []State {
	return []State{StateQueued, StateOffered, StateHeld, StateLapsed, StateFailed, StateEnded}
}

// Occupies reports whether a lease in this state keeps a slot closed and counts against quotas.
func (s State) Occupies() bool { return s != StateQueued && s != StateEnded }

// Waits reports whether a lease in this state has yet to be held.
func (s State) Waits() bool { return s == StateQueued || s == StateOffered }

// Decision is the answer to an ask.
type Decision string

// The four decisions.
const (
	// DecisionAdmitted has a slot, and a worker where the pool places leases on workers.
	DecisionAdmitted Decision = "admitted"
	// DecisionQueued waits for a quota or for capacity that can recover.
	DecisionQueued Decision = "queued"
	// DecisionRejected is invalid, can never fit, is over a quota that does not queue, or found its queue full.
	DecisionRejected Decision = "rejected"
	// DecisionDeferred found no free slot or worker, with queueing off.
	DecisionDeferred Decision = "deferred"
)

// Outcome is how the work went, as its holder reports on release. Empty is no report.
type Outcome string

// The outcomes. Repeated failures open a worker's circuit.
const (
	Success Outcome = "success"
	Failure Outcome = "failure"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Success, Failure} }

// Validate refuses an outcome that is neither listed nor empty.
func (o Outcome) Validate() error { return checkChoice("outcome", o, Outcomes) }

// Field names a field of an answer, as JSON does.
type Field string

// The fields that may lack some of their entries. An entry that is there is always whole.
const (
	FieldHints          Field = "hints"
	FieldLabels         Field = "labels"
	FieldResidency      Field = "residency"
	FieldSecrets        Field = "secrets"
	FieldParams         Field = "params"
	FieldWith           Field = "with"
	FieldIsolation      Field = "isolation"
	FieldFreeze         Field = "freeze"
	FieldAllPoolsFreeze Field = "all_pools_freeze"
)

// Info is what may be shown of a lease. It holds no secret.
type Info struct {
	// ID names the lease. It is the pool's name, a hyphen and an opaque part.
	ID ID `json:"id"`
	// Pool is the pool that the lease has a slot of, or waits for.
	Pool PoolName `json:"pool"`
	// State is where the lease stands. Work may start only in [StateHeld].
	State State `json:"state"`
	// Decision is the answer to the ask.
	Decision Decision `json:"decision"`
	// Reason says why the lease stands where it does. It is stable, for programs.
	Reason Reason `json:"reason"`
	// Message says the same as Reason to a person, and is safe to show a tenant.
	Message string `json:"message"`
	Scope
	// Plan is the request's, or else the job, "#" and the attempt.
	Plan string `json:"plan"`
	// Job is the caller's name for the work.
	Job string `json:"job"`
	// Attempt is which try of the job this is, from 1.
	Attempt int `json:"attempt"`
	// Position starts at 1 among the tenant's own waiters in the pool. It is empty for a lease that is not queued.
	Position int `json:"position,omitempty"`
	// Quota is the selector of the config's entry that a waiter waits for, if any.
	Quota *Selector `json:"quota,omitempty"`
	// RateWait is the least time for which a rate will still hold a waiter back.
	RateWait Duration `json:"rate_wait,omitempty"`
	// Slot is the number of its slot in the pool. It is nil until one is claimed.
	Slot *int `json:"slot,omitempty"`
	// Generation counts the times that its slot had reopened before. It is nil until one is claimed.
	Generation *Generation `json:"generation,omitempty"`
	// Fence is the etcd revision of the claim, so a later claim has a higher one. Pass it to whatever the work writes to, and
	// have that refuse a lower one than it has seen.
	Fence Fence `json:"fence,omitempty"`
	// TTL is how long the lease lasts without a renewal. Count it from when the request was sent.
	TTL Duration `json:"ttl"`
	// Reopen says whether the slot is given back by a release or by proof.
	Reopen Reopen `json:"reopen"`
	// Provisioned is set when the pool's provisioners hold the lease, so that the asker need not stay.
	Provisioned bool `json:"provisioned,omitempty"`

	// Class is the kind of workload.
	Class Class `json:"class"`
	// Units is what the lease counts against quotas and worker capacity.
	Units int `json:"units"`
	// Priority orders a tenant's own waiters, highest first.
	Priority int `json:"priority"`
	// Provider is the one that the lease counts as.
	Provider Provider `json:"provider,omitempty"`
	// Runtime is the one that the lease counts as.
	Runtime Runtime `json:"runtime,omitempty"`
	// Key is what the lease is for, such as a branch.
	Key Key `json:"key,omitempty"`
	// Region is the one that the request prefers.
	Region Region `json:"region,omitempty"`
	// Residency lists the regions that its worker has to be in.
	Residency []Region `json:"residency,omitempty"`
	// Hints are the request's hints, which decide nothing.
	Hints Values `json:"hints,omitempty"`
	// Secrets names the tenant's secrets that the provisioner hands to the worker.
	Secrets []SecretName `json:"secrets,omitempty"`
	// Labels are those that the request asked for.
	Labels Labels `json:"labels,omitempty"`
	// AskedResource is the resource that the request asked for by name.
	AskedResource ResourceName `json:"asked_resource,omitempty"`
	// Preemptible says that the request opted in to being evicted.
	Preemptible bool `json:"preemptible,omitempty"`
	// Truncated names those of Hints, Labels, Residency, Secrets and With that lack some of the request's entries.
	// An ended lease keeps only a few KiB of them, and a large snapshot has no room for all.
	Truncated []Field `json:"truncated,omitempty"`

	// Resource is the one that the lease has or had, in a pool with resources.
	Resource *Resource `json:"resource,omitempty"`

	// Worker is the registered worker that the lease is placed on, or the one that was launched for it.
	Worker WorkerID `json:"worker,omitempty"`
	// Run is the launch that was named last.
	Run RunID `json:"run,omitempty"`
	// RunState is what is known of the lease's Run.
	RunState RunState `json:"run_state,omitempty"`
	// WorkerState is where a worker stands that the pool's provisioners launch, or the registered worker of a live lease.
	WorkerState WorkerState `json:"worker_state,omitempty"`
	// Provisioner is the one that launched the worker.
	Provisioner Provisioner `json:"provisioner,omitempty"`
	// InstanceType is the kind of machine that was launched. A store of format 1 has neither this nor Market, StartedAt, Cause,
	// Detail or ExitStatus.
	InstanceType InstanceType `json:"instance_type,omitempty"`
	// Market is how the launched machine was bought.
	Market Market `json:"market,omitempty"`
	// StartedAt is when the worker was first seen to have started.
	StartedAt time.Time `json:"started_at,omitzero"`
	Ending
	// FailedLaunches counts the tries spent. A wait for capacity or for the provider spends none.
	FailedLaunches int `json:"failed_launches"`
	// LaunchAfter is when the next launch is due.
	LaunchAfter time.Time `json:"launch_after,omitzero"`
	// QuarantinedFor is what went wrong, for a lease with the reason [ReasonQuarantined].
	QuarantinedFor freeze.Reason `json:"quarantined_for,omitempty"`
	// Volumes names the worker's volumes that are not yet known to be deleted.
	Volumes []VolumeID `json:"volumes,omitempty"`

	// Runner is set on the lease of a CI runner, which a runner set asked for.
	Runner *Runner `json:"runner,omitempty"`
	// With has the members of a joint claim, on its first lease. They lack the hints and lists, which are the first's. In a
	// list of leases they have only their state and slot, and one that has ended has only [ReasonLeaseEnded].
	With []Info `json:"with,omitempty"`
	// MemberOf is set on a member of a joint claim, and names its first lease.
	MemberOf ID `json:"member_of,omitempty"`
	// WaitsFor is the pool of a queued joint claim that Reason is about.
	WaitsFor PoolName `json:"waits_for,omitempty"`
	// Stop is set once the lease has been told to stop.
	Stop *Stop `json:"stop,omitempty"`
	// Evicting is set on a waiter to which room is bound.
	Evicting *Eviction `json:"evicting,omitempty"`

	// Holder asked for the lease, or recovered it last.
	Holder Actor `json:"holder,omitempty"`
	// AskedAt is when the request was stored.
	AskedAt time.Time `json:"asked_at"`
	// AdmittedAt is when the lease was first held.
	AdmittedAt time.Time `json:"admitted_at,omitzero"`
	// EndedAt is when it ended.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Outcome is how the work went, as its holder reported on release.
	Outcome Outcome `json:"outcome,omitempty"`
	// Evidence is what reopened the slot of a retired lease.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Receipt is the SHA-256 of the receipt that retired the lease, in hex.
	Receipt Digest `json:"receipt_digest,omitempty"`

	// Repeated is set on the answer to a call that had succeeded before, such as a resent ask.
	Repeated bool `json:"-"`
}
