package schedule_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// model is the rules written the slow way: flat lists, counted afresh for each question.
type model struct {
	config  config.Config
	now     time.Time
	frozen  map[lease.PoolName]bool
	waiters []*schedule.Demand // In order of arrival.
	holders []holder
	workers []*schedule.Worker
	// admissions are those that counted against a rate when they were made, and at every change of the config since.
	admissions []admission
	ended      []endedHold
}

type admission struct {
	*schedule.Demand
	at time.Time
}

type holder struct {
	*schedule.Demand
	worker lease.WorkerID
}

// bound is a quota that applies to a demand, and which other demands count against it. A quota with a rate
// is two: the second has the reason of a rate, and the rate's units in Active. One with a budget has a further one, which is
// empty until that is spent, and then full.
type bound struct {
	config.Quota
	reason lease.Reason
	counts func(*schedule.Demand) bool
}

func (m *model) pool(name lease.PoolName) config.Pool {
	return m.config.Pools[slices.IndexFunc(m.config.Pools, func(p config.Pool) bool { return p.Name == name })]
}

func sameName(a, b config.Quota) bool { return a.Selector().String() == b.Selector().String() }

func (m *model) tenantQuota(tenant lease.Tenant) config.Quota {
	for _, name := range []lease.Tenant{tenant, config.Any} {
		i := slices.IndexFunc(m.config.Quotas, func(q config.Quota) bool { return sameName(q, config.Quota{Tenant: name}) })
		if i >= 0 {
			return m.config.Quotas[i]
		}
	}
	return config.Quota{}
}

func matchesName[T ~string](pattern, name T) bool {
	return pattern == "" || (name != "" && (pattern == name || pattern == config.Any))
}

// matches reports whether a selector covers a demand.
func (m *model) matches(s lease.Selector, d *schedule.Demand) bool {
	pool := m.pool(d.Pool)
	return matchesName(s.Tenant, d.Tenant) && matchesName(s.Workspace, d.Workspace) && matchesName(s.Key, d.Key) &&
		matchesName(s.Provider, cmp.Or(pool.Provider, d.Provider)) && matchesName(s.Runtime, cmp.Or(pool.Runtime, d.Runtime)) &&
		matchesName(s.Class, d.Class) && allowsAny(s.Pools, d.Pool)
}

// compete reports whether two quotas name the same fields and the same pools.
func compete(a, b config.Quota) bool {
	named := func(q config.Quota) [6]bool {
		return [...]bool{q.Tenant != "", q.Workspace != "", q.Key != "", q.Provider != "", q.Runtime != "", q.Class != ""}
	}
	return named(a) == named(b) && slices.Equal(a.Pools, b.Pools)
}

func distance(q config.Quota) int {
	return 4*one(q.Tenant == config.Any) + 2*one(q.Workspace == config.Any) + one(q.Key == config.Any)
}

func reasonOf(q config.Quota) lease.Reason {
	switch {
	case q.Workspace != "":
		return lease.ReasonWorkspaceQuota
	case q.Tenant != "":
		return lease.ReasonTenantQuota
	case q.Provider != "":
		return lease.ReasonProviderCap
	case q.Runtime != "":
		return lease.ReasonRuntimeCap
	case q.Key != "":
		return lease.ReasonKeyQuota
	case q.Class != "":
		return lease.ReasonClassQuota
	case len(q.Pools) > 0:
		return lease.ReasonPoolQuota
	}
	return lease.ReasonPlatformQuota
}

var checkOrder = []lease.Reason{
	"budget_spent", "platform_quota", "tenant_quota", "workspace_quota", "provider_cap", "runtime_cap", "pool_quota", "class_quota", "key_quota", "rate_limit",
}

