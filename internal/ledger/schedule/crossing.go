package schedule

import (
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// CrossingID names one percentage of one bucket's budget, for one period and one limit. It starts with the day on which that
// period turns, so the oldest sort first.
type CrossingID string

// Crossing is a budget that has reached 80% or 100%. It is announced by an event.
type Crossing struct {
	ID CrossingID
	// Kind is that of its event.
	Kind lease.EventKind
	// Tenant and Workspace are empty if the budget spans those.
	Tenant    lease.Tenant
	Workspace lease.Workspace
	// Quota is the selector of the config's entry, and Budget how it stood. They must not be changed.
	Quota  *lease.Selector
	Budget *lease.BudgetUse
}

func (m *meter) crossingID(percent int) CrossingID {
	at, name := m.bucket.level, m.bucket.name
	// A digest keeps the id short, however many pools there are.
	whose := lease.DigestOf(fmt.Appendf(nil, "%s/%s/%t/%s", name.tenant, name.workspace, at.named.has(tenantField), at.poolList))
	limit := strconv.FormatFloat(m.bucket.limit.budget.UnitHours, 'f', -1, 64)
	// 080 sorts before 100, so the events come in that order.
	return CrossingID(fmt.Sprintf("%s/%s/%.24s/%s/%03d", m.turnsAt.Format(time.DateOnly), m.per, whose, limit, percent))
}

// updateCrossings has to be called after a change to what a meter has reached.
func (bs *budgets) updateCrossings(m *meter) {
	for percent, kind := range map[int]lease.EventKind{nearlySpent: lease.EventBudgetNearlySpent, allSpent: lease.EventBudgetSpent} {
		id, k := m.crossingID(percent), m.bucket
		if m.reached < percent || bs.announced.Contains(id) {
			bs.unannounced.Delete(id)
			continue
		}
		bs.unannounced.Set(id, Crossing{id, kind, k.name.tenant, k.name.workspace, k.limit.entry, m.use(k.limit, m.spentAt(bs.now))})
	}
}

// Unannounced yields the crossings whose events are not stored, as of the last [Board.AdvanceBudgets].
func (b *Board) Unannounced() iter.Seq[Crossing] {
	return func(yield func(Crossing) bool) {
		if b.budgets != nil {
			b.budgets.unannounced.Scan(func(_ CrossingID, c Crossing) bool { return yield(c) })
		}
	}
}

// SetAnnounced records that a crossing's event is stored, or that the record of that is gone.
func (b *Board) SetAnnounced(id CrossingID, announced bool) {
	switch {
	case b.budgets == nil:
	case announced:
		b.budgets.AddAnnounced(id)
		b.budgets.unannounced.Delete(id)
	default:
		b.budgets.announced.Delete(id)
	}
}

// OldCrossings yields the announced crossings that need no record any more. Their periods turned at least a day ago, which
// leaves room for a replica whose clock is behind.
func (b *Board) OldCrossings() iter.Seq[CrossingID] {
	return func(yield func(CrossingID) bool) {
		if b.budgets == nil || b.budgets.announced.Len() == 0 {
			return
		}
		today := CrossingID(b.budgets.now.Format(time.DateOnly))
		b.budgets.announced.Scan(func(id CrossingID) bool { return id < today && yield(id) })
	}
}
