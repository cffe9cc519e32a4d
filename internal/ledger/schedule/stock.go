package schedule

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// ResourceStatus is how a named resource stands. The zero value is one that is free, and has never been used.
type ResourceStatus struct {
	State lease.ResourceState
	// FreeSince is lower for a resource that has been free for longer.
	FreeSince int64
	// Stuck marks one that is held or being cleaned, and will not be free after that unless somebody steps in.
	Stuck bool
}

// resource is one of a pool's resources, or one that has left its config.
type resource struct {
	ResourceStatus
	name   lease.ResourceName
	labels lease.Labels
	// place is where the config lists it, from 1. It is 0 if the config does not.
	place    int
	handover handover
	// in has the kept matches that it is a member of.
	in []*match
}

func (r *resource) state() lease.ResourceState { return cmp.Or(r.State, lease.ResourceFree) }

// isFree reports whether any waiter may be given the resource now.
func (r *resource) isFree() bool { return r.state() == lease.ResourceFree && r.handover.bound == 0 }

// isUsable reports whether the resource is free, or will be without anybody stepping in.
func (r *resource) isUsable() bool {
	return r.place != 0 && !r.Stuck && r.State != lease.ResourceQuarantined && r.State != lease.ResourceDisabled
}

// suits reports whether the resource is one that a demand asks for.
func (r *resource) suits(d *Demand) bool {
	return r.place != 0 && (d.Resource == "" || d.Resource == r.name) && d.Labels.Match(r.labels)
}

// byTimeFree puts first the resource that has been free longest, and then the one that the config lists first.
func byTimeFree(a, b *resource) bool {
	return cmp.Or(cmp.Compare(a.FreeSince, b.FreeSince), cmp.Compare(a.place, b.place)) < 0
}

// match is the resources that suit one selector.
type match struct {
	// members is in the config's order.
	members []*resource
	counts  lease.ResourceCounts
	usable  int
	// free has the free members, longest free first. It is nil in a match that is too small to be kept.
	free *btree.BTreeG[*resource]
}

// count counts a member in if change is 1, and out if it is -1.
func (m *match) count(r *resource, change int) {
	*CountIn(&m.counts, r.state()) += change
	if r.isUsable() {
		m.usable += change
	}
	switch {
	case m.free == nil || !r.isFree():
	case change > 0:
		m.free.Set(r)
	default:
		m.free.Delete(r)
	}
}

// longestFree returns the member that has been free longest, or nil.
func (m *match) longestFree() *resource {
	return m.longestFreeExcept(func(*resource) bool { return false })
}

// longestFreeExcept is [match.longestFree] without the members that are kept.
func (m *match) longestFreeExcept(kept func(*resource) bool) (first *resource) {
	if m.free != nil {
		for r := range m.free.Scan {
			if !kept(r) {
				return r
			}
		}
		return nil
	}
	for _, r := range m.members {
		if r.isFree() && !kept(r) && (first == nil || byTimeFree(r, first)) {
			first = r
		}
	}
	return first
}

const (
	// smallMatch is the most resources that a search looks through each time, in place of keeping a match.
	smallMatch = 8
	// maxMatchesPerResource bounds the memory of the kept matches, and the average work of a change to a resource.
	maxMatchesPerResource = 64
)

// stock is a pool's named resources.
//
// The first search for some labels looks at each resource that has the rarest of them, and keeps the match, which every
// change to a member then updates. So later searches look at one resource, whatever the labels are.
type stock struct {
	byName map[lease.ResourceName]*resource
	all    *match
	// withLabel has the listed resources by the key and the value of each of their labels, in the config's order.
	withLabel map[string]map[string][]*resource
	// coming has the resources that are being cleaned, or whose holders are leaving.
	coming btree.Map[lease.ResourceName, *resource]
	// step counts a look at one resource.
	step func()

	// mu guards kept, keptSize and [resource.in] against searches, which run at the same time as each other.
	mu       sync.Mutex
	kept     map[string]*match
	keptSize int
}

func (b *Board) stockOf(p *pool) *stock {
	if p.stock == nil {
		p.stock = &stock{byName: map[lease.ResourceName]*resource{}, step: b.step}
		p.stock.list(nil)
	}
	return p.stock
}

// hasResources reports whether the pool's config lists any.
func (p *pool) hasResources() bool { return p.stock != nil && len(p.stock.all.members) > 0 }

func (s *stock) ensure(name lease.ResourceName) *resource {
	r := s.byName[name]
	if r == nil {
		r = &resource{name: name}
		s.byName[name] = r
	}
	return r
}

// list replaces the resources that are in the config. Each name keeps its status.
func (s *stock) list(listed []lease.Resource) {
	for _, r := range s.byName {
		r.place, r.labels, r.in = 0, nil, nil
	}
	s.all, s.withLabel = &match{free: newTree(byTimeFree)}, map[string]map[string][]*resource{}
	s.kept, s.keptSize = map[string]*match{}, 0
	for i, entry := range listed {
		r := s.ensure(entry.Name)
		r.place, r.labels = i+1, entry.Labels
		s.all.members = append(s.all.members, r)
		s.all.count(r, 1)
		for key, value := range r.labels {
			if s.withLabel[key] == nil {
				s.withLabel[key] = map[string][]*resource{}
			}
			s.withLabel[key][value] = append(s.withLabel[key][value], r)
		}
	}
	for _, r := range s.byName {
		s.forgetIfBlank(r)
	}
}

