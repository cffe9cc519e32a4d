package endurance

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/etcd/conn"
	"github.com/leasehold-dev/leasehold/internal/etcd/embedded"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/unwrap"
	"github.com/leasehold-dev/leasehold/internal/server/metrics"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

var cycles = flag.Int64("cycles", 4000, "how many times to acquire a slot and give it back")

const (
	holders = 128
	samples = 20
	// warmUp is the cycles that it takes to fill etcd's own bounded logs and caches. In a shorter
	// run, the sizes in bytes are still on their way to their level.
	warmUp = 200_000
)

// soak is what serve runs by default, in the test's own process so that its heap can be read.
type soak struct {
	t       *testing.T
	etcd    *clientv3.Client
	replica *coordinator.Coordinator
	remote  *client.Client
	keys    integration.Keys
}

// sample is what a soak measures. Its keys are without the totals of usage.
type sample struct{ heap, goroutines, store, keys int64 }

func startSoak(t *testing.T) *soak {
	ctx, s := t.Context(), &soak{t: t, keys: integration.NewKeys(t)}
	store, err := embedded.Start(ctx, embedded.Options{DataDir: t.TempDir(), CompactEvery: 2 * time.Second})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	s.etcd, err = conn.Dial(conn.Options{Endpoints: []string{store.Endpoint()}}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.etcd.Close() })

	o, err := operator.Open(ctx, s.etcd, operator.Options{})
	require.NoError(t, err)
	defer o.Close()
	_, err = o.Apply(ctx, config.Config{
		Retention: lease.Duration(2 * time.Second),
		// There are more holders than slots, so some wait.
		Pools:  []config.Pool{{Name: "release", Slots: holders * 3 / 4, Reopen: lease.ReopenRelease}, s.keys.Pool("proof", 4)},
		Quotas: []config.Quota{{Tenant: config.Any, Active: new(8)}},
	}, operator.ApplyOptions{})
	require.NoError(t, err)

	s.replica, err = coordinator.Open(ctx, s.etcd, coordinator.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.replica.Close() })
	server := httptest.NewServer(api.New(s.replica, api.Options{Metrics: metrics.New(unwrap.Engine(s.replica.Ledger()), s.replica)}))
	t.Cleanup(server.Close)
	s.remote, err = client.New(client.Options{Servers: []string{server.URL}})
	require.NoError(t, err)
	return s
}

// cycle names new tenants all the time, so that whatever is kept for each would show.
func (s *soak) cycle(ctx context.Context, n int64) error {
	request := lease.Request{Pool: "release", Job: fmt.Sprint("job-", n), Tenant: lease.Tenant(fmt.Sprint("tenant-", n/10)), Workspace: "main"}
	var desk lease.Desk = s.replica
	if n%11 == 0 {
		desk = s.remote
	}
	if n%50 == 0 {
		request.Pool = "proof"
	}
	held, err := lease.Acquire(ctx, desk, request)
	if err != nil {
		return err
	}
	if request.Pool == "proof" {
		return held.Retire(ctx, s.keys.Evidence(s.t, held.Info()))
	}
	return held.Release(ctx)
}

// run measures under load, after each equal share of the cycles.
func (s *soak) run() []sample {
	var next atomic.Int64
	var group sync.WaitGroup
	taken, share := make([]sample, samples), max(1, *cycles/samples)
	for range holders {
		group.Go(func() {
			for n := next.Add(1); n <= *cycles && assert.NoError(s.t, s.cycle(s.t.Context(), n)); n = next.Add(1) {
				i := n/share - 1
				if n%share == 0 && i < samples {
					taken[i] = s.measure()
					s.t.Logf("after %7d cycles: %s", n, taken[i])
				}
			}
		})
	}
	group.Wait()
	return taken
}

func (s *soak) measure() sample {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	m := sample{heap: int64(memory.HeapAlloc), goroutines: int64(runtime.NumGoroutine())}
	status, first := s.etcd.Status(s.t.Context(), s.etcd.Endpoints()[0])
	count, second := s.etcd.Get(s.t.Context(), "", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if assert.NoError(s.t, first) && assert.NoError(s.t, second) {
		m.store, m.keys = status.DbSize, count.Count-s.totals("release")-s.totals("proof")
	}
	return m
}

// totals counts the keys of a pool's usage, which outlast its history.
func (s *soak) totals(pool lease.PoolName) int64 {
	all := keys.TotalsBetween(pool, time.Time{}, time.Now().Add(time.Hour))
	count, err := s.etcd.Get(s.t.Context(), string(all.From), clientv3.WithRange(string(all.To)), clientv3.WithCountOnly())
	if !assert.NoError(s.t, err) {
		return 0
	}
	return count.Count
}

func (m sample) String() string {
	return fmt.Sprintf("heap %4d MiB, %3d goroutines, store %3d MiB, %5d keys", m.heap>>20, m.goroutines, m.store>>20, m.keys)
}

// levelsOff compares the peak of the last two fifths with that of the two before. Steady growth
// from nothing makes it two thirds higher.
func levelsOff(taken []sample, of func(sample) int64) error {
	values := make([]int64, len(taken))
	for i, m := range taken {
		values[i] = of(m)
	}
	fifth := len(values) / 5
	before, after := slices.Max(values[fifth:3*fifth]), slices.Max(values[3*fifth:])
	if after > before+before/3 {
		return fmt.Errorf("its peak went from %d to %d", before, after)
	}
	return nil
}

// TestSoak is not parallel, because it counts the whole process's memory and goroutines.
func TestSoak(t *testing.T) {
	s := startSoak(t)
	idle, start := s.measure(), time.Now()
	taken := s.run()
	t.Logf("%d cycles in %s", *cycles, time.Since(start).Round(time.Second))
	if *cycles >= 5*warmUp {
		assert.NoError(t, levelsOff(taken, func(m sample) int64 { return m.heap }), "the heap")
		assert.NoError(t, levelsOff(taken, func(m sample) int64 { return m.goroutines }), "the goroutines")
		assert.NoError(t, levelsOff(taken, func(m sample) int64 { return m.store }), "the store")
	}

	// Slots are never deleted, and usage is kept for 400 days. All else that the cycles made has to go, however short the run.
	const spareGoroutines = 10
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, s.remote.Close())
		rest := s.measure()
		assert.LessOrEqual(c, rest.keys, idle.keys+holders)
		assert.LessOrEqual(c, rest.goroutines, idle.goroutines+spareGoroutines)
	}, waitTimeout, 500*time.Millisecond)
	t.Logf("before: %s", idle)
	t.Logf("after:  %s", s.measure())
}

func TestSteadyGrowthDoesNotPassForALevel(t *testing.T) {
	var taken []sample
	for i := range int64(samples) {
		taken = append(taken, sample{heap: 20 + 10*i, store: 100 + 30*(i%3)})
	}
	assert.Error(t, levelsOff(taken, func(m sample) int64 { return m.heap }))
	assert.NoError(t, levelsOff(taken, func(m sample) int64 { return m.store }))
}