// bounds is in the order of the checks.
func (m *model) bounds(d *schedule.Demand) (bounds []bound) {
	var matching []config.Quota
	for _, q := range m.config.Quotas {
		if m.matches(selectorOf(q), d) {
			matching = append(matching, q)
		}
	}
	for _, q := range matching {
		if slices.ContainsFunc(matching, func(other config.Quota) bool { return distance(other) < distance(q) && compete(other, q) }) {
			continue
		}
		counts := func(o *schedule.Demand) bool {
			perTenant := q.Tenant != "" || q.Workspace != "" || q.Key != ""
			return (!perTenant || o.Tenant == d.Tenant) && (q.Workspace == "" || o.Workspace == d.Workspace) &&
				(q.Key == "" || o.Key == d.Key) && m.matches(selectorOf(q), o)
		}
		bounds = append(bounds, bound{q, reasonOf(q), counts})
		if q.Rate.Units > 0 {
			rate := q
			rate.Active, rate.Queued = new(q.Rate.Units), nil
			bounds = append(bounds, bound{rate, lease.ReasonRateLimit, counts})
		}
		if q.Budget.UnitHours > 0 {
			budget := q
			budget.Active, budget.Queued = new(lease.MaxUnits), nil
			bounds = append(bounds, bound{budget, lease.ReasonBudgetSpent, counts})
		}
	}
	slices.SortStableFunc(bounds, func(a, b bound) int { return slices.Index(checkOrder, a.reason) - slices.Index(checkOrder, b.reason) })
	return bounds
}

func selectorOf(q config.Quota) lease.Selector {
	return lease.Selector{Tenant: q.Tenant, Workspace: q.Workspace, Pools: q.Pools, Class: q.Class, Provider: q.Provider, Runtime: q.Runtime, Key: q.Key}
}

// inUse returns the units that count against a bound now.
func (m *model) inUse(b bound) int {
	if b.reason == lease.ReasonBudgetSpent {
		return *b.Active * one(m.spent(b.counts, b.Budget.Per) >= b.Budget.UnitHours)
	}
	if b.reason != lease.ReasonRateLimit {
		return m.active(b.counts)
	}
	return m.granted(b.counts, b.Rate.Per.Std())
}

// granted returns the units that were admitted within a window, or are on offer.
func (m *model) granted(counts func(*schedule.Demand) bool, window time.Duration) int {
	units := m.active(func(o *schedule.Demand) bool { return o.Offered && counts(o) })
	for _, a := range m.admissions {
		units += a.Units * one(m.now.Sub(a.at) < window && counts(a.Demand))
	}
	return units
}

// stillCounts reports whether an admission is within the window of any of its rates.
func (m *model) stillCounts(a admission) bool {
	return slices.ContainsFunc(m.bounds(a.Demand), func(b bound) bool { return m.now.Sub(a.at) < b.Rate.Per.Std() })
}

func (m *model) tier(d *schedule.Demand) int {
	return slices.Index(append(slices.Clone(m.config.ClassOrder), d.Class), d.Class)
}

func (m *model) active(counts func(*schedule.Demand) bool) (units int) {
	for _, h := range m.holders {
		if counts(h.Demand) {
			units += h.Units
		}
	}
	return units
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		n += one(counts(item))
	}
	return n
}

func one(set bool) int {
	if set {
		return 1
	}
	return 0
}

// reservedID marks a holder that stands for a reservation, and so has no slot.
const reservedID = "reserved"

func (m *model) taken(pool lease.PoolName) int {
	return count(m.holders, func(h holder) bool { return h.Pool == pool && h.ID != reservedID })
}

func (m *model) used(pool lease.PoolName, worker lease.WorkerID) (units int) {
	for _, h := range m.holders {
		units += h.Units * one(h.Pool == pool && h.worker == worker)
	}
	return units
}

func (m *model) mayQueue(d *schedule.Demand) bool {
	return !slices.ContainsFunc(m.bounds(d), func(b bound) bool { return b.Queued != nil && count(m.waiters, b.counts) >= *b.Queued })
}

type shortage struct {
	reason   lease.Reason
	whenFull config.WhenFull
	refusal  lease.Decision
}

