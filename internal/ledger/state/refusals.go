package state

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

func refuse(kind lease.Kind, reason lease.Reason, format string, args ...any) *lease.Error {
	return &lease.Error{Kind: kind, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// NoPool is the refusal of a pool that is not in the config.
func NoPool(name lease.PoolName) error {
	return refuse(lease.ErrNotFound, lease.ReasonNotFound, "there is no pool %.128q", name)
}

// NoLease is the refusal of a lease that does not exist, or that the caller may not see.
func NoLease(id lease.ID) error {
	return refuse(lease.ErrNotFound, lease.ReasonNotFound, "there is no lease %.160q", id)
}

// Ended is the refusal of a lease that is over.
func Ended(id lease.ID, r *record.Lease) error {
	why := r.Reason.Message()
	if r.Stop != nil {
		why = r.ShowStop().Message()
	}
	refusal := refuse(lease.ErrEnded, lease.ReasonLeaseEnded, "lease %s has ended: %s", id, why)
	return withLeaseState(refusal, id, lease.StateEnded)
}

// WrongState is the refusal of a call that the lease does not allow as it stands.
func WrongState(id lease.ID, r *record.Lease, why string) error {
	refusal := refuse(lease.ErrWrongState, lease.ReasonWrongState, "lease %s is %s: %s", id, r.State, why)
	return withLeaseState(refusal, id, r.State)
}

const onlyOperators = "only an operator's reconciliation can clear it"

// withLeaseState adds to a refusal the lease whose state is its cause, and that state.
func withLeaseState(refusal *lease.Error, id lease.ID, state lease.State) error {
	refusal.Code, refusal.Lease, refusal.State = lease.CodeState, id, state
	return refusal
}
