package schedule

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// The sections of the list of quotas. Keys come last, so that their number cannot push another quota off a page.
const (
	platformAndTenants = iota
	otherShared
	keyed
)

// listedQuota is an entry of [Board.listed]. One quota can have several: for the config and for its use, at each kind of level.
type listedQuota struct {
	section    int
	name       *selector
	level      *level
	configured bool
}

func listingOf(at *level, name *selector) listedQuota {
	section := platformAndTenants
	switch {
	case at.named.has(keyField):
		section = keyed
	case at.spansTenants() && at.named != 0:
		section = otherShared
	}
	return listedQuota{section: section, name: name, level: at}
}

// compareQuotas returns 0 for two entries of one quota.
func compareQuotas(a, b listedQuota) int {
	switch {
	case a.section != b.section:
		return a.section - b.section
	case a.name.tenant != b.name.tenant:
		return cmp.Compare(a.name.tenant, b.name.tenant)
	case a.name.workspace != b.name.workspace:
		return cmp.Compare(a.name.workspace, b.name.workspace)
	case a.name.key != b.name.key:
		return cmp.Compare(a.name.key, b.name.key)
	}
	return cmp.Or(
		cmp.Compare(a.name.runtime, b.name.runtime), cmp.Compare(a.name.provider, b.name.provider), cmp.Compare(a.name.class, b.name.class),
		cmp.Compare(a.level.poolList, b.level.poolList), cmp.Compare(a.level.named, b.level.named),
	)
}

func inReportOrder(a, b listedQuota) bool {
	return cmp.Or(compareQuotas(a, b), cmp.Compare(a.level.kind, b.level.kind), trueFirst(a.configured, b.configured)) < 0
}

// isListed reports whether [Board.Quotas] shows a bucket.
func (k *bucket) isListed() bool { return k.limit != noLimit || k.level.isBasic() }

// relistQuotas builds [Board.listed] for a new config.
func (b *Board) relistQuotas() {
	b.listed = newTree(inReportOrder)
	list := func(at *level, name selector) {
		if at.appliesTo(&name) && name.fieldsEqualTo(config.Any) == 0 {
			entry := listingOf(at, &name)
			entry.configured = true
			b.listed.Set(entry)
		}
	}
	list(b.policy.platformLevel, selector{})
	for _, at := range b.policy.levels {
		for _, l := range at.limits {
			list(at, selectorOfEntry(l.entry))
			list(b.policy.tenantLevel, selector{tenant: l.entry.Tenant})
		}
	}
	for _, k := range b.buckets {
		if k.isListed() {
			b.listed.Set(listingOf(k.level, &k.name))
		}
	}
}

// Quotas lists the platform's quota, that of every tenant, workspace, provider and runtime that is in use, and each
// other that the config names or that has a limit and is in use. Each tenant is followed by its other quotas. Then come
// those that tenants share, and lastly those of keys.
//
// Given a tenant, it lists only that tenant's quotas, and given a workspace too, only the workspace's.
func (b *Board) Quotas(tenant lease.Tenant, workspace lease.Workspace, now time.Time) iter.Seq[lease.QuotaUse] {
	if tenant == "" {
		workspace = ""
	}
	return func(yield func(lease.QuotaUse) bool) {
		for _, section := range [...]int{platformAndTenants, otherShared, keyed} {
			if !b.listSection(section, tenant, workspace, now, yield) {
				return
			}
		}
	}
}

// listSection yields one section of [Board.Quotas], and reports false if yield did.
func (b *Board) listSection(section int, tenant lease.Tenant, workspace lease.Workspace, now time.Time, yield func(lease.QuotaUse) bool) bool {
	start := listedQuota{section, &selector{tenant: tenant, workspace: workspace}, &level{}, true}
	more := true
	var last listedQuota
	b.listed.Ascend(start, func(q listedQuota) bool {
		pastTenant := tenant != "" && q.name.tenant != tenant
		pastWorkspace := workspace != "" && q.name.workspace != workspace
		if q.section != section || pastTenant || pastWorkspace {
			return false
		}
		repeated := last.name != nil && compareQuotas(last, q) == 0
		last = q
		more = repeated || yield(b.report(q.level.levelID, q.name, now))
		return more
	})
	return more
}

func (b *Board) report(id levelID, name *selector, now time.Time) lease.QuotaUse {
	id.kind = ofUse
	at := b.policy.byID[id]
	q := b.quotaNamed(at, name)
	use := lease.QuotaUse{
		Tenant: name.tenant, Workspace: name.workspace, Pools: slices.Clone(at.pools), Class: name.class,
		Provider: name.provider, Runtime: name.runtime, Key: name.key, Active: q.active, Queued: q.queued,
	}
	if !id.isBasic() {
		use.Entry = VisibleSelector(q.limit.entry, lease.Caller{})
	}
	if at == b.policy.tenantLevel {
		use.Weight, use.Guaranteed = q.limit.weight, q.limit.guaranteed
	}
	if q.limit.active != unlimited {
		use.ActiveLimit = new(q.limit.active)
	}
	if q.limit.queued != unlimited {
		use.QueuedLimit = new(q.limit.queued)
	}
	id.kind = ofRates
	if rates := b.policy.byID[id]; rates != nil {
		use.Rate = rateUse(b.quotaNamed(rates, name))
	}
	id.kind = ofBudgets
	if budgets := b.policy.byID[id]; budgets != nil {
		use.Budget = b.budgetUse(budgets, name, now)
	}
	return use
}

func rateUse(q quota) *lease.RateUse {
	if q.limit.window == 0 {
		return nil
	}
	return &lease.RateUse{Granted: q.active, Units: q.limit.active, Per: lease.Duration(q.limit.window)}
}

// VisibleSelector returns a copy of a quota's selector that names only the pools which a caller may use. It returns nil for nil.
func VisibleSelector(selector *lease.Selector, caller lease.Caller) *lease.Selector {
	if selector == nil {
		return nil
	}
	shown := *selector
	shown.Pools = slices.DeleteFunc(slices.Clone(selector.Pools), func(pool lease.PoolName) bool { return !caller.ReachesPool(pool) })
	return &shown
}
