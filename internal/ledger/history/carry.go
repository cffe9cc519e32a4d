package history

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// carriedEvents returns the writes that keep one event of each lease of format 2 which has events in the commits, and
// does not end in them. That is its latest there. It lets the lease be found by its id once it has ended, and be
// counted if its slot's key is lost. It is deleted together with the lease's ending.
func carriedEvents(pool lease.PoolName, commits []storedCommit) []store.Write {
	latest := map[lease.ID]*record.Events{}
	for _, commit := range commits {
		for i := range commit.events {
			event := &commit.events[i]
			switch {
			case event.State == lease.StateEnded:
				delete(latest, event.Lease)
			case event.State != "" && record.FormatOf(event.Lease) == record.Format2:
				latest[event.Lease] = &record.Events{Format: record.Format2, Commit: commit.id, At: commit.at, Events: commit.events[i : i+1]}
			}
		}
	}
	var writes []store.Write
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		writes = append(writes, store.Write{Key: keys.Carried(pool, id), Value: record.Encode(latest[id])})
	}
	return writes
}

// repairs reports whether a commit repaired drift.
func (c storedCommit) repairs() bool {
	return slices.ContainsFunc(c.events, func(e lease.Event) bool { return e.Kind == lease.EventRepaired })
}

// dropLostLeases changes the writes of [carriedEvents] so that they leave nothing of a lease that was deleted outside
// Leasehold, and so never ends. All events of such a lease come before the repair, so this runs when that is swept.
func (s *poolSweeper) dropLostLeases(ctx context.Context, carried []store.Write) ([]store.Write, error) {
	stored, err := s.carriedKeys(ctx)
	if err != nil {
		return nil, err
	}
	candidates := stored
	for _, write := range carried {
		candidates = append(candidates, write.Key)
	}
	slices.Sort(candidates)
	for _, key := range slices.Compact(candidates) {
		lost, err := s.isLost(ctx, lease.ID(keys.Parse(key).Name))
		if err != nil {
			return nil, err
		}
		if lost {
			carried = slices.DeleteFunc(carried, func(w store.Write) bool { return w.Key == key })
			carried = append(carried, store.Write{Key: key})
		}
	}
	return carried, nil
}

// carriedKeys lists the keys of the pool's carried events.
func (s *poolSweeper) carriedKeys(ctx context.Context) ([]keys.Key, error) {
	var found []keys.Key
	for scan := store.NewScan(s.ledger, keys.AllCarried(s.pool)); !scan.Done(); {
		parts, err := scan.Next(ctx)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			for _, entry := range part.Entries {
				found = append(found, entry.Key)
			}
		}
	}
	return found, nil
}

// isLost reports whether a lease is neither live nor ended. In a pool that has drifted again, none counts as lost:
// the next repair may need its event.
func (s *poolSweeper) isLost(ctx context.Context, id lease.ID) (bool, error) {
	notLive := false
	s.ledger.View(func(st *state.State) {
		p := st.Pool(s.pool)
		notLive = p != nil && !p.Drifted() && st.Lease(id) == nil
	})
	if !notLive {
		return false, nil
	}
	_, _, err := state.FindEnded(id, state.ReadWith(ctx, s.ledger.Get))
	if errors.Is(err, lease.ErrNotFound) {
		return true, nil
	}
	return false, err
}
