package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// Resource returns what a caller may see of a resource.
func (p *Pool) Resource(name lease.ResourceName, caller lease.Caller) lease.ResourceInfo {
	r, slot := p.resource(name)
	listed := p.resources.listed[name]
	info := lease.ResourceInfo{
		Pool: p.name, Name: name, State: p.stateOf(&r, slot), Disabled: r.Disabled, Removed: listed == nil, FailedCleans: r.Failures,
	}
	if listed != nil {
		info.Labels = listed.Labels.Clone()
	}
	if slot != nil {
		holder := p.HolderOf(p.resources.slotOf[name])
		if holder != nil && caller.Reaches(p.name, holder.Scope) {
			info.Lease = holder.ID()
		}
	}
	// A note or a command's output can tell of another tenant's work, and a replica's name of a host.
	if !caller.Scoped() {
		info.Note = cmp.Or(r.Note, r.Failure)
		if r.Cleaner != nil {
			info.Cleaner = r.Cleaner.Replica
		}
	}
	return info
}

// ResourceNames returns the resources in the config, in its order, and then by name those that have left it and still drain.
func (p *Pool) ResourceNames() []lease.ResourceName {
	var names, removed []lease.ResourceName
	for i := range p.config.Resources {
		names = append(names, p.config.Resources[i].Name)
	}
	for name := range p.resources.slotOf {
		if p.isDraining(name) {
			removed = append(removed, name)
		}
	}
	slices.Sort(removed)
	return append(names, removed...)
}

// isDraining reports whether a resource has left the config, and is still held or being cleaned.
func (p *Pool) isDraining(name lease.ResourceName) bool {
	r, slot := p.resource(name)
	if slot == nil || p.resources.listed[name] != nil {
		return false
	}
	if slot.Holder != nil {
		return slot.Holder.Resource != nil
	}
	return p.isBeingCleaned(&r)
}

// ResourceCounts counts the resources in the pool's config by state. It returns nil if that has none.
func (p *Pool) ResourceCounts() *lease.ResourceCounts { return p.state.board.ResourceCounts(p.name) }

// outOfUse counts the resources whose slots are closed, and that nothing is being done with.
func (p *Pool) outOfUse() int {
	counts := p.ResourceCounts()
	if counts == nil {
		return 0
	}
	return counts.Disabled + counts.Quarantined + p.resources.closedWithoutSlot.Len()
}

// SlotsNeededFor returns how many slots the pool would have if each of its resources, and each of some others, were used.
func (p *Pool) SlotsNeededFor(next []lease.Resource) int {
	without := map[lease.ResourceName]bool{}
	for name := range p.resources.listed {
		without[name] = true
	}
	for i := range next {
		without[next[i].Name] = true
	}
	maps.DeleteFunc(without, func(name lease.ResourceName, _ bool) bool {
		_, hasSlot := p.resources.slotOf[name]
		return hasSlot
	})
	return len(p.slots) + len(without)
}
