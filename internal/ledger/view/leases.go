package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Lease returns what a caller may see of a live lease. A waiter has its current reason and position.
func Lease(s *state.State, l *state.Lease, caller lease.Caller, now time.Time) lease.Info {
	return s.Explain(l, l.InfoFor(l.ID(), caller), caller, now)
}

// Cursor marks a lease in the list of live leases, which is in order of arrival. The zero value comes before all.
type Cursor struct{ place state.Place }

// ParseCursor reads the Next of a page that [Leases] returned. An empty one is the start of the list.
func ParseCursor(text lease.Cursor) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	number, id, _ := strings.Cut(string(text), "~")
	arrival, err := strconv.ParseInt(number, 10, 64)
	if err != nil || lease.ID(id).Pool() == "" {
		return Cursor{}, lease.Invalid("%.160q is not the cursor of a page of leases", text)
	}
	return Cursor{state.Place{Arrival: arrival, ID: lease.ID(id)}}, nil
}

func cursorAt(p state.Place) lease.Cursor { return lease.Cursor(fmt.Sprintf("%d~%s", p.Arrival, p.ID)) }

// LeasePage builds a page of leases. It ends at the filter's limit, or earlier if its leases are large.
type LeasePage struct {
	lease.LeasePage
	size   int
	budget Budget
}

// NewLeasePage returns an empty page.
func NewLeasePage(filter lease.Filter) *LeasePage {
	return &LeasePage{LeasePage: lease.LeasePage{Leases: []lease.Info{}}, size: PageSize(filter)}
}

// takeRoom reports whether the page has room for a lease, and if so counts its bytes.
func (p *LeasePage) takeRoom(id lease.ID, r *record.Lease) bool {
	return len(p.Leases) < p.size && p.budget.TakeLease(id, r)
}

// AddLive adds a live lease, and reports false if there is no room for it.
func (p *LeasePage) AddLive(s *state.State, l *state.Lease, caller lease.Caller, now time.Time) bool {
	fits := p.takeRoom(l.ID(), &l.Lease)
	if fits {
		p.Leases = append(p.Leases, ShortenMembers(Lease(s, l, caller, now)))
	}
	return fits
}

// AddEnded adds an ended lease, and reports false if there is no room for it.
func (p *LeasePage) AddEnded(id lease.ID, r *record.Lease, caller lease.Caller) bool {
	fits := p.takeRoom(id, r)
	if fits {
		p.Leases = append(p.Leases, r.InfoFor(id, caller))
	}
	return fits
}

// LiveSearch goes through the live leases that a caller may see and a filter lets pass, in order of arrival. The
// state's indexes know nothing of jobs and times, so it looks at each lease of the filter's scope for those, in steps.
type LiveSearch struct {
	Caller lease.Caller
	Filter lease.Filter
	// After is the last lease that was taken or passed over.
	After Cursor
	// Refused is set once take has refused a lease.
	Refused bool
}

// Continue offers leases to take, from where the last call ended, and reports whether the search is done: none is left,
// or take refused one. A lease keeps its place for life, so the state may change between two calls.
func (l *LiveSearch) Continue(s *state.State, take func(*state.Lease) bool) (done bool) {
	passedOver := 0
	for found := range selectLeases(l.Caller, l.Filter, liveStates).byArrival(VisiblePools(s, l.Caller, l.Filter.Pool), l.After.place) {
		switch {
		case passedOver == maxSearchSteps:
			return false
		case !MatchesJob(l.Filter, found.Job) || !MatchesTime(l.Filter, found.AskedAt):
			passedOver++
		case !take(found):
			l.Refused = true
			return true
		}
		l.After.place = found.Place()
	}
	return true
}

// Next returns the cursor from which another search goes on.
func (l *LiveSearch) Next() lease.Cursor { return cursorAt(l.After.place) }

// Leases returns the page of live leases that follows a cursor, as far as one step of a [LiveSearch] gets.
func Leases(s *state.State, caller lease.Caller, filter lease.Filter, after Cursor, now time.Time) lease.LeasePage {
	page, search := NewLeasePage(filter), LiveSearch{Caller: caller, Filter: filter, After: after}
	done := search.Continue(s, func(l *state.Lease) bool { return page.AddLive(s, l, caller, now) })
	if !done || search.Refused {
		page.Next = search.Next()
	}
	return page.LeasePage
}

// listed reports whether the caller may see a lease, and the filter lets it pass.
func listed(p *state.Pool, l *state.Lease, caller lease.Caller, filter lease.Filter) bool {
	return caller.Reaches(p.Name(), l.Scope) && Matches(filter, p.Name(), l.Scope, l.Worker, l.State)
}
