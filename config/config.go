// Package config is what an operator declares: pools, quotas, identities and runner sets.
//
// A [Config] is read from a YAML or JSON file, or built in Go. It takes effect when an operator
// applies it, and every replica then follows the stored copy. Nothing that runs a pool writes it.
package config

import (
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// Mode says whether requests must name their scope.
type Mode string

// The modes.
const (
	// Local fills in the tenant and the workspace of a request that names none.
	Local Mode = "local"
	// SaaS rejects such a request.
	SaaS Mode = "saas"
)

// WhenFull is what a pool or a quota does with a request that does not fit now.
type WhenFull string

// The choices when full.
const (
	Queue  WhenFull = "queue"
	Reject WhenFull = "reject"
)

// Placement says whether a lease needs a registered worker.
type Placement string

// The placements.
const (
	PlaceNone    Placement = "none"
	PlaceWorkers Placement = "workers"
)

// Config is one installation. A zero field means its default.
type Config struct {
	// Mode is local by default.
	Mode Mode `json:"mode,omitempty"`
	// Platform is the widest part of every scope. The default is "local".
	Platform lease.Platform `json:"platform,omitempty"`
	// Retention is how long ended leases, replay records and events are kept: 168h by default, at least 1s.
	// A pool may have its own.
	Retention lease.Duration `json:"retention,omitempty"`
	// HoldAfter is how long a request for several units, or a joint claim, waits before freed capacity is reserved for it.
	// The default is 15s.
	HoldAfter lease.Duration `json:"hold_after,omitempty"`
	// ClassOrder lists the classes whose waiters go first, across tenants, in that order. The other classes come
	// after them, together. With none listed, class orders nothing.
	ClassOrder []lease.Class `json:"class_order,omitempty"`
	Pools      []Pool        `json:"pools"`
	Quotas     []Quota       `json:"quotas,omitempty"`
	Identities []Identity    `json:"identities,omitempty"`
	Runners    []RunnerSet   `json:"runners,omitempty"`
	// Readiness records what Leasehold cannot observe by itself.
	Readiness Readiness `json:"readiness,omitzero"`
}

// Pool is a named budget of slots.
type Pool struct {
	Name lease.PoolName `json:"name"`
	// Slots is how many workers may exist at once. 0 drains the pool. A file has to state it, or else Resources.
	Slots int `json:"slots"`
	// Resources take the place of Slots. Each lease gets one of them, and Clean readies that for the next.
	Resources []lease.Resource `json:"resources,omitempty"`
	Clean     Clean            `json:"clean,omitzero"`
	// Reopen is proof by default. It cannot change while the pool has leases.
	Reopen lease.Reopen `json:"reopen,omitempty"`
	// TTL is the ttl of a request that names none. The default is 30s, or MaxTTL if that is shorter.
	TTL lease.Duration `json:"ttl,omitempty"`
	// MaxTTL is the longest ttl that a request may name: 24h by default. Lowering it leaves existing leases as they are.
	MaxTTL lease.Duration `json:"max_ttl,omitempty"`
	// Retention is how long the pool's history is kept. The default is [Config.Retention].
	Retention lease.Duration `json:"retention,omitempty"`
	// WhenFull is queue by default.
	WhenFull WhenFull `json:"when_full,omitempty"`
	// OnFailure is freeze by default, and WhenFrozen reject. [Config.WithDefaults] leaves both defaults empty.
	OnFailure  OnFailure  `json:"on_failure,omitempty"`
	WhenFrozen WhenFrozen `json:"when_frozen,omitempty"`
	// Placement is none by default. Only a release pool can place leases on workers.
	Placement Placement `json:"placement,omitempty"`
	// Preemption lets the pool's leases be evicted. By default none is.
	Preemption Preemption `json:"preemption,omitzero"`
	// Provider and Runtime are what the pool's leases count as against quotas, whatever their requests say.
	Provider lease.Provider `json:"provider,omitempty"`
	Runtime  lease.Runtime  `json:"runtime,omitempty"`
	// Owner is who is paged for this pool.
	Owner string `json:"owner,omitempty"`
	// A proof pool needs a receipt key, and a witness key unless it has provisioners. No key may be both.
	ReceiptKeys []verify.PublicKey `json:"receipt_keys,omitempty"`
	WitnessKeys []verify.PublicKey `json:"witness_keys,omitempty"`
	// ApproverKeys, if there are any, make unfreezing take the signatures of two of them.
	ApproverKeys []verify.PublicKey `json:"approver_keys,omitempty"`
	Workers      Workers            `json:"workers,omitzero"`
	Launch       Launch             `json:"launch,omitzero"`
	// Provisioners are tried in order. With none, the holder launches its own worker. Proof pools only.
	Provisioners []Provisioner `json:"provisioners,omitempty"`
	// Signer signs the receipts of a pool with provisioners, which needs one.
	Signer Signer `json:"signer,omitzero"`
	// SecretsDir has a directory for each tenant, with a file for each secret.
	SecretsDir string `json:"secrets_dir,omitempty"`
	// SecretsCommand makes secrets for the worker of each lease, in a pool with provisioners. It reads the lease as
	// JSON, and prints a JSON object of names and values.
	SecretsCommand []string `json:"secrets_command,omitempty"`
	// SealKeyFile has the keys under which such secrets are stored: on each line 32 bytes in hex. The first key seals.
	// Each replica needs the file.
	SealKeyFile string `json:"seal_key_file,omitempty"`
}

// Workers tunes the registry of a pool that places leases on workers.
type Workers struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// HeartbeatTimeout is how long a worker stays eligible without a heartbeat. The default is 30s.
	HeartbeatTimeout lease.Duration `json:"heartbeat_timeout,omitempty"`
	// CircuitFailures failures in a row open a worker's circuit for the tenant that reports them. The default is 3.
	CircuitFailures int `json:"circuit_failures,omitempty"`
	// CircuitCooldown is how long it stays open before a trial lease. The default is 30s.
	CircuitCooldown lease.Duration `json:"circuit_cooldown,omitempty"`
	// RequireRegion keeps leases that have a residency from workers that name no region. Otherwise those meet every residency.
	RequireRegion bool `json:"require_region,omitempty"`
}

