package schedule

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/lease"
)

// A budget is a level whose buckets are either empty or full. Holders do not count in them. Each has a meter instead, and once
// that shows the budget spent, the bucket is filled as if by a stuck holder. So its waiters cannot ever fit, and like all such
// waiters they reserve nothing, evict nobody and compete with nobody.
//
// Only [Board.AdvanceBudgets] reads the meters. No time passes within a decision, so its grants and endings spend nothing.
//
// Budgets go by the times of day that are stored with the leases, as usage does.

// budgetRoom is the room in a budget that is not spent. No demand or reservation comes near it.
const budgetRoom = math.MaxInt / 2

// maxClockStep is how far back the clock may be set before the sums are read again, since they lack the periods that were over.
const maxClockStep = time.Minute

// budgets is what a board keeps only while some quota of its config has a budget.
type budgets struct {
	*Spending
	// complete is set once Spending has all that was spent. Until then it has only the latest endings, and there are no meters.
	complete bool
	// now is the time that the meters were last read at, and midnight the next at which a period turns.
	now, midnight time.Time
	meters        map[*meter]struct{}
	// changed has the meters to read again. upcoming has those that time alone will take to another percentage.
	changed  []*meter
	upcoming *btree.BTreeG[*meter]
	// early has the holders that were admitted after now, by a replica whose clock is ahead. They spend nothing yet.
	early       *btree.BTreeG[*Demand]
	unannounced btree.Map[CrossingID, Crossing]
	serials     uint64
}

func newBudgets(now time.Time) *budgets {
	_, midnight := lease.PerDay.Around(now)
	return &budgets{Spending: NewSpending(now), now: now, midnight: midnight}
}

func byAdmission(a, b *Demand) bool {
	return cmp.Or(a.AdmittedAt.Compare(b.AdmittedAt), cmp.Compare(a.ID, b.ID)) < 0
}

// HasBudgets reports whether any quota has a budget.
func (b *Board) HasBudgets() bool { return b.policy.hasBudgets }

// LacksSpending reports whether the board has budgets, and needs [Board.CompleteSpending]. Until then it takes none for spent,
// so its caller must grant nothing.
func (b *Board) LacksSpending() bool {
	return b.policy.hasBudgets && (b.budgets == nil || !b.budgets.complete)
}

// AdvanceBudgets brings the budgets up to a time, and to the holders and endings that the board has been given. That can
// make waiters fit, or cease to.
//
// It reports true if it has begun to count afresh, as it does when a config first has a budget. The caller then has to read what
// was spent before, and pass that to [Board.CompleteSpending].
func (b *Board) AdvanceBudgets(now time.Time) (begun bool) {
	if !b.policy.hasBudgets {
		return false
	}
	now = now.UTC().Truncate(time.Millisecond)
	if b.budgets == nil || b.budgets.now.Sub(now) > maxClockStep {
		b.stopMeters()
		b.budgets = newBudgets(now)
		return true
	}
	bs := b.budgets
	bs.now = later(bs.now, now)
	if !bs.now.Before(bs.midnight) {
		b.stopMeters()
		_, bs.midnight = lease.PerDay.Around(bs.now)
		bs.turnTo(bs.now)
		b.startMeters()
	}
	if bs.complete {
		b.readMeters()
	}
	return false
}

// CompleteSpending adds all that was spent before [Board.AdvanceBudgets] began to count. The board keeps the argument.
func (b *Board) CompleteSpending(before *Spending) {
	bs := b.budgets
	before.absorb(bs.Spending)
	before.turnTo(bs.now)
	bs.Spending, bs.complete = before, true
	b.startMeters()
}

// AddEnded counts what leases held that have just ended.
func (b *Board) AddEnded(e Ended) {
	bs := b.budgets
	if bs == nil || e.HourlyUnitMillis == 0 {
		return
	}
	bs.AddEnded(e)
	if bs.complete {
		b.changeMeters(e.Account, func(m *meter) { m.base += e.in(m.period) })
	}
}

// NextBudgetChange returns when [Board.AdvanceBudgets] next has something to do, if no lease begins or ends before.
func (b *Board) NextBudgetChange() (at time.Time, ok bool) {
	bs := b.budgets
	if bs == nil || !bs.complete {
		return at, false
	}
	at = bs.midnight
	m, found := bs.upcoming.Min()
	if found {
		at = earlier(at, m.next)
	}
	d, found := bs.early.Min()
	if found {
		at = earlier(at, d.AdmittedAt)
	}
	return at, true
}

// stopMeters takes every meter out of its bucket, before the policy or the period changes.
func (b *Board) stopMeters() {
	bs := b.budgets
	if bs == nil {
		return
	}
	for m := range bs.meters {
		b.removeMeter(m)
	}
	bs.changed = nil
	bs.unannounced.Clear()
}

// startMeters works out every meter from the sums and the holders. In a config without budgets it drops the sums.
func (b *Board) startMeters() {
	if !b.policy.hasBudgets {
		b.budgets = nil
	}
	bs := b.budgets
	if bs == nil || !bs.complete {
		return
	}
	bs.meters, bs.upcoming, bs.early = map[*meter]struct{}{}, newTree(byNext), newTree(byAdmission)
	for _, per := range lease.BudgetPeriods() {
		for a, amount := range bs.ended[periodAround(per, bs.now)] {
			b.changeMeters(a, func(m *meter) {
				if m.per == per {
					m.base += amount
				}
			})
		}
	}
	for d := range b.holders {
		b.countRunning(d, 1)
	}
	b.readMeters()
}

