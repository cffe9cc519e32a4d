package integration_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/etcd/doctor"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

// requestCounter counts the different requests that a client sends. It leaves out what depends on timing: the
// copies of a request that is answered slowly, and the reads of etcd's revision that a replica makes regularly.
type requestCounter struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (c *requestCounter) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, send grpc.UnaryInvoker, options ...grpc.CallOption) error {
	txn, _ := request.(*etcdserverpb.TxnRequest)
	readsRevision := len(txn.GetSuccess()) == 1 && string(txn.GetSuccess()[0].GetRequestRange().GetKey()) == string(keys.Root)
	if !readsRevision {
		c.mu.Lock()
		c.seen[fmt.Sprint(method, request)] = true
		c.mu.Unlock()
	}
	return send(ctx, method, request, reply, conn, options...)
}

// take returns the count, and starts a new one.
func (c *requestCounter) take() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.seen)
	c.seen = map[string]bool{}
	return n
}

// requestsOfEachTask builds an installation whose every pool has one ended and two held leases, and counts
// the requests to etcd of each task that concerns all pools.
func requestsOfEachTask(t *testing.T, pools int) map[string]int {
	ctx, etcd, counter := t.Context(), integration.StartEtcd(t, 1), &requestCounter{seen: map[string]bool{}}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: etcd.Endpoints(), Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(counter.intercept)},
	})
	require.NoError(t, err)
	defer client.Close()
	requests := map[string]int{}
	count := func(name string, task func()) {
		counter.take()
		task()
		requests[name] = counter.take()
	}

	var cfg config.Config
	for i := range pools {
		cfg.Pools = append(cfg.Pools, config.Pool{Name: lease.PoolName(fmt.Sprint("p", i)), Slots: 3, Reopen: lease.ReopenRelease, TTL: lease.Duration(time.Hour)})
	}
	count("apply", func() {
		op, err := operator.Open(ctx, client, operator.Options{})
		require.NoError(t, err)
		defer op.Close()
		_, err = op.Apply(ctx, cfg, operator.ApplyOptions{})
		require.NoError(t, err)
	})
	useEveryPool(t, etcd, cfg)

	load := func() {
		m := mirror.New(time.Now)
		require.NoError(t, m.Load(ctx, store.NewEtcd(client)))
		m.View(func(s *state.State) {
			for _, pool := range cfg.Pools {
				require.GreaterOrEqual(t, s.Pool(pool.Name).Taken(), 2)
			}
		})
	}
	count("load", load)

	engine, err := commit.Open(ctx, client, commit.Options{Passive: true})
	require.NoError(t, err)
	defer engine.Close()
	var middle lease.Cursor
	for _, name := range []string{"first events", "latest events", "events after a cursor"} {
		count(name, func() {
			page, err := history.New(engine).Events(ctx, lease.Caller{}, lease.Filter{Limit: 200, Latest: name == "latest events", After: middle})
			require.NoError(t, err)
			require.Greater(t, len(page.Events), 50)
			if name == "latest events" {
				middle = page.Events[0].Cursor
			}
		})
	}
	count("ended leases", func() {
		page, err := history.New(engine).EndedLeases(ctx, lease.Caller{}, lease.Filter{})
		require.NoError(t, err)
		require.Len(t, page.Leases, pools)
	})
	count("doctor", func() {
		report, err := doctor.Run(ctx, engine, doctor.Options{})
		require.NoError(t, err)
		require.Len(t, report.Pools, pools)
		for _, pool := range report.Pools {
			require.Equal(t, []int{3, 1}, []int{*pool.Acquisitions, *pool.Replacements}, pool.Name)
		}
	})
	now := time.Now()
	sweeper := history.NewSweeper(engine, func() time.Time { return now }).InParallel()
	sweep := func() {
		_, err := sweeper.Pass(ctx)
		require.NoError(t, err)
	}
	count("a sweep that keeps all", sweep)
	showUsage := func() {
		used, err := history.Usage(ctx, engine, lease.Caller{}, lease.UsageQuery{Since: now.Add(-time.Hour)}, time.Now)
		require.NoError(t, err)
		require.Len(t, used.Rows, pools)
	}
	count("usage from the history", showUsage)
	count("a roll-up", func() { require.NoError(t, sweeper.RollUp(ctx)) })
	count("usage from the totals", showUsage)
	now = now.Add(365 * 24 * time.Hour)
	count("a sweep that deletes all", sweep)
	left, err := history.New(engine).Events(ctx, lease.Caller{}, lease.Filter{})
	require.NoError(t, err)
	require.Empty(t, left.Events)
	require.NoError(t, engine.Close())

	heads := keys.Under(keys.Heads)
	_, err = client.Delete(ctx, string(heads.From), clientv3.WithRange(string(heads.To)))
	require.NoError(t, err)
	count("load without heads", load)
	return requests
}

// useEveryPool gives each pool three holders, and ends one of them.
func useEveryPool(t *testing.T, etcd *integration.Etcd, cfg config.Config) {
	replica := etcd.Install(t, cfg, 1).Replicas[0]
	defer replica.Close()
	var users errgroup.Group
	for _, pool := range cfg.Pools {
		users.Go(func() (err error) {
			secret := lease.NewSecret()
			var last lease.Info
			for _, job := range []string{"a", "b", "c"} {
				last, err = replica.Ask(t.Context(), lease.Request{Pool: pool.Name, Job: job}, secret, 0)
				if err != nil {
					return err
				}
			}
			_, err = replica.Release(t.Context(), last.ID, secret, "")
			return err
		})
	}
	require.NoError(t, users.Wait())
}

// One Txn holds the reads or the writes of some dozens of pools, so the count does grow, by far less than the pools.
func TestNoTaskMakesARequestForEachPool(t *testing.T) {
	t.Parallel()
	const few, many = 50, 500
	withFew, withMany := requestsOfEachTask(t, few), requestsOfEachTask(t, many)
	for task, requests := range withMany {
		t.Logf("%s: %d requests with %d pools, and %d with %d", task, withFew[task], few, requests, many)
		poolsPerRequest := 10
		if task == "a sweep that deletes all" || task == "a roll-up" {
			poolsPerRequest = 3 // How many pools share a commit depends on when their commands arrive.
		}
		assert.LessOrEqual(t, requests-withFew[task], (many-few)/poolsPerRequest, task)
	}
}
