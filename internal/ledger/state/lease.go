package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// Lease is a live lease in memory. It is replaced, never changed, so it may be kept.
//
// Leases are half of a large replica's heap. One just fits the allocator's size class of 1,024 bytes, and a test checks
// that.
type Lease struct {
	record.Lease
	demand schedule.Demand
	// inSlot is set if the lease is stored in its slot's key.
	inSlot bool
	// standIn marks a lease that exists only in memory. It takes the place of a stored one that is missing or
	// cannot be trusted, so that its slot stays closed and its work stays counted.
	standIn bool
}

// ID returns the lease's id.
func (l *Lease) ID() lease.ID { return l.demand.ID }

func newLease(pool lease.PoolName, id lease.ID, r record.Lease) *Lease {
	return &Lease{Lease: r, demand: demandOf(pool, id, &r), inSlot: layoutOf(id).inSlot(&r)}
}

// demandOf returns a lease as the scheduler sees it.
func demandOf(pool lease.PoolName, id lease.ID, r *record.Lease) schedule.Demand {
	return schedule.Demand{
		ID: id, Pool: pool, Tenant: r.Tenant, Workspace: r.Workspace, Class: r.Class, Units: r.Units, Priority: r.Priority,
		Labels: r.Labels, Resource: r.AskedResource, Holds: r.ResourceName(),
		Provider: r.Provider, Runtime: r.Runtime, Key: r.Key, Region: r.Region, Residency: r.Residency,
		Arrival: r.Arrival, FairTag: r.FairTag, AskedAt: r.AskedAt, AdmittedAt: usage.AdmissionOf(r),
		Stuck: r.State == lease.StateLapsed || r.State == lease.StateFailed, Offered: r.State == lease.StateOffered,
		Binding: (*schedule.Binding)(r.Binding), With: demandsOfMembers(r), Member: r.MemberOf != "",
	}
}

// key returns the key that holds the lease.
func (l *Lease) key() keys.Key {
	if l.inSlot {
		return keys.Slot(l.demand.Pool, l.Claim.Slot)
	}
	return keys.Lease(l.demand.Pool, l.ID())
}

func (s *State) poolOf(l *Lease) *Pool { return s.byName[l.demand.Pool] }
