package runners

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// reloadRosterEvery bounds how long a listener overlooks an entry, such as that of an ask which applied late.
	reloadRosterEvery = time.Minute
	// maxLeftovers is how many ended runners may still be registered before a set asks for no more.
	maxLeftovers = 1000
)

// roster is a listener's copy of the names under which its set may have runners registered.
type roster struct {
	entries  map[source.RunnerName]*rosterEntry
	loadedAt time.Time
}

type rosterEntry struct {
	lease lease.ID
	// ended is set once the lease is known to have ended. The fields below it are set with it.
	ended bool
	// runner is what to remove, and removed says that nothing of it is registered.
	runner  source.Runner
	removed bool
	// quietAt is when no call that registers the runner can still be under way.
	quietAt time.Time
	removal removalTry
}

func (r *roster) add(name source.RunnerName, id lease.ID) {
	if r.entries[name] == nil {
		r.entries[name] = &rosterEntry{lease: id}
	}
}

func (r *roster) overflows(live int) bool { return len(r.entries)-live >= maxLeftovers }

// loadRoster adds the stored entries to the roster, if it is time to.
func (l *listener) loadRoster(ctx context.Context) error {
	if time.Since(l.roster.loadedAt) < reloadRosterEvery {
		return nil
	}
	prefix := l.fence.Roster()
	replies, err := l.engine.List(ctx, store.Query{Range: keys.Under(prefix)})
	if err != nil {
		return err
	}
	// An entry whose lease is not in the mirror is taken to have ended, so the mirror has to be as new as the list.
	if err := l.engine.Sync(ctx); err != nil {
		return err
	}
	if l.roster.entries == nil {
		l.roster.entries = map[source.RunnerName]*rosterEntry{}
	}
	for _, entry := range replies[0].Entries {
		var id lease.ID
		if stored, err := record.Decode[record.RosterEntry](entry.Value); err == nil {
			id = stored.Lease
		}
		l.roster.add(source.RunnerName(strings.TrimPrefix(string(entry.Key), string(prefix))), id)
	}
	l.roster.loadedAt = time.Now()
	return nil
}

// noteEnded reads the leases that have ended since the last pass. It counts the runners that failed, and works out what
// may be left of each at the CI system.
func (l *listener) noteEnded(ctx context.Context) error {
	var names []source.RunnerName
	for name, entry := range l.roster.entries {
		if !entry.ended && l.runners[name] == nil {
			names = append(names, name)
		}
	}
	leases := make([]*record.Lease, len(names))
	err := inParallel(maxCommands, len(names), func(i int) (err error) {
		leases[i], err = l.readEnded(ctx, l.roster.entries[names[i]].lease)
		return err
	})
	if err != nil {
		return err
	}
	now := l.clock.Now()
	for i, ended := range leases {
		entry := l.roster.entries[names[i]]
		if ended == nil && l.isLive(entry.lease) {
			continue
		}
		entry.ended, entry.runner = true, source.Runner{Name: names[i]}
		switch {
		case ended == nil || ended.Runner == nil:
			entry.quietAt = now.Add(l.policy.CallTimeout.Std())
			continue
		case ended.AdmittedAt.IsZero():
			entry.removed = true
		case ended.Registered():
			entry.runner, entry.removed = runnerOf(ended), ended.Runner.Removal != ""
		default:
			entry.quietAt = now.Add(l.policy.CallTimeout.Std())
		}
		if ended.RunnerFailed() {
			l.record.Failures, l.health.lastFailure = l.record.Failures+1, now
		}
	}
	return nil
}

// readEnded returns a lease that has ended, or nil if it has been swept.
func (l *listener) readEnded(ctx context.Context, id lease.ID) (*record.Lease, error) {
	ended, _, err := state.FindEnded(id, state.ReadWith(ctx, l.engine.Get))
	if errors.Is(err, lease.ErrNotFound) {
		return nil, nil
	}
	return ended, err
}

// isLive reports whether a lease is in the mirror. One that was rebuilt after drift is, and has lost its runner.
func (l *listener) isLive(id lease.ID) (live bool) {
	l.engine.View(func(s *state.State) { live = s.Lease(id) != nil })
	return live
}
