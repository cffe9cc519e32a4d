package runners_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/unwrap"
	"github.com/leasehold-dev/leasehold/internal/runners"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/saga"
	"github.com/leasehold-dev/leasehold/internal/saga/sealing"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/lease/ledger"
	"github.com/leasehold-dev/leasehold/verify"
)

const (
	waitTimeout = 2 * time.Minute
	// never is for the deadlines that a test is not about.
	never = lease.Duration(10_000 * time.Hour)
	// poll is the saga's. The clock moves by that much at each look, so no limit of the listener passes unless a test skips ahead.
	poll = time.Millisecond
)

// world is a real etcd with replicas on one fake clock, a pool "ci" of machines in memory, and a CI system for each set.
type world struct {
	// Coordinator serves no pool of the config, and is only for reading.
	*coordinator.Coordinator
	t        *testing.T
	cluster  *integration.Cluster
	clock    *clockwork.FakeClock
	config   config.Config
	machines *machines
	replicas []*replica
	// newSource makes the sources of the replicas that are added from now on.
	newSource func(config.RunnerSet) source.Source

	mu  sync.Mutex
	cis map[string]*ci
}

type replica struct {
	*runners.Manager
	engine *commit.Engine
	close  func()
}

// set returns a set whose CI system is [world.ci] of the same name.
func set(name lease.RunnerSetName) config.RunnerSet {
	return config.RunnerSet{Name: name, Pool: "ci", GitHub: config.GitHub{URL: "https://github.example/" + string(name), TokenFile: "/token"}}
}

// newWorld returns a world that has yet to [world.start]. It fails the test if a worker is ever terminated while it
// could have a job.
func newWorld(t *testing.T, slots int, sets ...config.RunnerSet) *world {
	t.Helper()
	t.Parallel()
	key, err := verify.GenerateKey(verify.EdDSA)
	require.NoError(t, err)
	sealKey, _ := sealing.NewKey()
	keyFile, sealFile := filepath.Join(t.TempDir(), "receipt.key"), filepath.Join(t.TempDir(), "seal.key")
	require.NoError(t, os.WriteFile(keyFile, key.PEM(), 0o600))
	require.NoError(t, os.WriteFile(sealFile, sealKey, 0o600))
	w := &world{t: t, clock: clockwork.NewFakeClock(), cis: map[string]*ci{}, config: config.Config{Runners: sets, Pools: []config.Pool{{
		Name: "ci", Slots: slots, ReceiptKeys: []verify.PublicKey{key.Public()}, Signer: config.Signer{KeyFile: keyFile}, SealKeyFile: sealFile,
		Provisioners: []config.Provisioner{{Type: config.Custom}},
		Launch:       config.Launch{Poll: lease.Duration(poll), StartTimeout: never, SettleTimeout: never, RetireTimeout: never, OrphanScan: never},
	}}}}
	w.newSource = func(set config.RunnerSet) source.Source { return w.ci(filepath.Base(set.URL())) }
	w.machines = &machines{byRun: map[lease.RunID]*machine{}, onTerminate: func(runner source.RunnerName) {
		if w.ciOf(runner).now().registered[runner] != 0 {
			t.Errorf("runner %s was terminated while it was registered", runner)
		}
	}}
	return w
}

func (w *world) start(replicas int) *world {
	w.t.Helper()
	w.cluster = integration.Start(w.t, w.config, 0)
	w.Coordinator = w.cluster.Open(w.t, coordinator.Options{Pools: []lease.PoolName{"none"}})
	for range replicas {
		w.addReplica()
	}
	return w
}

// addReplica adds one that serves some pools, or else all.
func (w *world) addReplica(pools ...lease.PoolName) *replica {
	w.t.Helper()
	opened, err := ledger.Open(w.t.Context(), w.cluster.Etcd.Client(w.t), ledger.Options{Clock: w.clock, Pools: pools})
	require.NoError(w.t, err)
	engine := unwrap.Engine(opened)
	manager := runners.Start(engine, w.newSource)
	launching := saga.Start(engine, provision.Launchers{
		Provisioner: func(context.Context, config.Pool, config.Provisioner) (provision.Provisioner, error) {
			return w.machines, nil
		},
	}, manager)
	r := &replica{manager, engine, sync.OnceFunc(func() {
		manager.Close()
		launching.Close()
		_ = opened.Close()
	})}
	w.t.Cleanup(r.close)
	w.replicas = append(w.replicas, r)
	return r
}

// addPool adds a pool like "ci" to the config of a world that has yet to start.
func (w *world) addPool(name lease.PoolName) {
	pool := w.config.Pools[0]
	pool.Name = name
	w.config.Pools = append(w.config.Pools, pool)
}

// reconfigure applies a change to the config.
func (w *world) reconfigure(change func(*config.Config)) {
	w.t.Helper()
	change(&w.config)
	w.cluster.Apply(w.t, w.config)
}

func (w *world) ci(organisation string) *ci {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cis[organisation] == nil {
		w.cis[organisation] = newCI()
	}
	return w.cis[organisation]
}

