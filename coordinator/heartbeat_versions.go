package coordinator

import (
	"cmp"
	"maps"
	"sync"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// answeredVersions has the version that this replica last gave each worker, for heartbeats that do not say which they
// have seen. A worker that it lacks has been told of nothing.
type answeredVersions struct {
	mu       sync.Mutex
	byWorker map[state.WorkerName]lease.WorkVersion
	// pruneAt is the size at which the workers that are no longer registered are dropped.
	pruneAt int
}

func (a *answeredVersions) last(name state.WorkerName) lease.WorkVersion {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.byWorker[name], view.IdleVersion)
}

func (a *answeredVersions) forget(name state.WorkerName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byWorker, name)
}

func (a *answeredVersions) note(replica engine, name state.WorkerName, version lease.WorkVersion) {
	replica.View(func(s *state.State) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.byWorker[name] = version
		if len(a.byWorker) < a.pruneAt {
			return
		}
		maps.DeleteFunc(a.byWorker, func(name state.WorkerName, _ lease.WorkVersion) bool {
			p := s.Pool(name.Pool)
			return p == nil || p.Worker(name.ID) == nil
		})
		a.pruneAt = 2 * len(a.byWorker)
	})
}

func newAnsweredVersions() *answeredVersions {
	return &answeredVersions{byWorker: map[state.WorkerName]lease.WorkVersion{}}
}
