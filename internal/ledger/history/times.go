package history

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/store"
)

// clockSlack is how far the replicas' clocks may differ before a filter by time can miss an event. A commit has the time
// of the replica that made it, so a log is in order of time only to within that. A reader starts that much
// before the filter's time, and goes on for that much after it.
const clockSlack = time.Minute

// maxProbes is how many commits of one log a step of [timeSearch] reads, if there are few logs.
const maxProbes = 7

// placeInTime reports whether the reader has reached the filter's time with a commit, and whether it has passed it.
func (r *reader) placeInTime(commit *storedCommit) (reached, passed bool) {
	known := !commit.at.IsZero()
	early := known && !r.filter.Since.IsZero() && commit.at.Before(r.filter.Since.Add(-clockSlack))
	late := known && !r.filter.Until.IsZero() && !commit.at.Before(r.filter.Until.Add(clockSlack))
	if r.commits.backward {
		return !late, early
	}
	return !early, late
}

// seekTime returns the revision at which the reader reaches the filter's time, unless it is past that at from.
func (r *reader) seekTime(ctx context.Context, from int64) (int64, error) {
	at := r.filter.Since.Add(-clockSlack)
	if r.commits.backward {
		at = r.filter.Until.Add(clockSlack)
	}
	var searches []*timeSearch
	for _, log := range r.commits.logs {
		searches = append(searches, &timeSearch{log: &log.eventLog, at: at, low: log.start(), high: log.end})
	}
	if err := runTimeSearches(ctx, r.engine, searches); err != nil {
		return 0, err
	}
	lastEarlier, firstLater := int64(0), r.present()+1
	for _, s := range searches {
		lastEarlier = max(lastEarlier, s.earlier)
		if s.later != 0 {
			firstLater = min(firstLater, s.later)
		}
	}
	if r.commits.backward {
		return min(from, lastEarlier), nil
	}
	return max(from, firstLater), nil
}

// timeSearch looks for the place in one log where its commits reach a time. Each step reads a few that are evenly spread
// over what is left.
type timeSearch struct {
	log *eventLog
	at  time.Time
	// The first commit that is not earlier has a number between low and high, both included.
	low, high int64
	// earlier and later are the revisions of the commits just before low and at high, or 0 where there is none.
	earlier, later int64
}

// runTimeSearches searches the logs side by side, with one call for each step.
func runTimeSearches(ctx context.Context, from store.Lister, searches []*timeSearch) error {
	type probe struct {
		search *timeSearch
		number int64
	}
	for open := slices.Clone(searches); ; {
		open = slices.DeleteFunc(open, func(s *timeSearch) bool { return s.low >= s.high })
		if len(open) == 0 {
			return nil
		}
		var probes []probe
		var queries []store.Query
		for _, s := range open {
			count := min(int64(max(1, store.MaxReads/len(open))), maxProbes, s.high-s.low)
			for i := range count {
				n := s.low + (s.high-s.low)*(i+1)/(count+1)
				probes, queries = append(probes, probe{s, n}), append(queries, store.Query{Range: s.log.keyRange(n, n+1)})
			}
		}
		replies, err := from.List(ctx, queries...)
		if err != nil {
			return err
		}
		for i, p := range probes {
			p.search.narrow(p.number, replies[i].Entries)
		}
	}
}

// narrow takes in what the log has under one number. A commit that was swept is earlier than any time.
func (s *timeSearch) narrow(number int64, entries []store.Entry) {
	commits := s.log.parse(entries)
	switch {
	case number >= s.high: // Another probe of this step has decided.
	case len(commits) == 0:
		s.low, s.earlier = number+1, 0
	case commits[0].at.Before(s.at) && !commits[0].at.IsZero():
		s.low, s.earlier = number+1, commits[0].revision
	default:
		s.high, s.later = number, commits[0].revision
	}
}