// countRunning counts a holder in or out of its meters.
func (b *Board) countRunning(d *Demand, change int) {
	bs := b.budgets
	if bs == nil || !bs.complete || d.AdmittedAt.IsZero() {
		return
	}
	if change > 0 && d.AdmittedAt.After(bs.now) {
		bs.early.Set(d)
		return
	}
	_, wasEarly := bs.early.Delete(d)
	if wasEarly && change < 0 {
		return
	}
	units := change * d.Units
	b.changeMeters(Account{d.Pool, d.Tenant, d.Workspace}, func(m *meter) {
		m.units += units
		m.base -= heldBetween(units, m.since, later(d.AdmittedAt, m.since))
	})
}

// changeMeters changes the meter of each of an account's budgets, and has it read again.
func (b *Board) changeMeters(a Account, change func(*meter)) {
	d := Demand{Pool: a.Pool, Tenant: a.Tenant, Workspace: a.Workspace}
	for _, at := range b.levelsOf(&d).budgets {
		if b.quota(at, &d).limit.active == unlimited {
			continue
		}
		k := b.bucketOf(at, &d)
		if k == nil || k.meter == nil {
			k = b.addMeter(at, new(d))
		}
		change(k.meter)
		b.budgets.changed = append(b.budgets.changed, k.meter)
	}
}

func (b *Board) addMeter(at *level, example *Demand) *bucket {
	bs, k := b.budgets, b.count(at, example, usage{meters: 1})
	bs.serials++
	k.meter = &meter{bucket: k, example: example, period: periodAround(k.limit.budget.Per, bs.now), serial: bs.serials}
	bs.meters[k.meter] = struct{}{}
	return k
}

func (b *Board) removeMeter(m *meter) {
	b.setReached(m, 0)
	b.budgets.upcoming.Delete(m)
	delete(b.budgets.meters, m)
	m.bucket.meter = nil
	b.count(m.bucket.level, m.example, usage{meters: -1})
}

// readMeters reads those that have changed, or whose time has come.
func (b *Board) readMeters() {
	bs := b.budgets
	for d, found := bs.early.Min(); found && !d.AdmittedAt.After(bs.now); d, found = bs.early.Min() {
		b.countRunning(d, 1)
	}
	for _, m := range bs.changed {
		if m.bucket.meter == m {
			b.readMeter(m)
		}
	}
	bs.changed = nil
	for m, found := bs.upcoming.Min(); found && !m.next.After(bs.now); m, found = bs.upcoming.Min() {
		b.readMeter(m)
	}
}

func (b *Board) readMeter(m *meter) {
	b.step()
	bs := b.budgets
	reached, next := m.read(bs.now)
	if reached != m.reached {
		b.setReached(m, reached)
		bs.updateCrossings(m)
	}
	if m.units == 0 && m.base <= 0 {
		b.removeMeter(m)
		return
	}
	if !next.Equal(m.next) {
		bs.upcoming.Delete(m)
		m.next = next
		if !next.IsZero() {
			bs.upcoming.Set(m)
		}
	}
}

// setReached fills a meter's bucket while its budget is spent, and empties it otherwise.
func (b *Board) setReached(m *meter, percent int) {
	m.reached = percent
	filled := 0
	if percent == allSpent {
		filled = budgetRoom
	}
	change := filled - m.bucket.active
	if change != 0 {
		b.countUnits(m.bucket.level, m.example, usage{active: change, stuck: change})
	}
}

// spentUntil returns when a demand's budget at a level turns, if that is a level of budgets and the budget is spent.
func (b *Board) spentUntil(at *level, d *Demand) (turnsAt time.Time, spent bool) {
	k := b.bucketOf(at, d)
	if k == nil || k.meter == nil || k.meter.reached != allSpent {
		return turnsAt, false
	}
	return k.meter.turnsAt, true
}

// spentMessage words the verdict on a demand whose budget is spent.
func (k *bucket) spentMessage() string {
	return fmt.Sprintf("the %s's budget is spent until %s", k.meter.per, k.meter.turnsAt.Format(time.RFC3339))
}

// BudgetSpentUntil returns when the last of the spent budgets of a demand and its members turns. It is zero if none is spent.
func (b *Board) BudgetSpentUntil(d *Demand) (until time.Time) {
	for part := range d.parts {
		for _, at := range b.levelsOf(part).budgets {
			turnsAt, spent := b.spentUntil(at, part)
			if spent && turnsAt.After(until) {
				until = turnsAt
			}
		}
	}
	return until
}

// budgetUse returns how a selector's budget stands at a level of budgets. It is nil if there is none, or that is not known yet.
func (b *Board) budgetUse(at *level, name *selector, now time.Time) *lease.BudgetUse {
	l := b.quotaNamed(at, name).limit
	if l.active == unlimited || b.LacksSpending() {
		return nil
	}
	k := b.bucketNamed(at, name)
	if k == nil || k.meter == nil {
		return periodAround(l.budget.Per, b.budgets.now).use(l, 0)
	}
	return k.meter.use(l, k.meter.spentAt(later(now, b.budgets.now)))
}
