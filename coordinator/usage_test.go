package coordinator_test

import (
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestUsageCountsWhatRunsWaitsEndedAndWasRefused(t *testing.T) {
	t.Parallel()
	month := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	cluster, clock := integration.Start(t, configOf(releasePool("p", 1), releasePool("q", 1)), 0), clockwork.NewFakeClockAt(month.Add(9*time.Hour))
	c := cluster.Open(t, coordinator.Options{Clock: clock})
	ctx := t.Context()
	rowsFor := func(t require.TestingT, c *coordinator.Coordinator, query lease.UsageQuery) []lease.UsageRow {
		used, err := c.Usage(ctx, query)
		require.NoError(t, err)
		return used.Rows
	}

	joint := ask(t, c, lease.Request{Pool: "p", Job: "a", Tenant: "acme", Units: 2, With: []lease.Member{{Pool: "q", Units: 3}}}, lease.StateHeld)
	waiter := ask(t, c, lease.Request{Pool: "p", Job: "b", Tenant: "globex", Workspace: "web"}, lease.StateQueued)
	askRefused(t, c, lease.Request{Pool: "p", Job: "c", Tenant: "globex", Queue: new(false)}, lease.ErrNoCapacity, lease.ReasonPoolFull)
	askRefused(t, c.As(lease.Caller{Tenant: "acme"}), lease.Request{Pool: "p", Job: "d", Tenant: "globex"}, lease.ErrDenied, lease.ReasonNoGrant)
	clock.Advance(10 * time.Minute)
	assert.Equal(t, []lease.UsageRow{
		{Tenant: "acme", Pool: "p", Start: month, Leases: 1, UnitSeconds: 1200},
		{Tenant: "acme", Pool: "q", Start: month, Leases: 1, UnitSeconds: 1800},
	}, rowsFor(t, c.As(lease.Caller{Tenant: "acme"}), lease.UsageQuery{}))

	_, err := c.Release(t.Context(), joint.ID, joint.secret, lease.Failure)
	require.NoError(t, err)
	waiter.awaitState(t, c, lease.StateHeld)
	clock.Advance(time.Minute)
	waiter.release(t, c)
	want := []lease.UsageRow{
		{Tenant: "acme", Pool: "p", Start: month, Leases: 1, Failed: 1, UnitSeconds: 1200},
		{Tenant: "acme", Pool: "q", Start: month, Leases: 1, Failed: 1, UnitSeconds: 1800},
		{Tenant: "globex", Pool: "p", Start: month, Leases: 1, Refused: 1, UnitSeconds: 60, WaitedSeconds: 600},
	}
	other := cluster.Open(t, coordinator.Options{Clock: clock})
	eventually(t, func(collect *assert.CollectT) {
		clock.Advance(10 * time.Second)
		require.Equal(collect, want, rowsFor(collect, other, lease.UsageQuery{}))
	})
	assert.Equal(t, want[1:2], rowsFor(t, c.As(lease.Caller{Pools: []lease.PoolName{"q"}}), lease.UsageQuery{}))
	assert.Equal(t, want[:1], rowsFor(t, c, lease.UsageQuery{Pool: "p", Tenant: "acme"}))
	assert.Empty(t, rowsFor(t, c.As(lease.Caller{Tenant: "acme"}), lease.UsageQuery{Tenant: "globex"}))
	assert.Empty(t, rowsFor(t, c.As(lease.Caller{Tenant: "globex", Workspace: "api"}), lease.UsageQuery{}))

	// A pool that is removed keeps its totals.
	cluster.Apply(t, configOf(releasePool("p", 1)))
	clock.Advance(30 * 24 * time.Hour)
	eventually(t, func(collect *assert.CollectT) {
		clock.Advance(time.Hour)
		require.Empty(collect, kindsOf(t, c, lease.Filter{Tenant: "acme"}))
	})
	assert.Equal(t, want, rowsFor(t, other, lease.UsageQuery{Since: month}))
}

func TestAQueryOfUsageIsChecked(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, configOf(releasePool("p", 1)), 1).Replicas[0]
	for says, query := range map[string]lease.UsageQuery{
		`by has "team"`:        {By: []lease.Dimension{"team"}},
		`step "week"`:          {Step: "week"},
		"before until":         {Since: time.Unix(2, 0), Until: time.Unix(1, 0)},
		`tenant "a/b"`:         {Tenant: "a/b"},
		`there is no pool "x"`: {Pool: "x"},
	} {
		_, err := c.Usage(t.Context(), query)
		assert.ErrorContains(t, err, says)
	}
}
