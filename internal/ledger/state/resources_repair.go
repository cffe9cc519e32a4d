package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// doubtResources has each resource cleaned before it is next given out, because the ledger may have missed a use of it.
func (tx *Tx) doubtResources(pool *PoolTx) {
	if pool.clean().Enabled() {
		pool.doubted = tx.nextRevision()
		tx.countHead(pool)
	}
}

// lastKnownResource returns what is known of a slot's resource from before the slot drifted. It has no name if nothing is.
func (p *Pool) lastKnownResource(n int) record.Resource {
	known := p.drift.lastKnown[n]
	if known.resource == nil {
		return record.Resource{}
	}
	return *known.resource
}

// rebuiltResource returns what a repair stores of a damaged slot's resource, or nil if it finds no name for that.
// held is the resource of the slot's holder, or empty.
func (p *Pool) rebuiltResource(n int, held lease.ResourceName) *record.Resource {
	r := p.lastKnownResource(n)
	if r.Name == "" {
		r = *lostResource(cmp.Or(held, p.slots[n].resourceName()))
	}
	elsewhere, hasSlot := p.resources.slotOf[r.Name]
	if r.Name == "" || (hasSlot && elsewhere != n) {
		return nil
	}
	r.Used = true
	return &r
}

// lostResource stands in for a record of which only the name is known. That may have been out of use, so this one is.
func lostResource(name lease.ResourceName) *record.Resource {
	return &record.Resource{Name: name, Disabled: true, Note: "its record was changed outside Leasehold; enable it if it is fit for use"}
}

// reopenedResource is [Pool.rebuiltResource] for a slot without a holder. A cleaner whose record was lost may still be at
// work, so the slot gets one that nobody renews, and stays closed until that one's ttl has passed.
func (p *Pool) reopenedResource(n int, by lease.Actor) *record.Resource {
	r := p.rebuiltResource(n, "")
	if r != nil && r.Cleaner == nil && p.clean().Enabled() {
		r.Cleaner = &record.Cleaner{ID: "repair", Replica: by, TTL: p.config.TTL}
	}
	return r
}
