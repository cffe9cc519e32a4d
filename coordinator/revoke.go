package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// revokeChunk is how many ids one command is given, which is more than one commit has room to stop.
	revokeChunk = 512
	// revokePools is how many pools are worked on at once, so that they share their commits.
	revokePools = 32
)

// Revoke stops a lease without its secret, also in a frozen pool. A waiter ends at once. A holder gets a [lease.Stop]
// and keeps its slot until it gives that back or expires, or in a proof pool until there is proof. A worker that
// the pool's provisioners launched is terminated after the grace. Revoking a lease again can only shorten its grace.
func (c *Coordinator) Revoke(ctx context.Context, id lease.ID, revocation lease.Revocation) (lease.Info, error) {
	if err := revocation.Validate(); err != nil {
		return lease.Info{}, err
	}
	return c.do(ctx, state.Revoke{Target: c.target(id), Notice: noticeOf(revocation)})
}

// RevokeAll is [Coordinator.Revoke] for each lease that matches when it is called, and returns how many it stopped.
// It ends the waiters first, so that none of them is granted the room that the others leave.
// A caller that is confined to a tenant or a workspace is refused with [lease.ErrDenied] if it names another.
//
// It may take many commits. After an error some leases may have been stopped, and it is safe to call again.
func (c *Coordinator) RevokeAll(ctx context.Context, revocation lease.BulkRevocation) (int, error) {
	if err := revocation.Validate(); err != nil {
		return 0, err
	}
	named := lease.Scope{Tenant: cmp.Or(revocation.Tenant, c.caller.Tenant), Workspace: cmp.Or(revocation.Workspace, c.caller.Workspace)}
	scopeOnly := lease.Caller{Tenant: c.caller.Tenant, Workspace: c.caller.Workspace}
	if !scopeOnly.Reaches("", named) {
		return 0, &lease.Error{Kind: lease.ErrDenied, Reason: lease.ReasonNoGrant, Message: "this identity may not revoke the leases of that tenant or workspace"}
	}
	found, err := c.findRevocable(ctx, revocation)
	if err != nil {
		return 0, err
	}
	if revocation.DryRun {
		return len(found.Queued) + len(found.Claimed), nil
	}
	// The last in line go first, because ending the first can let those behind it through.
	slices.Reverse(found.Queued)
	command := state.RevokeMany{State: revocation.State, AnyPool: revocation.Pool == "", Notice: found.Notice, Caller: c.caller}
	waiters, err := c.revokeInPools(ctx, command, found.Queued)
	if err != nil {
		return waiters, err
	}
	holders, err := c.revokeInPools(ctx, command, found.Claimed)
	return waiters + holders, err
}

func noticeOf(revocation lease.Revocation) record.Stop {
	grace := cmp.Or(revocation.Grace, new(lease.Duration(lease.DefaultGrace)))
	return record.Stop{Reason: lease.ReasonRevoked, Note: revocation.Note, Grace: *grace}
}

// findRevocable finds the leases to stop. It refuses a revocation that this replica could carry out only in part.
func (c *Coordinator) findRevocable(ctx context.Context, revocation lease.BulkRevocation) (*view.RevokeSearch, error) {
	if err := c.checkFilter(ctx, lease.Filter{Pool: revocation.Pool}); err != nil {
		return nil, err
	}
	err := c.readFresh(ctx, func(s *state.State) error {
		return cmp.Or(s.Settings().Err, s.Pool(keys.All).CheckStorableStop())
	})
	if err != nil {
		return nil, err
	}
	search := &view.RevokeSearch{Caller: c.caller, Revocation: revocation, Notice: noticeOf(revocation.Revocation)}
	for done := false; !done; {
		c.engine.View(func(s *state.State) { done = search.Continue(s) })
	}
	for pool := range byPool(slices.Concat(search.Queued, search.Claimed)) {
		if !c.engine.Serves(pool) {
			message := fmt.Sprintf("leases of pool %s match, and this replica does not serve it; ask one that does, or name a pool", pool)
			return nil, &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonPoolNotServed, Message: message}
		}
	}
	return search, nil
}

// revokeInPools sends copies of a command until they have dealt with all the ids, and returns how many they stopped.
func (c *Coordinator) revokeInPools(ctx context.Context, template state.RevokeMany, ids []lease.ID) (int, error) {
	var stopped atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(revokePools)
	for pool, left := range byPool(ids) {
		group.Go(func() error {
			for len(left) > 0 {
				command := template
				command.PoolName, command.IDs = pool, left[:min(len(left), revokeChunk)]
				result, err := c.engine.Do(ctx, &command)
				if err != nil {
					return err
				}
				stopped.Add(int64(result.Revoked.Stopped))
				left = left[result.Revoked.Done:]
			}
			return nil
		})
	}
	err := group.Wait()
	return int(stopped.Load()), err
}

func byPool(ids []lease.ID) map[lease.PoolName][]lease.ID {
	pools := map[lease.PoolName][]lease.ID{}
	for _, id := range ids {
		pools[id.Pool()] = append(pools[id.Pool()], id)
	}
	return pools
}
