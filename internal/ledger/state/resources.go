package state

import (
	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A named resource is a slot that stores its name. The config has its labels and data, and the slot all that has happened
// to it. A name that has never been used has no slot yet, so applying a list writes none.
//
// Whether a slot without a holder is closed follows from what it stores, from the config and from the pool's head. It is
// worked out again whenever one of those changes.

// clean returns how the pool's resources are cleaned.
func (p *Pool) clean() config.Clean {
	if p.config == nil {
		return config.Clean{}
	}
	return p.config.Clean
}

// resource returns what is stored of a resource, and its slot. That is nil if it has none yet.
func (p *Pool) resource(name lease.ResourceName) (record.Resource, *Slot) {
	n, hasSlot := p.resources.slotOf[name]
	slot := p.slots[n]
	switch {
	case !hasSlot || slot == nil:
		return record.Resource{Name: name}, nil
	case slot.Resource == nil:
		return record.Resource{Name: name}, slot // It has drifted.
	}
	return *slot.Resource, slot
}

// needsCleaning reports whether a resource has to be cleaned, and has tries left for that, once it has no holder.
func (p *Pool) needsCleaning(r *record.Resource) bool {
	if !p.clean().Enabled() || r.Quarantined {
		return false
	}
	notCleanedSinceRestoreOrRepair := p.head.Doubted != 0 && r.FreeSince <= p.head.Doubted
	mayHaveBeenUsed := r.Used || notCleanedSinceRestoreOrRepair
	mayBeGivenOut := p.resources.listed[r.Name] != nil && !r.Disabled
	return r.Dirty || (mayHaveBeenUsed && mayBeGivenOut)
}

func (p *Pool) isBeingCleaned(r *record.Resource) bool { return r.Cleaner != nil || p.needsCleaning(r) }

// closes reports whether a resource keeps its slot closed while that has no holder. It does while it is being cleaned, and
// while it is disabled or quarantined. The last two do not count once it has left the config, or a broken resource would
// take up a slot of the pool for ever, and keep its replacement out.
func (p *Pool) closes(r *record.Resource) bool {
	if r == nil {
		return false
	}
	isOutOfUse := (r.Disabled || r.Quarantined) && p.resources.listed[r.Name] != nil
	return isOutOfUse || p.isBeingCleaned(r)
}

func (p *Pool) stateOf(r *record.Resource, slot *Slot) lease.ResourceState {
	switch {
	case slot != nil && (slot.Holder != nil || slot.damaged):
		return lease.ResourceHeld
	case p.isBeingCleaned(r):
		return lease.ResourceCleaning
	case r.Disabled:
		return lease.ResourceDisabled
	case r.Quarantined:
		return lease.ResourceQuarantined
	}
	return lease.ResourceFree
}
