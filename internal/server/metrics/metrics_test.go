package metrics_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

// runPoolLifecycle takes a pool through a grant from the queue, a lapse, a wait for capacity and a freeze.
func runPoolLifecycle(t *testing.T) *replica {
	keys, clock := integration.NewKeys(t), clockwork.NewFakeClockAt(time.Now().Truncate(time.Second))
	cfg := withRunnerSet(keys, 2)
	cfg.Pools = append(cfg.Pools, config.Pool{Name: "lab", Reopen: lease.ReopenRelease, Resources: []lease.Resource{{Name: "phone"}}})
	cfg.Quotas = append(cfg.Quotas, config.Quota{Tenant: config.Any, Budget: config.Budget{UnitHours: 100, Per: lease.PerDay}})
	cluster := integration.Start(t, cfg, 0)
	r := withMetrics(t, cluster.Open(t, coordinator.Options{Clock: clock, Pools: []lease.PoolName{"ci", "lab"}}))
	r.ask(lease.Request{Pool: "ci", Job: "goes silent", TTL: lease.Duration(time.Minute)})
	first := r.ask(lease.Request{Pool: "ci", Job: "first"})
	second := r.ask(lease.Request{Pool: "ci", Job: "second"})
	r.ask(lease.Request{Pool: "ci", Job: "second"})
	r.ask(lease.Request{Pool: "ci", Job: "third"})
	_, err := r.Ask(t.Context(), lease.Request{Pool: "ci", Job: "first"}, lease.NewSecret(), 0)
	require.ErrorIs(t, err, lease.ErrReplay)

	clock.Advance(100 * time.Second)
	_, err = r.Retire(t.Context(), first.ID, r.secret, keys.Evidence(t, first))
	require.NoError(t, err)
	for second.State != lease.StateHeld {
		second, err = r.Renew(t.Context(), second.ID, r.secret, 0)
		require.NoError(t, err)
	}
	_, err = r.Deployed(t.Context(), second.ID, "run-1", "")
	require.NoError(t, err)
	_, err = r.RunRefused(t.Context(), "ci", "run-1")
	require.NoError(t, err)
	_, err = r.Freeze(t.Context(), "ci", freeze.AcquireAmbiguous, "")
	require.NoError(t, err)
	r.await(`leasehold_leases_lapsed_total{pool="ci"}`, 1)
	clitest.Until(t, "etcd says how full it is", func() bool { return strings.Contains(r.scrape(), "leasehold_store_quota_bytes{") })
	return r
}

func TestMetricsFollowAPoolsLife(t *testing.T) {
	t.Parallel()
	r := runPoolLifecycle(t)
	samples := r.samples()
	assert.Subset(t, samples, map[string]float64{
		`leasehold_pool_info{owner="ci-oncall",pool="ci",reopen="proof"}`:            1,
		`leasehold_pool_slots{pool="ci"}`:                                            2,
		`leasehold_pool_slots_in_use{pool="ci"}`:                                     2,
		`leasehold_leases{pool="ci",state="held"}`:                                   1,
		`leasehold_leases{pool="ci",state="lapsed"}`:                                 1,
		`leasehold_leases_waiting_for_capacity{pool="ci"}`:                           1,
		`leasehold_resources{pool="lab",state="free"}`:                               1,
		`leasehold_queue_depth{pool="ci"}`:                                           1,
		`leasehold_queue_oldest_wait_seconds{pool="ci"}`:                             100,
		`leasehold_wait_duration_seconds_count{pool="ci"}`:                           3,
		`leasehold_wait_duration_seconds_sum{pool="ci"}`:                             100,
		`leasehold_decisions_total{decision="admitted",pool="ci",reason="admitted"}`: 2,
		`leasehold_decisions_total{decision="queued",pool="ci",reason="pool_full"}`:  2,
		`leasehold_decisions_total{decision="rejected",pool="ci",reason="replay"}`:   1,
		`leasehold_events_total{kind="retired",pool="ci"}`:                           1,
		`leasehold_pool_frozen{pool="ci"}`:                                           1,
		`leasehold_pool_freeze_cause{pool="ci",reason="acquire_ambiguous"}`:          1,
		`leasehold_pool_freeze_pending{pool="ci"}`:                                   0,
		`leasehold_freezes_total{reason="acquire_ambiguous"}`:                        1,
		`leasehold_freezes_total{reason="operator"}`:                                 0,
		`leasehold_commits_total{outcome="unsettled"}`:                               0,
	})
	assert.GreaterOrEqual(t, samples["leasehold_commit_batch_size_sum"], 11.0)
	assert.Positive(t, samples["leasehold_commit_duration_seconds_sum"])
	assert.Regexp(t, `leasehold_store_quota_bytes\{member="\w+"\} 2\.147483648e\+09`, r.scrape())

	_, err := r.FreezeAll(t.Context(), freeze.Operator, "")
	require.NoError(t, err)
	r.await(`leasehold_pool_freeze_cause{pool="ci",reason="operator"}`, 1)
}

func TestLabelsAreBoundedByTheConfig(t *testing.T) {
	t.Parallel()
	keys := integration.NewKeys(t)
	c := config.Config{Pools: []config.Pool{proofPool(keys, "ci", 1), {Name: "short-lived", Slots: 1, Reopen: lease.ReopenRelease}}}
	cluster := integration.Start(t, c, 1)
	r := withMetrics(t, cluster.Replicas[0])
	for i := range 5 {
		name := fmt.Sprintf("made-up-%d", i)
		r.ask(lease.Request{Pool: "ci", Job: name, Tenant: lease.Tenant(name), Workspace: lease.Workspace(name)})
		_, err := r.Ask(t.Context(), lease.Request{Pool: lease.PoolName(name), Job: name}, r.secret, 0)
		require.Error(t, err)
	}
	assert.NotContains(t, r.scrape(), "made-up")

	_, err := r.Release(t.Context(), r.ask(lease.Request{Pool: "short-lived", Job: "only"}).ID, r.secret, "")
	require.NoError(t, err)
	require.Contains(t, r.scrape(), `leasehold_events_total{kind="released",pool="short-lived"} 1`)
	c.Pools = c.Pools[:1]
	cluster.Apply(t, c)
	clitest.Until(t, "the removed pool has no series", func() bool { return !strings.Contains(r.scrape(), "short-lived") })
}

func TestAnOutageShowsInAScrape(t *testing.T) {
	t.Parallel()
	cluster := integration.Start(t, config.Config{Pools: []config.Pool{proofPool(integration.NewKeys(t), "ci", 1)}}, 0)
	link := integration.StartProxy(t, cluster.Etcd.Endpoints()[0])
	r := withMetrics(t, cluster.Open(t, coordinator.Options{}, link.Addr()))
	r.await("leasehold_ready", 1)

	link.Cut()
	r.await("leasehold_ready", 0)
	ctx, cancel := context.WithTimeout(t.Context(), clitest.Timeout)
	defer cancel()
	_, err := r.Freeze(ctx, "ci", freeze.Operator, "")
	require.Equal(t, lease.CodeFreezeProof, lease.CodeOf(err))
	r.await(`leasehold_pool_freeze_pending{pool="ci"}`, 1)

	link.Heal()
	r.await(`leasehold_pool_frozen{pool="ci"}`, 1)
	r.await(`leasehold_pool_freeze_pending{pool="ci"}`, 0)
	r.await("leasehold_ready", 1)
}
