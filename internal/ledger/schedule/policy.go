package schedule

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

const unlimited = math.MaxInt

// limit is a quota with its defaults filled in.
type limit struct {
	active, queued     int
	weight, guaranteed int
	rejects            bool
	residency          []lease.Region
	// window is set for a rate, whose units are then in active.
	window time.Duration
	// budget is set at a level of budgets. active is then [budgetRoom].
	budget config.Budget
	// entry is the selector that the config gives the quota. It is nil only in [noLimit].
	entry *lease.Selector
}

var noLimit = &limit{active: unlimited, queued: unlimited, weight: 1}

// poolPolicy is a pool's settings. It is zero for a pool that is not in the config.
type poolPolicy struct {
	configured, rejects, needsWorker bool
	// requiresRegion keeps a demand with a residency from a worker that names no region.
	requiresRegion bool
	slots          int
}

// poolNames are the provider and the runtime that a pool's leases count as. An empty one is left to the request.
type poolNames struct {
	provider lease.Provider
	runtime  lease.Runtime
}

// policy is the config, arranged for look-up.
type policy struct {
	starvesAfter time.Duration
	shared       bool
	// guarantees is set if any tenant has one, and preempts if any pool has preemption.
	guarantees, preempts bool
	hasBudgets           bool
	classOrder           []lease.Class
	pools                map[lease.PoolName]poolPolicy
	countsAs             map[lease.PoolName]poolNames
	providers            spellings[lease.Provider]
	runtimes             spellings[lease.Runtime]

	// levels has every level, in the order of the checks. byID has the same.
	levels                     []*level
	byID                       map[levelID]*level
	platformLevel, tenantLevel *level
	// widest is the last of the levels [byWidth].
	widest *level
	// universal has the levels that have one quota, which every lease counts against.
	universal []*level
	// byPool has the levels of each pool that a quota names, and anyPool those of the other pools.
	byPool  map[lease.PoolName]*levelSet
	anyPool *levelSet
}

func newPolicy(cfg config.Config) policy {
	p := policy{
		starvesAfter: cfg.HoldAfter.Std(), classOrder: slices.Clone(cfg.ClassOrder),
		pools: map[lease.PoolName]poolPolicy{}, countsAs: map[lease.PoolName]poolNames{},
		providers: spellings[lease.Provider]{}, runtimes: spellings[lease.Runtime]{},
		byID: map[levelID]*level{}, byPool: map[lease.PoolName]*levelSet{},
	}
	for _, pool := range cfg.Pools {
		p.preempts = p.preempts || pool.Preemption.Enabled()
		p.pools[pool.Name] = poolPolicy{
			configured:     true,
			rejects:        pool.WhenFull == config.Reject,
			needsWorker:    pool.Placement == config.PlaceWorkers,
			requiresRegion: pool.Workers.RequireRegion,
			slots:          pool.Size(),
		}
		if pool.Provider != "" || pool.Runtime != "" {
			p.countsAs[pool.Name] = poolNames{pool.Provider, pool.Runtime}
		}
	}
	for _, id := range basicLevels {
		p.ensureLevel(id, nil)
	}
	p.platformLevel, p.tenantLevel = p.byID[levelID{}], p.byID[levelID{named: tenantField}]
	for _, quota := range cfg.Quotas {
		p.add(quota)
	}
	p.arrangeLevels()
	return p
}

func (p *policy) ensureLevel(id levelID, pools []lease.PoolName) *level {
	at := p.byID[id]
	if at == nil {
		at = newLevel(id, pools)
		p.byID[id] = at
	}
	return at
}

func (p *policy) add(q config.Quota) {
	hasRate, hasBudget := q.Rate != config.Rate{}, q.Budget != config.Budget{}
	p.shared = p.shared || q.Active != nil || q.Queued != nil || hasRate || hasBudget || q.Guaranteed > 0
	p.hasBudgets = p.hasBudgets || hasBudget
	p.guarantees = p.guarantees || q.Guaranteed > 0
	p.providers.add(q.Provider)
	p.runtimes.add(q.Runtime)
	entry := new(q.Selector())
	name := selectorOfEntry(entry)
	id := levelID{named: name.fields(), poolList: join(entry.Pools)}
	if len(entry.Pools) > 0 {
		id.named |= poolsField
	}
	key := string(name.appendMapKey(nil, id.named, 0))
	l := &limit{
		active:     orUnlimited(q.Active),
		queued:     orUnlimited(q.Queued),
		weight:     max(q.Weight, 1),
		guaranteed: q.Guaranteed,
		rejects:    q.WhenFull == config.Reject,
		residency:  sortedSet(q.Residency),
		entry:      entry,
	}
	p.ensureLevel(id, entry.Pools).limits[key] = l
	if hasRate {
		id.kind = ofRates
		p.ensureLevel(id, entry.Pools).limits[key] = &limit{
			active: q.Rate.Units, window: q.Rate.Per.Std(), queued: unlimited, rejects: l.rejects, entry: entry,
		}
	}
	if hasBudget {
		id.kind = ofBudgets
		p.ensureLevel(id, entry.Pools).limits[key] = &limit{active: budgetRoom, budget: q.Budget, queued: unlimited, rejects: l.rejects, entry: entry}
	}
}

