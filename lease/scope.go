package lease

import (
	"slices"
	"strings"
)

// The scope that local mode fills in.
const (
	LocalPlatform  Platform  = "local"
	LocalTenant    Tenant    = "local"
	LocalWorkspace Workspace = "local-workspace"
)

// Scope says whom something belongs to. A lease has all three parts. What concerns a whole pool
// has only the platform.
type Scope struct {
	// Platform is the name of the installation.
	Platform Platform `json:"platform"`
	// Tenant is the customer or team that it belongs to.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace is the part of that tenant that it belongs to.
	Workspace Workspace `json:"workspace,omitempty"`
}

// Caller is the party that a call is made for. What lies outside its reach looks as if it did not
// exist. The zero Caller reaches everything.
type Caller struct {
	// Name goes into events.
	Name Actor
	// Tenant and Workspace confine the caller, and fill in its requests. Empty means any.
	Tenant    Tenant
	Workspace Workspace
	// Pools confines the caller. Empty means every pool.
	Pools []PoolName
	// OnlyRecovered limits renewing, retiring and failing to leases that this caller recovered.
	OnlyRecovered bool
	// Workers confines the calls about a worker, and the taking of runs. One that ends in * stands for every worker whose
	// id starts that way. Empty means every worker.
	Workers []WorkerID
	// NoLeases leaves a worker's leases out of the answers to heartbeats. NoParams leaves out only their params.
	NoLeases, NoParams bool
}

// ReachesWorker reports whether the caller may act as a worker.
func (c Caller) ReachesWorker(id WorkerID) bool {
	return len(c.Workers) == 0 || slices.ContainsFunc(c.Workers, func(own WorkerID) bool {
		prefix, isPrefix := strings.CutSuffix(string(own), "*")
		return own == id || isPrefix && strings.HasPrefix(string(id), prefix)
	})
}

// ReachesPool reports whether the caller may use a pool.
func (c Caller) ReachesPool(pool PoolName) bool {
	return len(c.Pools) == 0 || slices.Contains(c.Pools, pool)
}

// Reaches reports whether the caller may see what belongs to a scope in a pool.
func (c Caller) Reaches(pool PoolName, scope Scope) bool {
	return c.ReachesPool(pool) && matches(c.Tenant, scope.Tenant) && matches(c.Workspace, scope.Workspace)
}

// Scoped reports whether the caller is confined to a tenant.
func (c Caller) Scoped() bool { return c.Tenant != "" }

// matches treats an empty want as any.
func matches[T ~string](want, have T) bool { return want == "" || want == have }
