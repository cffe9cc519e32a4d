package lease

import (
	"fmt"
	"maps"
	"strings"
)

// ResourceData is what the holder of a resource needs to use it, such as an address. Leasehold only passes it on.
type ResourceData map[string]string

// Resource is one of the things that a pool lists in place of slots, as it was when a lease got it.
type Resource struct {
	// Name is the resource's name in its pool.
	Name ResourceName `json:"name"`
	// Labels are what a request's labels are matched against.
	Labels Labels `json:"labels,omitempty"`
	// Data is what the holder needs to use it, such as an address. It is left out once the lease has ended.
	Data ResourceData `json:"data,omitempty"`
}

// Clone returns a copy that shares nothing with r.
func (r Resource) Clone() Resource {
	r.Labels, r.Data = r.Labels.Clone(), maps.Clone(r.Data)
	if len(r.Data) == 0 {
		r.Data = nil
	}
	return r
}

// ResourceState is where a resource stands.
type ResourceState string

// The states of a resource. It is in the first of them that applies.
const (
	// ResourceHeld belongs to a lease.
	ResourceHeld ResourceState = "held"
	// ResourceCleaning is closed until its pool's clean command has succeeded.
	ResourceCleaning ResourceState = "cleaning"
	// ResourceDisabled was taken out of use by an operator.
	ResourceDisabled ResourceState = "disabled"
	// ResourceQuarantined failed every try at cleaning it, and is out of use until an operator enables it.
	ResourceQuarantined ResourceState = "quarantined"
	// ResourceFree can be given to a lease.
	ResourceFree ResourceState = "free"
)

// ResourceStates lists every state of a resource.
func ResourceStates() []ResourceState {
	return []ResourceState{ResourceFree, ResourceHeld, ResourceCleaning, ResourceQuarantined, ResourceDisabled}
}

// ResourceInfo is what may be shown of a resource. Its data is only for its holders.
type ResourceInfo struct {
	// Pool is the one that lists the resource.
	Pool PoolName `json:"pool"`
	// Name is its name in that pool.
	Name ResourceName `json:"name"`
	// Labels are what a request's labels are matched against.
	Labels Labels `json:"labels,omitempty"`
	// State is where it stands.
	State ResourceState `json:"state"`
	// Lease is its holder, if the caller may see that.
	Lease ID `json:"lease,omitempty"`
	// Disabled is also set while a resource that was disabled is still held or being cleaned.
	Disabled bool `json:"disabled,omitempty"`
	// Removed is set on a resource that has left the config, and is still held or being cleaned.
	Removed bool `json:"removed,omitempty"`
	// FailedCleans counts the tries that have failed since it was last clean or enabled.
	FailedCleans int `json:"failed_cleans,omitempty"`
	// Note is what the operator said who disabled it, or else how its last clean failed, with the end of that command's output.
	// A tenant is not shown it.
	Note string `json:"note,omitempty"`
	// Cleaner is the replica that is cleaning it. A tenant is not shown it.
	Cleaner Actor `json:"cleaner,omitempty"`
}

// ResourceCounts is how many of the resources in a pool's config are in each state.
type ResourceCounts struct {
	// Free counts those that can be granted.
	Free int `json:"free"`
	// Held counts those that a lease has.
	Held int `json:"held"`
	// Cleaning counts those that are being cleaned, or wait for that.
	Cleaning int `json:"cleaning"`
	// Quarantined counts those that could not be cleaned.
	Quarantined int `json:"quarantined"`
	// Disabled counts those that an operator has taken out of use.
	Disabled int `json:"disabled"`
}

// String lists the counts that are not 0, as in "2 held, 1 cleaning".
func (c *ResourceCounts) String() string {
	var parts []string
	add := func(count int, state ResourceState) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, state))
		}
	}
	add(c.Free, ResourceFree)
	add(c.Held, ResourceHeld)
	add(c.Cleaning, ResourceCleaning)
	add(c.Quarantined, ResourceQuarantined)
	add(c.Disabled, ResourceDisabled)
	return strings.Join(parts, ", ")
}

// ResourcePage is some of a pool's resources. It ends at [MaxPageBytes].
type ResourcePage struct {
	// Resources are in the config's order. Those that were removed and still drain come last.
	Resources []ResourceInfo `json:"resources"`
	// Next is set if there are more, and resumes the list.
	Next ResourceName `json:"next,omitempty"`
}
