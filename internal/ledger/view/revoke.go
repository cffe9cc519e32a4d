package view

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// RevokeSearch finds the leases that a bulk revocation would stop.
type RevokeSearch struct {
	Caller     lease.Caller
	Revocation lease.BulkRevocation
	Notice     record.Stop
	// Queued has the queued leases that were found, and Claimed those with a slot, both in order of arrival.
	Queued, Claimed []lease.ID

	after state.Place
}

// Continue searches on from where the last call ended, and reports whether the search is done. A lease keeps its
// place in the order of arrival for life, so one that changes between two calls is neither missed nor found twice.
func (r *RevokeSearch) Continue(s *state.State) (done bool) {
	wanted := r.Revocation
	filter := lease.Filter{Tenant: wanted.Tenant, Workspace: wanted.Workspace, State: wanted.State}
	pools, steps := VisiblePools(s, r.Caller, wanted.Pool), 0
	for l := range selectLeases(r.Caller, filter, lease.RevocableStates()).byArrival(pools, r.after) {
		if steps == maxSearchSteps {
			return false
		}
		steps++
		r.after = l.Place()
		if !matches(wanted.Job, l.Job) || !s.Pool(l.ID().Pool()).Stoppable(l, r.Notice) {
			continue
		}
		if l.State == lease.StateQueued {
			r.Queued = append(r.Queued, l.ID())
		} else {
			r.Claimed = append(r.Claimed, l.ID())
		}
	}
	return true
}