// shortages lists every check that a demand fails now, in order.
func (m *model) shortages(d *schedule.Demand) (short []shortage) {
	pool := m.pool(d.Pool)
	if m.frozen[d.Pool] {
		return []shortage{{lease.ReasonPoolFrozen, config.Reject, lease.DecisionRejected}}
	}
	for _, b := range m.bounds(d) {
		if b.Active != nil && m.inUse(b)+d.Units > *b.Active {
			short = append(short, shortage{b.reason, b.WhenFull, lease.DecisionRejected})
		}
	}
	if m.taken(d.Pool) >= pool.Slots {
		short = append(short, shortage{lease.ReasonPoolFull, pool.WhenFull, lease.DecisionDeferred})
	}
	if pool.Placement == config.PlaceWorkers && len(m.candidates(d)) == 0 {
		short = append(short, shortage{lease.ReasonNoWorker, pool.WhenFull, lease.DecisionDeferred})
	}
	return short
}

func (m *model) fits(d *schedule.Demand) bool { return len(m.shortages(d)) == 0 }

// decide knows nothing of reservations, and leaves out the message.
func (m *model) decide(d *schedule.Demand, queue bool) schedule.Verdict {
	for _, b := range m.bounds(d) {
		if !m.frozen[d.Pool] && b.Active != nil && d.Units > *b.Active {
			return schedule.Verdict{Decision: lease.DecisionRejected, Reason: b.reason, Never: true}
		}
	}
	short := m.shortages(d)
	for _, s := range short {
		if !queue || s.whenFull == config.Reject {
			return schedule.Verdict{Decision: s.refusal, Reason: s.reason}
		}
	}
	switch {
	case len(short) == 0:
		return schedule.Verdict{Decision: lease.DecisionAdmitted, Reason: lease.ReasonAdmitted, Worker: m.best(d)}
	case !m.mayQueue(d):
		return schedule.Verdict{Decision: lease.DecisionRejected, Reason: lease.ReasonQueueFull}
	}
	return schedule.Verdict{Decision: lease.DecisionQueued, Reason: short[0].reason}
}

func allowsAny[T ~string](list []T, wanted ...T) bool {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(name T) bool { return name == "" })
	return len(list) == 0 || len(wanted) == 0 || slices.ContainsFunc(wanted, func(name T) bool { return slices.Contains(list, name) })
}

func (m *model) eligible(w *schedule.Worker, d *schedule.Demand) bool {
	lacksRegion := m.pool(d.Pool).Workers.RequireRegion && len(d.Residency) > 0 && len(w.Regions) == 0
	if w.Draining || lacksRegion || !d.Labels.Match(w.Labels) {
		return false
	}
	return w.Pool == d.Pool && allowsAny(w.Tenants, d.Tenant) && !slices.Contains(w.DeniedTenants, d.Tenant) && !slices.Contains(w.Barred, d.Tenant) &&
		allowsAny(w.Classes, d.Class) && allowsAny(w.Runtimes, d.Runtime) && allowsAny(w.Providers, d.Provider) && allowsAny(w.Regions, d.Residency...) &&
		w.Health != lease.Unhealthy && !w.Silent && w.Circuit != lease.CircuitOpen && (w.Circuit != lease.CircuitTrial || !w.OnTrial)
}

// candidates lists the workers that can take a demand now, best first.
func (m *model) candidates(d *schedule.Demand) (ids []lease.WorkerID) {
	if m.pool(d.Pool).Placement != config.PlaceWorkers {
		return nil
	}
	penalty := func(w *schedule.Worker) []int {
		return []int{
			m.used(w.Pool, w.ID) - w.Capacity, w.QueueDepth, w.Failures,
			one(!slices.Contains(w.Regions, d.Region)), one(w.Health == lease.Degraded), one(len(w.Tenants) == 0),
		}
	}
	workers := slices.DeleteFunc(slices.Clone(m.workers), func(w *schedule.Worker) bool {
		return !m.eligible(w, d) || m.used(w.Pool, w.ID)+d.Units > w.Capacity
	})
	slices.SortFunc(workers, func(a, b *schedule.Worker) int {
		return cmp.Or(slices.Compare(penalty(a), penalty(b)), cmp.Compare(a.ID, b.ID))
	})
	for _, w := range workers {
		ids = append(ids, w.ID)
	}
	return ids
}

