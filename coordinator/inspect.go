package coordinator

import (
	"cmp"
	"context"
	"iter"

	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// readFresh waits until the mirror shows all that etcd had committed when the call was made, and then reads it.
func (c *Coordinator) readFresh(ctx context.Context, read func(*state.State) error) error {
	err := c.engine.Sync(ctx)
	if err == nil {
		c.engine.View(func(s *state.State) { err = read(s) })
	}
	return err
}

// checkFilter validates a filter, and refuses one that names a pool which never existed: an empty answer
// would hide the misspelling. A pool that was removed from the config keeps its head and its history, so it
// is accepted. A pool that the caller may not use is refused as if it had never existed.
func (c *Coordinator) checkFilter(ctx context.Context, filter lease.Filter) error {
	if err := filter.Validate(); err != nil || filter.Pool == "" {
		return err
	}
	find := func(s *state.State) error {
		p := s.Pool(filter.Pool)
		if p != nil && c.caller.ReachesPool(filter.Pool) {
			_, headRevision := p.Head()
			if headRevision != 0 || p.Config() != nil {
				return nil
			}
		}
		return cmp.Or(s.Settings().Err, state.NoPool(filter.Pool))
	}
	// A stale mirror is enough to accept the pool. Before a refusal it has to catch up, since the pool may be new.
	found := false
	c.engine.View(func(s *state.State) { found = find(s) == nil })
	if found {
		return nil
	}
	return c.readFresh(ctx, find)
}

// Lease returns a lease, live or ended. A waiter has its current reason and position.
func (c *Coordinator) Lease(ctx context.Context, id lease.ID) (info lease.Info, err error) {
	err = c.readFresh(ctx, func(s *state.State) error {
		l := s.Lease(id)
		if l != nil && c.caller.Reaches(id.Pool(), l.Scope) {
			info = view.Lease(s, l, c.caller, c.engine.Clock().Now())
		}
		return nil
	})
	if err != nil {
		return info, err
	}
	if info.ID == "" {
		stored, _, err := c.lookUp(ctx, id, true)
		if err != nil {
			return info, err
		}
		info = stored.InfoFor(id, c.caller)
		c.showLiveMembers(&info)
	}
	err = c.showEndedMembers(ctx, &info)
	return info, err
}

// Leases returns a page of the leases that pass a filter, which also says in what order. A page may be short, or
// empty, and still have a next one.
func (c *Coordinator) Leases(ctx context.Context, filter lease.Filter) (lease.LeasePage, error) {
	if err := c.checkFilter(ctx, filter); err != nil {
		return lease.LeasePage{}, err
	}
	page, err := history.New(c.engine).Leases(ctx, c.caller, filter, c.engine.Clock().Now)
	for i := range page.Leases {
		if page.Leases[i].State == lease.StateEnded {
			c.showLiveMembers(&page.Leases[i])
			page.Leases[i] = view.ShortenMembers(page.Leases[i])
		}
	}
	return page, err
}

// Pool returns one pool at a glance.
func (c *Coordinator) Pool(ctx context.Context, name lease.PoolName) (info lease.PoolInfo, err error) {
	err = c.readFresh(ctx, func(s *state.State) (err error) {
		info, err = view.PoolNamed(s, name, c.caller)
		return err
	})
	return info, err
}

// Pools returns every pool, by name.
func (c *Coordinator) Pools(ctx context.Context) ([]lease.PoolInfo, error) {
	pools := []lease.PoolInfo{}
	err := c.readFresh(ctx, func(s *state.State) error {
		pools = view.Pools(s, view.VisiblePools(s, c.caller, ""), c.caller)
		return nil
	})
	return pools, err
}

// Snapshot returns pools, quotas, slots, leases and workers, all at one revision.
func (c *Coordinator) Snapshot(ctx context.Context, filter lease.Filter) (snapshot lease.Snapshot, err error) {
	if err := c.checkFilter(ctx, filter); err != nil {
		return snapshot, err
	}
	err = c.readFresh(ctx, func(s *state.State) error {
		snapshot = view.Snapshot(s, c.caller, filter, c.engine.Clock().Now())
		snapshot.Shortage = c.Shortage()
		return nil
	})
	return snapshot, err
}

// Events returns a page of events, oldest first. A page may be short and still have a next one.
func (c *Coordinator) Events(ctx context.Context, filter lease.Filter) (lease.EventPage, error) {
	if err := c.checkFilter(ctx, filter); err != nil {
		return lease.EventPage{}, err
	}
	return history.New(c.engine).Events(ctx, c.caller, filter)
}

// Follow yields the events that Events would, and then each new one, until ctx ends or up to the
// first error. A slow reader delays nobody else.
func (c *Coordinator) Follow(ctx context.Context, filter lease.Filter) iter.Seq2[lease.Event, error] {
	return func(yield func(lease.Event, error) bool) {
		if err := c.checkFilter(ctx, filter); err == nil {
			history.New(c.engine).Follow(ctx, c.caller, filter)(yield)
		} else if ctx.Err() == nil {
			yield(lease.Event{}, err)
		}
	}
}
