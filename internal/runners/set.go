package runners

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/etcd/election"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

// electionEvery is the time between two looks at who listens.
const electionEvery = time.Second

var (
	// errWoundDown ends a set's goroutine.
	errWoundDown = errors.New("nothing is left of the set")
	// errReconfigured ends a listener whose source has changed. The same replica goes on with a new one.
	errReconfigured = errors.New("the set's config has changed")
	// errHandOver ends a listener that has failed for so long that another replica should try.
	errHandOver = errors.New("this replica cannot reach the CI system")
)

// standFor stands for election as a set's listener, and listens whenever it has won, until nothing is left of the set.
func (m *Manager) standFor(ctx context.Context, set state.RunnerSet) {
	log := m.log.With(zap.String("set", string(set.ID.Name())), zap.String("pool", string(set.PoolName)))
	for pause := time.Duration(0); sleep.For(ctx, pause); {
		err := m.listenIfElected(ctx, set, log)
		pause = electionEvery
		switch {
		case errors.Is(err, errWoundDown):
			_ = m.engine.Candidate().Resign(ctx, set.ElectionKey()) // Otherwise the key goes when this replica does.
			return
		case errors.Is(err, errReconfigured):
			pause = 0
		case errors.Is(err, errHandOver):
			_ = m.engine.Candidate().Resign(ctx, set.ElectionKey()) // Otherwise this replica listens again.
			pause = 3 * electionEvery
		case err != nil && ctx.Err() == nil:
			log.Info("not listening", zap.Error(err))
		}
	}
}

// listenIfElected returns nil at once if another replica listens.
func (m *Manager) listenIfElected(ctx context.Context, set state.RunnerSet, log *zap.Logger) error {
	if m.engine.Settings().Err != nil {
		return nil // A config that cannot be read does not say that the set was removed.
	}
	_, configured := m.configOf(set)
	if !configured {
		if _, err := m.readRecord(ctx, set); err != nil {
			return err
		}
	}
	candidate := m.engine.Candidate()
	leader, term, err := candidate.Term(ctx, set.ElectionKey())
	if err == nil && leader == election.Nobody {
		if _, err := candidate.Campaign(ctx, set.ElectionKey()); err != nil {
			return err
		}
		leader, term, err = candidate.Term(ctx, set.ElectionKey())
	}
	if err != nil || leader != election.Self {
		return err
	}
	// No earlier listener can write any more, so what is read from here on is all that they have left.
	if err := m.engine.Sync(ctx); err != nil {
		return err
	}
	stored, err := m.readRecord(ctx, set)
	isNew := stored.Config.Name == ""
	if err == nil && isNew {
		stored.Bookmark, err = m.bookmarkFromOldPool(ctx, set)
	}
	if err != nil {
		return err
	}
	return newListener(m, state.Listener{RunnerSet: set, Term: term}, stored, log).run(ctx)
}

// configOf returns a set's entry in the config, unless that has been removed or moved to another pool.
func (m *Manager) configOf(set state.RunnerSet) (config.RunnerSet, bool) {
	entry, found := m.engine.Settings().RunnerSet(set.ID)
	return entry, found && entry.Pool == set.PoolName
}

// readRecord returns a set's record, which is empty if it has none that parses. For a set that is not in the
// config, that is [errWoundDown].
func (m *Manager) readRecord(ctx context.Context, set state.RunnerSet) (record.RunnerSet, error) {
	stored, found, err := m.findRecord(ctx, set)
	_, configured := m.configOf(set)
	if err == nil && !found && !configured {
		return stored, errWoundDown
	}
	return stored, err
}

func (m *Manager) findRecord(ctx context.Context, set state.RunnerSet) (stored record.RunnerSet, found bool, err error) {
	reply, err := m.engine.Get(ctx, set.Key())
	if err == nil {
		stored, found = decodeRecord(set, reply.Entries[0].Value)
	}
	return stored, found, err
}

func decodeRecord(set state.RunnerSet, value []byte) (record.RunnerSet, bool) {
	stored, err := record.Decode[record.RunnerSet](value)
	if err != nil || state.RunnerSetOf(stored.Config) != set {
		return record.RunnerSet{}, false
	}
	return *stored, true
}
