package metrics_test

import (
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestMetricsTellQuotasApartAndNameNoTenantOrKey(t *testing.T) {
	t.Parallel()
	ci := []lease.PoolName{"ci"}
	cfg := config.Config{Pools: []config.Pool{{Name: "ci", Slots: 9, Reopen: lease.ReopenRelease}}, Quotas: []config.Quota{
		{Tenant: config.Any, Active: new(8)}, {Tenant: "acme", Active: new(4), Queued: new(2)}, {Class: lease.ClassEvidence, Active: new(1)},
		{Pools: ci, Key: config.Any, Active: new(1)}, {Pools: ci, Key: "secret-branch", Active: new(2)},
		{Pools: ci, Rate: config.Rate{Units: 6, Per: lease.Duration(time.Hour)}},
	}}
	r := withMetrics(t, integration.Start(t, cfg, 1).Replicas[0])
	r.ask(lease.Request{Pool: "ci", Job: "a", Tenant: "acme", Key: "secret-branch"})
	r.ask(lease.Request{Pool: "ci", Job: "b", Tenant: "acme", Key: "other-branch"})
	r.ask(lease.Request{Pool: "ci", Job: "c", Tenant: "acme", Key: "other-branch"})
	r.ask(lease.Request{Pool: "ci", Job: "d", Tenant: "bolt"})
	assert.Subset(t, r.samples(), map[string]float64{
		`leasehold_quota_used{limit="active",quota="the platform"}`:               3,
		`leasehold_quota_used{limit="active",quota="tenant *"}`:                   3,
		`leasehold_quota_fullest_ratio{limit="active",quota="tenant *"}`:          0.5,
		`leasehold_quota_used{limit="queued",quota="tenant *"}`:                   1,
		`leasehold_quota_used{limit="active",quota="class evidence"}`:             0,
		`leasehold_quota_used{limit="active",quota="pools [ci], key *"}`:          2,
		`leasehold_quota_fullest_ratio{limit="active",quota="pools [ci], key *"}`: 1,
		`leasehold_quota_fullest_ratio{limit="rate",quota="pools [ci]"}`:          0.5,
	})
	assert.NotRegexp(t, "acme|bolt|branch", r.scrape())
}

func TestMetricsCountBudgetsAndNameNoTenant(t *testing.T) {
	t.Parallel()
	cfg := config.Config{
		Pools:  []config.Pool{{Name: "ci", Slots: 9, Reopen: lease.ReopenRelease, TTL: lease.Duration(lease.MaxTTL)}},
		Quotas: []config.Quota{{Tenant: config.Any, Budget: config.Budget{UnitHours: 10, Per: lease.PerDay}}},
	}
	clock := clockwork.NewFakeClockAt(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	r := withMetrics(t, integration.Start(t, cfg, 0).Open(t, coordinator.Options{Clock: clock}))
	for tenant, units := range map[lease.Tenant]int{"acme": 15, "bolt": 9, "core": 8, "dune": 1} {
		r.ask(lease.Request{Pool: "ci", Job: "a", Tenant: tenant, Units: units})
	}
	clock.Advance(time.Hour)
	samples := r.samples()
	assert.Subset(t, samples, map[string]float64{
		`leasehold_quota_used{limit="budget",quota="tenant *"}`:          33,
		`leasehold_quota_fullest_ratio{limit="budget",quota="tenant *"}`: 1.5,
		`leasehold_budgets{quota="tenant *",state="nearly_spent"}`:       2,
		`leasehold_budgets{quota="tenant *",state="spent"}`:              1,
	})
	assert.NotRegexp(t, "acme|bolt|dune", r.scrape())
}
