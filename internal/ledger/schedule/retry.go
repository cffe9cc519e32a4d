package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// maxRetryLooks bounds the subqueues that one refusal looks at for each rate. Any others are left out, so the answer errs early.
const maxRetryLooks = 256

// RetryAfter returns how long it is until a new request's rates have room for it, after the waiters that will take their
// room first. It is 0 if no rate holds the request back.
func (b *Board) RetryAfter(d *Demand, now time.Time) (wait time.Duration) {
	rates := b.levelsOf(d).rates
	if len(rates) == 0 {
		return 0
	}
	reserved := b.reservedAgainst(d, now)
	for _, at := range rates {
		k := b.bucketOf(at, d)
		if k != nil && b.isShort(at, d, reserved) {
			wait = max(wait, k.timeToGrant(b.unitsAhead(k, d)+d.Units, now))
		}
	}
	return wait
}

// unitsAhead returns how many units of a rate go to waiters before a new request gets any, if no lease ends meanwhile.
// Counting all who wait would let one tenant's backlog, stuck on its own quota, send the others away for hours.
func (b *Board) unitsAhead(rate *bucket, d *Demand) int {
	if rate.queued == 0 {
		return 0
	}
	// A pool that is not ready grants nothing. If it is the request's own, its waiters still go first once it does.
	pools := []lease.PoolName{d.Pool}
	var uncovered []lease.PoolName
	for _, name := range slices.Sorted(b.Ready()) {
		switch {
		case name == d.Pool:
		case rate.level.covers(name):
			pools = append(pools, name)
		case len(b.members) > 0:
			uncovered = append(uncovered, name) // A joint claim there may have a member under the rate.
		}
	}
	ahead := forecast{Board: b, request: d, units: map[*bucket]int{}, slots: map[*pool]int{}}
	looks := 0
	for _, name := range append(pools, uncovered...) {
		for q := range b.queuesOf(name, rate.name.tenant) {
			for front := range q.fronts.Scan {
				if looks == maxRetryLooks {
					return ahead.units[rate]
				}
				looks++
				// A member counts with its first lease. The rate's room leaves out what is kept for a bound waiter already.
				underRate, _ := b.together(front, rate.level, d)
				if underRate > 0 && !front.Member && b.bindingOf(front.ID) == nil {
					ahead.add(q.subqueues[b.shapeOf(front)])
				}
			}
		}
	}
	return ahead.units[rate]
}

// forecast is what the waiters that go before a request will take of each quota and pool.
type forecast struct {
	*Board
	request *Demand
	units   map[*bucket]int
	slots   map[*pool]int
}

// add counts as many of a subqueue's waiters as have room, each with its members. Only the limits that the request does
// not count against cap that number. At a limit that it shares with them, it has to wait behind all of them anyway.
func (f *forecast) add(sub *subqueue) {
	claim, count := sub.front, sub.waiters.Len()
	if !f.isWhole(claim) {
		return
	}
	for part := range claim.parts {
		count = min(count, f.placesFor(part))
	}
	for at, sum := range f.jointQuotas(claim) {
		k := f.bucketOf(at, sum)
		switch {
		case k == nil || k.limit.active == unlimited:
		case sum.Units > k.limit.active:
			return
		case !f.sameQuota(at, sum, f.request):
			count = min(count, max(k.room()-f.units[k], 0)/sum.Units)
		}
	}
	for part := range claim.parts {
		f.slots[f.pools[part.Pool]] += count
		for _, at := range f.levelsOf(part).limited {
			f.units[f.bucketOf(at, part)] += count * part.Units
		}
	}
}

// placesFor returns at most how many demands like one its pool can still take.
func (f *forecast) placesFor(d *Demand) int {
	p, places := f.pools[d.Pool], math.MaxInt
	_, placed := p.place(d, nil)
	switch {
	case !placed:
		return 0
	case p.needsResource(d):
		places = p.matching(d).counts.Free
	}
	switch {
	case p.name == f.request.Pool:
		return places
	case !p.isOpen():
		return 0
	}
	return min(places, max(p.freeSlots()-f.slots[p], 0))
}
