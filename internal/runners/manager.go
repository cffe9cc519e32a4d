package runners

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/etcd/election"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

// rescanAfter is the pause before the manager looks for stored sets again, when etcd did not answer.
const rescanAfter = 5 * time.Second

// Engine is what a [Manager] needs of its replica.
type Engine interface {
	store.Lister
	Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error)
	Do(ctx context.Context, command state.Command) (state.Result, error)
	View(read func(*state.State))
	Sync(ctx context.Context) error
	Settings() *state.Settings
	ConfigChanged() <-chan struct{}
	Serves(pool lease.PoolName) bool
	Name() lease.Actor
	Candidate() *election.Candidate
	Clock() clockwork.Clock
	Logger() *zap.Logger
}

// Manager is one replica's part in running the runner sets.
type Manager struct {
	engine    Engine
	newSource func(config.RunnerSet) source.Source
	log       *zap.Logger
	stop      context.CancelFunc
	running   sync.WaitGroup

	// mu guards sources. Each is kept, because it has tokens and knows of rate limits.
	mu      sync.Mutex
	sources map[state.RunnerSet]keptSource
}

// Start runs the sets of every pool that the engine serves, until [Manager.Close].
func Start(engine Engine, newSource func(config.RunnerSet) source.Source) *Manager {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{engine: engine, newSource: newSource, log: engine.Logger().Named("runners"), stop: stop, sources: map[state.RunnerSet]keptSource{}}
	m.running.Go(func() { m.run(ctx) })
	return m
}

// Close stops listening. Runners work on, and another replica or the next start takes their sets over.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
}

// run keeps a goroutine running for each set that is in the config, or that has yet to be wound down.
func (m *Manager) run(ctx context.Context) {
	running, ended := map[state.RunnerSet]bool{}, make(chan state.RunnerSet)
	for {
		changed := m.engine.ConfigChanged()
		sets, err := m.allSets(ctx)
		var rescan <-chan time.Time
		if err != nil {
			rescan = time.After(rescanAfter)
		}
		for _, set := range sets {
			if running[set] || !m.engine.Serves(set.PoolName) {
				continue
			}
			running[set] = true
			m.running.Go(func() {
				m.standFor(ctx, set)
				select {
				case ended <- set:
				case <-ctx.Done():
				}
			})
		}
		select {
		case <-changed:
		case <-rescan:
		case set := <-ended:
			delete(running, set)
			m.dropSource(set)
		case <-ctx.Done():
			return
		}
	}
}

// allSets returns the sets of the config, and those that have a record. With an error it returns only the first kind.
func (m *Manager) allSets(ctx context.Context) ([]state.RunnerSet, error) {
	var sets []state.RunnerSet
	for _, set := range m.engine.Settings().Runners {
		sets = append(sets, state.RunnerSetOf(set))
	}
	stored, err := m.listUnder(ctx, keys.RunnerSets, m.engine.Serves)
	for set, entry := range stored {
		_, ok := decodeRecord(set, entry.Value)
		if ok {
			sets = append(sets, set)
		}
	}
	return sets, err
}

// listUnder reads one key of each set, under a prefix of each wanted pool that can have had sets.
func (m *Manager) listUnder(ctx context.Context, prefix func(lease.PoolName) keys.Key, wanted func(lease.PoolName) bool) (map[state.RunnerSet]store.Entry, error) {
	pools := m.poolsForSets(wanted)
	if len(pools) == 0 {
		return nil, nil
	}
	queries := make([]store.Query, len(pools))
	for i, pool := range pools {
		queries[i].Range = keys.Under(prefix(pool))
	}
	replies, err := m.engine.List(ctx, queries...)
	if err != nil {
		return nil, err
	}
	found := map[state.RunnerSet]store.Entry{}
	for i, reply := range replies {
		for _, entry := range reply.Entries {
			id := strings.TrimPrefix(string(entry.Key), string(prefix(pools[i])))
			found[state.RunnerSet{PoolName: pools[i], ID: record.RunnerSetID(id)}] = entry
		}
	}
	return found, nil
}

// poolsForSets returns the wanted pools that have sets, or can have had some.
func (m *Manager) poolsForSets(wanted func(lease.PoolName) bool) (pools []lease.PoolName) {
	m.engine.View(func(s *state.State) {
		for p := range s.Pools() {
			mayHaveHadSets := s.Format() >= record.Format2 && p.Name() != keys.All && (p.Config() == nil || p.Config().Provisioned())
			if mayHaveHadSets && wanted(p.Name()) {
				pools = append(pools, p.Name())
			}
		}
	})
	return pools
}
