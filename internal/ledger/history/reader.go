package history

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// maxScanned bounds the events that one page looks at, whether or not they pass its filter.
	maxScanned = 100_000
	// lastRevision is later than any other, and leaves room to add to it.
	lastRevision = math.MaxInt64 / 2
)

// position is where an event stands among the events of all pools. A cursor is a position as text.
type position struct {
	revision int64
	pool     lease.PoolName
	// index counts the events of that commit in that pool.
	index int
}

// before returns the position just before the events of a revision.
func before(revision int64) position { return position{revision: revision, index: -1} }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.revision, other.revision), cmp.Compare(p.pool, other.pool), cmp.Compare(p.index, other.index))
}

func (p position) cursor() lease.Cursor {
	return lease.Cursor(fmt.Sprintf("%d.%d.%s", p.revision, p.index, p.pool))
}

func parseCursor(cursor lease.Cursor) (position, error) {
	if cursor == "" {
		return position{}, nil
	}
	revisionText, rest, _ := strings.Cut(string(cursor), ".")
	indexText, pool, hasPool := strings.Cut(rest, ".")
	revision, revisionErr := strconv.ParseInt(revisionText, 10, 64)
	index, indexErr := strconv.Atoi(indexText)
	if !hasPool || revisionErr != nil || indexErr != nil {
		return position{}, lease.Invalid("%.160q is not the cursor of an event", cursor)
	}
	return position{revision, lease.PoolName(pool), index}, nil
}

// reader merges the event logs of the pools that a caller may see into one order.
type reader struct {
	History
	caller lease.Caller
	filter lease.Filter
	// The events that are still to be looked at lie between after and before. Reading forwards moves the one,
	// and reading backwards the other.
	after, before position
	// newest is the latest event that reading backwards has come across.
	newest position
	// spans are the revisions that can have an event which passes the filter, in order.
	spans []span
	// soughtTime is set once the reader has looked for the commits at the filter's time.
	soughtTime bool
	// scanned is the work that the present page has cost, in events.
	scanned int
	commits *merge
}

func (h History) newReader(ctx context.Context, caller lease.Caller, filter lease.Filter) (*reader, error) {
	after, cursorErr := parseCursor(filter.After)
	if err := cmp.Or(filter.Validate(), cursorErr); err != nil {
		return nil, err
	}
	if filter.Outcome != "" || filter.Reverse {
		return nil, lease.Invalid("outcome and reverse are for lists of leases, not of events")
	}
	if err := h.engine.Sync(ctx); err != nil {
		return nil, err
	}
	r := &reader{
		History: h, caller: caller, filter: filter, after: after, before: before(lastRevision),
		spans: []span{{0, lastRevision}}, commits: newMerge(h.engine),
	}
	if filter.Lease != "" {
		if err := r.narrowToLease(ctx); err != nil {
			return nil, err
		}
	}
	r.updateEnds()
	return r, nil
}

// narrowToLease limits the reader to the pool of the filter's lease, and to the revisions from its ask to its end.
func (r *reader) narrowToLease(ctx context.Context) (err error) {
	id := r.filter.Lease
	var found *record.Lease
	r.engine.View(func(s *state.State) {
		live := s.Lease(id)
		if live != nil {
			found = &live.Lease
		}
	})
	if found == nil {
		var endedAt int64
		found, endedAt, err = r.ended(ctx, id)
		if err != nil {
			return err
		}
		r.before = before(endedAt + 1)
	}
	if !r.caller.Reaches(id.Pool(), found.Scope) {
		return state.NoLease(id)
	}
	r.filter.Pool = cmp.Or(r.filter.Pool, id.Pool())
	asked := position{revision: found.Arrival / record.ArrivalsPerRevision}
	if asked.compare(r.after) > 0 {
		r.after = asked
	}
	return nil
}

// updateEnds takes the ends of all logs from the mirror at one revision. If one log ended at a later revision
// than another, the reader could pass events of that other log without having read them.
func (r *reader) updateEnds() {
	r.engine.View(func(s *state.State) {
		if r.filter.Pool != "" {
			r.updateEnd(s.Pool(r.filter.Pool))
			return
		}
		for p := range s.Pools() {
			r.updateEnd(p)
		}
	})
}

