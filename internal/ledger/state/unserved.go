package state

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
)

// closeUnserved keeps the scheduler from reserving shared capacity for a large request in a pool that no replica
// serves, where it would never be granted. It marks such pools as closed, for this decision only.
func (tx *Tx) closeUnserved() {
	board := tx.state.board
	if !board.Shared() {
		return
	}
	// Closing one pool can pass a tenant's reservation on to its request in another.
	for {
		starving := board.Starving(tx.wall)
		i := slices.IndexFunc(starving, tx.unserved)
		if i < 0 {
			return
		}
		p := tx.state.byName[starving[i].Pool]
		board.SetPool(p.name, p.Taken(), false)
		tx.onRollback(p.updateScheduler)
	}
}

// unserved reports whether no replica seems to serve a waiter's pool: this one may not write it, and no other
// has withdrawn the waiter although its ttl has run out.
func (tx *Tx) unserved(waiter *schedule.Demand) bool {
	p := tx.state.byName[waiter.Pool]
	return !tx.mayWrite(p) && p.timers.overdue(ttlOf(waiter.ID), tx.in.Now)
}
