package schedule

import (
	"maps"
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/lease"
)

// unitMillis is units times milliseconds. It is exact up to more than the largest budget, and beyond that it cannot wrap.
type unitMillis float64

const unitHour = unitMillis(time.Hour / time.Millisecond)

func heldBetween(units int, from, to time.Time) unitMillis {
	return unitMillis(units) * unitMillis(to.UnixMilli()-from.UnixMilli())
}

// Account is all that a budget can select leases by.
type Account struct {
	Pool      lease.PoolName
	Tenant    lease.Tenant
	Workspace lease.Workspace
}

// period is one day, week or month.
type period struct {
	per            lease.BudgetPeriod
	since, turnsAt time.Time
}

func periodAround(per lease.BudgetPeriod, t time.Time) period {
	since, turnsAt := per.Around(t)
	return period{per, since, turnsAt}
}

// Spending is what a board cannot tell from its holders: what the ended leases have spent, and which crossings are announced.
// It has the sums for every kind of period, so that it serves any config's budgets.
type Spending struct {
	// periods has the current one of each kind, and the next, in which a replica whose clock is ahead may end a lease.
	periods   []period
	ended     map[period]map[Account]unitMillis
	announced btree.Set[CrossingID]
}

// NewSpending returns one in which nothing is spent.
func NewSpending(now time.Time) *Spending {
	s := &Spending{ended: map[period]map[Account]unitMillis{}}
	s.turnTo(now)
	return s
}

// turnTo forgets the periods that are over.
func (s *Spending) turnTo(now time.Time) {
	s.periods = nil
	for _, per := range lease.BudgetPeriods() {
		current := periodAround(per, now)
		s.periods = append(s.periods, current, periodAround(per, current.turnsAt))
	}
	maps.DeleteFunc(s.ended, func(p period, _ map[Account]unitMillis) bool { return !p.turnsAt.After(now) })
}

// Span returns the times between which spending counts.
func (s *Spending) Span() (since, until time.Time) {
	since = s.periods[0].since
	for _, p := range s.periods {
		since, until = earlier(since, p.since), later(until, p.turnsAt)
	}
	return since, until
}

// Ended is what an account's ended leases held in each of some whole hours, as usage counts it.
type Ended struct {
	Account
	From, To         time.Time
	HourlyUnitMillis int64
}

// in returns the part that lies in a period.
func (e Ended) in(p period) unitMillis {
	hours := earlier(e.To, p.turnsAt).Sub(later(e.From, p.since)) / time.Hour
	return unitMillis(max(hours, 0)) * unitMillis(e.HourlyUnitMillis)
}

// AddEnded counts what ended leases held.
func (s *Spending) AddEnded(e Ended) {
	for _, p := range s.periods {
		s.add(p, e.Account, e.in(p))
	}
}

// AddAnnounced notes a crossing whose event is stored.
func (s *Spending) AddAnnounced(id CrossingID) { s.announced.Insert(id) }

func (s *Spending) add(p period, a Account, amount unitMillis) {
	if amount <= 0 {
		return
	}
	if s.ended[p] == nil {
		s.ended[p] = map[Account]unitMillis{}
	}
	s.ended[p][a] += amount
}

// absorb adds all that another has.
func (s *Spending) absorb(other *Spending) {
	for p, accounts := range other.ended {
		for a, amount := range accounts {
			s.add(p, a, amount)
		}
	}
	for id := range other.announced.Scan {
		s.announced.Insert(id)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