func (w *world) ciOf(runner source.RunnerName) *ci {
	name, _, _ := strings.Cut(string(runner), "-")
	return w.ci(name)
}

// status returns the first set of a name, or the zero value.
func (w *world) status(name lease.RunnerSetName) lease.RunnerSetInfo {
	w.t.Helper()
	sets, err := w.RunnerSets(w.t.Context())
	require.NoError(w.t, err)
	for _, info := range sets {
		if info.Name == name {
			return info
		}
	}
	return lease.RunnerSetInfo{}
}

// awaitPools waits until the sets that are listed are in exactly these pools. Time has to fly: a set whose runner was stopped
// before it was registered stays for the call timeout, in case that registration is still under way.
func (w *world) awaitPools(pools ...lease.PoolName) {
	w.t.Helper()
	w.skipUntil("the sets' pools", func() bool {
		sets, err := w.RunnerSets(w.t.Context())
		require.NoError(w.t, err)
		return slices.EqualFunc(sets, pools, func(set lease.RunnerSetInfo, pool lease.PoolName) bool { return set.Pool == pool })
	})
}

// await waits while next to no time passes.
func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	w.every(poll, what, done)
}

// skipUntil waits while time flies.
func (w *world) skipUntil(what string, done func() bool) {
	w.t.Helper()
	w.every(200*time.Millisecond, what, done)
}

func (w *world) every(tick time.Duration, what string, done func() bool) {
	w.t.Helper()
	for began := time.Now(); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Since(began) > waitTimeout {
			sets, _ := w.RunnerSets(w.t.Context())
			w.t.Fatalf("still waiting for %s: %+v", what, sets)
		}
		w.clock.Advance(tick)
	}
}

// awaitCounts waits until a set has exactly these leases.
func (w *world) awaitCounts(name lease.RunnerSetName, counts lease.RunnerCounts) {
	w.t.Helper()
	w.await("the runners of "+string(name), func() bool { return w.status(name).Runners == counts })
}

// letListenerWork gives a set's listener the time for some passes, to show that it does nothing.
func (w *world) letListenerWork() {
	w.t.Helper()
	until := time.Now().Add(time.Second)
	w.await("some passes", func() bool { return time.Now().After(until) })
}

// idleRunner waits for a running worker of a set that has had no job.
func (w *world) idleRunner(name lease.RunnerSetName) (runner source.RunnerName) {
	w.t.Helper()
	w.await("an idle runner of "+string(name), func() bool {
		s, running := w.ci(string(name)).now(), w.machines.running()
		i := slices.IndexFunc(running, func(r source.RunnerName) bool { return s.registered[r] != 0 && !s.busy(r) })
		if i >= 0 {
			runner = running[i]
		}
		return i >= 0
	})
	return runner
}

// takeJob has an idle runner take a waiting job.
func (w *world) takeJob(name lease.RunnerSetName) source.RunnerName {
	w.t.Helper()
	runner := w.idleRunner(name)
	w.ci(string(name)).with(func(s *ciState) { s.take(runner) })
	return runner
}

func (w *world) finishJob(runner source.RunnerName, result lease.JobResult) {
	w.ciOf(runner).with(func(s *ciState) { s.finish(runner, result) })
	w.machines.exit(runner)
}

// leaseOf returns a runner's lease, live or ended.
func (w *world) leaseOf(runner source.RunnerName) lease.Info {
	w.t.Helper()
	for _, state := range []lease.State{"", lease.StateEnded} {
		page, err := w.Leases(w.t.Context(), lease.Filter{State: state, Limit: lease.MaxPageSize})
		require.NoError(w.t, err)
		if i := slices.IndexFunc(page.Leases, func(l lease.Info) bool { return l.Job == string(runner) }); i >= 0 {
			return page.Leases[i]
		}
	}
	w.t.Fatalf("runner %s has no lease", runner)
	return lease.Info{}
}

func (w *world) hasEnded(runner source.RunnerName) func() bool {
	return func() bool { return w.leaseOf(runner).State == lease.StateEnded }
}

func (w *world) ended(runner source.RunnerName) lease.Info {
	w.t.Helper()
	w.await("the end of "+string(runner), w.hasEnded(runner))
	return w.leaseOf(runner)
}

// countKeys counts the keys of the pool under a prefix.
func (w *world) countKeys(etcd *clientv3.Client, prefix string) int {
	w.t.Helper()
	reply, err := etcd.Get(w.t.Context(), string(keys.Pool("ci"))+prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(w.t, err)
	return int(reply.Count)
}

// requireNothingLeft waits until no lease, worker, registration or roster entry is left. The pool must never have frozen.
func (w *world) requireNothingLeft() {
	w.t.Helper()
	etcd := w.cluster.Etcd.Client(w.t)
	w.skipUntil("an empty roster", func() bool { return w.countKeys(etcd, "runners/roster/") == 0 })
	pool, err := w.Pool(w.t.Context(), "ci")
	require.NoError(w.t, err)
	require.Zero(w.t, pool.Held+pool.Queued)
	require.False(w.t, pool.Frozen)
	require.Empty(w.t, w.machines.running())
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.cis {
		require.Empty(w.t, c.now().registered)
	}
}
