package lease

import (
	"crypto/rand"
	"strings"
)

type (
	// PoolName names a budget of slots.
	PoolName string
	// Platform names the widest scope: one installation.
	Platform string
	// Tenant names a customer of the platform.
	Tenant string
	// Workspace names a part of a tenant.
	Workspace string
	// WorkerID names a machine, process or runtime that does the work.
	WorkerID string
	// RunID names one launch of a worker.
	RunID string
	// Region names a place where workers run.
	Region string
	// Provider names an outside service whose use can be capped.
	Provider string
	// Runtime names a kind of runtime whose use can be capped.
	Runtime string
	// SecretName names one of a tenant's secrets. It is never the value.
	SecretName string
	// Actor names who did something: an identity, a replica or an operator.
	Actor string
	// Generation counts the times that a slot has reopened.
	Generation int64
	// Fence is the etcd revision of a claim. It never goes down for a slot, so a protected
	// resource can refuse a holder whose fence is lower than one it has seen.
	Fence int64
)

// ID names a lease. It is the pool's name, a hyphen and a random part.
type ID string

const idRandomLength = 16

// NewID makes the id of a new lease in a pool.
func NewID(pool PoolName) ID {
	return ID(string(pool) + "-" + strings.ToLower(rand.Text()[:idRandomLength]))
}

// Pool returns the pool that the id belongs to, or "" if it is not the id of a lease.
func (id ID) Pool() PoolName {
	cut := len(id) - idRandomLength - 1
	if cut < 1 || id[cut] != '-' || !isName(string(id[:cut])) || !isName(string(id[cut:])) {
		return ""
	}
	return PoolName(id[:cut])
}
