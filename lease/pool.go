package lease

import (
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
)

// Reopen is how a pool's slots come back.
type Reopen string

// The two kinds of pool.
const (
	// ReopenProof needs a signed receipt and a worker proof. A silent holder lapses and keeps its slot.
	ReopenProof Reopen = "proof"
	// ReopenRelease takes the holder's word. A silent holder expires after its ttl.
	ReopenRelease Reopen = "release"
)

// PoolInfo is a pool at a glance.
type PoolInfo struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Name is the pool's.
	Name PoolName `json:"name"`
	// Slots is how many leases it can grant at once.
	Slots int `json:"slots"`
	// Held counts the slots that are not open. It can exceed Slots after the pool shrank.
	Held int `json:"held"`
	// Queued counts its waiters. Like Lapsed, Failed and WaitingForCapacity, it counts only the leases that the caller may see.
	Queued int `json:"queued"`
	// Lapsed counts the leases whose holders have gone silent.
	Lapsed int `json:"lapsed"`
	// Failed counts the leases whose workers' fate is in doubt.
	Failed int `json:"failed"`
	// WaitingForCapacity counts the leases that have a slot, and whose launch waits for capacity.
	WaitingForCapacity int `json:"waiting_for_capacity"`
	// Quarantined is how many of the failed leases close only their own slots.
	Quarantined int `json:"quarantined,omitempty"`
	// Resources is set in a pool that has them in place of slots. There, Held includes those that are being cleaned or out of
	// use.
	Resources *ResourceCounts `json:"resources,omitempty"`

	// Frozen is set while the pool grants nothing, by its own freeze or by that of all pools.
	Frozen bool `json:"frozen"`
	// FreezeReason is why it is frozen.
	FreezeReason freeze.Reason `json:"freeze_reason,omitempty"`
	// Freeze is the pool's own freeze. It is nil while there is none. A tenant is told only reasons and times.
	Freeze *freeze.Status `json:"freeze,omitempty"`
	// AllPoolsFreeze is the freeze of all pools. It is nil while there is none.
	AllPoolsFreeze *freeze.Status `json:"all_pools_freeze,omitempty"`
	// Truncated names each freeze that shows only its first cause, because a list of pools had no room for more.
	Truncated []Field `json:"truncated,omitempty"`

	// Reopen says whether a slot is given back by a release or by proof.
	Reopen Reopen `json:"reopen"`
	// TTL is how long a lease lasts without a renewal, unless its request names another.
	TTL Duration `json:"ttl"`
	// MaxTTL is the longest ttl that a request may name. It is empty if the pool's config sets none.
	MaxTTL Duration `json:"max_ttl,omitempty"`
	// MinRun is how long a lease runs before it may be evicted, in a pool with preemption.
	MinRun Duration `json:"min_run,omitempty"`
	// Owner is who answers for the pool, as its config says.
	Owner string `json:"owner,omitempty"`
	// Provider is what the pool's leases count as, whatever their requests say.
	Provider Provider `json:"provider,omitempty"`
	// Runtime is what the pool's leases count as, whatever their requests say.
	Runtime Runtime `json:"runtime,omitempty"`
	// Provisioned is set if the pool launches its own workers.
	Provisioned bool `json:"provisioned,omitempty"`
	// Placed is set if the pool puts each lease on a registered worker.
	Placed bool `json:"placed,omitempty"`
	// NeedsApproval is set when unfreezing takes the signatures of two approvers.
	NeedsApproval bool `json:"needs_approval,omitempty"`
}

// SlotInfo is one slot that has been used. A slot that another tenant holds shows only that it is closed.
type SlotInfo struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Pool is the one that the slot belongs to.
	Pool PoolName `json:"pool"`
	// Slot is its number in the pool.
	Slot int `json:"slot"`
	// Generation rises each time that the slot reopens.
	Generation Generation `json:"generation"`
	// Open is set while the slot can be granted.
	Open bool `json:"open"`
	// Lease is the one that has the slot.
	Lease ID `json:"lease,omitempty"`
	// State is that of the slot's lease.
	State State `json:"state,omitempty"`
	// Reason is that of the slot's lease.
	Reason Reason `json:"reason,omitempty"`
	// Tenant is that of the slot's lease.
	Tenant Tenant `json:"tenant,omitempty"`
	// Job is that of the slot's lease.
	Job string `json:"job,omitempty"`
	// Holder asked for the slot's lease, or recovered it last.
	Holder Actor `json:"holder,omitempty"`
	// Since is when the slot's lease was admitted.
	Since time.Time `json:"since,omitzero"`
	// Resource is the one that the slot stands for.
	Resource ResourceName `json:"resource,omitempty"`
	// ResourceState is where the slot's Resource stands.
	ResourceState ResourceState `json:"resource_state,omitempty"`
}