func (s *stock) forgetIfBlank(r *resource) {
	if r.place == 0 && r.ResourceStatus == (ResourceStatus{}) && r.handover == (handover{}) {
		delete(s.byName, r.name)
	}
}

// update changes a resource's status or handover, and keeps the indexes in step.
func (s *stock) update(name lease.ResourceName, change func(*resource)) {
	r := s.ensure(name)
	s.countEverywhere(r, -1)
	change(r)
	s.countEverywhere(r, 1)
	if r.State == lease.ResourceCleaning || r.handover.leaving > 0 {
		s.coming.Set(name, r)
	} else {
		s.coming.Delete(name)
	}
	s.forgetIfBlank(r)
}

func (s *stock) countEverywhere(r *resource, change int) {
	if r.place != 0 {
		s.all.count(r, change)
	}
	for _, m := range r.in {
		s.step()
		m.count(r, change)
	}
}

// matching returns the resources that suit a demand. The match is valid until the board changes.
func (s *stock) matching(d *Demand) *match {
	s.step()
	if d.Resource != "" {
		named := s.byName[d.Resource]
		if named == nil {
			return &match{}
		}
		return s.filter([]*resource{named}, d, &match{})
	}
	if len(d.Labels) == 0 {
		return s.all
	}
	candidates := s.all.members
	for key, value := range d.Labels {
		having := s.withLabel[key][value]
		if len(having) < len(candidates) {
			candidates = having
		}
	}
	if len(candidates) <= smallMatch {
		return s.filter(candidates, d, &match{})
	}
	return s.keptMatch(candidates, d)
}

// filter fills an empty match with the candidates that suit a demand.
func (s *stock) filter(candidates []*resource, d *Demand, into *match) *match {
	for _, r := range candidates {
		s.step()
		if r.suits(d) {
			into.members = append(into.members, r)
			into.count(r, 1)
		}
	}
	return into
}

func (s *stock) keptMatch(candidates []*resource, d *Demand) *match {
	selector := d.Labels.String()
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.kept[selector]
	if m != nil {
		return m
	}
	if s.keptSize > maxMatchesPerResource*len(s.all.members) {
		for _, r := range s.all.members {
			r.in = nil
		}
		s.kept, s.keptSize = map[string]*match{}, 0
	}
	m = s.filter(candidates, d, &match{free: newTree(byTimeFree)})
	for _, r := range m.members {
		r.in = append(r.in, m)
	}
	s.kept[selector] = m
	s.keptSize += max(len(m.members), smallMatch)
	return m
}

// listResources gives each pool the resources of a new config.
func (b *Board) listResources(pools []config.Pool) {
	listed := map[lease.PoolName][]lease.Resource{}
	for i := range pools {
		if len(pools[i].Resources) > 0 {
			listed[pools[i].Name] = pools[i].Resources
			b.stockOf(b.ensurePool(pools[i].Name))
		}
	}
	for name, p := range b.pools {
		if p.stock != nil && !p.stock.lists(listed[name]) {
			p.stock.list(listed[name])
			b.poolChanged(p)
		}
	}
}

// lists reports whether the stock has these names and labels already, in this order.
func (s *stock) lists(listed []lease.Resource) bool {
	return slices.EqualFunc(s.all.members, listed, func(r *resource, entry lease.Resource) bool {
		return r.name == entry.Name && len(r.labels) == len(entry.Labels) && r.labels.Match(entry.Labels)
	})
}

// SetResource records how a resource stands, whether or not the config lists it. The caller still has to count its slot
// in [Board.SetPool].
func (b *Board) SetResource(pool lease.PoolName, name lease.ResourceName, status ResourceStatus) {
	p := b.ensurePool(pool)
	b.stockOf(p).update(name, func(r *resource) { r.ResourceStatus = status })
	b.poolChanged(p)
}

// ResourceCounts counts the resources in a pool's config by state. It returns nil if that has none.
func (b *Board) ResourceCounts(pool lease.PoolName) *lease.ResourceCounts {
	p := b.pools[pool]
	if p == nil || !p.hasResources() {
		return nil
	}
	return new(p.stock.all.counts)
}

// CountIn returns the field of c that counts a state, or nil if that is not one of [lease.ResourceStates].
func CountIn(c *lease.ResourceCounts, state lease.ResourceState) *int {
	switch state {
	case lease.ResourceFree:
		return &c.Free
	case lease.ResourceHeld:
		return &c.Held
	case lease.ResourceCleaning:
		return &c.Cleaning
	case lease.ResourceQuarantined:
		return &c.Quarantined
	case lease.ResourceDisabled:
		return &c.Disabled
	}
	return nil
}
