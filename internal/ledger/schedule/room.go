package schedule

// Room returns how many more demands like one would fit now, and how many would if every holder had ended. It leaves
// waiters, reservations and workers out of account. Both are 0 in a pool that is not open, and under a spent budget.
func (b *Board) Room(d *Demand) (now, atMost int) {
	p := b.pools[d.Pool]
	if !p.isOpen() {
		return 0, 0
	}
	now, atMost = p.freeSlots(), p.slots-p.stuck
	for _, at := range b.levelsOf(d).limited {
		q := b.quota(at, d)
		now = min(now, q.room()/d.Units)
		// A rate lets any number run at once in the end, unless it lets none start.
		if at.kind != ofRates || d.Units > q.limit.active {
			atMost = min(atMost, (q.limit.active-q.stuck)/d.Units)
		}
	}
	return max(now, 0), max(atMost, 0)
}

// Blocks reports whether a waiter lacks a slot or room in a quota, and lacks nothing but what a holder has a part of.
// A holder has no part of a rate, because its end gives none of that back.
func (b *Board) Blocks(holder, waiter *Demand) bool {
	p := b.pools[waiter.Pool]
	if !b.canEverFit(waiter, p) {
		return false
	}
	lacksRoom := !p.hasSlot()
	if lacksRoom && holder.Pool != waiter.Pool {
		return false
	}
	if p.needsResource(waiter) && p.matching(waiter).longestFree() == nil {
		if !p.holdsResourceFor(holder, waiter) {
			return false
		}
		lacksRoom = true
	}
	for _, at := range b.levelsOf(waiter).limited {
		if !b.isShort(at, waiter, nil) {
			continue
		}
		if at.kind == ofRates || !b.sameQuota(at, holder, waiter) {
			return false
		}
		lacksRoom = true
	}
	return lacksRoom
}
