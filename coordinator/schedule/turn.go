package schedule

import (
	"cmp"
	"math"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// turnStep is what one unit costs a tenant of weight 1. Half of it is still whole at the greatest weight.
	turnStep = 2_000_000
	// frontSearch bounds how many waiters are passed over in each ranking to find a pool's front.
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
	for _, rival := range b.rivalsElsewhere(d) {
		follow(rival, step/2)
	}
	follow(b.tenants[d.Tenant].line(d.Pool).lastBefore(d), step*int64(d.Units))
	return turn
}

// rivalsElsewhere lists the fronts of the other pools that a new waiter competes with for a shared
// quota: those with a free slot, and those with a hold. Without them, a pool whose queue keeps
// running empty would start again from turn 0, and win every tie.
func (b *Board) rivalsElsewhere(d *Demand) (rivals []*Demand) {
	held := b.holdsAgainst(d, d.AskedAt)
	if b.within(sharedLevels, d, nil, held) {
		return nil
	}
	seen := map[lease.PoolName]bool{d.Pool: true}
	add := func(p *pool, otherwise *Demand) {
		if !seen[p.name] {
			rival, _ := b.front(p, d)
			rivals, seen[p.name] = append(rivals, cmp.Or(rival, otherwise)), true
		}
	}
	for _, h := range held {
		if h.upTo > tenantLevel {
			add(h.pool, h.waiter)
		}
	}
	for _, p := range b.live {
		add(p, nil)
	}
	return slices.DeleteFunc(rivals, func(rival *Demand) bool { return rival == nil })
}

// front finds the waiter that a pool would serve next, of those that a new one competes with. Any
// other may keep its old turn for hours, so the first of them counts only when there is no rival.
func (b *Board) front(p *pool, newcomer *Demand) (rival, other *Demand) {
	var rivalLine, firstLine *line
	for _, r := range p.rankings {
		first, _ := r.all.Min()
		if firstLine == nil || byRank(first, firstLine) {
			firstLine = first
			other, _ = first.heads.Min()
		}
		if rivalLine != nil && !byRank(first, rivalLine) || b.lacksApart(sharedLevels, &r.least, nil, newcomer) {
			continue
		}
		if d, l := b.firstRival(r, newcomer); d != nil && (rivalLine == nil || byRank(l, rivalLine)) {
			rival, rivalLine = d, l
		}
	}
	return rival, other
}

func (b *Board) firstRival(r *ranking, newcomer *Demand) (*Demand, *line) {
	tried := 0
	for l := range r.all.Scan {
		for d := range l.heads.Scan {
			if b.viable(d, l.tenant, l.pool) && !b.waitsApart(d, l, newcomer) {
				return d, l
			}
			if tried++; tried == frontSearch {
				return nil, nil
			}
		}
	}
	return nil, nil
}

// waitsApart reports whether a viable waiter lacks something that a newcomer has no use for.
func (b *Board) waitsApart(d *Demand, l *line, newcomer *Demand) bool {
	if b.lacksApart(checkOrder, d, l.tenant, newcomer) {
		return true
	}
	if !l.pool.placed {
		return false
	}
	m := l.pool.fleet.choose(d, nil, anyRoom)
	return m.room() < d.Units && !m.serves(newcomer)
}

// lacksApart reports whether one of a waiter's quotas is short that does not bind a newcomer.
func (b *Board) lacksApart(quotas []level, d *Demand, t *tenant, newcomer *Demand) bool {
	theirs, own := hold{waiter: d, tenant: t}, b.tenants[newcomer.Tenant]
	return slices.ContainsFunc(quotas, func(at level) bool { return !theirs.shares(at, newcomer, own) && b.short(at, d, t, nil) })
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
