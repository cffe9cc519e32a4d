package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// slotFor returns a resource's slot and its generation. That is a new one if the name has none yet.
func (p *Pool) slotFor(name lease.ResourceName) (int, lease.Generation) {
	_, slot := p.resource(name)
	if slot == nil {
		return len(p.slots), 0
	}
	return p.resources.slotOf[name], slot.Generation
}

// resourceToKeep returns what a slot goes on storing of its resource when it is written for a holder, or nil for none.
func (p *Pool) resourceToKeep(n int, holder *record.Holder) *record.Resource {
	slot, name := p.slots[n], holder.ResourceName()
	switch {
	case slot != nil && slot.damaged:
		return p.rebuiltResource(n, name)
	case slot.resourceName() != "":
		return slot.Resource
	case name != "":
		return &record.Resource{Name: name}
	}
	return nil
}

// usedResource returns what a slot stores of its resource once its holder has gone, or nil for none.
func (tx *Tx) usedResource(pool *PoolTx, n int) *record.Resource {
	slot := pool.slots[n]
	if slot.Resource == nil || slot.Holder == nil || slot.Holder.Resource == nil {
		return slot.Resource
	}
	r := *slot.Resource
	r.FreeSince = tx.nextRevision()
	if pool.clean().Enabled() {
		r.Dirty, r.Data = true, slot.Holder.Resource.Data
	} else {
		r.Used = true
	}
	return &r
}

// markDirty has a resource cleaned. It stores the data along with that, because the resource may leave the config before it is clean.
func (p *Pool) markDirty(r *record.Resource) {
	r.Dirty = true
	listed := p.resources.listed[r.Name]
	if listed != nil {
		r.Data = listed.Data
	}
}

// nextRevision returns the earliest revision at which this decision can commit. It puts a pool's commits in order without
// a clock: it is higher in each than in those before, also across a restore.
func (tx *Tx) nextRevision() int64 { return tx.state.revision + 1 }

// putResource stores what has changed of a resource. Its slot keeps its holder and its generation.
func (tx *Tx) putResource(pool *PoolTx, r record.Resource) {
	n, generation := pool.slotFor(r.Name)
	slot := record.Slot{State: record.SlotOpen, Generation: generation}
	if pool.slots[n] != nil {
		slot = pool.slots[n].Slot
	}
	holder := pool.HolderOf(n)
	if holder != nil {
		// The stored holder may lack its fence, which is the revision of the key until that is written again.
		slot = claimedBy(holder.ID(), holder.Lease, generation)
	}
	slot.Resource = &r
	tx.putSlot(pool, n, slot)
}
