package usage

import (
	"cmp"
	"iter"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// Hour is an hour of UTC, counted from the start of 1970.
type Hour int64

const (
	// RetainedHours is how many hours' totals are kept, besides those of the current one.
	RetainedHours = Hour(lease.UsageRetention / time.Hour)

	millisPerHour = int64(time.Hour / time.Millisecond)
)

// HourOf returns the hour that a time lies in.
func HourOf(t time.Time) Hour { return Hour(t.Truncate(time.Hour).Unix() / 3600) }

// Start returns when the hour begins.
func (h Hour) Start() time.Time { return time.Unix(int64(h)*3600, 0).UTC() }

// Period is the hours from From up to, and not including, To.
type Period struct{ From, To Hour }

// Hours returns the length of the period. It is 0 if the period ends before it begins.
func (p Period) Hours() int64 { return int64(max(p.To-p.From, 0)) }

// Within returns the hours that two periods share.
func (p Period) Within(other Period) Period {
	return Period{max(p.From, other.From), min(p.To, other.To)}
}

// Account is whom usage is counted for, within a pool.
type Account struct {
	Tenant      lease.Tenant
	Workspace   lease.Workspace
	Provisioner lease.Provisioner
}

// Piece says that an account used the same amounts in each hour of a period. However long a lease is, it makes only a few.
type Piece struct {
	Account
	Period
	Hourly record.Amounts
}

// Sum returns what the piece adds up to within a period.
func (p Piece) Sum(within Period) record.Amounts {
	hours := p.Within(within).Hours()
	if hours == 0 {
		return record.Amounts{}
	}
	return p.Hourly.Times(hours)
}

// Of returns what a lease has used. One that has not ended counts up to now.
//
// The lease itself counts in the hour of its admission, and its failure in that of its end. The time that it waited
// and the time that it was held count in the hours in which they passed. Its times may come from clocks that disagree,
// so a span that ends before it begins is empty.
func Of(l *record.Lease, now time.Time) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		account := Account{l.Tenant, l.Workspace, l.Provisioner()}
		admitted, end := AdmissionOf(l), cmp.Or(l.EndedAt, now)
		more := true
		add := func(period Period, hourly record.Amounts) {
			more = more && yield(Piece{account, period, hourly})
		}
		spread(l.AskedAt, cmp.Or(admitted, end), func(period Period, millis int64) {
			add(period, record.Amounts{WaitedMillis: millis})
		})
		if admitted.IsZero() {
			return
		}
		add(hourAt(admitted), record.Amounts{Leases: 1})
		spread(admitted, end, func(period Period, millis int64) {
			add(period, record.Amounts{UnitMillis: millis * int64(l.Units)})
		})
		if l.CountedOutcome() == lease.Failure {
			add(hourAt(end), record.Amounts{Failed: 1})
		}
	}
}

// AdmissionOf returns when a lease was admitted, or zero. A holder that a repair rebuilt may have lost that time, and
// then has only that of the repair.
func AdmissionOf(l *record.Lease) time.Time {
	if l.State.Waits() || l.State == lease.StateEnded {
		return l.AdmittedAt
	}
	return cmp.Or(l.AdmittedAt, l.AskedAt)
}

func hourAt(t time.Time) Period {
	hour := HourOf(t)
	return Period{hour, hour + 1}
}

// spread cuts a span of time into its first hour, its whole hours and its last, and passes each with the milliseconds
// that the span has in every hour of it. It leaves out what had expired when the span ended, which bounds the work
// that a wrong clock can cause.
func spread(from, to time.Time, take func(period Period, millis int64)) {
	if from.IsZero() {
		return
	}
	end := to.UnixMilli()
	at := max(from.UnixMilli(), (end/millisPerHour-int64(RetainedHours))*millisPerHour, 0)
	for at < end {
		hour := at / millisPerHour
		millis, hours := min(end, (hour+1)*millisPerHour)-at, int64(1)
		if millis == millisPerHour {
			hours = (end - at) / millisPerHour
		}
		take(Period{Hour(hour), Hour(hour + hours)}, millis)
		at += millis * hours
	}
}
