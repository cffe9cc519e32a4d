package config

import "github.com/leasehold-dev/leasehold/lease"

// Budget is how many unit-hours a quota's leases may hold in each period. Once they are spent, nothing more is granted until
// the period turns. What runs goes on.
type Budget struct {
	UnitHours float64            `json:"unit_hours"`
	Per       lease.BudgetPeriod `json:"per"`
}

// minUnitHours is a little over a third of a second.
const minUnitHours = 0.0001

func (p *problems) budget(at path, q Quota) {
	if q.Budget == (Budget{}) {
		return
	}
	// Usage is totalled by pool, tenant and workspace, so nothing could say what the leases of another selector have spent.
	for _, other := range [...]struct{ key, name string }{
		{"class", string(q.Class)}, {"provider", string(q.Provider)}, {"runtime", string(q.Runtime)}, {"key", string(q.Key)},
	} {
		if other.name != "" {
			p.add(at, "can be set only on a quota that selects by nothing but tenant, workspace and pools, and this one has a %s", other.key)
			break
		}
	}
	inRange := q.Budget.UnitHours >= minUnitHours && q.Budget.UnitHours <= maxCount
	if !inRange {
		p.add(at.key("unit_hours"), "is %s, and must be from %s to %d", decimal(q.Budget.UnitHours), decimal(minUnitHours), maxCount)
	}
	checkChoice(p, at.key("per"), q.Budget.Per, lease.BudgetPeriods())
}
