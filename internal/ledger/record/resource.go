package record

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/lease"
)

// Resource is what a slot stores of the named resource that it stands for. A name gets its slot when there is first
// something to store of it, and keeps that for as long as the pool exists. A Resource is replaced, never changed.
type Resource struct {
	Name lease.ResourceName `json:"name"`
	// FreeSince orders the free resources without a clock. It is set when a lease of the resource ends, and when a clean
	// succeeds, to one more than the revision on which that was decided.
	FreeSince int64 `json:"free_since,omitempty"`
	// Dirty is set from the end of a lease until a clean succeeds. Used takes its place in a pool that does not clean,
	// in case that begins to.
	Dirty bool `json:"dirty,omitempty"`
	Used  bool `json:"used,omitempty"`
	// Data is the resource's from when it became dirty, or its last clean began. With it a resource can be cleaned after it has
	// left the config.
	Data lease.ResourceData `json:"data,omitempty"`
	// Cleaner is set while a clean command may be running.
	Cleaner *Cleaner `json:"cleaner,omitempty"`
	// Failures counts the tries that have failed, and Failure says how the last did.
	Failures    int    `json:"failures,omitempty"`
	Failure     string `json:"failure,omitempty"`
	Quarantined bool   `json:"quarantined,omitempty"`
	Disabled    bool   `json:"disabled,omitempty"`
	// Note is that of the operator who disabled it.
	Note string `json:"note,omitempty"`
}

// CleanerID tells one run of a clean command from every other.
type CleanerID string

// NewCleanerID makes a random id.
func NewCleanerID() CleanerID { return CleanerID(NewCommitID()) }

// Cleaner is a replica's right to run the clean command once. Like a lease, it ends if it is not renewed within its ttl.
type Cleaner struct {
	ID      CleanerID      `json:"id"`
	Replica lease.Actor    `json:"replica"`
	TTL     lease.Duration `json:"ttl"`
}

// check accepts nil, which is a slot that stands for no resource.
func (r *Resource) check() error {
	if r == nil {
		return nil
	}
	c := r.Cleaner
	cleanerIsValid := c == nil || (c.ID != "" && c.TTL.Std() >= lease.MinTTL && c.TTL.Std() <= lease.MaxTTL)
	return cmp.Or(
		lease.CheckName("resource", r.Name),
		require(r.FreeSince >= 0 && r.Failures >= 0, "its resource's numbers are out of range"),
		require(cleanerIsValid, "its cleaner has no id, or a ttl that is out of range"),
	)
}

// ResourceName returns the name of the resource that the lease has or had, or "".
func (l *Lease) ResourceName() lease.ResourceName {
	if l.Resource == nil {
		return ""
	}
	return l.Resource.Name
}

// trimResource cuts the lease's resource down to what an ended lease keeps.
func (l *Lease) trimResource() {
	if l.Resource != nil {
		l.Resource = &lease.Resource{Name: l.Resource.Name, Labels: firstLabels(l.Resource.Labels, endedListBytes)}
	}
}
