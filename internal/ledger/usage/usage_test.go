package usage_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

var noon = time.Date(2030, time.March, 10, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

// byHour returns what a lease has used in each hour, counted from noon.
func byHour(l record.Lease, now time.Time) map[int]record.Amounts {
	hours := map[int]record.Amounts{}
	for piece := range usage.Of(&l, now) {
		for hour := piece.From; hour < piece.To; hour++ {
			n := int(hour - usage.HourOf(noon))
			hours[n] = hours[n].Plus(piece.Hourly)
		}
	}
	return hours
}

func TestEachFigureCountsInItsOwnHour(t *testing.T) {
	const m = 60_000
	type hours = map[int]record.Amounts
	for name, c := range map[string]struct {
		lease record.Lease
		want  hours
	}{
		"waits, runs and fails": {
			record.Lease{State: lease.StateEnded, AskedAt: minute(-10), AdmittedAt: minute(5), EndedAt: minute(130), Outcome: lease.Failure},
			hours{-1: {WaitedMillis: 10 * m}, 0: {Leases: 1, WaitedMillis: 5 * m, UnitMillis: 110 * m}, 1: {UnitMillis: 120 * m}, 2: {Failed: 1, UnitMillis: 20 * m}},
		},
		"gives up, which is no lease and no failure": {
			record.Lease{State: lease.StateEnded, AskedAt: minute(0), EndedAt: minute(60), Outcome: lease.Failure}, hours{0: {WaitedMillis: 60 * m}},
		},
		"expires": {
			record.Lease{State: lease.StateEnded, Reason: lease.ReasonExpired, AskedAt: minute(0), AdmittedAt: minute(0), EndedAt: minute(1)},
			hours{0: {Leases: 1, Failed: 1, UnitMillis: 2 * m}},
		},
		"is still offered": {record.Lease{State: lease.StateOffered, AskedAt: minute(20)}, hours{0: {WaitedMillis: 10 * m}}},
		"has lapsed": {
			record.Lease{State: lease.StateLapsed, AskedAt: minute(20), AdmittedAt: minute(20)}, hours{0: {Leases: 1, UnitMillis: 20 * m}},
		},
		"was rebuilt without its admission": {record.Lease{State: lease.StateFailed, AskedAt: minute(25)}, hours{0: {Leases: 1, UnitMillis: 10 * m}}},
		"is a stand-in with no times":       {record.Lease{State: lease.StateFailed}, hours{}},
		"has times from clocks that disagree": {
			record.Lease{State: lease.StateEnded, AskedAt: minute(20), AdmittedAt: minute(10), EndedAt: minute(-5)}, hours{0: {Leases: 1}},
		},
	} {
		c.lease.Units = 2
		assert.Equal(t, c.want, byHour(c.lease, minute(30)), name)
	}
}

func TestTheHoursOfALeaseAddUpToItsLength(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	span := func() time.Duration {
		longest := []time.Duration{time.Second, time.Hour, 30 * time.Hour, 4000 * time.Hour}[dice.IntN(4)]
		return time.Duration(dice.Int64N(int64(longest))).Truncate([]time.Duration{time.Millisecond, time.Hour}[dice.IntN(2)])
	}
	for range 2000 {
		asked, waited, held, units := noon.Add(span()), span(), span(), 1+dice.IntN(lease.MaxUnits)
		l := record.Lease{State: lease.StateEnded, Work: record.Work{Units: units}, AskedAt: asked, AdmittedAt: asked.Add(waited), EndedAt: asked.Add(waited + held)}
		pieces := slices.Collect(usage.Of(&l, noon))
		require.LessOrEqual(t, len(pieces), 7)
		var sum record.Amounts
		for _, piece := range pieces {
			require.LessOrEqual(t, piece.Hourly.WaitedMillis, time.Hour.Milliseconds())
			sum = sum.Plus(piece.Sum(piece.Period))
		}
		require.Equal(t, record.Amounts{Leases: 1, UnitMillis: held.Milliseconds() * int64(units), WaitedMillis: waited.Milliseconds()}, sum)
	}
}

func TestAWrongClockCannotMakeALeaseOfCenturies(t *testing.T) {
	l := record.Lease{State: lease.StateEnded, Work: record.Work{Units: 1}, AskedAt: noon, AdmittedAt: noon, EndedAt: noon.AddDate(200, 0, 0)}
	assert.Len(t, byHour(l, noon), int(usage.RetainedHours)+1)
}

func TestFiguresDoNotOverflow(t *testing.T) {
	large := record.Amounts{UnitMillis: math.MaxInt64 / 3}
	assert.EqualValues(t, math.MaxInt64, large.Times(4).UnitMillis)
	assert.EqualValues(t, math.MaxInt64, large.Times(2).Plus(large.Times(2)).UnitMillis)
}

func TestAReportsPeriod(t *testing.T) {
	date := func(month time.Month, day, hour int) time.Time {
		return time.Date(2030, month, day, hour, 0, 0, 0, time.UTC)
	}
	for name, c := range map[string]struct {
		query        lease.UsageQuery
		since, until time.Time
	}{
		"the month so far":    {lease.UsageQuery{}, date(3, 1, 0), date(3, 10, 13)},
		"widened to hours":    {lease.UsageQuery{Since: minute(-61), Until: minute(-59)}, date(3, 10, 10), date(3, 10, 12)},
		"the month before":    {lease.UsageQuery{Until: date(3, 1, 0)}, date(2, 1, 0), date(3, 1, 0)},
		"still in the future": {lease.UsageQuery{Since: date(5, 1, 0)}, date(5, 1, 0), date(5, 1, 0)},
	} {
		got, err := usage.NewReport(c.query, minute(30).In(time.FixedZone("east", 14*3600))).Usage()
		require.NoError(t, err)
		assert.Equal(t, lease.Usage{Since: c.since, Until: c.until, Rows: []lease.UsageRow{}}, got, name)
	}
}

func TestAReportCutsAPieceIntoItsSteps(t *testing.T) {
	first := usage.HourOf(noon)
	piece := usage.Piece{
		Account: usage.Account{Tenant: "acme", Workspace: "web", Provisioner: "spot"},
		Period:  usage.Period{From: first, To: first + 48}, Hourly: record.Amounts{UnitMillis: 1500},
	}
	by := []lease.Dimension{lease.ByProvisioner, lease.ByWorkspace}
	report := usage.NewReport(lease.UsageQuery{By: by, Step: lease.StepDay, Since: minute(120), Until: minute(24 * 60)}, noon.AddDate(0, 0, 5))
	report.Add("ci", piece)
	report.Add("gpu", piece)
	got, err := report.Usage()
	require.NoError(t, err)
	assert.Equal(t, []lease.UsageRow{
		{Workspace: "web", Provisioner: "spot", Start: minute(-12 * 60), UnitSeconds: 30},
		{Workspace: "web", Provisioner: "spot", Start: minute(12 * 60), UnitSeconds: 36},
	}, got.Rows)
}

func TestAReportWithTooManyRowsIsRefused(t *testing.T) {
	report := usage.NewReport(lease.UsageQuery{Step: lease.StepHour, Since: noon.AddDate(-1, 0, 0)}, noon)
	for _, pool := range []lease.PoolName{"a", "b", "c"} {
		report.Add(pool, usage.Piece{Period: report.Period(), Hourly: record.Amounts{Leases: 1}})
	}
	_, err := report.Usage()
	require.ErrorIs(t, err, lease.ErrInvalid)
	assert.ErrorContains(t, err, "limit of 20000 rows")
}

func TestEndlessWorkspacesCostOnlyTheirTenantsRefusalsTheirNames(t *testing.T) {
	var unsaved usage.Unsaved
	for n := range 60_000 {
		unsaved.AddRefusal("ci", lease.Scope{Tenant: "noisy", Workspace: lease.Workspace(fmt.Sprint(n))}, noon)
	}
	unsaved.AddRefusal("ci", lease.Scope{Tenant: "quiet", Workspace: "web"}, noon)
	pieces, refused := unsaved.Take("ci"), map[string]int64{}
	assert.Less(t, len(pieces), 300)
	for _, piece := range pieces {
		refused[string(piece.Tenant)] += piece.Hourly.Refused
		refused[string(piece.Workspace)] += piece.Hourly.Refused
	}
	assert.Equal(t, []int64{60_000, 1, 1}, []int64{refused["noisy"], refused["quiet"], refused["web"]})
	assert.False(t, unsaved.Has("ci"))

	for n := range 60_000 {
		unsaved.AddRefusal("ci", lease.Scope{Tenant: lease.Tenant(fmt.Sprint(n)), Workspace: "web"}, noon)
	}
	assert.Len(t, unsaved.Of("ci"), 50_000)
}

func TestAJournalIsBoundedAndHasNoGap(t *testing.T) {
	var journal usage.Journal
	for n := range int64(1000) {
		journal.Add(usage.Commit{Number: n + 1, Pieces: make([]usage.Piece, 200)}, minute(int(n)))
	}
	assert.Less(t, len(journal.Commits()), 500)
	assert.Equal(t, 1000*time.Minute, journal.Lag(minute(1000)), "what it dropped is still not counted")
	journal.DropThrough(998)
	assert.Equal(t, 2*time.Minute, journal.Lag(minute(1000)))
	journal.Add(usage.Commit{Number: 1002}, noon)
	assert.Equal(t, []usage.Commit{{Number: 1002}}, journal.Commits())
}