// updateEnd takes the end of one pool's log, if there is such a pool and the caller may see it.
func (r *reader) updateEnd(p *state.Pool) {
	permitted := p != nil && (p.Name() == keys.All || r.caller.ReachesPool(p.Name()))
	if !permitted {
		return
	}
	log := r.commits.logs[p.Name()]
	if log == nil {
		log = &logCursor{eventLog: eventLog{store: r.engine, pool: p.Name()}}
		r.commits.logs[p.Name()] = log
	}
	log.updateEnd(p)
	if log.next > log.end {
		// The log has become shorter, as it does when a backup is restored.
		log.skipped = 0
		r.commits.restart()
	}
}

// nextPage returns the events that follow r.after, and moves that on.
func (r *reader) nextPage(ctx context.Context) (lease.EventPage, error) {
	page := lease.EventPage{Events: []lease.Event{}}
	var budget view.Budget
	if err := r.commits.seek(ctx, max(r.after.revision, r.spans[0].from)); err != nil {
		return page, err
	}
	for r.scanned = 0; ; r.commits.skip() {
		commit, err := r.nextCommit(ctx)
		if err != nil || commit == nil || commit.revision >= r.before.revision {
			return page, err
		}
		for i := range commit.events {
			at := position{commit.revision, commit.pool, i}
			if at.compare(r.after) <= 0 {
				continue
			}
			if !r.lookAt(commit, at, &page, &budget) {
				page.Next = r.after.cursor()
				return page, nil
			}
			r.after = at
		}
	}
}

// earlierPage returns the events that come before r.before, newest first, and moves that back.
func (r *reader) earlierPage(ctx context.Context) (lease.EventPage, error) {
	page := lease.EventPage{Events: []lease.Event{}}
	var budget view.Budget
	if err := r.turnBack(ctx); err != nil {
		return page, err
	}
	for r.scanned = 0; ; r.commits.skip() {
		commit, err := r.nextCommit(ctx)
		if err != nil || commit == nil {
			return page, err
		}
		for i := range slices.Backward(commit.events) {
			at := position{commit.revision, commit.pool, i}
			if at.compare(r.before) >= 0 {
				continue
			}
			if at.compare(r.after) <= 0 {
				return page, nil
			}
			if at.compare(r.newest) > 0 {
				r.newest = at
			}
			// A full page does not look for one more event, which could be a long way back.
			if len(page.Events) == view.PageSize(r.filter) || !r.lookAt(commit, at, &page, &budget) {
				page.Next = r.before.cursor()
				return page, nil
			}
			r.before = at
		}
	}
}

// lookAt adds an event to a page if it passes the filter. It reports false if the page has to end before that event.
func (r *reader) lookAt(commit *storedCommit, at position, page *lease.EventPage, budget *view.Budget) bool {
	r.scanned++
	if r.scanned > maxScanned {
		return false
	}
	event, visible := r.visibleEvent(commit, at)
	if !visible {
		return true
	}
	fits := len(page.Events) < view.PageSize(r.filter) && budget.TakeEvent(&event)
	if fits {
		page.Events = append(page.Events, event)
	}
	return fits
}

// lastPage returns the newest events that fit a page, oldest first. It leaves the reader after the newest event,
// so that [reader.nextPage] can go on from there.
func (r *reader) lastPage(ctx context.Context) ([]lease.Event, error) {
	end := r.before
	r.newest = r.after
	page, err := r.earlierPage(ctx)
	if err != nil {
		return nil, err
	}
	r.commits.restart()
	r.commits.seekToEnds()
	r.after, r.before = r.newest, end
	slices.Reverse(page.Events)
	return page.Events, nil
}

// turnBack makes the reader go backwards from r.before.
func (r *reader) turnBack(ctx context.Context) error {
	r.commits.backward = true
	if r.before.revision >= lastRevision {
		r.commits.seekToEnds()
		return nil
	}
	return r.commits.jump(ctx, r.before.revision)
}
