// Package history reads what the mirror leaves out: events and ended leases. It also deletes them
// once they are older than the retention window.
//
// A commit stores its events for each pool in one key, under that pool's next number. So a pool's events
// are a range of keys with no gaps, and its head says where that ends. Across pools, events are in order
// of revision, then pool, then their index in the commit. Each reader reads etcd for itself, so a slow
// one delays nobody else.
//
// Ended leases are listed by the events of their endings, or, in a search for a job, by their own keys.
package history

import (
	"context"
	"iter"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// History reads one installation's events and ended leases.
type History struct{ engine Engine }

// New returns the history that an engine's store holds.
func New(engine Engine) History { return History{engine} }

// Ended returns a lease that has ended, or an error that matches [lease.ErrNotFound].
func (h History) Ended(ctx context.Context, id lease.ID) (*record.Lease, error) {
	r, _, err := h.ended(ctx, id)
	return r, err
}

// ended also returns the revision at which the lease ended.
func (h History) ended(ctx context.Context, id lease.ID) (*record.Lease, int64, error) {
	return state.FindEnded(id, state.ReadWith(ctx, h.engine.Get))
}

// Events returns a page of events, oldest first. A page may be short and still have a next one.
func (h History) Events(ctx context.Context, caller lease.Caller, filter lease.Filter) (lease.EventPage, error) {
	r, err := h.newReader(ctx, caller, filter)
	if err != nil {
		return lease.EventPage{}, err
	}
	if err := r.narrowToJob(ctx); err != nil {
		return lease.EventPage{}, err
	}
	if filter.Latest {
		events, err := r.lastPage(ctx)
		page := lease.EventPage{Events: events}
		if len(events) == 0 && filter.After == "" {
			// The page has no event whose cursor the caller could go on from, so it is given that of the present.
			page.Next = r.after.cursor()
		}
		return page, err
	}
	return r.nextPage(ctx)
}

// Follow yields events until ctx ends, or up to the first error.
func (h History) Follow(ctx context.Context, caller lease.Caller, filter lease.Filter) iter.Seq2[lease.Event, error] {
	return func(yield func(lease.Event, error) bool) {
		emit := func(events []lease.Event) bool {
			for _, event := range events {
				if !yield(event, nil) {
					return false
				}
			}
			return true
		}
		if err := h.follow(ctx, caller, filter, emit); err != nil && ctx.Err() == nil {
			yield(lease.Event{}, err)
		}
	}
}

// follow passes pages of events to emit, until that returns false.
func (h History) follow(ctx context.Context, caller lease.Caller, filter lease.Filter, emit func([]lease.Event) bool) error {
	r, err := h.newReader(ctx, caller, filter)
	if err != nil {
		return err
	}
	if err := r.narrowToJob(ctx); err != nil {
		return err
	}
	if filter.Latest && filter.After == "" {
		events, err := r.lastPage(ctx)
		if err != nil || !emit(events) {
			return err
		}
	}
	for {
		// The channel is taken before the read, so that a commit during the read is not missed.
		changed := h.engine.Changed()
		r.updateEnds()
		page, err := r.nextPage(ctx)
		if err != nil || !emit(page.Events) {
			return err
		}
		if page.Next != "" {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		case <-h.engine.Done():
			return h.engine.Ready()
		}
	}
}

// At returns the events that one revision stored in a pool.
func (h History) At(ctx context.Context, pool lease.PoolName, revision int64) ([]lease.Event, error) {
	if err := h.engine.Sync(ctx); err != nil {
		return nil, err
	}
	log := &eventLog{store: h.engine, pool: pool}
	h.engine.View(func(s *state.State) { log.updateEnd(s.Pool(pool)) })
	n, err := log.seek(ctx, revision)
	if err != nil {
		return nil, err
	}
	commits, err := log.read(ctx, n, n+1)
	if err != nil || len(commits) == 0 || commits[0].revision != revision {
		return nil, err
	}
	return commits[0].events, nil
}
