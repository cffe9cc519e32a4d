package contract

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

// Readiness is what leasehold doctor, or the serving replica, observed.
type Readiness struct {
	// Ready is set when every prerequisite is met.
	Ready bool `json:"ready"`
	// At is when the report was made.
	At time.Time `json:"at"`
	// Revision is the etcd revision that it was made at.
	Revision int64 `json:"revision"`
	// Driver names the slot driver that runs.
	Driver string `json:"driver"`
	// Pools has each pool that the caller may see.
	Pools []PoolActivity `json:"pools"`
	// Prerequisites are the things that production needs, each with its verdict.
	Prerequisites []Prerequisite `json:"prerequisites"`
	// Format is the store's format, or 0 if no config is stored.
	Format int `json:"format,omitempty"`
	// Advice is what is worth doing, but is no prerequisite. It can name any pool, so a confined caller gets none.
	Advice []string `json:"advice,omitempty"`
}

// PoolActivity is a pool's present state, and what its latest events show.
type PoolActivity struct {
	// Name is the pool's.
	Name lease.PoolName `json:"name"`
	// Slots is the pool's size.
	Slots int `json:"slots"`
	// Held counts the slots that are not open.
	Held int `json:"held"`
	// Frozen is set while the pool grants nothing.
	Frozen bool `json:"frozen"`
	// FreezeReason is why it is frozen.
	FreezeReason freeze.Reason `json:"freeze_reason,omitempty"`
	// Acquisitions counts the slots that were claimed. It covers every tenant, so it is nil for a caller who is confined to one.
	Acquisitions *int `json:"acquisitions,omitempty"`
	// Replacements counts the held slots that reopened. It is nil whenever Acquisitions is.
	Replacements *int `json:"replacements,omitempty"`
	// Freezes counts the times that the pool was frozen. It is nil whenever Acquisitions is.
	Freezes *int `json:"freezes,omitempty"`
	// Since is when the counts start: the time of the oldest event that was read.
	Since time.Time `json:"since,omitzero"`
}

// CheckID names a prerequisite.
type CheckID string

// Verdict is the result of checking a prerequisite: met, unmet or unknown.
type Verdict string

// Prerequisite is one thing that production needs.
type Prerequisite struct {
	// ID names the prerequisite.
	ID CheckID `json:"id"`
	// Status says whether it is met.
	Status Verdict `json:"status" enum:"met,unmet,unknown"`
	// Observed is what the check saw. It can name any pool or host, so it is empty for a confined caller.
	Observed string `json:"observed,omitempty"`
	// Fix says how to meet it. It is empty for a confined caller too.
	Fix string `json:"fix,omitempty"`
}

// For returns what a caller may see of the report.
func (r Readiness) For(caller lease.Caller) Readiness {
	if !caller.Scoped() && len(caller.Pools) == 0 {
		return r
	}
	r.Pools = slices.DeleteFunc(slices.Clone(r.Pools), func(p PoolActivity) bool { return !caller.ReachesPool(p.Name) })
	if caller.Scoped() {
		for i, p := range r.Pools {
			r.Pools[i] = PoolActivity{Name: p.Name, Slots: p.Slots, Held: p.Held, Frozen: p.Frozen, FreezeReason: p.FreezeReason}
		}
	}
	r.Prerequisites, r.Advice = slices.Clone(r.Prerequisites), nil
	for i, p := range r.Prerequisites {
		r.Prerequisites[i] = Prerequisite{ID: p.ID, Status: p.Status}
	}
	return r
}
