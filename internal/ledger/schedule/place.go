package schedule

import (
	"math"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// anyRoom asks for a worker that is large enough, however full it is.
const anyRoom = math.MinInt

// choose returns the best worker that accepts a demand, has at least the given room and is not reserved, or nil.
func (f *fleet) choose(d *Demand, reserved reservations, room int) *workerState {
	var best *workerState
	for _, name := range [...]lease.Tenant{"", d.Tenant} {
		for _, g := range f.byAffinity[name] {
			m := g.first(d, reserved, room)
			if m != nil && (best == nil || better(m, best, d.Region)) {
				best, room = m, m.room()
			}
		}
	}
	return best
}

// hasRoomForAnyTenant reports whether a worker with no affinity could take a demand that names no tenant.
func (f *fleet) hasRoomForAnyTenant(example *Demand, reserved reservations) bool {
	return slices.ContainsFunc(f.byAffinity[""], func(g *group) bool { return g.first(example, reserved, example.Units) != nil })
}

// hasDedicatedRoom reports whether a worker with an affinity for a tenant has any room.
func (f *fleet) hasDedicatedRoom(tenant lease.Tenant) bool {
	return slices.ContainsFunc(f.byAffinity[tenant], func(g *group) bool {
		roomiest, _ := g.workers.Min()
		return roomiest.room() > 0
	})
}

// first is [fleet.choose] within one group.
func (g *group) first(d *Demand, reserved reservations, room int) *workerState {
	if g.bars(d.Tenant) {
		return nil
	}
	return g.firstIgnoringCircuits(d, reserved, room)
}

// hasBarredRoom reports whether a worker could take a demand now, but for its circuit for the demand's tenant.
func (f *fleet) hasBarredRoom(d *Demand) bool {
	couldTake := func(g *group) bool { return g.bars(d.Tenant) && g.firstIgnoringCircuits(d, nil, d.Units) != nil }
	return slices.ContainsFunc(f.byAffinity[""], couldTake) || slices.ContainsFunc(f.byAffinity[d.Tenant], couldTake)
}

// hasRoomBarredToAll reports whether a worker whose shared circuit allows no lease has room for a demand, and suits it.
func (f *fleet) hasRoomBarredToAll(d *Demand) bool {
	couldTake := func(g *group) bool { return g.firstIgnoringCircuits(d, nil, d.Units) != nil }
	return slices.ContainsFunc(f.barringAll[""], couldTake) || slices.ContainsFunc(f.barringAll[d.Tenant], couldTake)
}

// couldEverTake reports whether a registered worker would take a demand if it were up and idle, with its circuits closed.
func (f *fleet) couldEverTake(d *Demand) bool {
	couldTake := func(g *group) bool { return g.firstIgnoringCircuits(d, nil, anyRoom) != nil }
	for _, name := range [...]lease.Tenant{"", d.Tenant} {
		if slices.ContainsFunc(f.byAffinity[name], couldTake) || slices.ContainsFunc(f.barringAll[name], couldTake) {
			return true
		}
	}
	for m := range f.down {
		if m.Capacity >= d.Units && m.serves(d.Tenant) && f.policy.listsAllow(&m.Worker.Worker, d) && d.Labels.Match(m.Labels) {
			return true
		}
	}
	return false
}

func (g *group) bars(tenant lease.Tenant) bool { return slices.Contains(g.barred, tenant) }

func (g *group) firstIgnoringCircuits(d *Demand, reserved reservations, room int) *workerState {
	if !g.accepts(d) {
		return nil
	}
	matching := g.matching(d.Labels)
	if matching == nil {
		return nil
	}
	for m := range matching.Scan {
		if m.room() < room {
			break
		}
		suits := m.Capacity >= d.Units && !slices.Contains(m.DeniedTenants, d.Tenant)
		if suits && !reserved.cover(m) && reserved.leave(m, d.Units) {
			return m
		}
	}
	return nil
}

// serves reports whether a worker's own lists allow a tenant.
func (m *workerState) serves(tenant lease.Tenant) bool {
	return allows(m.Tenants, tenant) && !slices.Contains(m.DeniedTenants, tenant)
}

// accepts reports whether a worker that takes leases meets a demand's constraints, room aside.
func (m *workerState) accepts(d *Demand) bool {
	servesTenant := m.serves(d.Tenant) && !m.group.bars(d.Tenant)
	return m.Pool == d.Pool && m.group.accepts(d) && servesTenant && d.Labels.Match(m.Labels)
}

// accepts reports whether the group's lists allow a demand, and its workers may be large enough for it.
func (g *group) accepts(d *Demand) bool {
	mayBeLargeEnough := d.Units>>g.profile.capacityBits == 0
	return mayBeLargeEnough && g.policy.listsAllow(&g.lists, d)
}

// listsAllow reports whether a worker's classes, runtimes, providers and regions allow a demand.
func (p *poolPolicy) listsAllow(w *lease.Worker, d *Demand) bool {
	if !allows(w.Classes, d.Class) || !allows(w.Runtimes, d.Runtime) || !allows(w.Providers, d.Provider) {
		return false
	}
	switch {
	case len(d.Residency) == 0:
		return true
	case len(w.Regions) == 0:
		return !p.requiresRegion
	}
	return slices.ContainsFunc(d.Residency, func(r lease.Region) bool { return slices.Contains(w.Regions, r) })
}

// byScore orders the workers of one group. They all have the same regions, so a preferred region plays no part.
func byScore(a, b *workerState) bool { return better(a, b, "") }

// better reports whether worker a has a better score than b. Both accept the demand, so if one has an
// affinity, it is for the demand's tenant.
func better(a, b *workerState, preferred lease.Region) bool {
	switch {
	case a.room() != b.room():
		return a.room() > b.room()
	case a.QueueDepth != b.QueueDepth:
		return a.QueueDepth < b.QueueDepth
	case a.Failures != b.Failures:
		return a.Failures < b.Failures
	case preferred != "" && slices.Contains(a.Regions, preferred) != slices.Contains(b.Regions, preferred):
		return slices.Contains(a.Regions, preferred)
	case (a.Health == lease.Degraded) != (b.Health == lease.Degraded):
		return b.Health == lease.Degraded
	case (len(a.Tenants) > 0) != (len(b.Tenants) > 0):
		return len(a.Tenants) > 0
	}
	return a.ID < b.ID
}
