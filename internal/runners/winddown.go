package runners

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// giveUpAfter is how long a set that is gone from the config keeps trying to clean up at a CI system that refuses it.
const giveUpAfter = time.Hour

func (l *listener) hasFailedForGood() bool {
	return l.record.Error != "" && l.clock.Since(l.record.ErrorSince) >= giveUpAfter
}

// movedToAnotherPool reports whether the config has the same set in another pool.
func (l *listener) movedToAnotherPool() bool {
	set, found := l.settings.RunnerSet(l.fence.ID)
	return found && set.Pool != l.fence.PoolName
}

// bookmarkFromOldPool returns the bookmark that a set had before it moved to its pool, or the zero value.
func (m *Manager) bookmarkFromOldPool(ctx context.Context, set state.RunnerSet) (record.Bookmark, error) {
	for _, pool := range m.poolsForSets(func(pool lease.PoolName) bool { return pool != set.PoolName }) {
		old, _, err := m.findRecord(ctx, state.RunnerSet{PoolName: pool, ID: set.ID})
		if err != nil || old.Bookmark != (record.Bookmark{}) {
			return old.Bookmark, err
		}
	}
	return record.Bookmark{}, nil
}

// checkWoundDown returns [errWoundDown] once the record of a set that winds down is all that is left of it in its pool.
// If the set has moved, its bookmark stays until the new pool has a record, which starts with a copy.
func (l *listener) checkWoundDown(ctx context.Context) error {
	hasRegistrationsToRemove := len(l.roster.entries) > 0 && !l.hasFailedForGood()
	if len(l.runners) > 0 || hasRegistrationsToRemove {
		return nil
	}
	moved, found := l.settings.RunnerSet(l.fence.ID)
	if found && l.record.Bookmark != (record.Bookmark{}) {
		if _, copied, err := l.findRecord(ctx, state.RunnerSetOf(moved)); !copied {
			return err
		}
	}
	return errWoundDown
}

// dispose ends a set that is wound down. Its source has stopped listening.
func (l *listener) dispose(ctx context.Context) error {
	if err := l.leaveCISystem(ctx); err != nil {
		return err
	}
	note := fmt.Sprintf("runner set %s is wound down", l.record.Config.Name)
	if l.hasFailedForGood() {
		note += fmt.Sprintf(", and may have left %d registrations at its CI system: %s", len(l.roster.entries), l.record.Error)
	}
	if _, err := l.engine.Do(ctx, &state.PutRunnerSet{Listener: l.fence, Record: l.record, WoundDown: true, Note: note}); err != nil {
		return err
	}
	l.log.Info(note)
	return errWoundDown
}

// leaveCISystem removes what the set has at its CI system, unless another pool still needs that. It does not listen between
// its tries: a report would clear the error, and so the time to give up would never come.
func (l *listener) leaveCISystem(ctx context.Context) error {
	for !l.movedToAnotherPool() && !l.hasRunnersInAnyPool() {
		err := l.source.Dispose(ctx, l.sink.Bookmark())
		if err == nil || l.hasFailedForGood() {
			return nil
		}
		l.health = health{removeError: fmt.Errorf("removing the set: %w", err)}
		_ = l.store(ctx, "") // The next try stores it too.
		if !sleep.For(ctx, removeAgainAfter) {
			return ctx.Err()
		}
		if l.engine.Settings() != l.settings {
			return errReconfigured
		}
		if err := l.checkElected(ctx); errors.Is(err, state.ErrNotListener) {
			return err
		}
	}
	return nil
}

// hasRunnersInAnyPool also looks at the pools that the set was in before. The last to have a runner disposes of it.
func (l *listener) hasRunnersInAnyPool() (found bool) {
	l.engine.View(func(s *state.State) {
		for p := range s.Pools() {
			for range s.Runners(state.RunnerSet{PoolName: p.Name(), ID: l.fence.ID}) {
				found = true
				return
			}
		}
	})
	return found
}
