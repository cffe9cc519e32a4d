package gitea

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
)

const (
	// maxGuesses bounds each kind of call that is made in the hope of finding a runner's job.
	maxGuesses = 50
	// recentRuns is how far back in the organisation's history a search goes.
	recentRuns = 200
	// maxSearches is how often a search of the runs may fail before its runner counts as missing.
	maxSearches = 3
)

// search looks for the jobs that some runners took before they were deleted.
type search struct {
	api    *api
	wanted map[record.RunnerID]bool
	found  map[record.RunnerID]job
}

func (s *search) consider(j job) {
	if s.wanted[j.RunnerID] {
		s.found[j.RunnerID] = j
		delete(s.wanted, j.RunnerID)
	}
}

// findJobsOf looks for the jobs of runners that are no longer registered, and returns those that it finds. It first tries
// left, which are the jobs that have left the queue or stopped running since the last poll.
//
// Gitea deletes a runner in the transaction that ends its job. So if a whole search finds nothing, the runner had no job,
// and the search is not made again.
func (p *poller) findJobsOf(ctx context.Context, gone map[record.RunnerID]bool, left []job) (map[record.RunnerID]job, error) {
	s := &search{api: p.api, wanted: maps.Clone(gone), found: map[record.RunnerID]job{}}
	maps.DeleteFunc(p.searches, func(id record.RunnerID, _ int) bool { return !gone[id] })
	maps.DeleteFunc(s.wanted, func(id record.RunnerID, _ bool) bool { return p.searches[id] == maxSearches })
	if err := s.amongJobs(ctx, left); err != nil || len(s.wanted) == 0 {
		return s.found, err
	}
	// A runner may have taken a job since the running ones were read, and been deleted with it.
	running, err := p.api.runningJobs(ctx)
	if err != nil {
		return nil, err
	}
	for _, j := range running {
		s.consider(j)
	}
	// One old run that Gitea cannot show must not stop the set. If Gitea is down, the next poll says so.
	failed := s.amongRuns(ctx) != nil
	for id := range s.wanted {
		p.searches[id]++
		if !failed {
			p.searches[id] = maxSearches
		}
	}
	return s.found, nil
}

// amongJobs reads some jobs again: those that a wanted runner was seen to have, and then those that were last seen queued.
func (s *search) amongJobs(ctx context.Context, jobs []job) error {
	slices.SortFunc(jobs, func(a, b job) int { return cmp.Compare(a.ID, b.ID) }) // Gitea hands out the oldest first.
	var known, guesses []job
	for _, j := range jobs {
		if s.wanted[j.RunnerID] {
			known = append(known, j)
		} else if j.RunnerID == 0 && len(guesses) < maxGuesses {
			guesses = append(guesses, j)
		}
	}
	for _, j := range append(known, guesses...) {
		if len(s.wanted) == 0 {
			break
		}
		now, err := call[job](ctx, s.api, http.MethodGet, fmt.Sprintf("/repos/%s/actions/jobs/%d", repositoryOf(j.URL), j.ID))
		if err != nil && !isNotFound(err) {
			return err
		}
		s.consider(now)
	}
	return nil
}

// amongRuns finds jobs that no poll has seen. It reads the runs that are under way, and the recent ones that ended last.
func (s *search) amongRuns(ctx context.Context) error {
	for _, filter := range []string{"?status=queued&status=in_progress&status=waiting", "?status=completed"} {
		if len(s.wanted) == 0 {
			break
		}
		runs, err := readPages(ctx, s.api, s.api.actions+"/runs"+filter, func(runs []run) bool { return len(runs) >= recentRuns })
		if err != nil {
			return err
		}
		// Gitea lists the newest run first. Of those that have not ended, the oldest is the likeliest to have had a runner.
		slices.SortFunc(runs, func(a, b run) int { return cmp.Or(b.CompletedAt.Compare(a.CompletedAt), cmp.Compare(a.ID, b.ID)) })
		for _, r := range runs[:min(len(runs), maxGuesses)] {
			if err := s.inRun(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) inRun(ctx context.Context, r run) error {
	if len(s.wanted) == 0 {
		return nil
	}
	jobs, err := readWhole[job](ctx, s.api, fmt.Sprintf("/repos/%s/actions/runs/%d/jobs?status=completed", repositoryOf(r.URL), r.ID))
	if isNotFound(err) {
		return nil // The run or its repository has just been deleted.
	}
	for _, j := range jobs {
		s.consider(j)
	}
	return err
}
