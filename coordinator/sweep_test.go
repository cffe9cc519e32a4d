package coordinator_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

func keysUnder(t require.TestingT, etcd *clientv3.Client, prefix keys.Key) (names []string) {
	found, err := etcd.Get(etcd.Ctx(), string(prefix), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	require.NoError(t, err)
	for _, kv := range found.Kvs {
		names = append(names, strings.TrimPrefix(string(kv.Key), string(prefix)))
	}
	return names
}

// ageUntilLeft lets days pass until a pool has only some keys left, besides those of its usage.
func ageUntilLeft(t *testing.T, cluster *integration.Cluster, clock *clockwork.FakeClock, pool lease.PoolName, left ...string) {
	t.Helper()
	etcd := cluster.Etcd.Client(t)
	eventually(t, func(collect *assert.CollectT) {
		clock.Advance(24 * time.Hour)
		isUsage := func(name string) bool { return strings.HasPrefix(name, "metered/") }
		require.Equal(collect, left, slices.DeleteFunc(keysUnder(collect, etcd, keys.Pool(pool)), isUsage))
	})
}

func TestSweepingRunsIsNoDrift(t *testing.T) {
	t.Parallel()
	cluster, c, clock := onFakeClock(t, configOf(releasePool("p", 1)))
	watcher := cluster.Open(t, coordinator.Options{})
	a := hold(t, c, "p", "a")
	_, err := c.Deployed(t.Context(), a.ID, "run", "")
	require.NoError(t, err)
	a.release(t, c)
	// These share commits, each with more runs than one sweep carries.
	var reports sync.WaitGroup
	for n := range 1000 {
		reports.Go(func() {
			_, err := c.RunEnded(t.Context(), "p", lease.RunID(fmt.Sprint(n)))
			assert.NoError(t, err)
		})
	}
	reports.Wait()

	ageUntilLeft(t, cluster, clock, "p", "freeze", "slots/0")
	hold(t, watcher, "p", "a")
}

func TestOnlyTheDeletionOfARunCanBeASweepByTheFirstRelease(t *testing.T) {
	t.Parallel()
	cluster := integration.Start(t, configOf(releasePool("swept", 1), releasePool("edited", 1)), 1)
	c, etcd := cluster.Replicas[0], cluster.Etcd.Client(t)
	_, err := c.RunEnded(t.Context(), "swept", "run")
	require.NoError(t, err)
	_, err = etcd.Delete(t.Context(), string(keys.Run("swept", "run")))
	require.NoError(t, err)
	_, err = etcd.Put(t.Context(), string(keys.Run("edited", "run")), "{}")
	require.NoError(t, err)

	require.Equal(t, freeze.LedgerDrift, awaitPool(t, c, "edited", isFrozen).FreezeReason)
	hold(t, c, "swept", "a")
}

func TestAFullStoreIsSwept(t *testing.T) {
	t.Parallel()
	cluster, clock := integration.Start(t, configOf(releasePool("p", 1)), 0, integration.WithQuota(2<<20)), clockwork.NewFakeClock()
	c, etcd := cluster.Open(t, coordinator.Options{Clock: clock}), cluster.Etcd.Client(t)
	hold(t, c, "p", "ended").release(t, c)
	// This lease's expiry will be due in every commit. It needs a put, which a full etcd refuses, so the sweep has to go alone.
	hold(t, c, "p", "stuck")
	for err := error(nil); err == nil; {
		_, err = etcd.Put(t.Context(), "/ballast", strings.Repeat("x", 256<<10))
	}
	ageUntilLeft(t, cluster, clock, "p", "freeze", "slots/0")
}

func placedPool(name lease.PoolName) config.Pool {
	pool := releasePool(name, 1)
	pool.Placement, pool.Workers.HeartbeatTimeout = config.PlaceWorkers, hour
	return pool
}

func TestAWorkerThatIsSilentForARetentionWindowIsRemoved(t *testing.T) {
	t.Parallel()
	cfg := configOf(placedPool("p"))
	cfg.Retention = 5 * hour
	_, c, clock := onFakeClock(t, cfg)
	for _, id := range []lease.WorkerID{"alive", "silent"} {
		_, err := c.RegisterWorker(t.Context(), "p", id, lease.Worker{Capacity: 1})
		require.NoError(t, err)
	}
	registeredAt := clock.Now()

	eventually(t, func(collect *assert.CollectT) {
		clock.Advance(10 * time.Minute)
		_, err := c.Heartbeat(t.Context(), "p", "alive", lease.Heartbeat{})
		require.NoError(collect, err)
		snapshot, err := c.Snapshot(t.Context(), lease.Filter{})
		require.NoError(collect, err)
		require.Len(collect, snapshot.Workers, 1)
	})
	assert.GreaterOrEqual(t, clock.Since(registeredAt), (hour + cfg.Retention).Std())
	assert.Equal(t, []lease.EventKind{lease.EventWorkerRemoved}, kindsOf(t, c, lease.Filter{Worker: "silent"}))
	assert.EqualValues(t, "alive", hold(t, c, "p", "a").Worker)
}

func TestARemovedPoolIsSweptAndCanComeBack(t *testing.T) {
	t.Parallel()
	both := configOf(releasePool("stays", 1), placedPool("goes"))
	cluster, c, clock := onFakeClock(t, both)
	watcher := cluster.Open(t, coordinator.Options{})
	var registering sync.WaitGroup
	for n := range 1500 {
		registering.Go(func() {
			_, err := c.RegisterWorker(t.Context(), "goes", lease.WorkerID(fmt.Sprint(n)), lease.Worker{Capacity: 1})
			assert.NoError(t, err)
		})
	}
	registering.Wait()
	before := hold(t, c, "goes", "a")
	before.release(t, c)

	cluster.Apply(t, configOf(both.Pools[0]))
	ageUntilLeft(t, cluster, clock, "goes", "freeze")

	cluster.Apply(t, both)
	_, err := watcher.RegisterWorker(t.Context(), "goes", "w", lease.Worker{Capacity: 1})
	require.NoError(t, err)
	assert.Greater(t, hold(t, watcher, "goes", "a").Fence, before.Fence)
	assert.False(t, poolOf(t, cluster.Open(t, coordinator.Options{}), "goes").Frozen)
}
