package state

import (
	"iter"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// grant gives free capacity to the waiters that fit. If they do not all fit the Txn, a pool's waiters can pass
// another's in the scheduler's order, but only where that cannot change who gets a quota.
func (tx *Tx) grant() {
	if tx.full {
		return
	}
	for name := range tx.behind {
		tx.stopGranting(name)
	}
	tx.closeUnserved()
	grants, half := tx.writableGrants(), tx.halfwayTo(wholeTxn)
	more := tx.grantSomeToEachPool(grants, half)
	if more {
		tx.grantInOrder(grants, half)
	}
}

// maxPausedPools bounds the search for a pool that can go on while others are paused.
const maxPausedPools = 16

// grantSomeToEachPool pauses each pool that has used half of the room it found, so that its long queue does not
// hold up another pool's short one. It reports whether there may be more to grant.
func (tx *Tx) grantSomeToEachPool(grants iter.Seq2[*Pool, schedule.Grant], half store.Size) (more bool) {
	end := wholeTxn
	if tx.othersHaveCommand(nil, PhaseAsk) {
		end = half
	}
	limits, dueBefore := map[*Pool]store.Size{}, tx.due
	var paused []*Pool
	for p, grant := range grants {
		if tx.reached(end) || len(paused) == maxPausedPools {
			more = true
			break
		}
		limit, started := limits[p]
		if !started {
			limit = tx.halfwayTo(end)
			limits[p] = limit
		}
		if tx.reached(limit) || tx.mayOvertake(&p.leases[grant.ID].demand) {
			tx.stopGranting(p.name)
			paused, more = append(paused, p), true
			continue
		}
		tx.grantTo(p, grant)
	}
	for _, p := range paused {
		p.updateScheduler()
	}
	tx.due = dueBefore
	return more
}

// grantInOrder fills the Txn with grants, or only up to half if another pool has an ask.
func (tx *Tx) grantInOrder(grants iter.Seq2[*Pool, schedule.Grant], half store.Size) {
	var asking poolSet
	for _, command := range tx.batch {
		if command != nil && command.Phase() == PhaseAsk && !tx.isBehind(command) {
			asking.add(command.Pool())
		}
	}
	leaveBehind := func(name lease.PoolName) {
		tx.stopGranting(name)
		tx.behind.add(name)
		delete(asking, name)
	}
	for p, grant := range grants {
		othersAsk := len(asking) > 1 || len(asking) == 1 && !asking[p.name]
		switch {
		case othersAsk && tx.reached(half):
			// The pools with asks stay open, because the scheduler has yet to show whether they have a grant left.
			for _, name := range slices.Collect(tx.state.board.Ready()) {
				if name == p.name || !asking[name] {
					leaveBehind(name)
				}
			}
		case tx.mayOvertake(&p.leases[grant.ID].demand):
			leaveBehind(p.name)
		default:
			tx.grantTo(p, grant)
		}
	}
}

// stopGranting closes a pool in the scheduler, for this decision only, and counts what its waiters are due.
func (tx *Tx) stopGranting(name lease.PoolName) {
	board := tx.state.board
	due := board.Due(name)
	if due == 0 {
		return
	}
	tx.due += due
	p := tx.state.byName[name]
	board.Pause(name)
	tx.onRollback(p.updateScheduler)
}

// writableGrants yields the scheduler's grants in the pools that this replica may write, until the Txn is full.
// It can be ranged over again, and then goes on.
func (tx *Tx) writableGrants() iter.Seq2[*Pool, schedule.Grant] {
	skipped := map[*Pool]int{}
	return func(yield func(*Pool, schedule.Grant) bool) {
		for grant := range tx.state.board.Grants(tx.wall) {
			l := tx.state.Lease(grant.ID)
			p := tx.state.poolOf(l)
			if l.IsFirst() && !tx.mayWriteAll(tx.state.claimOf(l)) {
				tx.leaveClaimToOtherReplica(l, grant)
			} else if !tx.mayWrite(p) {
				skipped[p]++
				tx.leaveToOtherReplica(p, l, grant, skipped[p])
			} else if tx.full || !yield(p, grant) {
				return
			}
		}
	}
}

// grantTo gives a waiter its slot. If no Txn could hold that, the waiter's pool grants nothing more.
func (tx *Tx) grantTo(p *Pool, grant schedule.Grant) {
	l := p.leases[grant.ID]
	state := lease.StateHeld
	if l.collectsOffer() {
		state = lease.StateOffered
	}
	granted := tx.Try(func() {
		if tx.state.board.Shared() {
			tx.GuardAllPools()
		}
		if l.IsFirst() {
			tx.claimAll(l, grant)
			return
		}
		tx.claim(tx.Use(p), l.ID(), l.Lease, grant.Worker, grant.Resource, state, "")
	})
	if !granted && !tx.full {
		tx.stopGranting(p.name)
	}
}

// collectsOffer reports whether a waiter has to collect its slot, as it does in a proof pool. If it has gone away, an offer can
// expire, but a held slot would need evidence.
func (l *Lease) collectsOffer() bool { return l.Reopen == lease.ReopenProof && !l.Provisioned }

// leaveToOtherReplica passes over a waiter whose pool this replica may not write. For the rest of the
// decision the scheduler counts it as an offer, so that nobody else takes its share of a quota that spans
// pools. Without such a quota, or if no replica serves the pool, the pool counts as closed instead.
// skipped is how many of the pool's waiters have been passed over, this one included.
func (tx *Tx) leaveToOtherReplica(p *Pool, l *Lease, grant schedule.Grant, skipped int) {
	board := tx.state.board
	keepShare := board.Shared() && !tx.unserved(&l.demand)
	board.RemoveWaiter(&l.demand)
	offered := l.demand
	offered.Offered = true
	if keepShare {
		board.AddHolder(&offered, grant.Worker)
	}
	board.SetPool(p.name, p.Taken()+skipped, true)
	if !keepShare {
		board.Pause(p.name)
	}
	tx.onRollback(func() {
		if keepShare {
			board.RemoveHolder(&offered, grant.Worker)
		}
		board.AddWaiter(&l.demand)
		p.updateScheduler()
	})
}
