package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// upkeepGroup is how many pools do their upkeep side by side. Each costs three guards, so with more, little
// of a Txn would be left for the work.
const upkeepGroup = 8

// upkeep does the work that no command asks for: it takes back the offers of frozen pools, and fires the
// timers that have run out. Every replica does this, and the first to commit wins.
func (tx *Tx) upkeep() {
	pools := tx.poolsForUpkeep()
	var unfinished poolSet
	for _, p := range pools {
		unfinished.add(p.name)
	}
	half, pastHalf := tx.halfwayTo(wholeTxn), false
	for p, step := range tx.interleaveUpkeep(pools) {
		if step == nil {
			delete(unfinished, p.name)
			continue
		}
		if !pastHalf && tx.reached(half) {
			pastHalf = true
			if tx.othersHaveCommand(unfinished, PhaseAsk) || tx.othersMayGrant(unfinished) {
				break
			}
		}
		tx.Try(step)
		if tx.full {
			break
		}
	}
	tx.leaveBehind(unfinished)
}

// poolsForUpkeep returns the pools that may have upkeep to do. Those that the Txn guards already come first,
// and then those that were written longest ago, so that pools which do not fit one commit take turns.
func (tx *Tx) poolsForUpkeep() []*Pool {
	var pools []*Pool
	for first := range tx.state.firstTimers.Scan {
		if first.at.After(tx.in.Now) {
			break
		}
		pools = append(pools, first.pool)
	}
	for p := range tx.state.offering {
		if p.Frozen() {
			pools = append(pools, p)
		}
	}
	pools = slices.DeleteFunc(pools, func(p *Pool) bool { return tx.behind[p.name] || !tx.mayWrite(p) })
	turn := func(p *Pool) int64 {
		if tx.byPool[p] != nil {
			return 0
		}
		return p.headRevision
	}
	slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Or(cmp.Compare(turn(a), turn(b)), comparePools(a, b)) })
	return slices.Compact(pools)
}

// interleaveUpkeep yields one step of each pool of a group in turn, and a nil step when a pool has no more.
// The next group begins when the last is done.
func (tx *Tx) interleaveUpkeep(pools []*Pool) iter.Seq2[*Pool, func()] {
	return func(yield func(*Pool, func()) bool) {
		for group := range slices.Chunk(pools, upkeepGroup) {
			cursors := make([]*upkeepCursor, len(group))
			for i, p := range group {
				cursors[i] = newUpkeepCursor(p)
			}
			for len(cursors) > 0 {
				c := cursors[0]
				cursors = cursors[1:]
				step := tx.nextUpkeep(c)
				if !yield(c.pool, step) {
					return
				}
				if step != nil {
					cursors = append(cursors, c)
				}
			}
		}
	}
}

// upkeepCursor is how far a decision has come in a pool's upkeep.
type upkeepCursor struct {
	pool *Pool
	// offers are those still to take back, and lastTimer is the last that was looked at.
	offers    []lease.ID
	lastTimer timer
}

func newUpkeepCursor(p *Pool) *upkeepCursor {
	c := &upkeepCursor{pool: p}
	if p.Frozen() {
		c.offers = p.offers.Keys()
	}
	return c
}

// nextUpkeep returns a pool's next step, or nil if it has none.
func (tx *Tx) nextUpkeep(c *upkeepCursor) (step func()) {
	p := c.pool
	for len(c.offers) > 0 {
		l := p.leases[c.offers[0]]
		c.offers = c.offers[1:]
		if l == nil || l.State != lease.StateOffered || !p.sound(l) {
			continue // It may have gone with another of its joint claim.
		}
		offers := tx.state.offersOf(l)
		if tx.mayWriteAll(offers) {
			return func() { tx.returnOffers(offers) }
		}
	}
	p.timers.queue.Ascend(c.lastTimer, func(t timer) bool {
		if t.at.After(tx.in.Now) {
			return false
		}
		if t != c.lastTimer {
			c.lastTimer, step = t, tx.timerStep(p, t.timerID)
		}
		return step == nil
	})
	return step
}

// timerStep returns what to do about a timer that has run out, or nil if that is nothing. It checks the lease or
// worker again, because a command of this batch may have changed it.
func (tx *Tx) timerStep(p *Pool, id timerID) func() {
	pool, used := tx.byPool[p]
	if used && pool.restarted[id] {
		return nil
	}
	switch id.kind {
	case leaseTTL:
		l, ok := p.leases[lease.ID(id.name)]
		if ok && l.expires() && p.sound(l) {
			return func() { tx.expire(tx.Use(p), l) }
		}
	case runStart:
		l, ok := p.leases[lease.ID(id.name)]
		if ok && l.awaitsStart() {
			return func() { tx.neverStarted(tx.Use(p), l) }
		}
	case stopGrace:
		l, ok := p.leases[lease.ID(id.name)]
		if ok && l.InGrace() && p.mayEndGrace(l) {
			return func() { tx.endGrace(tx.Use(p), l) }
		}
	case workerHeartbeat:
		return func() { tx.silence(tx.Use(p), lease.WorkerID(id.name)) }
	case circuitCooldown:
		worker, tenant := id.circuit()
		return func() { tx.coolDown(tx.Use(p), worker, tenant) }
	case cleanerTTL:
		return tx.cleanerStep(p, lease.ResourceName(id.name))
	case rateAges:
		return func() { tx.touchHead(tx.Use(p)) }
	case minRun, timerKinds:
	}
	return nil
}

// expire ends a lease that was not renewed. A holder in a proof pool only lapses: its worker may still
// run, so it keeps its slot.
func (tx *Tx) expire(pool *PoolTx, l *Lease) {
	switch {
	case l.State.Waits():
		tx.End(pool, l, Ending{Kind: lease.EventWithdrawn, Reason: lease.ReasonExpired})
	case l.Provisioned:
		tx.callOffUnrenewed(pool, l)
	case l.Reopen == lease.ReopenRelease:
		tx.End(pool, l, Ending{Kind: lease.EventExpired, Reason: lease.ReasonExpired})
	default:
		r := l.Lease
		r.State = lease.StateLapsed
		l = tx.PutLease(pool, l.ID(), r)
		tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventLapsed})
	}
}
