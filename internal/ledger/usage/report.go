package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

const hoursPerDay = 24

// Report adds pieces up into the rows that a query asks for.
type Report struct {
	step lease.UsageStep
	// asked is the query's period, and kept is the part of it that has not expired.
	asked, kept Period
	by          struct{ tenant, workspace, pool, provisioner bool }
	rows        map[rowKey]record.Amounts
}

type rowKey struct {
	Account
	pool  lease.PoolName
	start Hour
}

// NewReport returns an empty report for a query that is valid.
func NewReport(query lease.UsageQuery, now time.Time) *Report {
	r := &Report{step: query.Step, asked: periodOf(query, now), rows: map[rowKey]record.Amounts{}}
	// No clock is as far ahead as the upper bound. It keeps the hours within what a key can name.
	r.kept = r.asked.Within(Period{FirstRetained(now), HourOf(now) + RetainedHours})
	by := query.Dimensions()
	r.by.tenant, r.by.workspace = slices.Contains(by, lease.ByTenant), slices.Contains(by, lease.ByWorkspace)
	r.by.pool, r.by.provisioner = slices.Contains(by, lease.ByPool), slices.Contains(by, lease.ByProvisioner)
	return r
}

// FirstRetained returns the first hour whose totals have not expired.
func FirstRetained(now time.Time) Hour { return HourOf(now) - RetainedHours }

func periodOf(query lease.UsageQuery, now time.Time) Period {
	last := HourOf(now)
	if !query.Until.IsZero() {
		last = HourOf(query.Until.Add(-time.Nanosecond))
	}
	year, month, _ := last.Start().Date()
	first := HourOf(cmp.Or(query.Since, time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)))
	return Period{writable(first), writable(max(first, last+1))}
}

// writable returns the nearest hour that an answer can name. A timestamp in JSON has a year of four digits.
func writable(hour Hour) Hour {
	startOf := func(year int) Hour { return HourOf(time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)) }
	return min(max(hour, startOf(0)), startOf(10_000)-1)
}

// Period returns the hours that the report counts.
func (r *Report) Period() Period { return r.kept }

// Add adds what a piece has within the period.
func (r *Report) Add(pool lease.PoolName, piece Piece) {
	key := rowKey{pool: onlyIf(r.by.pool, pool), Account: Account{
		onlyIf(r.by.tenant, piece.Tenant), onlyIf(r.by.workspace, piece.Workspace), onlyIf(r.by.provisioner, piece.Provisioner),
	}}
	piece.Period = piece.Within(r.kept)
	for piece.Hours() > 0 && !r.TooLong() {
		step := r.stepAt(piece.From)
		key.start = step.From
		r.rows[key] = r.rows[key].Plus(piece.Sum(step))
		piece.From = step.To
	}
}

func onlyIf[T any](wanted bool, value T) (result T) {
	if wanted {
		return value
	}
	return result
}

// stepAt returns the step that an hour lies in.
func (r *Report) stepAt(hour Hour) Period {
	switch r.step {
	case lease.StepHour:
		return Period{hour, hour + 1}
	case lease.StepDay:
		midnight := hour - hour%hoursPerDay
		return Period{midnight, midnight + hoursPerDay}
	default:
		return r.asked
	}
}

// TooLong reports whether there are more rows than an answer may have.
func (r *Report) TooLong() bool { return len(r.rows) > lease.MaxUsageRows }

// Usage returns the answer, or refuses one that is too long.
func (r *Report) Usage() (lease.Usage, error) {
	if r.TooLong() {
		return lease.Usage{}, lease.Invalid("the answer has more than the limit of %d rows; ask for a shorter period, a longer step, "+
			"less to split by, or one pool or tenant", lease.MaxUsageRows)
	}
	rows := make([]lease.UsageRow, 0, len(r.rows))
	for key, sum := range r.rows {
		rows = append(rows, lease.UsageRow{
			Tenant: key.Tenant, Workspace: key.Workspace, Pool: key.pool, Provisioner: key.Provisioner, Start: key.start.Start(),
			Leases: sum.Leases, Failed: sum.Failed, Refused: sum.Refused,
			UnitSeconds: float64(sum.UnitMillis) / 1000, WaitedSeconds: float64(sum.WaitedMillis) / 1000,
		})
	}
	slices.SortFunc(rows, func(a, b lease.UsageRow) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Workspace, b.Workspace),
			cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Provisioner, b.Provisioner))
	})
	return lease.Usage{Since: r.asked.From.Start(), Until: r.asked.To.Start(), Rows: rows}, nil
}
