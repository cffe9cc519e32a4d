package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// MaxShownVictims is the most leases that a [lease.Eviction] names.
const MaxShownVictims = 8

// An eviction stores two things in one commit: a stop notice with each victim, which names the waiter, and a binding with
// the waiter. The scheduler works out from those what is kept for the waiter, so every replica keeps the same, also after a
// restart. The binding ends when the waiter is granted or leaves, or when it can no longer be met.

// newSearch returns a search for victims in the pools that this decision may change.
func (tx *Tx) newSearch() *schedule.Search {
	return &schedule.Search{
		Now: tx.wall,
		MayEvictFor: func(name lease.PoolName) bool {
			p := tx.state.byName[name]
			return tx.mayChangeLeases(p) && !tx.reopensLater(p)
		},
		// A frozen pool's leases are left alone, since they could not start again there, and an operator is counting them.
		MayEvictIn: func(name lease.PoolName) bool {
			p := tx.state.byName[name]
			return tx.mayChangeLeases(p) && p.admits()
		},
	}
}

func (tx *Tx) mayChangeLeases(p *Pool) bool { return tx.mayWrite(p) && !tx.behind[p.name] }

// reopensLater reports whether this commit reopens a slot of a pool that only the next one can give out.
func (tx *Tx) reopensLater(p *Pool) bool {
	pool := tx.byPool[p]
	return pool != nil && len(pool.reopened) > 0 && p.reopen() == lease.ReopenProof
}

// reviewBindings looks at each bound waiter that would still not fit once its victims had gone, as when one of them has
// lapsed. It evicts more for such a waiter, or unbinds it if there are too few to evict. It comes before the grants, so
// that the room of a waiter that it unbinds is granted in the fair order.
func (tx *Tx) reviewBindings() {
	s, board := tx.state, tx.state.board
	// While nothing is admitted anywhere, a binding costs nobody anything.
	nothingAdmits := s.withheld || s.settings.Err != nil || s.all.Frozen()
	if !board.Preempts() || nothingAdmits {
		return
	}
	tx.setAsideUnserved()
	unmet := board.Unmet()
	if len(unmet) == 0 {
		return
	}
	search, end := tx.newSearch(), tx.endOfEvictions()
	unmet = slices.DeleteFunc(unmet, func(d *schedule.Demand) bool {
		return !search.MayEvictFor(d.Pool) || !s.byName[d.Pool].sound(s.Lease(d.ID))
	})
	for _, d := range unmet {
		if !board.IsUnmet(d.ID) {
			continue
		}
		eviction, possible := board.MoreVictims(d.ID, search)
		if possible && !tx.evict(eviction, end) {
			return
		}
	}
	for _, d := range slices.Backward(unmet) {
		if board.IsUnmet(d.ID) {
			tx.Try(func() { tx.unbind(s.Lease(d.ID)) })
		}
	}
}

// setAsideUnserved takes the bound waiters of pools that no replica serves off the board, for this decision only. They would
// otherwise keep their room for ever.
func (tx *Tx) setAsideUnserved() {
	board := tx.state.board
	for _, d := range board.Bound() {
		if tx.unserved(d) {
			board.RemoveWaiter(d)
			tx.onRollback(func() { board.AddWaiter(d) })
		}
	}
}

// preempt makes room for the waiters that may evict. It waits for a decision in which every grant was made.
func (tx *Tx) preempt() {
	if !tx.state.board.Preempts() || tx.in.PutOffEvictions || tx.full || tx.due > 0 {
		return
	}
	search, end, found := tx.newSearch(), tx.endOfEvictions(), false
	for eviction := range tx.state.board.Evictions(search) {
		found = true
		if !tx.evict(eviction, end) {
			break
		}
	}
	if !found {
		tx.proposal.FruitlessSteps = search.Steps
	}
}

// endOfEvictions returns the size at which evictions leave the rest of the Txn to the asks.
func (tx *Tx) endOfEvictions() store.Size {
	if tx.othersHaveCommand(nil, PhaseAsk) {
		return tx.halfwayTo(wholeTxn)
	}
	return wholeTxn
}

// evict binds a waiter and stops its victims, and reports whether all of that fitted before the Txn reached a size. The
// binding goes with the first victim. If others are left out, the next decision finds it unmet, and chooses again.
func (tx *Tx) evict(eviction schedule.Eviction, end store.Size) bool {
	waiter := tx.state.Lease(eviction.Waiter)
	withBinding := min(len(eviction.Victims), 1)
	first, rest := eviction.Victims[:withBinding], eviction.Victims[withBinding:]
	fitted := tx.Try(func() {
		if tx.state.board.Shared() {
			tx.GuardAllPools() // The choice rests on what the tenants use in every pool.
		}
		tx.bind(waiter, eviction)
		for _, id := range first {
			tx.stopVictim(id, waiter)
		}
	})
	for _, id := range rest {
		if !fitted || tx.reached(end) {
			return false
		}
		fitted = tx.Try(func() { tx.stopVictim(id, waiter) })
	}
	return fitted && !tx.reached(end)
}

