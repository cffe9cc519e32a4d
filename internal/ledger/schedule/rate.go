package schedule

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// A rate is a level whose buckets count the units that were admitted within its window, and those on offer, which
// can be admitted at any moment. The times here are all on one clock, which is the caller's own.

// admission is a lease that became held at a time.
type admission struct {
	demand *Demand
	at     time.Time
}

// windowEntry is an admission in one bucket, which it leaves at a time.
type windowEntry struct {
	admission
	bucket *bucket
	until  time.Time
}

func byUntil(a, b windowEntry) bool {
	return cmp.Or(a.until.Compare(b.until), cmp.Compare(a.demand.ID, b.demand.ID), cmp.Compare(a.bucket.level.index, b.bucket.level.index)) < 0
}

// Window returns the longest window of the rates that a demand counts against, or 0 if there is none.
func (b *Board) Window(d *Demand) (longest time.Duration) {
	for _, at := range b.levelsOf(d).rates {
		longest = max(longest, b.quota(at, d).limit.window)
	}
	return longest
}

// AddAdmission counts a lease against its rates, from a time until each window has passed. The lease may end sooner.
func (b *Board) AddAdmission(d *Demand, admitted time.Time) {
	for _, at := range b.levelsOf(d).rates {
		window := b.quota(at, d).limit.window
		if window == 0 {
			continue
		}
		k := b.countUnits(at, d, usage{active: d.Units})
		if k.window == nil {
			k.window = newTree(byUntil)
		}
		entry := windowEntry{admission{d, admitted}, k, admitted.Add(window)}
		k.window.Set(entry)
		earlier, repeated := b.windows.Set(entry)
		if repeated {
			b.countUnits(at, d, usage{active: -earlier.demand.Units})
		}
	}
}

// RemoveAdmission undoes [Board.AddAdmission].
func (b *Board) RemoveAdmission(d *Demand, admitted time.Time) {
	for _, at := range b.levelsOf(d).rates {
		k := b.bucketOf(at, d)
		if k != nil {
			b.leaveWindow(windowEntry{admission{d, admitted}, k, admitted.Add(k.limit.window)})
		}
	}
}

func (b *Board) leaveWindow(entry windowEntry) {
	_, found := b.windows.Delete(entry)
	if found {
		entry.bucket.window.Delete(entry)
		b.countUnits(entry.bucket.level, entry.demand, usage{active: -entry.demand.Units})
	}
}

// AdvanceWindows stops counting the admissions whose window has passed. That can make waiters fit.
func (b *Board) AdvanceWindows(now time.Time) {
	for {
		first, found := b.windows.Min()
		if !found || first.until.After(now) {
			return
		}
		b.leaveWindow(first)
	}
}

// NextAdvance returns the first time after now at which an admission leaves a window.
func (b *Board) NextAdvance(now time.Time) (at time.Time, ok bool) {
	if b.windows.Len() == 0 {
		return at, false
	}
	soonest := windowEntry{admission{demand: &Demand{}}, &bucket{level: &level{}}, now.Add(1)}
	b.windows.Ascend(soonest, func(next windowEntry) bool {
		at, ok = next.until, true
		return false
	})
	return at, ok
}

// takeAdmissions takes every admission off the board, and returns each once.
func (b *Board) takeAdmissions() []admission {
	taken := map[admission]struct{}{}
	for _, entry := range b.windows.Items() {
		taken[entry.admission] = struct{}{}
		b.leaveWindow(entry)
	}
	return slices.Collect(maps.Keys(taken))
}

// RateWait returns the least time for which a waiter's rates will hold it back. Of the other waiters it counts only
// those that are certain to go first: its tenant's that are ahead of it and ask for the same.
func (b *Board) RateWait(d *Demand, now time.Time) (wait time.Duration) {
	for _, at := range b.levelsOf(d).rates {
		k := b.bucketOf(at, d)
		if k != nil && k.limit.window > 0 && d.Units <= k.limit.active {
			ahead := 0
			if !d.Member { // The members ahead of one may belong to claims that wait for other pools.
				ahead = countAhead(b.queueOf(d).subqueues[b.shapeOf(d)].waiters, d)
			}
			// What is left of the rate when no more of these fit is of no use to them.
			perWindow := k.limit.active / d.Units
			wait = max(wait, k.timeToGrant(ahead/perWindow*k.limit.active+(ahead%perWindow+1)*d.Units, now))
		}
	}
	return wait
}

// timeToGrant returns how long it takes a rate's bucket to grant some units, if each is granted as soon as it can be.
// Each of the rate's units comes free again a window after it was granted.
func (k *bucket) timeToGrant(units int, now time.Time) time.Duration {
	rate, window := k.limit.active, k.limit.window
	windows, rest := (units-1)/rate, (units-1)%rate+1
	windows = min(windows, int(math.MaxInt64/window)-2)
	return time.Duration(windows)*window + k.timeToFree(rest-k.room(), now)
}

// timeToFree returns how long it is until some more units have left the window.
func (k *bucket) timeToFree(units int, now time.Time) time.Duration {
	if units <= 0 {
		return 0
	}
	if k.window != nil {
		for entry := range k.window.Scan {
			units -= entry.demand.Units
			if units <= 0 {
				return max(entry.until.Sub(now), 0)
			}
		}
	}
	// The rest is on offer, and its window has yet to begin.
	return k.limit.window
}
