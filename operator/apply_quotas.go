package operator

import (
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// quotaWarnings names the quotas that no lease can match, because each of their pools counts its leases as another provider or runtime.
func quotaWarnings(cfg config.Config) (warnings []string) {
	for _, q := range cfg.Quotas {
		if q.Provider == "" && q.Runtime == "" {
			continue
		}
		canMatch := func(pool config.Pool) bool { return mayCountAgainst(q, pool) }
		if len(cfg.Pools) > 0 && !slices.ContainsFunc(cfg.Pools, canMatch) {
			warnings = append(warnings, fmt.Sprintf("the quota for %s can match no lease: each pool that it covers "+
				"counts its leases as another provider or runtime", q.Selector()))
		}
	}
	return warnings
}

func mayCountAgainst(q config.Quota, pool config.Pool) bool {
	covered := len(q.Pools) == 0 || slices.Contains(q.Pools, pool.Name)
	return covered && mayAgree(q.Provider, pool.Provider) && mayAgree(q.Runtime, pool.Runtime)
}

func mayAgree[T lease.Provider | lease.Runtime](ofQuota, ofPool T) bool {
	return ofQuota == "" || ofPool == "" || ofQuota == ofPool
}

// lostLimitWarnings names each new quota of a tenant that takes the place of the one for "*", and lacks some of its limits.
// The difference shows only what the new entry has.
func lostLimitWarnings(applied Applied) (warnings []string) {
	before, after := quotasBySelector(applied.Previous), quotasBySelector(applied.Config)
	for _, own := range applied.Config.Quotas {
		ofAll := own
		ofAll.Tenant = config.Any
		_, existed := before[own.Selector().String()]
		_, wasCovered := before[ofAll.Selector().String()]
		if existed || !wasCovered || own.Tenant == "" {
			continue
		}
		lost := limitsLacked(own, after[ofAll.Selector().String()])
		if len(lost) > 0 {
			warnings = append(warnings, fmt.Sprintf("the new quota for %s inherits nothing from the one for %s, so it has no limit on %s; "+
				"to keep one, repeat it in the new entry", own.Selector(), ofAll.Selector(), enum.List(lost)))
		}
	}
	return warnings
}

func quotasBySelector(cfg config.Config) map[string]config.Quota {
	quotas := make(map[string]config.Quota, len(cfg.Quotas))
	for _, q := range cfg.Quotas {
		quotas[q.Selector().String()] = q
	}
	return quotas
}

// limitsLacked returns the keys of the limits that another quota has, and q does not.
func limitsLacked(q, other config.Quota) (keys []string) {
	lacks := func(key string, lacked bool) {
		if lacked {
			keys = append(keys, key)
		}
	}
	lacks("active", q.Active == nil && other.Active != nil)
	lacks("queued", q.Queued == nil && other.Queued != nil)
	lacks("rate", q.Rate == config.Rate{} && other.Rate != config.Rate{})
	lacks("budget", q.Budget == config.Budget{} && other.Budget != config.Budget{})
	lacks("residency", len(q.Residency) == 0 && len(other.Residency) > 0)
	return keys
}