func (tx *Tx) bind(waiter *Lease, eviction schedule.Eviction) {
	pool, r := tx.Use(tx.state.poolOf(waiter)), waiter.Lease
	reason := tx.state.board.Explain(&waiter.demand, tx.wall).Reason
	r.Binding = &record.Binding{Evicted: len(eviction.Victims) > 0, Worker: eviction.Worker, Resource: eviction.Resource}
	note := "enough room is on its way"
	if r.Binding.Evicted {
		note = "it evicts " + enum.Abridge(eviction.Victims, MaxShownVictims)
	}
	l := tx.PutLease(pool, waiter.ID(), r)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventRoomBound, Reason: reason, Note: note})
}

func (tx *Tx) unbind(waiter *Lease) {
	if tx.state.board.Shared() {
		tx.GuardAllPools()
	}
	pool, r := tx.Use(tx.state.poolOf(waiter)), waiter.Lease
	r.Binding = nil
	l := tx.PutLease(pool, waiter.ID(), r)
	tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventRoomUnbound, Reason: tx.state.board.Explain(&l.demand, tx.wall).Reason})
}

// stopVictim gives a victim its notice. That names nothing of the waiter's where the victim's tenant can see it.
func (tx *Tx) stopVictim(id lease.ID, waiter *Lease) {
	pool := tx.Use(tx.state.byName[id.Pool()])
	victim := pool.leases[id]
	notice := record.Stop{
		Reason: lease.ReasonPreempted, Grace: pool.preemption().GraceOrDefault(), For: waiter.ID(),
		Note: "its tenant is above its guarantee, and another needs its own back",
	}
	switch {
	case victim.Stop != nil:
		// It was revoked with a longer grace. It is only hurried, so that nobody takes it for a job to run again.
		notice.Reason, notice.Note = victim.Stop.Reason, ""
		notice.Grace = min(notice.Grace, victim.Stop.Grace) // Another victim of its joint claim may have passed on a shorter one.
	case victim.Tenant == waiter.Tenant:
		notice.Note = "a request of its own tenant has a higher priority"
	}
	if victim.Runner != nil {
		notice.Grace = 0 // It has no job to wind up. The notice waits for its registration to be removed instead.
	}
	tx.Stop(pool, victim, notice, "")
}

// explainEviction adds to a bound waiter's info whom it evicts. The message names only leases of the waiter's own pool and
// scope, because everybody who may see the waiter is shown it.
func (s *State) explainEviction(l *Lease, info *lease.Info, caller lease.Caller, now time.Time) {
	victims, bound := s.board.Victims(l.ID())
	if !bound {
		return
	}
	shown := &lease.Eviction{}
	var named []lease.ID
	var grace lease.Duration
	for _, id := range victims {
		p, victim := s.byName[id.Pool()], s.Lease(id)
		if caller.Reaches(p.name, victim.Scope) && len(shown.Victims) < MaxShownVictims {
			shown.Victims = append(shown.Victims, id)
		}
		if p.name == l.demand.Pool && victim.Scope == l.Scope && len(named) < MaxShownVictims {
			named = append(named, id)
		}
		if victim.InGrace() {
			grace, shown.In = max(grace, victim.Stop.Grace), max(shown.In, p.graceLeft(victim, now))
		}
	}
	shown.More = len(shown.Victims) < len(victims)
	info.Evicting = shown
	info.Message += "; " + describeEviction(named, len(named) < len(victims), grace)
}

// describeEviction gives the whole grace, so that the message stays the same while that runs.
func describeEviction(named []lease.ID, others bool, grace lease.Duration) string {
	whom := enum.List(named)
	switch {
	case whom == "" && !others:
		return "room is on its way, and is bound to it"
	case whom == "":
		whom = "other work"
	case others:
		whom += " and other work"
	}
	if grace == 0 {
		return fmt.Sprintf("it is evicting %s, whose grace is over", whom)
	}
	return fmt.Sprintf("it is evicting %s, with a grace of %s", whom, grace)
}

// reclaim makes room for the waiters within their guarantees, before the grants give borrowers any of what those need.
// It does nothing while a pool is behind, since that pool's waiters may be due the same room.
func (tx *Tx) reclaim() {
	if !tx.state.board.Preempts() || tx.in.PutOffEvictions || tx.full || len(tx.behind) > 0 {
		return
	}
	search, end := tx.newSearch(), tx.endOfEvictions()
	for eviction := range tx.state.board.Reclaims(search) {
		if !tx.evict(eviction, end) {
			return
		}
	}
}
