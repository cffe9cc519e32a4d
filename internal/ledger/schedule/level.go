package schedule

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// levelID tells the levels apart.
type levelID struct {
	// named are the fields that the level's entries name, and poolList is their pools, sorted and joined.
	named    fields
	poolList string
	kind     levelKind
}

// levelKind says which of its entries' limits a level stands for.
type levelKind uint8

const (
	// ofUse is the limits on active units and on waiters.
	ofUse levelKind = iota
	// ofRates counts as active the units that were granted within a rate's window, so a rate is short, and is reserved,
	// just as any other limit is.
	ofRates
	// ofBudgets is short only while a budget is spent.
	ofBudgets
)

// level is a kind of quota: the config's entries that name the same fields and the same pools. A demand has at most
// one quota at each level, and has to fit them all.
type level struct {
	levelID
	// fields tell the level's buckets apart. Workspaces and keys are a tenant's own, so they bring the tenant along.
	fields fields
	// pools is sorted, and nil for a level that covers all.
	pools []lease.PoolName
	// limits has the entries, by the map keys of their selectors.
	limits map[string]*limit
	// reason and name are what a verdict says when such a quota is short.
	reason lease.Reason
	name   string
	// index is the level's place in [policy.levels], and width its place among those when they are sorted [byWidth].
	index, width int
}

// basicLevels exist whatever the config has, so use at them is counted and reported even where nothing limits it.
var basicLevels = []levelID{{}, {named: tenantField}, {named: tenantField | workspaceField}, {named: providerField}, {named: runtimeField}}

// levelWords has the reason and the name of a level that names a field. The first that applies counts.
var levelWords = []struct {
	field  fields
	reason lease.Reason
	name   string
}{
	{workspaceField, lease.ReasonWorkspaceQuota, "the workspace's quota"},
	{tenantField, lease.ReasonTenantQuota, "the tenant's quota"},
	{providerField, lease.ReasonProviderCap, "the cap on the requested provider"},
	{runtimeField, lease.ReasonRuntimeCap, "the cap on the requested runtime"},
	{keyField, lease.ReasonKeyQuota, "the key's quota"},
	{classField, lease.ReasonClassQuota, "the class's quota"},
	{poolsField, lease.ReasonPoolQuota, "the quota on the pool"},
}

// checkOrder decides which quota is named as the reason when several are short. A budget comes first, because it stays short longest.
var checkOrder = []lease.Reason{
	lease.ReasonBudgetSpent,
	lease.ReasonPlatformQuota, lease.ReasonTenantQuota, lease.ReasonWorkspaceQuota, lease.ReasonProviderCap, lease.ReasonRuntimeCap,
	lease.ReasonPoolQuota, lease.ReasonClassQuota, lease.ReasonKeyQuota, lease.ReasonRateLimit,
}

func newLevel(id levelID, pools []lease.PoolName) *level {
	at := &level{levelID: id, fields: id.named, pools: pools, limits: map[string]*limit{}}
	if id.named.has(workspaceField | keyField) {
		at.fields |= tenantField
	}
	at.reason, at.name = id.words()
	return at
}

func (id levelID) words() (reason lease.Reason, name string) {
	switch id.kind {
	case ofRates:
		return lease.ReasonRateLimit, "the quota's rate"
	case ofBudgets:
		return lease.ReasonBudgetSpent, "the budget"
	case ofUse:
	}
	for _, words := range levelWords {
		if id.named.has(words.field) {
			return words.reason, words.name
		}
	}
	return lease.ReasonPlatformQuota, "the platform's quota"
}

func (id levelID) isBasic() bool { return slices.Contains(basicLevels, id) }

func (at *level) spansTenants() bool { return !at.fields.has(tenantField) }

// coversWholeQueues reports whether a quota at the level counts one tenant's leases, and all of them in a pool or none.
func (at *level) coversWholeQueues() bool { return at.fields&^poolsField == tenantField }

func (at *level) covers(pool lease.PoolName) bool {
	if at.pools == nil {
		return true
	}
	_, found := slices.BinarySearch(at.pools, pool)
	return found
}

// appliesTo reports whether a selector has a name in each of the level's fields.
func (at *level) appliesTo(name *selector) bool {
	needs := at.fields &^ poolsField
	return needs == 0 || needs&name.fieldsEqualTo("") == 0
}

// match returns the limit of the level's closest entry for a selector. It tries each subset of the selector's names
// as wildcards, so its cost does not depend on the config.
func (at *level) match(name *selector) *limit {
	if len(at.limits) == 0 {
		return noLimit
	}
	var buffer [mapKeyBytes]byte
	open := at.named & wildcardFields
	for wildcards := fields(0); ; wildcards = (wildcards - open) & open {
		l := at.limits[string(name.appendMapKey(buffer[:0], at.named, wildcards))]
		if l != nil {
			return l
		}
		if wildcards == open {
			return noLimit
		}
	}
}

func inCheckOrder(a, b *level) int {
	return cmp.Or(
		cmp.Compare(slices.Index(checkOrder, a.reason), slices.Index(checkOrder, b.reason)),
		trueFirst(a.isBasic(), b.isBasic()), cmp.Compare(a.named, b.named), cmp.Compare(a.poolList, b.poolList),
	)
}

// byWidth is the order in which a starving waiter reserves: first the quotas that the fewest other leases count against.
func byWidth(a, b *level) int {
	return cmp.Or(
		trueFirst(!a.spansTenants(), !b.spansTenants()), trueFirst(a.named.has(keyField), b.named.has(keyField)),
		-cmp.Compare(bits.OnesCount8(uint8(a.fields)), bits.OnesCount8(uint8(b.fields))), -cmp.Compare(a.fields, b.fields),
		cmp.Compare(len(a.pools), len(b.pools)), cmp.Compare(a.index, b.index),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// levelSet is the levels that cover one pool. Each list but byWidth is in the order of the checks.
type levelSet struct {
	all []*level
	// limited leaves out the levels that have no entry, and the other lists are parts of it.
	limited, byWidth []*level
	// A quota of own counts one tenant's leases, and one of shared those of all tenants.
	own, shared []*level
	// wholeQueue has those of own that cover whole queues, except the tenant's own level. partOfQueue has those that do not.
	wholeQueue, partOfQueue []*level
	rates, budgets          []*level
	// hasKeys is set if a request's key can decide whether it fits.
	hasKeys bool
}

func newLevelSet(levels []*level) *levelSet {
	where := func(from []*level, keep func(*level) bool) []*level {
		return slices.DeleteFunc(slices.Clone(from), func(at *level) bool { return !keep(at) })
	}
	s := &levelSet{all: slices.SortedFunc(slices.Values(levels), func(a, b *level) int { return a.index - b.index })}
	s.limited = where(s.all, func(at *level) bool { return len(at.limits) > 0 })
	s.byWidth = slices.SortedFunc(slices.Values(s.limited), byWidth)
	s.own = where(s.limited, func(at *level) bool { return !at.spansTenants() })
	s.shared = where(s.limited, (*level).spansTenants)
	s.wholeQueue = where(s.own, func(at *level) bool { return at.coversWholeQueues() && !at.isBasic() })
	s.partOfQueue = where(s.own, func(at *level) bool { return !at.coversWholeQueues() })
	s.rates = where(s.limited, func(at *level) bool { return at.kind == ofRates })
	s.budgets = where(s.limited, func(at *level) bool { return at.kind == ofBudgets })
	s.hasKeys = slices.ContainsFunc(s.limited, func(at *level) bool { return at.named.has(keyField) })
	return s
}
