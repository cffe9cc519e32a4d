package state

import (
	"cmp"
	"iter"
	"maps"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// resources is a pool's indexes of its named resources. Its maps are nil in a pool that has never had any.
type resources struct {
	// listed has those in the config.
	listed map[lease.ResourceName]*lease.Resource
	slotOf map[lease.ResourceName]int
	// dirty has those that wait for a cleaner.
	dirty btree.Set[lease.ResourceName]
	// closedWithoutSlot has those that have to be cleaned before they have a slot.
	closedWithoutSlot btree.Set[lease.ResourceName]
}

// slotChanged keeps the indexes of resources in step with a slot. Either of old and slot may be nil.
func (p *Pool) slotChanged(n int, old, slot *Slot) {
	before, after := old.resourceName(), slot.resourceName()
	if before != "" && before != after && p.resources.slotOf[before] == n {
		// A slot that has drifted stays its resource's, which would otherwise look as if it had never been used.
		if slot == nil || !slot.damaged {
			delete(p.resources.slotOf, before)
		}
		p.resourceChanged(before)
	}
	if after != "" {
		if p.resources.slotOf == nil {
			p.resources.slotOf = map[lease.ResourceName]int{}
		}
		p.resources.slotOf[after] = n
		p.resourceChanged(after)
	}
}

// resourceName returns the name of the resource that a slot stands for, or "". The slot may be nil.
func (s *Slot) resourceName() lease.ResourceName {
	if s == nil || s.Resource == nil {
		return ""
	}
	return s.Resource.Name
}

// resourceChanged works out again where a resource stands, and tells the scheduler.
func (p *Pool) resourceChanged(name lease.ResourceName) {
	r, slot := p.resource(name)
	status := schedule.ResourceStatus{State: p.stateOf(&r, slot), FreeSince: r.FreeSince, Stuck: r.Disabled || r.Quarantined}
	cleaning := status.State == lease.ResourceCleaning
	setMember(&p.resources.dirty, name, cleaning && r.Cleaner == nil)
	setMember(&p.resources.closedWithoutSlot, name, cleaning && slot == nil)
	switch {
	case slot == nil && !cleaning:
		status = schedule.ResourceStatus{}
	case slot == nil:
	case slot.damaged:
		status.Stuck = true
	case slot.Holder != nil:
		status.Stuck = status.Stuck || slot.Holder.State == lease.StateLapsed || slot.Holder.State == lease.StateFailed
	case slot.reopening && status.State == lease.ResourceFree:
		status.State = lease.ResourceCleaning // It is on its way, and the next commit can give it out.
	}
	p.state.board.SetResource(p.name, name, status)
}

func setMember(set *btree.Set[lease.ResourceName], name lease.ResourceName, in bool) {
	if in {
		set.Insert(name)
	} else {
		set.Delete(name)
	}
}

// reindexResources builds the indexes of resources again, after a change to the config or to the head's doubt, and after an audit.
func (p *Pool) reindexResources() {
	earlier := p.resources
	hasListed := p.config != nil && len(p.config.Resources) > 0
	if !hasListed && len(earlier.listed) == 0 && len(earlier.slotOf) == 0 {
		return
	}
	p.resources = resources{listed: map[lease.ResourceName]*lease.Resource{}, slotOf: map[lease.ResourceName]int{}}
	if hasListed {
		for i := range p.config.Resources {
			p.resources.listed[p.config.Resources[i].Name] = &p.config.Resources[i]
		}
	}
	// The intact slots come last, so that a name which an edit has copied stays with its own.
	for _, damaged := range [...]bool{true, false} {
		for n, slot := range p.slots {
			name := cmp.Or(p.lastKnownResource(n).Name, slot.resourceName())
			if name != "" && slot.damaged == damaged {
				p.resources.slotOf[name] = n
			}
		}
	}
	for n, slot := range p.slots {
		if slot.Resource != nil {
			p.storeSlot(n, slot)
		}
	}
	for _, names := range [...]iter.Seq[lease.ResourceName]{
		maps.Keys(earlier.listed), maps.Keys(earlier.slotOf), maps.Keys(p.resources.listed), maps.Keys(p.resources.slotOf),
	} {
		for name := range names {
			p.resourceChanged(name)
		}
	}
	p.updateScheduler()
}
