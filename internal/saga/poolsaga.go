package saga

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// maxCalls is how many leases of one pool may have a step under way on one replica.
	maxCalls = 32
	// maxRetryCalls is how many of those may be leases whose last step failed, so that calls which hang
	// leave room for the other leases.
	maxRetryCalls = 16
)

// poolSaga runs the goroutines of one pool: a [leaseSaga] for each held lease, and an [orphanScanner].
// Pools share no limit and no client, so one whose provider hangs delays no other.
type poolSaga struct {
	*Saga
	name lease.PoolName
	log  *zap.Logger
	// clients is replaced when the pool's config changes.
	clients atomic.Pointer[clients]
	// calls and retryCalls are the semaphores for maxCalls and maxRetryCalls.
	calls, retryCalls chan struct{}
	// firstLaunches and laterLaunches are those for maxFirstLaunches and maxLaterLaunches.
	firstLaunches, laterLaunches *tenantSemaphore
	// makingSecrets is the one for maxMakingSecrets.
	makingSecrets *tenantSemaphore
	// began is when the first poll began.
	began time.Time
	// lookoutsMu guards lookouts. No other lock is taken under it.
	lookoutsMu sync.Mutex
	lookouts   map[provision.Location]*lookout
	// rescan wakes the orphan scanner.
	rescan chan struct{}
	// spawn starts a goroutine whose context stop ends.
	spawn func(func(context.Context))
	stop  context.CancelFunc

	// Only the watcher's goroutine uses these. They are the pool as the last update saw it.
	headRevision int64
	gates        gateState
	leases       map[lease.ID]*watchedLease
}

// gateState changes whenever a pool is frozen or opened, even if both happen between two updates.
type gateState struct {
	poolRevision, allPoolsRevision int64
	admits                         bool
}

// watchedLease is what the watcher keeps for a running [leaseSaga].
type watchedLease struct {
	seen *state.Lease
	// wake is signalled when the lease or its pool changes, and closed when the lease is no longer held.
	wake chan struct{}
}

func (s *Saga) startPool(ctx context.Context, st *state.State, p *state.Pool) *poolSaga {
	ctx, stop := context.WithCancel(ctx)
	pool := &poolSaga{
		Saga: s, name: p.Name(), log: s.log.With(zap.String("pool", string(p.Name()))),
		calls: make(chan struct{}, maxCalls), retryCalls: make(chan struct{}, maxRetryCalls), rescan: make(chan struct{}, 1),
		firstLaunches: newTenantSemaphore(maxFirstLaunches, maxFirstLaunches), laterLaunches: newTenantSemaphore(maxLaterLaunches, maxLaterLaunches),
		makingSecrets: newTenantSemaphore(maxMakingSecrets, maxMakingSecrets/2),
		began:         s.clock.Now(), lookouts: map[provision.Location]*lookout{},
		spawn: func(work func(context.Context)) { s.running.Go(func() { work(ctx) }) }, stop: stop,
		headRevision: -1, leases: map[lease.ID]*watchedLease{},
	}
	pool.clients.Store(newClients(st, p.Config(), s.launchers))
	scanner := &orphanScanner{poolSaga: pool, reported: map[string]bool{}, locations: map[config.ProvisionerName]provision.Location{}}
	pool.spawn(scanner.run)
	return pool
}

// admits reports whether a pool may launch workers.
func admits(st *state.State, p *state.Pool) bool {
	return !p.Frozen() && !p.Drifted() && st.Settings().Err == nil
}

// sagaRuns reports whether the saga is in charge of a lease. Of one that needs an operator, it only watches and
// terminates the worker: the pool is frozen, so nothing is launched, and the operator reopens the slot.
// In this package's comments a failed lease that the saga is in charge of counts as held.
func sagaRuns(l *state.Lease) bool {
	if l == nil || !l.Provisioned {
		return false
	}
	if l.NeedsOperator() {
		return l.Launched().Location != "" && !l.Launch.SagaRule().NoLiveRun
	}
	return heldOrQuarantined(&l.Lease)
}

func heldOrQuarantined(l *record.Lease) bool { return l.State == lease.StateHeld || l.Quarantined() }

// update starts a [leaseSaga] for each newly held lease, wakes those whose lease or pool has changed,
// and stops those whose lease is no longer held.
func (s *poolSaga) update(st *state.State, p *state.Pool) {
	_, headRevision := p.Head()
	configChanged := s.clients.Load().pool != p.Config()
	gates := gateState{p.Gate().Revision, st.Pool(keys.All).Gate().Revision, admits(st, p)}
	wakeAll := configChanged || s.gates != gates
	if !wakeAll && headRevision == s.headRevision {
		return
	}
	s.headRevision, s.gates = headRevision, gates
	if configChanged {
		s.clients.Store(newClients(st, p.Config(), s.launchers))
		signal(s.rescan)
	}
	for id, watched := range s.leases {
		l := st.Lease(id)
		switch {
		case !sagaRuns(l):
			close(watched.wake)
			delete(s.leases, id)
		case wakeAll || l != watched.seen:
			watched.seen = l
			signal(watched.wake)
		}
	}
	for l := range p.Holders() {
		if sagaRuns(l) && s.leases[l.ID()] == nil {
			watched := &watchedLease{seen: l, wake: make(chan struct{}, 1)}
			s.leases[l.ID()] = watched
			saga := &leaseSaga{poolSaga: s, id: l.ID(), wake: watched.wake}
			s.spawn(saga.run)
		}
	}
}

// signal wakes a goroutine, unless a signal is waiting for it already.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