// Any stands for each tenant, each workspace or each key that no other quota names.
const Any = "*"

// Quota limits the leases that match its selector, which is any mix of the fields from Tenant to Key. With none it is
// the platform's. Of the quotas that name the same fields and the same pools, only the closest applies to a lease. All
// others that match apply together.
type Quota struct {
	Tenant    lease.Tenant    `json:"tenant,omitempty"`
	Workspace lease.Workspace `json:"workspace,omitempty"`
	// Pools share the quota. With none it spans all pools.
	Pools    []lease.PoolName `json:"pools,omitempty"`
	Class    lease.Class      `json:"class,omitempty"`
	Provider lease.Provider   `json:"provider,omitempty"`
	Runtime  lease.Runtime    `json:"runtime,omitempty"`
	// Key matches only requests that have one. Like Workspace, it counts within each tenant.
	Key lease.Key `json:"key,omitempty"`
	// Active is in units and Queued in leases. Nil is unlimited, and 0 is none.
	Active *int `json:"active,omitempty"`
	Queued *int `json:"queued,omitempty"`
	// Rate limits the units that are granted in any window. The zero value is unlimited.
	Rate Rate `json:"rate,omitzero"`
	// Budget is for a quota that selects by nothing but tenant, workspace and pools. The zero value is unlimited.
	Budget Budget `json:"budget,omitzero"`
	// WhenFull is queue by default.
	WhenFull WhenFull `json:"when_full,omitempty"`
	// Weight is a tenant's share of contended capacity: 1 by default, at most 1,000,000.
	Weight int `json:"weight,omitempty"`
	// Guaranteed is the units that a tenant gets ahead of all who are beyond theirs, by evicting them where a pool
	// allows that. It is 0 by default, and at most Active.
	Guaranteed int `json:"guaranteed,omitempty"`
	// Residency is where a tenant's work may run. Empty is anywhere.
	Residency []lease.Region `json:"residency,omitempty"`
}
