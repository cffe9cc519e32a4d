package state

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// Revoke stops one lease without its secret.
type Revoke struct {
	Target
	Notice record.Stop
}

// Apply implements [Command].
func (c Revoke) Apply(tx *Tx) (Result, error) {
	found, err := tx.Find(c.Target)
	if err != nil {
		return Result{}, err
	}
	if err := found.Pool.CheckStorableStop(); err != nil {
		return Result{}, err
	}
	if found.Live == nil && found.Stop != nil {
		return found.repeated(c.Target), nil
	}
	if err := found.CheckSound(c.ID); err != nil {
		return Result{}, err
	}
	if found.IsFirst() {
		// The right to stop the first lease is enough, since the members could not outlast it anyway.
		if err := tx.useMembers(found.Lease, lease.Caller{}); err != nil {
			return Result{}, err
		}
	}
	switch {
	case found.Pool.Stoppable(found.Live, c.Notice):
		stopped := tx.Stop(found.Pool, found.Live, c.Notice, c.Caller.Name)
		if stopped.State == lease.StateEnded {
			return Result{Lease: new(stopped.InfoFor(c.ID, c.Caller))}, nil
		}
		return tx.answer(found.Pool.leases[c.ID], c.Caller), nil
	case found.State == lease.StateFailed && !found.Live.sagaStillTries():
		return Result{}, failedRefusal(c.ID, found.Lease)
	case found.Stop != nil:
		result := tx.answer(found.Live, c.Caller)
		result.Repeated = true
		return result, nil
	default:
		return Result{}, WrongState(c.ID, found.Lease, "it is being retired already")
	}
}

// RevokeMany stops leases of one pool in order, and passes over those that can no longer be stopped. It takes at
// most half of the room that it finds in a commit. Its sender sends the rest again, as [Result.Revoked] tells it.
type RevokeMany struct {
	PoolName lease.PoolName
	IDs      []lease.ID
	// State, unless it is empty, passes over a lease that has gone on to another.
	State lease.State
	// AnyPool says that the revocation is not only of this pool. It then counts the leases elsewhere that a joint claim takes along.
	AnyPool bool
	Notice  record.Stop
	Caller  lease.Caller
}

// Revoked is how far a [RevokeMany] has come.
type Revoked struct {
	// Done is how many of its ids it has dealt with, and Stopped how many leases that the revocation matches it has stopped.
	Done, Stopped int
}

// Pool implements [Command].
func (c *RevokeMany) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (*RevokeMany) Phase() Phase { return PhaseHolder }

// Apply implements [Command].
func (c *RevokeMany) Apply(tx *Tx) (Result, error) {
	pool, err := tx.Configured(c.PoolName, c.Caller)
	if err != nil {
		return Result{}, err
	}
	if err := pool.CheckStorableStop(); err != nil {
		return Result{}, err
	}
	half := tx.halfwayTo(wholeTxn)
	var progress Revoked
	for _, id := range c.IDs {
		l := pool.leases[id]
		if c.wouldStop(tx.state, l) {
			progress.Stopped += c.stop(tx, pool, l)
		}
		progress.Done++
		if progress.Stopped > 0 && tx.reached(half) {
			break
		}
	}
	return Result{Revoked: &progress}, nil
}

// stop stops a lease, and returns how many that makes. The rest of its joint claim has to be counted here, because the commands
// for the other pools will find it stopped already.
func (c *RevokeMany) stop(tx *Tx, pool *PoolTx, l *Lease) int {
	rest := slices.DeleteFunc(tx.state.claimOf(l), func(part *Lease) bool { return part.ID() == l.ID() || !c.wouldStop(tx.state, part) })
	tx.Stop(pool, l, c.Notice, c.Caller.Name)
	stopped := 1
	for _, part := range rest {
		if !c.wouldStop(tx.state, tx.state.Lease(part.ID())) {
			stopped++
		}
	}
	return stopped
}

// wouldStop reports whether the revocation matches a lease that can still be stopped. l is nil if it has ended.
func (c *RevokeMany) wouldStop(s *State, l *Lease) bool {
	if l == nil {
		return false
	}
	p := s.poolOf(l)
	inPool, inState := c.AnyPool || p.name == c.PoolName, c.State == "" || c.State == l.State
	return inPool && inState && c.Caller.Reaches(p.name, l.Scope) && p.Stoppable(l, c.Notice)
}
