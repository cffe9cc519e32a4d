package schedule

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/leasehold-dev/leasehold/lease"
)

func byArrival(a, b *Demand) bool {
	if a.Arrival != b.Arrival {
		return a.Arrival < b.Arrival
	}
	return a.ID < b.ID
}

// byPriority is the order within a tenant.
func byPriority(a, b *Demand) bool {
	if a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	return byArrival(a, b)
}

func byTurn(a, b *Demand) bool {
	if a.Turn != b.Turn {
		return a.Turn < b.Turn
	}
	return byArrival(a, b)
}

// byAge drops monotonic readings, which only the replica that took the request would have.
func byAge(a, b *Demand) bool {
	if c := a.AskedAt.Round(0).Compare(b.AskedAt); c != 0 {
		return c < 0
	}
	return byArrival(a, b)
}

// rank is the order between tenants, each with the waiter that it puts forward.
type rank struct {
	used, weight uint64
	// turn repeats the waiter's, which saves most comparisons a trip to memory.
	turn   int64
	waiter *Demand
}

func (t *tenant) rank(d *Demand) rank {
	if d == nil {
		return rank{}
	}
	return rank{used: uint64(max(t.active, 0)), weight: uint64(max(t.limit.weight, 1)), turn: d.Turn, waiter: d}
}

// before compares used/weight exactly. The cross products can need more than 64 bits.
func (r rank) before(other rank) bool {
	high, low := bits.Mul64(r.used, other.weight)
	otherHigh, otherLow := bits.Mul64(other.used, r.weight)
	switch {
	case high != otherHigh:
		return high < otherHigh
	case low != otherLow:
		return low < otherLow
	case r.turn != other.turn:
		return r.turn < other.turn
	}
	return byArrival(r.waiter, other.waiter)
}

func byRank(a, b *line) bool {
	if a.blocked != b.blocked {
		return b.blocked
	}
	return a.rank.before(b.rank)
}

const (
	// turnStep is what one unit costs a tenant of weight 1. Half of it is still whole at the greatest weight.
	turnStep = 2_000_000
	// frontSearch bounds how many waiters that cannot fit are passed over to find a pool's front.
	frontSearch = 32
)

// Turn returns the tag to store on a new waiter, which breaks ties between equal tenants.
//
// It lies a step, in proportion to units over weight, after the tenant's waiter that will be just
// ahead. It also lies at least half a unit's step after the front of the pool: a tenant that starts
// to wait goes early, but a stream of such tenants moves the front and so cannot keep the rest out.
func (b *Board) Turn(d *Demand) int64 {
	step := max(turnStep/int64(b.policy.tenant(d.Tenant).weight), 2)
	turn := int64(0)
	if front := b.front(d.Pool); front != nil {
		turn = advance(front.Turn, step/2)
	}
	if l := b.tenants[d.Tenant].line(d.Pool); l != nil {
		l.waiters.Descend(&Demand{Priority: d.Priority, Arrival: math.MaxInt64}, func(ahead *Demand) bool {
			turn = max(turn, advance(ahead.Turn, step*int64(d.Units)))
			return false
		})
	}
	return turn
}

func advance(turn, step int64) int64 { return min(turn, math.MaxInt64-step) + step }

// front finds the waiter that a pool would serve next. One that cannot fit keeps its old turn for
// as long as it waits, so it counts only when there is no other.
func (b *Board) front(name lease.PoolName) *Demand {
	p := b.pools[name]
	if p == nil {
		return nil
	}
	var first *Demand
	tried := 0
	for l := range p.ranked.Scan {
		for d := range l.heads.Scan {
			if b.viable(d, l.tenant, p) {
				return d
			}
			first = cmp.Or(first, d)
			if tried++; tried == frontSearch {
				return first
			}
		}
	}
	return first
}
