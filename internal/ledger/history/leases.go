package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// maxLiveSteps bounds the steps of a [view.LiveSearch] for one page. They get through the longest queue of a pool.
	maxLiveSteps = 128
	// minRead is how many ended leases a page reads, at least, before it gives up looking for one that passes its filter.
	minRead = 1024
)

// A search for a job lists live leases, then ended ones by name, and then those of format 1. Its cursor says which of
// the three it has come to. That of a live lease starts with a digit.
const (
	amongNames   = "n."
	amongFormat1 = "o."
)

// Leases returns a page of the leases that pass a filter, in the order that [lease.Filter] describes.
func (h History) Leases(ctx context.Context, caller lease.Caller, filter lease.Filter, now func() time.Time) (lease.LeasePage, error) {
	onlyEnded := filter.State == lease.StateEnded || filter.Outcome != ""
	onlyLive := filter.State != "" && filter.State != lease.StateEnded
	switch {
	case onlyLive && filter.Outcome != "":
		return lease.LeasePage{}, lease.Invalid("outcome selects ended leases, so it does not go with state %s", filter.State)
	case filter.Reverse && (!onlyEnded || filter.Job != ""):
		return lease.LeasePage{}, lease.Invalid("reverse needs state ended or an outcome, and does not go with a job, whose leases are listed by name")
	case onlyEnded && filter.Job == "":
		return h.EndedLeases(ctx, caller, filter)
	}
	if err := cmp.Or(filter.Validate(), h.engine.Sync(ctx)); err != nil {
		return lease.LeasePage{}, err
	}
	list := &leaseList{History: h, caller: caller, filter: filter, page: view.NewLeasePage(filter)}
	if filter.Job == "" || onlyLive {
		err := list.addLive(filter.After, now)
		return list.page.LeasePage, err
	}
	err := list.addJobs(ctx, onlyEnded, now)
	return list.page.LeasePage, err
}

// EndedLeases returns a page of ended leases, in the order that they ended or its reverse. It finds them by the events of their endings.
func (h History) EndedLeases(ctx context.Context, caller lease.Caller, filter lease.Filter) (lease.LeasePage, error) {
	if err := filter.Validate(); err != nil {
		return lease.LeasePage{}, err
	}
	list := &leaseList{History: h, caller: caller, filter: filter, page: view.NewLeasePage(filter)}
	endings, err := list.readerOfEndings(ctx, filter.After, filter.Reverse)
	if err != nil {
		return lease.LeasePage{}, err
	}
	var events lease.EventPage
	switch {
	case filter.Reverse:
		events, err = endings.earlierPage(ctx)
	case filter.Latest:
		events.Events, err = endings.lastPage(ctx)
	default:
		events, err = endings.nextPage(ctx)
	}
	if err == nil {
		err = list.addEndings(ctx, events, filter.After)
	}
	return list.page.LeasePage, err
}

// leaseList fills one page of leases. Each method that adds some sets the page's Next if it has left any out.
type leaseList struct {
	History
	caller lease.Caller
	filter lease.Filter
	page   *view.LeasePage
}

// addJobs adds the leases of the filter's job, from the part of the search that its cursor has come to.
func (l *leaseList) addJobs(ctx context.Context, onlyEnded bool, now func() time.Time) error {
	text := string(l.filter.After)
	name, atNames := strings.CutPrefix(text, amongNames)
	ending, atFormat1 := strings.CutPrefix(text, amongFormat1)
	switch {
	case atFormat1:
		return l.addFormat1(ctx, lease.Cursor(ending))
	case !atNames && onlyEnded && text != "":
		return badSearchCursor(l.filter.After)
	case !atNames && !onlyEnded:
		if err := l.addLive(l.filter.After, now); err != nil || l.page.Next != "" {
			return err
		}
		name = ""
		defer l.dropEndedMeanwhile(len(l.page.Leases))
	}
	if err := l.addByName(ctx, name); err != nil || l.page.Next != "" {
		return err
	}
	return l.addFormat1(ctx, "")
}

func badSearchCursor(cursor lease.Cursor) error {
	return lease.Invalid("%.160q is not the cursor of a search for a job", cursor)
}

// dropEndedMeanwhile removes those of the page's first leases that were live when they were added, and have been added again since.
func (l *leaseList) dropEndedMeanwhile(live int) {
	ended := map[lease.ID]bool{}
	for i := range l.page.Leases[live:] {
		ended[l.page.Leases[live+i].ID] = true
	}
	l.page.Leases = slices.DeleteFunc(l.page.Leases, func(info lease.Info) bool { return info.State != lease.StateEnded && ended[info.ID] })
}

