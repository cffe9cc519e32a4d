package lease

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Class is a kind of workload. Workers can be limited to some classes, a quota can name one, and a config can put some first.
type Class string

// The workload classes.
const (
	ClassInteractive   Class = "interactive"
	ClassWorkflowPhase Class = "workflow_phase"
	ClassRuntimeSpawn  Class = "runtime_spawn"
	ClassProviderPhase Class = "provider_phase"
	ClassMaintenance   Class = "maintenance"
	ClassEvidence      Class = "evidence"
)

// Classes lists every workload class.
func Classes() []Class {
	return []Class{ClassInteractive, ClassWorkflowPhase, ClassRuntimeSpawn, ClassProviderPhase, ClassMaintenance, ClassEvidence}
}

// Request asks for one slot for one job attempt. Only Pool and Job are needed.
type Request struct {
	// Pool is the one to take a slot of.
	Pool PoolName `json:"pool"`
	// Job is the caller's name for the work: printable text of at most [MaxTextBytes] bytes.
	Job string `json:"job"`
	// Attempt numbers the tries of a job. A job attempt gets one slot at most in its pool and scope, also after it has ended.
	// The default is 1.
	Attempt int `json:"attempt,omitempty"`
	// Plan is a second name, which gets one slot at most too. The default is the job, "#" and the attempt.
	Plan string `json:"plan,omitempty"`
	// Tenant is who the lease belongs to. The default is the identity's, or in local mode [LocalTenant]. SaaS mode needs one.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace is the part of the tenant that it belongs to. The default is the identity's, or in local mode [LocalWorkspace].
	// SaaS mode needs one.
	Workspace Workspace `json:"workspace,omitempty"`
	// Class is the kind of workload. The default is [ClassWorkflowPhase].
	Class Class `json:"class,omitempty"`
	// Units count against quotas and worker capacity. The lease takes one slot regardless. The default is 1.
	Units int `json:"units,omitempty"`
	// Priority orders a tenant's own waiters, highest first. In a pool with preemption, a lease can be evicted for one of its
	// own tenant that has a higher priority. The default is 0.
	Priority int `json:"priority,omitempty"`
	// Preemptible lets the lease be evicted in a pool that evicts only those which opted in. The default is false.
	Preemptible bool `json:"preemptible,omitempty"`
	// Provider counts against that provider's cap, unless the pool has its own, and narrows the choice of worker.
	Provider Provider `json:"provider,omitempty"`
	// Runtime counts against that runtime's cap, unless the pool has its own, and narrows the choice of worker.
	Runtime Runtime `json:"runtime,omitempty"`
	// Key is what the lease is for, such as a branch. A quota can limit the leases of each key.
	Key Key `json:"key,omitempty"`
	// Labels all have to match those of the resource or the worker that the lease gets.
	Labels Labels `json:"labels,omitempty"`
	// Resource asks for one of the pool's resources by name.
	Resource ResourceName `json:"resource,omitempty"`
	// With makes the request a joint claim: it also needs a slot of each of these pools, and gets all of them at once or none.
	// It holds nothing while it waits. It has to be renewed even if a pool has provisioners.
	With []Member `json:"with,omitempty"`
	// Region is where the worker should be, if there is a choice.
	Region Region `json:"region,omitempty"`
	// Residency lists the regions that the worker has to be in. The tenant's policy may narrow it. The default is that policy.
	Residency []Region `json:"residency,omitempty"`
	// TTL is how long the lease lasts without a renewal, from [MinTTL] to [MaxTTL] or the pool's max_ttl. The default is the
	// pool's ttl.
	TTL Duration `json:"ttl,omitempty"`
	// Queue set to false asks for a refusal in place of a wait. The default is true.
	Queue *bool `json:"queue,omitempty"`
	// Hints are stored and shown, such as a budget or resources. They decide nothing.
	Hints Values `json:"hints,omitempty"`
	// Params go to the provisioner, or to the registered worker, as data.
	Params Values `json:"params,omitempty"`
	// Secrets names the tenant's secrets that the provisioner hands to the worker.
	Secrets []SecretName `json:"secrets,omitempty"`
	// GivesBack lists the ways in which the asker is able to give a slot back. If it is set, a pool
	// that needs another way, or whose provisioners hold the slots, refuses before it claims one.
	GivesBack []Reopen `json:"gives_back,omitempty"`
	// ReceiptKey names the key that the asker will sign its receipt with: the first 16 hex digits of the SHA-256 of the public
	// key's DER. A proof pool that does not pin it refuses before it claims a slot, where the evidence itself would have frozen
	// the pool.
	ReceiptKey KeyID `json:"receipt_key_id,omitempty"`
	// WitnessKey names the key of the worker proof, in the same way as ReceiptKey.
	WitnessKey KeyID `json:"witness_key_id,omitempty"`
}

// DefaultPlan returns the plan of a job attempt that names none.
func DefaultPlan(job string, attempt int) string { return job + "#" + strconv.Itoa(attempt) }

// Clone returns a copy that shares nothing with r.
func (r Request) Clone() Request {
	r.Residency, r.Secrets, r.Hints, r.Params = slices.Clone(r.Residency), slices.Clone(r.Secrets), r.Hints.Clone(), r.Params.Clone()
	r.GivesBack, r.Labels = slices.Clone(r.GivesBack), r.Labels.Clone()
	r.With = cloneMembers(r.With)
	if r.Queue != nil {
		r.Queue = new(*r.Queue)
	}
	return r
}

// Queues reports whether the request is willing to wait.
func (r Request) Queues() bool { return r.Queue == nil || *r.Queue }

// Validate returns an error that names the first field that is wrong.
func (r Request) Validate() error {
	return cmp.Or(
		CheckName("pool", r.Pool),
		CheckText("job", r.Job),
		checkRange("attempt", r.Attempt, 0, math.MaxInt32),
		checkOptionalText("plan", r.Plan),
		checkOptionalName("tenant", r.Tenant),
		checkOptionalName("workspace", r.Workspace),
		checkChoice("class", r.Class, Classes),
		checkRange("units", r.Units, 0, MaxUnits),
		checkRange("priority", r.Priority, math.MinInt32, math.MaxInt32),
		checkOptionalName("provider", r.Provider),
		checkOptionalName("runtime", r.Runtime),
		checkOptionalText("key", r.Key),
		r.Labels.Check("labels"),
		checkOptionalName("resource", r.Resource),
		r.checkWith(),
		checkOptionalName("region", r.Region),
		checkNames("residency", r.Residency),
		r.checkTTL(),
		r.Hints.check("hints"),
		r.Params.check("params"),
		checkNames("secrets", r.Secrets),
		r.checkGivesBack(),
		checkOptionalName("receipt_key_id", r.ReceiptKey),
		checkOptionalName("witness_key_id", r.WitnessKey),
	)
}

func (r Request) checkGivesBack() error {
	for _, way := range r.GivesBack {
		if way != ReopenProof && way != ReopenRelease {
			return Invalid("gives_back %.64q is not one of %s, %s", way, ReopenProof, ReopenRelease)
		}
	}
	return nil
}

func (r Request) checkTTL() error {
	ttl := r.TTL.Std()
	if ttl != 0 && (ttl < MinTTL || ttl > MaxTTL) {
		return Invalid("ttl %s is outside the limits of 1s to 24h", ttl)
	}
	return nil
}
