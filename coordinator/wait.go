package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// acquireDesk is the desk that [Coordinator.Acquire] gives to [lease.Acquire]. Its Ask also waits a short while
// for a grant, so that a lease which is granted soon costs no renewal, and so one commit less.
//
// [lease.Acquire] itself asks without a wait, because a caller who gave up during it would never get the answer
// that names its lease, and could not withdraw that. Here the answer is at hand before the wait begins.
type acquireDesk struct {
	*Coordinator
	// waitCtx is the context that Acquire was called with. It ends the wait, and not the ask.
	waitCtx context.Context
}

// Ask implements [lease.Desk].
func (d acquireDesk) Ask(ctx context.Context, request Request, secret lease.Secret, wait time.Duration) (lease.Info, error) {
	start := time.Now()
	stored, err := d.Coordinator.Ask(ctx, request, secret, wait)
	if err != nil {
		return stored, err
	}
	return d.wait(d.waitCtx, stored, start, d.firstWait)
}

// doAndWait stores an ask or a renewal, and waits while the lease is queued. The wait writes nothing,
// so a caller who died meanwhile collects no offer.
func (c *Coordinator) doAndWait(ctx context.Context, command state.Command, wait time.Duration) (lease.Info, error) {
	start := time.Now()
	stored, err := c.do(ctx, command)
	if err != nil {
		return stored, err
	}
	return c.wait(ctx, stored, start, wait)
}

// wait waits until a queued lease is granted, for at most wait from start. It also stops after a third of the
// ttl, so that the caller can renew in time. stored is the answer to the ask or the renewal.
func (c *Coordinator) wait(ctx context.Context, stored lease.Info, start time.Time, wait time.Duration) (lease.Info, error) {
	if stored.State != lease.StateQueued || wait == 0 {
		return stored, nil
	}
	ctx, cancel := context.WithDeadline(ctx, start.Add(min(wait, stored.TTL.Std()/3)))
	defer cancel()
	info, live := c.awaitLease(ctx, stored.ID, func(_ *state.State, l *state.Lease) bool { return l.State != lease.StateQueued })
	info.Repeated = stored.Repeated
	if !live {
		ended, err := history.New(c.engine).Ended(ctx, stored.ID)
		if err == nil {
			return lease.Info{}, state.Ended(stored.ID, ended)
		}
	} else if info.State == lease.StateQueued || c.readBackAll(ctx, info) {
		return info, nil
	}
	// The grant or the ending could not be confirmed in time. The caller is told that it still waits, and its
	// next renewal finds out.
	return stored, nil
}

// awaitLease returns the lease as the mirror has it, once it is as wanted, ctx ends or the replica stops.
// live is false if the lease has ended.
func (c *Coordinator) awaitLease(ctx context.Context, id lease.ID, wanted func(*state.State, *state.Lease) bool) (info lease.Info, live bool) {
	timeIsUp := false
	for {
		// The subscription comes before the read, so that a change between the two is not missed.
		changed, unsubscribe := c.engine.LeaseChanged(id)
		keepWaiting := false
		c.engine.View(func(s *state.State) {
			l := s.Lease(id)
			live = l != nil
			keepWaiting = live && !wanted(s, l) && !timeIsUp
			if live && !keepWaiting {
				info = view.Lease(s, l, c.caller, c.engine.Clock().Now())
			}
		})
		if !keepWaiting {
			unsubscribe()
			return info, live
		}
		select {
		case <-changed:
		case <-ctx.Done():
			timeIsUp = true
		case <-c.engine.Done():
			timeIsUp = true
		}
		unsubscribe()
	}
}

// readBack reports whether a consistent read of the slot confirms a grant that the mirror shows. No grant is
// reported without that, and this one may come from another replica's commit. In a release pool
// it is enough that this replica's watch has shown the slot at that revision.
func (c *Coordinator) readBack(ctx context.Context, info lease.Info) bool {
	if info.State != lease.StateHeld && info.State != lease.StateOffered {
		return false
	}
	read := c.engine.ReadAt
	if info.Reopen == lease.ReopenRelease {
		read = c.engine.WatchedAt
	}
	entry, err := read(ctx, keys.Slot(info.Pool, *info.Slot), int64(info.Fence), 0)
	if err != nil {
		return false
	}
	slot, err := record.Decode[record.Slot](entry.Value)
	return err == nil && slot.Holder != nil && slot.Holder.ID == info.ID && slot.Generation == *info.Generation
}

// readBackAll is [Coordinator.readBack] for a lease and its members.
func (c *Coordinator) readBackAll(ctx context.Context, info lease.Info) bool {
	return c.readBack(ctx, info) && !slices.ContainsFunc(info.With, func(member lease.Info) bool { return !c.readBack(ctx, member) })
}
