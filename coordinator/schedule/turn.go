package schedule

import (
	"cmp"
	"math"
)

const (
	// turnStep is what one unit costs a tenant of weight 1. Half of it is still whole at the greatest weight.
	turnStep = 2_000_000
	// frontSearch bounds how many waiters are passed over to find a pool's front.
	frontSearch = 32
)

// Turn returns the tag to store on a new waiter, which breaks ties between equal tenants.
//
// It lies a step, in proportion to units over weight, after the tenant's waiter that will be just
// ahead. It also lies at least half a unit's step after the front of the pool: a tenant that starts
// to wait goes early, but a stream of such tenants moves the front and so cannot keep the rest out.
// While a quota that tenants share is short, the same goes for the front of each pool that waits for it.
func (b *Board) Turn(d *Demand) int64 {
	step := max(turnStep/int64(b.policy.tenant(d.Tenant).weight), 2)
	turn := int64(0)
	follow := func(ahead *Demand, by int64) {
		if ahead != nil {
			turn = max(turn, min(ahead.Turn, math.MaxInt64-by)+by)
		}
	}
	if p := b.pools[d.Pool]; p != nil {
		follow(cmp.Or(b.front(p, d)), step/2)
	}
	for _, p := range b.rivalPools(d) {
		rival, _ := b.front(p, d)
		follow(rival, step/2)
	}
	follow(b.tenants[d.Tenant].line(d.Pool).lastBefore(d), step*int64(d.Units))
	return turn
}

// rivalPools lists the pools whose waiters a new one may compete with for a shared quota. Without
// them, a pool whose queue keeps running empty would start again from turn 0, and win every tie.
func (b *Board) rivalPools(d *Demand) []*pool {
	alone := len(b.live) == 0 || len(b.live) == 1 && b.live[0].name == d.Pool
	if alone || b.within(sharedLevels, d, nil, b.holdsAgainst(d, d.AskedAt)) {
		return nil
	}
	return b.live
}

// front finds the waiter that a pool would serve next, of those that a new one competes with. Any
// other may keep its old turn for hours, so the first of them counts only when there is no rival.
func (b *Board) front(p *pool, newcomer *Demand) (rival, other *Demand) {
	tried := 0
	for l := range p.ranked.Scan {
		for d := range l.heads.Scan {
			if b.viable(d, l.tenant, p) && !b.waitsApart(d, l, newcomer) {
				return d, nil
			}
			other = cmp.Or(other, d)
			if tried++; tried == frontSearch {
				return nil, other
			}
		}
	}
	return nil, other
}

// waitsApart reports whether a viable waiter lacks something that a newcomer has no use for.
func (b *Board) waitsApart(d *Demand, l *line, newcomer *Demand) bool {
	theirs := hold{waiter: d, tenant: l.tenant}
	for _, at := range checkOrder {
		if !theirs.shares(at, newcomer, b.tenants[newcomer.Tenant]) && b.short(at, d, l.tenant, nil) {
			return true
		}
	}
	if !l.pool.placed {
		return false
	}
	m := l.pool.fleet.choose(d, nil, anyRoom)
	return m.room() < d.Units && !m.serves(newcomer)
}

// lastBefore finds the waiter that will be just ahead of a new one. The line may be nil.
func (l *line) lastBefore(d *Demand) (ahead *Demand) {
	if l != nil {
		l.waiters.Descend(&Demand{Priority: d.Priority, Arrival: math.MaxInt64}, func(last *Demand) bool {
			ahead = last
			return false
		})
	}
	return ahead
}
