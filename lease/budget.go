package lease

import "time"

// BudgetPeriod is how often a budget starts afresh. Each period begins at midnight UTC.
type BudgetPeriod string

// The periods. A week begins on Monday.
const (
	PerDay   BudgetPeriod = "day"
	PerWeek  BudgetPeriod = "week"
	PerMonth BudgetPeriod = "month"
)

// BudgetPeriods lists the periods, shortest first.
func BudgetPeriods() []BudgetPeriod { return []BudgetPeriod{PerDay, PerWeek, PerMonth} }

// Around returns when the period that has a time began, and when it turns.
func (p BudgetPeriod) Around(t time.Time) (since, turnsAt time.Time) {
	year, month, day := t.UTC().Date()
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	switch p {
	case PerMonth:
		since = midnight.AddDate(0, 0, 1-day)
		return since, since.AddDate(0, 1, 0)
	case PerWeek:
		daysSinceMonday := (int(midnight.Weekday()) + 6) % 7
		since = midnight.AddDate(0, 0, -daysSinceMonday)
		return since, since.AddDate(0, 0, 7)
	default:
		return midnight, midnight.AddDate(0, 0, 1)
	}
}

// BudgetUse is how much of a quota's budget is spent in its current period.
type BudgetUse struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// UnitHours is the limit.
	UnitHours float64 `json:"unit_hours"`
	// Spent is the unit-hours used so far, with the running leases up to now. Those go on running, so it can pass the limit.
	Spent float64 `json:"spent"`
	// Per is how often the budget starts afresh.
	Per BudgetPeriod `json:"per"`
	// Since is when the period began.
	Since time.Time `json:"since"`
	// TurnsAt is when the next period begins, with nothing spent.
	TurnsAt time.Time `json:"turns_at"`
}
