package schedule

import (
	"iter"
	"maps"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// Measure is one of the things that a quota can limit, by its key in the config.
type Measure string

// The measures.
const (
	Active Measure = "active"
	Queued Measure = "queued"
	Rate   Measure = "rate"
	Budget Measure = "budget"
)

// Total sums up one measure of the quotas that limit it, and that differ only in their tenant, workspace and key.
type Total struct {
	// Selector has [config.Any] in place of those three. Its pools must not be changed.
	Selector lease.Selector
	Measure  Measure
	// Used is in unit-hours for budgets.
	Used float64
	// Fullest is the greatest part of its limit that any one of the quotas has in use. A limit of 0 counts as full.
	Fullest float64
	// NearlySpent counts the budgets that have reached 80% and not 100%, and Spent those that have.
	NearlySpent, Spent int
}

type totalID struct {
	level   *level
	name    selector
	measure Measure
}

type totals map[totalID]*Total

// Totals lists the totals of the config's quotas, in no order, and always that of the platform's active units. Their
// number does not grow with the tenants, workspaces or keys.
func (b *Board) Totals(now time.Time) iter.Seq[*Total] {
	all := totals{}
	for _, at := range b.policy.levels {
		for _, l := range at.limits {
			all.addQuota(at, new(selectorOfEntry(l.entry)), quota{limit: l})
		}
	}
	for _, k := range b.buckets {
		all.addQuota(k.level, &k.name, k.quota)
		if k.meter != nil {
			all.addMeter(k, later(now, b.budgets.now))
		}
	}
	platform := b.quotaNamed(b.policy.platformLevel, &selector{})
	if platform.limit.active == unlimited {
		all[totalID{}] = &Total{Measure: Active, Used: float64(platform.active)}
	}
	return maps.Values(all)
}

func (all totals) addQuota(at *level, name *selector, q quota) {
	id := totalID{at, name.only(^wildcardFields), Active}
	switch at.kind {
	case ofRates:
		id.measure = Rate
	case ofBudgets:
		id.measure, q.active = Budget, 0
	case ofUse:
	}
	all.add(id, q.active, q.limit.active)
	id.measure = Queued
	all.add(id, q.queued, q.limit.queued)
}

func (all totals) addMeter(k *bucket, now time.Time) {
	total, use := all.ensure(totalID{level: k.level, measure: Budget}), k.meter.use(k.limit, k.meter.spentAt(now))
	total.Used += use.Spent
	total.Fullest = max(total.Fullest, use.Spent/use.UnitHours)
	reached, _ := k.meter.read(now)
	switch reached {
	case nearlySpent:
		total.NearlySpent++
	case allSpent:
		total.Spent++
	}
}

func (all totals) add(id totalID, used, limit int) {
	if limit == unlimited {
		return
	}
	total := all.ensure(id)
	total.Used += float64(used)
	part := 1.0
	if limit > 0 {
		part = float64(used) / float64(limit)
	}
	total.Fullest = max(total.Fullest, part)
}

func (all totals) ensure(id totalID) *Total {
	total := all[id]
	if total == nil {
		named := id.level.named
		total = &Total{Measure: id.measure, Selector: lease.Selector{
			Tenant: nameIf[lease.Tenant](named.has(tenantField), config.Any), Workspace: nameIf[lease.Workspace](named.has(workspaceField), config.Any),
			Key:   nameIf[lease.Key](named.has(keyField), config.Any),
			Pools: id.level.pools, Class: id.name.class, Provider: id.name.provider, Runtime: id.name.runtime,
		}}
		all[id] = total
	}
	return total
}
