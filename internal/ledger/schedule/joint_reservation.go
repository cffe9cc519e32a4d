package schedule

import "github.com/leasehold-dev/leasehold/lease"

// keep is a slot that is reserved for one part of a starving joint claim.
type keep struct {
	part *Demand
	// worker, if it is set, gets no lease that would leave too little room for the part.
	worker *workerState
	// resource is set in a pool with resources.
	resource lease.ResourceName
}

// canEverFitJoint is [Board.canEverFit] for a waiter with members.
func (b *Board) canEverFitJoint(claim *Demand) bool {
	if !b.isWhole(claim) {
		return false
	}
	for part := range claim.parts {
		p := b.pools[part.Pool]
		if p.paused {
			p = b.asIfOpen(part.Pool)
		}
		if !b.canEverFitAlone(part, p) {
			return false
		}
	}
	for at, sum := range b.jointQuotas(claim) {
		q := b.quota(at, sum)
		if sum.Units > q.limit.active-q.stuck {
			return false
		}
	}
	return true
}

// reserveJoint is [Board.reserve] for a waiter with members. Once none of its quotas is short, it keeps a slot in each of
// its pools. An older starving waiter may still take such a slot. So the oldest claim always gets all of its own, and two
// claims cannot deadlock by each keeping what the other lacks.
func (b *Board) reserveJoint(r *reservation, older reservations) {
	r.upTo, r.kept = b.policy.widest, nil
	short := false
	for at, sum := range b.jointQuotas(r.waiter) {
		if at.width <= r.upTo.width && b.isShort(at, sum, older) {
			r.upTo, short = at, true
		}
	}
	if short {
		return
	}
	for part := range r.waiter.parts {
		k, p := keep{part: part}, b.pools[part.Pool]
		switch {
		case p.needsResource(part):
			at, placed := p.place(part, older)
			if !placed {
				continue // A slot would be some other resource's. One that suits the part is kept as soon as it is free.
			}
			k.resource = at.resource
		case p.needsWorker && p.hasSlotBeside(older):
			k.worker = p.fleet.choose(part, older, anyRoom)
		}
		r.kept = append(r.kept, k)
	}
}

// keeps yields what the joint claims among the reservations keep.
func (rs reservations) keeps(yield func(*keep) bool) {
	for i := range rs {
		for j := range rs[i].kept {
			if !yield(&rs[i].kept[j]) {
				return
			}
		}
	}
}

// slotsIn returns how many of a pool's slots are reserved.
func (rs reservations) slotsIn(p *pool) (slots int) {
	for k := range rs.keeps {
		if k.part.Pool == p.name {
			slots++
		}
	}
	return slots
}

// keepResource reports whether a resource of a pool is reserved.
func (rs reservations) keepResource(p *pool, r *resource) bool {
	for k := range rs.keeps {
		if k.resource == r.name && k.part.Pool == p.name {
			return true
		}
	}
	return false
}

// unitsOn returns how much of a worker's room joint claims keep.
func (rs reservations) unitsOn(w *workerState) (units int) {
	for k := range rs.keeps {
		if k.worker == w {
			units += k.part.Units
		}
	}
	return units
}

// keptOf returns how much joint claims keep of a limit that is a pool's slots or a worker.
func (rs reservations) keptOf(g gauge) int {
	switch {
	case g.bucket != nil, g.resource != nil:
		return 0
	case g.worker != nil:
		return rs.unitsOn(g.worker)
	}
	return rs.slotsIn(g.pool)
}

// leave reports whether some more units on a worker would leave the room that joint claims keep there.
func (rs reservations) leave(w *workerState, units int) bool {
	kept := rs.unitsOn(w)
	return kept == 0 || units <= w.room()-kept
}

// hasSlotBeside reports whether the pool has a free slot that is not reserved.
func (p *pool) hasSlotBeside(reserved reservations) bool { return p.freeSlots() > reserved.slotsIn(p) }

// yields is [reservation.yieldsTo] for waiters that may have members. Tags in two pools say little about each other, so two
// claims that have a pool in common are compared by their parts in it.
func (b *Board) yields(r reservation, fair candidate) bool {
	for part := range r.waiter.parts {
		other := b.partIn(fair.waiter, part.Pool)
		if other != nil {
			r.waiter, fair.waiter, fair.fairTag = b.partIn(r.waiter, part.Pool), other, other.FairTag
			break
		}
	}
	return r.yieldsTo(fair)
}

// waitsForSharedQuota reports whether a quota that tenants share is short for a demand, with its members.
func (b *Board) waitsForSharedQuota(d *Demand, reserved reservations) bool {
	if d.With == nil {
		return !b.hasRoom(b.levelsOf(d).shared, d, reserved)
	}
	for at, sum := range b.jointQuotas(d) {
		if at.spansTenants() && b.isShort(at, sum, reserved) {
			return true
		}
	}
	return false
}
