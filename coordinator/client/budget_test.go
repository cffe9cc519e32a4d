package client_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestABudgetHoldsOverReplicasRestartsAndTime(t *testing.T) {
	t.Parallel()
	cfg := onePool(9)
	cfg.Pools[0].TTL = lease.Duration(lease.MaxTTL)
	cfg.Pools = append(cfg.Pools, cfg.Pools[0])
	cfg.Pools[1].Name = "gpu"
	clock := clockwork.NewFakeClockAt(time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC))
	cluster := integration.Start(t, cfg, 0)
	serving := func(pool lease.PoolName) *coordinator.Coordinator {
		return cluster.Open(t, coordinator.Options{Clock: clock, Pools: []lease.PoolName{pool}})
	}
	ci, gpu := serving("ci"), serving("gpu")
	server := serve(t, ci)
	api := connect(t, server)
	hold := func(job string, units int) func() {
		secret := lease.NewSecret()
		info := must(gpu.Ask(t.Context(), lease.Request{Pool: "gpu", Job: job, Tenant: "acme", Units: units}, secret, 0))(t)
		require.Equal(t, lease.StateHeld, info.State)
		return func() { must(gpu.Release(t.Context(), info.ID, secret, lease.Success))(t) }
	}
	budgetOn := func(replica *coordinator.Coordinator) *lease.BudgetUse {
		quotas := must(replica.Snapshot(t.Context(), lease.Filter{Tenant: "acme"}))(t).Quotas
		if len(quotas) == 0 {
			return nil
		}
		return quotas[0].Budget
	}
	events := func() (kinds []lease.EventKind) {
		for _, e := range must(ci.As(lease.Caller{Tenant: "acme", Pools: []lease.PoolName{"ci"}}).Events(t.Context(), lease.Filter{}))(t).Events {
			if e.Budget != nil {
				kinds = append(kinds, e.Kind)
			}
		}
		return kinds
	}
	awaitEvents := func(want ...lease.EventKind) {
		require.Eventually(t, func() bool { return slices.Equal(events(), want) }, time.Minute, 5*time.Millisecond, "%v", want)
	}

	// The budget is added after 6 unit-hours, in a pool that the other replica does not serve.
	release := hold("first", 3)
	clock.Advance(2 * time.Hour)
	release()
	release = hold("second", 2)
	cfg.Quotas = []config.Quota{{Tenant: config.Any, Budget: config.Budget{UnitHours: 10, Per: lease.PerMonth}}}
	cluster.Apply(t, cfg)
	require.Eventually(t, func() bool { return budgetOn(ci) != nil && budgetOn(gpu) != nil }, time.Minute, 5*time.Millisecond)
	assert.InDelta(t, 6, budgetOn(ci).Spent, 0)

	clock.Advance(time.Hour)
	awaitEvents(lease.EventBudgetNearlySpent)
	clock.Advance(time.Hour)
	awaitEvents(lease.EventBudgetNearlySpent, lease.EventBudgetSpent)
	clock.Advance(30 * time.Minute)
	release()

	require.NoError(t, gpu.Close())
	gpu = serving("gpu")
	used := must(api.Usage(t.Context(), lease.UsageQuery{Tenant: "acme"}))(t)
	require.Len(t, used.Rows, 1)
	for _, replica := range []*coordinator.Coordinator{ci, gpu} {
		assert.InDelta(t, 11, budgetOn(replica).Spent, 0)
	}
	assert.InDelta(t, 11*3600, used.Rows[0].UnitSeconds, 0)

	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/v1/leases",
		strings.NewReader(`{"pool":"ci","job":"refused","tenant":"acme","queue":false}`)))(t)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Lease-Secret", strings.Repeat("s", 32))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusTooManyRequests, response.StatusCode)
	assert.Equal(t, "27000", response.Header.Get("Retry-After"))

	waiter := must(api.Ask(t.Context(), lease.Request{Pool: "ci", Job: "waits", Tenant: "acme"}, lease.NewSecret(), 0))(t)
	assert.Equal(t, lease.ReasonBudgetSpent, waiter.Reason)
	clock.Advance(27000 * time.Second)
	require.Eventually(t, func() bool {
		info, err := api.Lease(t.Context(), waiter.ID)
		return err == nil && info.State == lease.StateHeld
	}, time.Minute, 5*time.Millisecond, "the waiter starts unaided")
	assert.Len(t, events(), 2)
}
