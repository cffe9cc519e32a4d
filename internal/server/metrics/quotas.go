package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
)

var (
	quotaUsed    = describe("leasehold_quota_used", "What counts against a limit, over all the quotas that differ only in tenant, workspace and key.", "quota", "limit")
	quotaFullest = describe("leasehold_quota_fullest_ratio", "The greatest part of that limit which any one of those quotas has in use.", "quota", "limit")
	budgets      = describe("leasehold_budgets", "How many of the budgets of those quotas are nearly spent, which is from 80%, and how many are spent.", "quota", "state")
)

// quotaCollector reads the use of quotas from a replica's mirror.
type quotaCollector struct{ engine Engine }

// Describe implements [prometheus.Collector].
func (quotaCollector) Describe(out chan<- *prometheus.Desc) {
	out <- quotaUsed
	out <- quotaFullest
	out <- budgets
}

// Collect implements [prometheus.Collector].
func (c quotaCollector) Collect(out chan<- prometheus.Metric) {
	var totals []*schedule.Total
	c.engine.View(func(s *state.State) { totals = slices.Collect(s.QuotaTotals(c.engine.Clock().Now())) })
	for _, total := range totals {
		quota, limit := total.Selector.String(), string(total.Measure)
		gauges(out).set(quotaUsed, total.Used, quota, limit)
		gauges(out).set(quotaFullest, total.Fullest, quota, limit)
		if total.Measure == schedule.Budget {
			gauges(out).set(budgets, float64(total.NearlySpent), quota, "nearly_spent")
			gauges(out).set(budgets, float64(total.Spent), quota, "spent")
		}
	}
}