func (m *model) best(d *schedule.Demand) lease.WorkerID { return cmp.Or(m.candidates(d)...) }

func (m *model) goesBefore(a, b *schedule.Demand) bool {
	if m.tier(a) != m.tier(b) {
		return m.tier(a) < m.tier(b)
	}
	return a.Priority > b.Priority || a.Priority == b.Priority && a.Arrival < b.Arrival
}

// next is the grant that is due when no capacity is reserved, or the zero grant.
func (m *model) next() schedule.Grant {
	fitting := slices.DeleteFunc(slices.Clone(m.waiters), func(d *schedule.Demand) bool { return !m.fits(d) })
	firsts := slices.DeleteFunc(slices.Clone(fitting), func(d *schedule.Demand) bool {
		return slices.ContainsFunc(fitting, func(o *schedule.Demand) bool { return o.Tenant == d.Tenant && m.goesBefore(o, d) })
	})
	if len(firsts) == 0 {
		return schedule.Grant{}
	}
	share := func(d *schedule.Demand) float64 {
		return float64(m.active(func(o *schedule.Demand) bool { return o.Tenant == d.Tenant })) / float64(max(m.tenantQuota(d.Tenant).Weight, 1))
	}
	d := slices.MinFunc(firsts, func(a, b *schedule.Demand) int {
		return cmp.Or(m.tier(a)-m.tier(b), cmp.Compare(share(a), share(b)), cmp.Compare(a.FairTag, b.FairTag), cmp.Compare(a.Arrival, b.Arrival))
	})
	return schedule.Grant{ID: d.ID, Worker: m.best(d)}
}

// starving lists the waiters that may have capacity reserved for them: each tenant's oldest one in each tier that asks
// for several units, has waited long enough, and would fit if only the stuck holders were left.
func (m *model) starving() (large []*schedule.Demand) {
	idle := *m
	idle.admissions, idle.ended = nil, slices.Clone(m.ended)
	for _, h := range m.holders {
		if !h.Stuck && !h.AdmittedAt.IsZero() {
			idle.ended = append(idle.ended, endedHold{h.Demand, m.now})
		}
	}
	idle.holders = slices.DeleteFunc(slices.Clone(m.holders), func(h holder) bool { return !h.Stuck })
	for _, d := range m.waiters {
		first := !slices.ContainsFunc(large, func(o *schedule.Demand) bool { return o.Tenant == d.Tenant && m.tier(o) == m.tier(d) })
		if d.Units > 1 && m.now.Sub(d.AskedAt) >= m.config.HoldAfter.Std() && first && idle.fits(d) {
			large = append(large, d)
		}
	}
	slices.SortStableFunc(large, func(a, b *schedule.Demand) int { return m.tier(a) - m.tier(b) })
	return large
}

// keptOutByReservation reports whether a demand that fits may need what older starving waiters reserve: their
// units of a quota, or one worker each.
func (m *model) keptOutByReservation(d *schedule.Demand) bool {
	large := slices.DeleteFunc(m.starving(), func(l *schedule.Demand) bool { return m.tier(l) > m.tier(d) })
	i := slices.Index(large, d)
	if i >= 0 {
		large = large[:i]
	}
	charged := *m
	charged.holders = slices.Clone(m.holders)
	for _, l := range large {
		claim := *l
		claim.ID, claim.Offered = reservedID, true
		charged.holders = append(charged.holders, holder{Demand: &claim})
	}
	if !charged.fits(d) {
		return true
	}
	ids := m.candidates(d)
	wanted := count(m.workers, func(w *schedule.Worker) bool {
		return w.Pool == d.Pool && slices.Contains(ids, w.ID) &&
			slices.ContainsFunc(large, func(l *schedule.Demand) bool { return m.eligible(w, l) && w.Capacity >= l.Units })
	})
	return len(ids) > 0 && wanted == len(ids) && len(ids) <= count(large, func(l *schedule.Demand) bool { return l.Pool == d.Pool })
}