// arrangeLevels sorts the levels, and works out which cover each pool.
func (p *policy) arrangeLevels() {
	p.levels = slices.SortedFunc(maps.Values(p.byID), inCheckOrder)
	var everywhere []*level
	named := map[lease.PoolName][]*level{}
	for i, at := range p.levels {
		at.index = i
		if at.kind != ofUse {
			p.addUnlimitedEntries(at)
		}
		if at.named == 0 && len(at.limits) > 0 {
			p.universal = append(p.universal, at)
		}
		if at.pools == nil {
			everywhere = append(everywhere, at)
		}
		for _, pool := range at.pools {
			named[pool] = append(named[pool], at)
		}
	}
	for i, at := range slices.SortedFunc(slices.Values(p.levels), byWidth) {
		at.width, p.widest = i, at
	}
	p.anyPool = newLevelSet(everywhere)
	for pool, levels := range named {
		p.byPool[pool] = newLevelSet(append(levels, everywhere...))
	}
}

// addUnlimitedEntries completes a level of rates or of budgets, because a closer entry replaces a wildcard's even if it has none.
func (p *policy) addUnlimitedEntries(at *level) {
	for key, l := range p.byID[levelID{named: at.named, poolList: at.poolList}].limits {
		if at.limits[key] == nil {
			at.limits[key] = &limit{active: unlimited, queued: unlimited, entry: l.entry}
		}
	}
}

// countsLike reports whether two policies put every lease in the same buckets and the same queue, whatever their limits.
func (p *policy) countsLike(other *policy) bool {
	sameLevels := slices.EqualFunc(p.levels, other.levels, func(a, b *level) bool { return a.levelID == b.levelID })
	return sameLevels && maps.Equal(p.countsAs, other.countsAs) && slices.Equal(p.classOrder, other.classOrder)
}

// selectorOf returns all the names that a demand counts as.
func (p *policy) selectorOf(d *Demand) selector {
	name := selector{d.Tenant, d.Workspace, d.Key, d.Provider, d.Runtime, d.Class}
	if len(p.countsAs) > 0 {
		pool := p.countsAs[d.Pool]
		name.provider, name.runtime = cmp.Or(pool.provider, d.Provider), cmp.Or(pool.runtime, d.Runtime)
	}
	return name
}

func (p *policy) tenant(name lease.Tenant) *limit {
	return p.tenantLevel.match(&selector{tenant: name})
}

// levelsOf returns the levels that cover a demand's pool.
func (b *Board) levelsOf(d *Demand) *levelSet {
	if len(b.policy.byPool) == 0 {
		return b.policy.anyPool
	}
	return cmp.Or(b.policy.byPool[d.Pool], b.policy.anyPool)
}

// sameQuota reports whether a level covers both of two demands, and they agree in all of its fields.
func (b *Board) sameQuota(at *level, one, other *Demand) bool {
	if at.fields == 0 {
		return true
	}
	first, second := b.policy.selectorOf(one), b.policy.selectorOf(other)
	return first.only(at.fields) == second.only(at.fields) && at.covers(one.Pool) && at.covers(other.Pool)
}

// Shared reports whether any quota sets a limit or a guarantee, so that a decision in one pool can depend on another.
func (b *Board) Shared() bool { return b.policy.shared }

// Residency returns the regions, sorted, that both a request and its tenant's policy allow. An
// empty list is anywhere. It reports false if the two have no region in common.
func (b *Board) Residency(tenant lease.Tenant, asked []lease.Region) ([]lease.Region, bool) {
	allowed := b.policy.tenant(tenant).residency
	if len(asked) == 0 {
		return slices.Clone(allowed), true
	}
	both := slices.DeleteFunc(sortedSet(asked), func(r lease.Region) bool { return !allows(allowed, r) })
	if len(both) == 0 {
		return nil, false
	}
	return both, true
}

func orUnlimited(n *int) int {
	if n == nil {
		return unlimited
	}
	return *n
}

func sortedSet[T ~string](names []T) []T {
	if len(names) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// allows reports whether a list has a name. An empty list allows any name, and any list allows the empty name.
func allows[T ~string](list []T, name T) bool {
	return len(list) == 0 || name == "" || slices.Contains(list, name)
}
