package lease

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Health is what a worker says of itself.
type Health string

// A degraded worker is chosen after a healthy one. An unhealthy one is not chosen.
const (
	Healthy   Health = "healthy"
	Degraded  Health = "degraded"
	Unhealthy Health = "unhealthy"
)

// Healths lists every health.
func Healths() []Health { return []Health{Healthy, Degraded, Unhealthy} }

// Circuit says whether a worker's recent failures keep leases away from it.
type Circuit string

// The states of a circuit.
const (
	// CircuitClosed takes leases.
	CircuitClosed Circuit = "closed"
	// CircuitOpen takes none until it has cooled down.
	CircuitOpen Circuit = "open"
	// CircuitTrial takes one lease, whose outcome closes the circuit or opens it again.
	CircuitTrial Circuit = "trial"
)

// TenantCircuit is a worker's circuit for one tenant, which keeps only that tenant's leases away.
type TenantCircuit struct {
	// Tenant is the one that the circuit applies to.
	Tenant Tenant `json:"tenant"`
	// Circuit says whether that tenant's leases are kept away.
	Circuit Circuit `json:"circuit"`
	// Failures counts those that the tenant has reported on the worker since its own last success.
	Failures int `json:"failures"`
}

// Worker is what a worker registers. An empty list allows any.
type Worker struct {
	// Capacity is how many units of leases it can have at once, up to [MaxUnits].
	Capacity int `json:"capacity"`
	// Regions are where it runs, for a request's region and residency. The default is any.
	Regions []Region `json:"regions,omitempty"`
	// Providers are those whose leases it takes. The default is any.
	Providers []Provider `json:"providers,omitempty"`
	// Runtimes are those whose leases it takes. The default is any.
	Runtimes []Runtime `json:"runtimes,omitempty"`
	// Classes are those whose leases it takes. The default is any.
	Classes []Class `json:"classes,omitempty"`
	// Tenants is the worker's affinity: it serves only these, and they prefer it. The default is any.
	Tenants []Tenant `json:"tenants,omitempty"`
	// DeniedTenants are those that it never serves.
	DeniedTenants []Tenant `json:"denied_tenants,omitempty"`
	// Labels are what a request's labels have to match.
	Labels Labels `json:"labels,omitempty"`
	// Health is what the worker says of itself. The default is [Healthy].
	Health Health `json:"health,omitempty"`
	// Isolation is stored and shown to operators. It decides nothing.
	Isolation Values `json:"isolation,omitempty"`
}

// Validate returns an error that names the first field that is wrong.
func (w Worker) Validate() error {
	err := cmp.Or(
		checkRange("capacity", w.Capacity, 0, MaxUnits),
		checkNames("regions", w.Regions),
		checkNames("providers", w.Providers),
		checkNames("runtimes", w.Runtimes),
		checkNames("classes", w.Classes),
		checkNames("tenants", w.Tenants),
		checkNames("denied_tenants", w.DeniedTenants),
		w.Labels.Check("labels"),
		checkChoice("health", w.Health, Healths),
		w.Isolation.check("isolation"),
	)
	for _, class := range w.Classes {
		err = cmp.Or(err, checkChoice("class", class, Classes))
	}
	return err
}

// Clone returns a copy that shares nothing with w.
func (w Worker) Clone() Worker {
	w.Regions, w.Providers, w.Runtimes = slices.Clone(w.Regions), slices.Clone(w.Providers), slices.Clone(w.Runtimes)
	w.Classes, w.Tenants, w.DeniedTenants = slices.Clone(w.Classes), slices.Clone(w.Tenants), slices.Clone(w.DeniedTenants)
	w.Labels, w.Isolation = w.Labels.Clone(), w.Isolation.Clone()
	return w
}

// Heartbeat keeps a worker eligible.
type Heartbeat struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Health is what the worker says of itself. By default it stays as it was.
	Health Health `json:"health,omitempty"`
	// QueueDepth is the work that waits inside the worker. The default is 0.
	QueueDepth int `json:"queue_depth,omitempty"`
	// Seen is the [WorkerInfo.Version] of the last answer that the worker has acted on. A wait ends at once if there is another
	// by now. The default is the last that the same replica answered with, which misses a change if that answer was lost.
	Seen WorkVersion `json:"seen,omitempty"`
	// After is the [WorkerInfo.Next] of an answer, and asks for the leases that follow.
	After Cursor `json:"after,omitempty"`
}

// Validate returns an error that names the first field that is wrong.
func (h Heartbeat) Validate() error {
	return cmp.Or(
		checkChoice("health", h.Health, Healths),
		checkRange("queue_depth", h.QueueDepth, 0, math.MaxInt32),
		checkOptionalName("seen", h.Seen),
	)
}

// WorkerInfo is a registered worker as operators see it.
type WorkerInfo struct {
	// ID is the name that it registered under.
	ID WorkerID `json:"id"`
	// Pool is the one that it serves.
	Pool PoolName `json:"pool"`
	Worker
	// Used is the units of the leases placed on it.
	Used int `json:"used"`
	// QueueDepth is the work that waits inside the worker, as its last heartbeat said.
	QueueDepth int `json:"queue_depth"`
	// Failures counts those reported since the last success.
	Failures int `json:"failures"`
	// Circuit is the worker's circuit for all tenants. If it has served only one, or if the caller is confined to one, it is
	// what applies to that tenant.
	Circuit Circuit `json:"circuit"`
	// CircuitTenant is set if Circuit keeps only this tenant's leases away. It is never [LocalTenant].
	CircuitTenant Tenant `json:"circuit_tenant,omitempty"`
	// TenantCircuits lists, by name, the tenants that have failures or a trial on a worker that has served several.
	// It is empty for a caller that is confined to a tenant.
	TenantCircuits []TenantCircuit `json:"tenant_circuits,omitempty"`
	// Draining is set while an operator keeps new leases from it.
	Draining bool `json:"draining"`
	// Silent is set while heartbeats are overdue.
	Silent bool `json:"silent"`
	// RegisteredAt is when it registered.
	RegisteredAt time.Time `json:"registered_at"`
	// Truncated names Isolation if a stored entry of it is left out, because parsers would fail on it.
	Truncated []Field `json:"truncated,omitempty"`

	// Leases are those placed on it, in order of arrival. They and Version come only in the answer to a heartbeat, and only
	// to a caller that may see them.
	Leases []Assignment `json:"leases,omitzero"`
	// Version changes when a lease comes or goes, when one's stop notice or run changes, and when the worker is drained or
	// undrained. It can only be compared for equality.
	Version WorkVersion `json:"version,omitempty"`
	// Next is set if the answer had no room for more leases. A heartbeat with it as [Heartbeat.After] gets those.
	Next Cursor `json:"next,omitempty"`
}
