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
	// maxListings is how many times one page lists keys. Each listing has up to listingGrowth times as many as the one
	// before, and at most maxListed. Those are shared among the ranges, each of which gets minListed at least.
	maxListings, listingGrowth = 6, 8
	minListed, maxListed       = 8, 16_384
)

// namePlace is where a key stands among those of all pools' [keys.JobFolders]. The zero value comes before all.
type namePlace struct {
	// name is what follows the folder in the key.
	name string
	pool lease.PoolName
}

func (p namePlace) compare(other namePlace) int {
	return cmp.Or(cmp.Compare(p.name, other.name), cmp.Compare(p.pool, other.pool))
}

// nameCursor is how far a search has come.
type nameCursor struct {
	// last is the last key that was looked at, and own the last of those that was within the search's scope.
	last, own namePlace
}

// nameSearch finds the ended leases of format 2 by the names of their jobs, in the order of their keys.
//
// It lists the keys under the filter's job in every pool with one call, and without their values. A key says whose lease
// it is, so only those within the search's scope are read. Jobs with other names cost nothing.
type nameSearch struct {
	History
	nameCursor
	caller lease.Caller
	filter lease.Filter
	// ranges are those that have keys left.
	ranges []*nameRange
	// read counts the leases that were read.
	read int
}

// nameRange is a search's progress in one folder of one pool.
type nameRange struct {
	pool   lease.PoolName
	folder keys.Key
	// unlisted is the rest of the range. It has no more keys once complete is set.
	unlisted keys.Range
	complete bool
	listed   []listedKey
}

type listedKey struct {
	namePlace
	key keys.Key
}

func (h History) newNameSearch(caller lease.Caller, filter lease.Filter, after nameCursor) *nameSearch {
	s := &nameSearch{History: h, nameCursor: after, caller: caller, filter: filter}
	h.engine.View(func(st *state.State) {
		// A pool that was removed from the config still has its history.
		for p := range st.Pools() {
			wanted := filter.Pool == "" || filter.Pool == p.Name()
			if wanted && p.Name() != keys.All && caller.ReachesPool(p.Name()) {
				s.addRanges(p.Name())
			}
		}
	})
	return s
}

func (s *nameSearch) addRanges(pool lease.PoolName) {
	for _, folder := range keys.JobFolders(pool) {
		rest := keys.Jobs(folder, s.filter.Job, s.filter.Exact)
		next := folder + keys.Key(s.last.name)
		if pool <= s.last.pool {
			next += "\x00"
		}
		rest.From = max(rest.From, next)
		if rest.From < rest.To {
			s.ranges = append(s.ranges, &nameRange{pool: pool, folder: folder, unlisted: rest})
		}
	}
}

// takeEnded is given an ended lease and the revision at which it ended. It reports false to stop before that lease.
type takeEnded func(id lease.ID, r *record.Lease, revision int64) bool

// run offers leases to take, and reports whether it has left any out: take refused one, or a page's work is done.
func (s *nameSearch) run(ctx context.Context, take takeEnded) (more bool, err error) {
	count := view.PageSize(s.filter) + 1
	for listings := 0; len(s.ranges) > 0; listings++ {
		if listings == maxListings {
			return true, nil
		}
		if err := s.list(ctx, count); err != nil {
			return false, err
		}
		stopped, err := s.offer(ctx, s.takeListed(), take)
		if stopped || err != nil {
			// The next lease is near, and the form of the cursor should not tell whether others' keys come before it.
			s.last = s.own
			return stopped, err
		}
		count = min(listingGrowth*max(count, minListed), maxListed)
	}
	return false, nil
}

// list adds about count keys to the ranges' lists, in equal shares.
func (s *nameSearch) list(ctx context.Context, count int) error {
	open := slices.DeleteFunc(slices.Clone(s.ranges), func(r *nameRange) bool { return r.complete })
	share := max(minListed, count/max(1, len(open)))
	low := slices.DeleteFunc(open, func(r *nameRange) bool { return len(r.listed) >= share })
	queries := make([]store.Query, len(low))
	for i, r := range low {
		queries[i] = store.Query{Range: r.unlisted, Limit: share, KeysOnly: true}
	}
	replies, err := s.engine.List(ctx, queries...)
	if err != nil {
		return err
	}
	for i, r := range low {
		r.complete = !replies[i].More
		for _, entry := range replies[i].Entries {
			r.listed = append(r.listed, listedKey{namePlace{string(entry.Key[len(r.folder):]), r.pool}, entry.Key})
			r.unlisted.From = entry.Key + "\x00"
		}
	}
	return nil
}

// takeListed takes those keys off the lists before which no unlisted key can come, and returns them in order.
func (s *nameSearch) takeListed() (taken []listedKey) {
	var horizon *namePlace
	for _, r := range s.ranges {
		if r.complete {
			continue
		}
		last := r.listed[len(r.listed)-1].namePlace
		if horizon == nil || last.compare(*horizon) < 0 {
			horizon = &last
		}
	}
	for _, r := range s.ranges {
		for len(r.listed) > 0 && (horizon == nil || r.listed[0].compare(*horizon) <= 0) {
			taken, r.listed = append(taken, r.listed[0]), r.listed[1:]
		}
	}
	s.ranges = slices.DeleteFunc(s.ranges, func(r *nameRange) bool { return r.complete && len(r.listed) == 0 })
	slices.SortFunc(taken, func(a, b listedKey) int { return a.compare(b.namePlace) })
	return taken
}

// offer reads the leases that the search is for among some listed keys, and reports whether it has stopped before their end.
func (s *nameSearch) offer(ctx context.Context, listed []listedKey, take takeEnded) (stopped bool, err error) {
	last := listed[max(0, len(listed)-1):]
	for chunk := range slices.Chunk(slices.DeleteFunc(slices.Clone(listed), s.isOthers), store.MaxReads) {
		if s.read > max(view.PageSize(s.filter), minRead) {
			return true, nil
		}
		wanted := make([]keys.Key, len(chunk))
		for i := range chunk {
			wanted[i] = chunk[i].key
		}
		reply, err := s.engine.Get(ctx, wanted...)
		if err != nil {
			return false, err
		}
		s.read += len(wanted)
		for i, entry := range reply.Entries {
			id, r := record.DecodeEnded(entry.Key, entry.Value)
			if r != nil && !take(id, new(r.At(entry.Revision)), entry.Revision) {
				return true, nil
			}
			s.last, s.own = chunk[i].namePlace, chunk[i].namePlace
		}
	}
	if len(last) > 0 {
		s.last = last[0].namePlace
	}
	return false, nil
}

// isOthers reports whether a key is that of another job, or is outside the search's scope.
func (s *nameSearch) isOthers(listed listedKey) bool {
	job, scope, isJob := keys.Parse(listed.key).Job()
	inScope := s.caller.Reaches(listed.pool, scope) && view.Matches(s.filter, listed.pool, scope, s.filter.Worker, s.filter.State)
	return !isJob || !inScope || !view.MatchesJob(s.filter, job)
}
