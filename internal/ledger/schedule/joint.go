package schedule

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// isJoint reports whether a demand is the first of a joint claim, or a member of one.
func (d *Demand) isJoint() bool { return d.With != nil || d.Member }

// parts yields a demand, and then its members.
func (d *Demand) parts(yield func(*Demand) bool) {
	if !yield(d) {
		return
	}
	for i := range d.With {
		if !yield(&d.With[i]) {
			return
		}
	}
}

// allUnits returns the units of a demand and its members.
func (d *Demand) allUnits() int {
	units := d.Units
	for i := range d.With {
		units += d.With[i].Units
	}
	return units
}

// mayStarve reports whether a waiter needs more than one holder's end may free.
func (d *Demand) mayStarve() bool { return (d.Units > 1 || d.With != nil) && !d.Member }

// shapeOfMembers returns all that decides whether a demand's members fit, beyond what they have in common with it.
func shapeOfMembers(d *Demand) string {
	if d.With == nil {
		return ""
	}
	var words []string
	for i := range d.With {
		m := &d.With[i]
		words = append(words, string(m.Pool), strconv.Itoa(m.Units), string(m.Resource), m.Labels.String())
	}
	return strings.Join(words, "\n")
}

// isWhole reports whether all of a waiter's members wait too. If one has gone, the others can only expire.
func (b *Board) isWhole(d *Demand) bool {
	return !slices.ContainsFunc(d.With, func(m Demand) bool { return b.members[m.ID] == nil })
}

// partIn returns the waiter of a claim that is in a pool, with its own fair tag, or nil.
func (b *Board) partIn(d *Demand, pool lease.PoolName) *Demand {
	if d.Pool == pool {
		return d
	}
	for i := range d.With {
		if d.With[i].Pool == pool {
			return b.members[d.With[i].ID]
		}
	}
	return nil
}

// together returns how many of a claim's parts count against a demand's quota at a level, and their units.
func (b *Board) together(claim *Demand, at *level, d *Demand) (parts, units int) {
	for part := range claim.parts {
		if b.sameQuota(at, part, d) {
			parts, units = parts+1, units+part.Units
		}
	}
	return parts, units
}

// jointQuotas yields each level that limits a part of a claim, with a copy of that part which has the units of all the
// parts that share its quota there. The copy is valid until the next is yielded.
func (b *Board) jointQuotas(claim *Demand) func(yield func(*level, *Demand) bool) {
	return func(yield func(*level, *Demand) bool) {
		for part := range claim.parts {
			sum := *part
			sum.With = nil
			for _, at := range b.levelsOf(part).limited {
				_, sum.Units = b.together(claim, at, part)
				if !yield(at, &sum) {
					return
				}
			}
		}
	}
}

// hasPlace reports whether a pool is open, and has a slot and any worker or resource that a demand needs.
func (p *pool) hasPlace(d *Demand, reserved reservations) bool {
	if !p.isOpen() || !p.hasSlotBeside(reserved) {
		return false
	}
	_, placed := p.place(d, reserved)
	return placed
}

// membersFit reports whether the rest of a joint claim could be granted now, given that its first part could.
func (b *Board) membersFit(claim *Demand, reserved reservations) bool {
	for i := range claim.With {
		m := &claim.With[i]
		if !b.pools[m.Pool].hasPlace(m, reserved) {
			return false
		}
	}
	for at, sum := range b.jointQuotas(claim) {
		if b.isShort(at, sum, reserved) {
			return false
		}
	}
	return b.isWhole(claim)
}

// membersMayFit is false if no claim with the same members as an example fits, whoever its tenant is.
func (b *Board) membersMayFit(example *Demand, reserved reservations) bool {
	for i := range example.With {
		m := &example.With[i]
		p := b.pools[m.Pool]
		if !p.isOpen() || !p.hasSlotBeside(reserved) || (!p.needsWorker && !p.hasPlace(m, reserved)) {
			return false
		}
	}
	return true
}

// withMembers adds to the grant of a joint claim's first waiter a place for each member. It chooses a place that is not
// reserved if there is one. There may be none if a starving waiter has yielded to the claim, and the member then takes a
// reserved one.
func (b *Board) withMembers(grant Grant, claim *Demand, now time.Time) Grant {
	if claim.With == nil {
		return grant
	}
	reserved := b.reservedAgainst(claim, now)
	for i := range claim.With {
		m := &claim.With[i]
		at, placed := b.pools[m.Pool].place(m, reserved)
		if !placed {
			at, _ = b.pools[m.Pool].place(m, nil)
		}
		grant.With = append(grant.With, at.grant(m.ID))
	}
	return grant
}
