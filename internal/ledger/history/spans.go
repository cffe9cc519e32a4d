package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// maxSpans is the most leases to whose lives a reader is narrowed. The events of more are found by reading all.
	maxSpans = 256
	// minJump is the fewest revisions between two spans that are jumped over, and not read.
	minJump = 128
	// jumpCost is what a jump counts as against [maxScanned]. It takes several round trips.
	jumpCost = maxScanned / 32
)

// span is the revisions from one through another.
type span struct{ from, through int64 }

// narrowToJob limits the reader to the pools and revisions in which a lease of the filter's job was live, and to the
// commits that are still to come. It leaves the reader as it is unless one page of a search finds all those leases.
func (r *reader) narrowToJob(ctx context.Context) error {
	if r.filter.Job == "" || r.filter.Lease != "" {
		return nil
	}
	// The logs' ends were taken first, so each lease that has an event before them is found, live or ended.
	found := lives{pools: map[lease.PoolName]bool{}}
	job := lease.Filter{Pool: r.filter.Pool, Tenant: r.filter.Tenant, Workspace: r.filter.Workspace, Job: r.filter.Job, Exact: r.filter.Exact, Limit: maxSpans}
	more := r.searchLive(&view.LiveSearch{Caller: r.caller, Filter: job}, func(_ *state.State, l *state.Lease) bool {
		return found.addLease(l.ID(), &l.Lease, lastRevision)
	})
	if more {
		return nil
	}
	more, err := r.newNameSearch(r.caller, job, nameCursor{}).run(ctx, found.addLease)
	if more || err != nil {
		return err
	}
	if err := r.addFormat1Lives(ctx, &found); err != nil {
		return err
	}
	r.spans = joinSpans(append(found.spans, span{r.present() + 1, lastRevision}))
	for name, log := range r.commits.logs {
		if !found.pools[name] {
			log.skipStored()
		}
	}
	return nil
}

// lives is when and where some leases were live.
type lives struct {
	spans []span
	pools map[lease.PoolName]bool
}

func (l *lives) add(pool lease.PoolName, life span) {
	l.spans, l.pools[pool] = append(l.spans, life), true
}

// addLease reports false once there are too many.
func (l *lives) addLease(id lease.ID, r *record.Lease, endedAt int64) bool {
	l.add(id.Pool(), span{r.Arrival / record.ArrivalsPerRevision, endedAt})
	return len(l.spans) <= maxSpans
}

// addFormat1Lives adds all of each log up to its last ending of format 1, because a search by name finds none of those.
func (r *reader) addFormat1Lives(ctx context.Context, found *lives) error {
	var queries []store.Query
	for _, log := range r.commits.logs {
		if log.format1Until > 0 {
			queries = append(queries, store.Query{Range: log.keyRange(log.format1Until, log.format1Until+1), KeysOnly: true})
		}
	}
	replies, err := r.engine.List(ctx, queries...)
	for _, reply := range replies {
		for _, entry := range reply.Entries {
			found.add(keys.Parse(entry.Key).Pool, span{0, entry.Revision})
		}
	}
	return err
}

// present returns a revision that no commit in the reader's logs is later than.
func (r *reader) present() (revision int64) {
	for _, log := range r.commits.logs {
		revision = max(revision, log.headRevision)
	}
	return revision
}

// joinSpans sorts spans, and joins those that overlap or lie close together.
func joinSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	joined := spans[:1]
	for _, next := range spans[1:] {
		last := &joined[len(joined)-1]
		if next.from-last.through < minJump {
			last.through = max(last.through, next.through)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// nextCommit returns the next commit that can have an event which passes the filter, or nil if none is left. It jumps
// over the commits between the reader's spans, and over those that come before the filter's time.
func (r *reader) nextCommit(ctx context.Context) (*storedCommit, error) {
	for {
		commit, err := r.commits.peek(ctx)
		if err != nil || commit == nil {
			return nil, err
		}
		reached, passed := r.placeInTime(commit)
		target, found := r.nearestInSpans(commit.revision)
		if passed || !found {
			return nil, nil
		}
		if !reached && !r.soughtTime {
			r.soughtTime = true
			target, err = r.seekTime(ctx, target)
			if err != nil {
				return nil, err
			}
		}
		if target == commit.revision {
			return commit, nil
		}
		r.scanned += jumpCost
		if r.scanned > maxScanned {
			return commit, nil // The page ends here.
		}
		if err := r.commits.jump(ctx, target); err != nil {
			return nil, err
		}
	}
}

// nearestInSpans returns the first revision within a span that the reader comes to from a revision, which may be that one.
func (r *reader) nearestInSpans(revision int64) (nearest int64, found bool) {
	// The last span has no end.
	next := slices.IndexFunc(r.spans, func(s span) bool { return s.through >= revision })
	switch {
	case !r.commits.backward || r.spans[next].from <= revision:
		return max(revision, r.spans[next].from), true
	case next == 0:
		return 0, false
	default:
		return r.spans[next-1].through, true
	}
}
