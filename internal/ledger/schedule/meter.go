package schedule

import (
	"cmp"
	"math"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// The percentages of a budget at which it leaves an event.
const (
	nearlySpent = 80
	allSpent    = 100
)

// meter is what one bucket has spent of its budget in a period. That grows in a straight line until a lease begins or ends,
// so nothing has to be counted as time passes, and the time at which it reaches any amount is known.
type meter struct {
	bucket *bucket
	// example is some demand that counts against the bucket.
	example *Demand
	period
	// units is the slope of the line, which is what the running leases hold. base is its height at the start of the period.
	units int
	base  unitMillis
	// reached is the highest percentage that it had reached when it was last read, or 0.
	reached int
	// next is when it reaches the following one. It is zero unless the meter is in [budgets.upcoming].
	next time.Time
	// serial tells apart the meters that have the same next. It changes no answer.
	serial uint64
}

func byNext(a, b *meter) bool {
	return cmp.Or(a.next.Compare(b.next), cmp.Compare(a.serial, b.serial)) < 0
}

func (m *meter) spentAt(t time.Time) unitMillis {
	return m.base + heldBetween(m.units, m.since, earlier(t, m.turnsAt))
}

// amountAt returns a percentage of the budget.
func (m *meter) amountAt(percent int) unitMillis {
	whole := math.Round(m.bucket.limit.budget.UnitHours * float64(unitHour))
	return unitMillis(math.Ceil(whole * float64(percent) / 100))
}

// read returns the highest percentage that is reached at a time. If the meter will reach another in its period, it says when.
func (m *meter) read(now time.Time) (reached int, next time.Time) {
	spent := m.spentAt(now)
	for _, percent := range [...]int{nearlySpent, allSpent} {
		amount := m.amountAt(percent)
		if spent >= amount {
			reached = percent
			continue
		}
		if m.spentAt(m.turnsAt) >= amount && m.units > 0 {
			milliseconds := math.Ceil(float64(amount-spent) / float64(m.units))
			next = now.Add(time.Duration(milliseconds) * time.Millisecond)
		}
		break
	}
	return reached, next
}

// use returns a budget as callers see it.
func (p period) use(l *limit, spent unitMillis) *lease.BudgetUse {
	return &lease.BudgetUse{UnitHours: l.budget.UnitHours, Spent: float64(spent / unitHour), Per: p.per, Since: p.since, TurnsAt: p.turnsAt}
}