func (l *leaseList) addLive(cursor lease.Cursor, now func() time.Time) error {
	after, err := view.ParseCursor(cursor)
	if err != nil {
		return err
	}
	search := &view.LiveSearch{Caller: l.caller, Filter: l.filter, After: after}
	if l.searchLive(search, func(s *state.State, found *state.Lease) bool { return l.page.AddLive(s, found, l.caller, now()) }) {
		l.page.Next = search.Next()
	}
	return nil
}

// searchLive offers live leases to take, and reports whether it has left any out. Commits go on between its steps.
func (h History) searchLive(search *view.LiveSearch, take func(*state.State, *state.Lease) bool) (more bool) {
	done := false
	for step := 0; step < maxLiveSteps && !done; step++ {
		h.engine.View(func(s *state.State) { done = search.Continue(s, func(l *state.Lease) bool { return take(s, l) }) })
	}
	return !done || search.Refused
}

func (l *leaseList) addByName(ctx context.Context, cursor string) error {
	after, err := l.parseNameCursor(ctx, cursor)
	if err != nil {
		return err
	}
	search := l.newNameSearch(l.caller, l.filter, after)
	more, err := search.run(ctx, func(id lease.ID, r *record.Lease, _ int64) bool {
		inTime := view.MatchesTime(l.filter, r.EndedAt)
		onWorker := l.filter.Worker == "" || l.filter.Worker == r.Worker
		return !inTime || !onWorker || l.offer(id, r)
	})
	if !more || err != nil {
		return err
	}
	cursor, err = search.cursor(ctx)
	l.page.Next = lease.Cursor(amongNames + cursor)
	return err
}

// addFormat1 adds ended leases of format 1, the last to end first. Their keys do not name their jobs, so it reads the
// events of the commits that can have ended one.
func (l *leaseList) addFormat1(ctx context.Context, cursor lease.Cursor) error {
	endings, err := l.readerOfEndings(ctx, cursor, true)
	if err != nil {
		return err
	}
	endings.narrowToFormat1()
	events, err := endings.earlierPage(ctx)
	if err != nil {
		return err
	}
	events.Events = slices.DeleteFunc(events.Events, func(e lease.Event) bool { return record.FormatOf(e.Lease) != record.Format1 })
	// The page may be full already, so the cursor of the start must not be empty.
	err = l.addEndings(ctx, events, cmp.Or(cursor, before(lastRevision).cursor()))
	if l.page.Next != "" {
		l.page.Next = amongFormat1 + l.page.Next
	}
	return err
}

// readerOfEndings returns a reader of the endings that pass the filter, which starts at a cursor.
func (l *leaseList) readerOfEndings(ctx context.Context, cursor lease.Cursor, backward bool) (*reader, error) {
	filter := l.filter
	filter.State, filter.After = lease.StateEnded, cursor
	if filter.Outcome != "" {
		// An event does not have the outcome, so a page may need many more endings than it has room for.
		filter.Limit = max(view.PageSize(filter), minRead)
	}
	filter.Outcome, filter.Reverse = "", false
	if !backward {
		return l.newReader(ctx, l.caller, filter)
	}
	start, err := parseCursor(cursor)
	if err != nil {
		return nil, err
	}
	filter.After = ""
	r, err := l.newReader(ctx, l.caller, filter)
	if err == nil && cursor != "" && start.compare(r.before) < 0 {
		r.before = start
	}
	return r, err
}

// addEndings adds the leases that some events ended. start is the cursor that the events follow.
func (l *leaseList) addEndings(ctx context.Context, endings lease.EventPage, start lease.Cursor) error {
	last := start
	for events := range slices.Chunk(endings.Events, store.MaxReads) {
		wanted := make([]keys.Key, len(events))
		for i := range events {
			wanted[i] = record.EndedKey(events[i].Pool, &events[i])
		}
		reply, err := l.engine.Get(ctx, wanted...)
		if err != nil {
			return err
		}
		for i, entry := range reply.Entries {
			r := state.DecodeEnded(events[i].Lease, entry)
			if r != nil && !l.offer(events[i].Lease, r) {
				l.page.Next = last
				return nil
			}
			last = events[i].Cursor
		}
	}
	l.page.Next = endings.Next
	return nil
}

// offer adds an ended lease if it has the filter's outcome. It reports false if the page has no room for it.
func (l *leaseList) offer(id lease.ID, r *record.Lease) bool {
	wanted := l.filter.Outcome == "" || l.filter.Outcome == r.CountedOutcome()
	return !wanted || l.page.AddEnded(id, r, l.caller)
}

// narrowToFormat1 ends each log with the last commit in which a lease of format 1 may have ended.
func (r *reader) narrowToFormat1() {
	for _, log := range r.commits.logs {
		log.end = min(log.end, log.format1Until+1)
	}
}
