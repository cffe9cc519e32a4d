package lease

import "time"

// StoreState says how short of space etcd is.
type StoreState string

// The states of a store that is short of space.
const (
	// StoreNearlyFull refuses new leases. Those that exist can be renewed, granted and ended.
	StoreNearlyFull StoreState = "store_nearly_full"
	// StoreFull takes no write at all.
	StoreFull StoreState = "store_full"
)

// Shortage is a lack of space in etcd.
type Shortage struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// State says how short of space etcd is.
	State StoreState `json:"state"`
	// Message says what is refused, and what an operator can do about it. It is safe to show anyone.
	Message string `json:"message"`
}

// Snapshot is the ledger at one revision, as far as the caller may see it.
type Snapshot struct {
	Scope
	// Revision is the etcd revision that everything here was read at.
	Revision int64 `json:"revision"`
	// At is when the snapshot was made.
	At time.Time `json:"at"`
	// Pools has each pool that matches.
	Pools []PoolInfo `json:"pools"`
	// Quotas has the use of each quota that the caller may see.
	Quotas []QuotaUse `json:"quotas"`
	// Format is the store's format. It is 0 if no config is stored, and from a replica of the first release.
	Format int `json:"format,omitempty"`
	// Shortage is set while etcd lacks the space for new leases.
	Shortage *Shortage `json:"shortage,omitempty"`
	// Slots has those that have been used, up to the filter's limit.
	Slots []SlotInfo `json:"slots"`
	// Leases has holders first, then waiters in their tenants' order, up to the filter's limit.
	Leases []Info `json:"leases"`
	// Workers has the registered workers, up to the filter's limit. Large ones also stop at [MaxPageBytes].
	Workers []WorkerInfo `json:"workers"`
	// Truncated says that Slots, Leases or Workers is not whole.
	Truncated bool `json:"truncated,omitempty"`
}
