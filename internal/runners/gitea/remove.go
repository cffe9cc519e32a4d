package gitea

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
)

// takesJobWithin is how long a runner that works may leave a job in the queue. Gitea's runner asks every 2 to 6 seconds.
const takesJobWithin = 15 * time.Second

// Remove implements [source.Source]. Gitea has no way to delete a runner only if it is idle. So a job can still be lost, if it
// is queued after the look at the queue, and taken between the look at the running jobs and the delete.
func (s *runnerSet) Remove(ctx context.Context, runner source.Runner) (record.Removal, error) {
	found, err := s.findRegistrations(ctx, runner)
	if err != nil {
		return "", err
	}
	if runner.WorkerGone {
		return s.removeWithoutWorker(ctx, runner, found)
	}
	var queued []job
	if slices.ContainsFunc(found, registration.isOnline) {
		if queued, err = s.queuedJobs(ctx, 1); err != nil {
			return "", err
		}
	}
	busy, err := s.hasJob(ctx, runner, found)
	switch {
	case err != nil:
		return "", err
	case busy:
		return record.StillBusy, nil
	case len(queued) > 0 && s.putsOff(runner.ID):
		return "", source.ErrMayTakeJob
	}
	deleted, err := s.deleteAll(ctx, found)
	if err != nil {
		return "", err
	}
	// A job that was taken just now can no longer report. It is left to run, because to stop it halfway could do harm.
	busyNow, err := s.hasJob(ctx, runner, found)
	switch {
	case err != nil:
		return "", err
	case busyNow:
		return record.StillBusy, nil
	}
	return removalOf(runner, deleted), nil
}

func (s *runnerSet) removeWithoutWorker(ctx context.Context, runner source.Runner, found []registration) (record.Removal, error) {
	if len(found) == 0 {
		return record.NotRegistered, nil
	}
	diedAtWork, err := s.hasJob(ctx, runner, found)
	if err != nil {
		return "", err
	}
	deleted, err := s.deleteAll(ctx, found)
	switch {
	case err != nil:
		return "", err
	case diedAtWork:
		return record.NotRegistered, nil // Removed would say that it never had a job.
	}
	return removalOf(runner, deleted), nil
}

// removalOf says whether the runner itself was among the deleted, and not only one whose registration got no answer.
func removalOf(runner source.Runner, deleted []record.RunnerID) record.Removal {
	deletedByName := runner.ID == 0 && len(deleted) > 0
	if slices.Contains(deleted, runner.ID) || deletedByName {
		return record.Removed
	}
	return record.NotRegistered
}

func (s *runnerSet) findRegistrations(ctx context.Context, runner source.Runner) ([]registration, error) {
	listed, err := s.api.registrations(ctx)
	if err != nil {
		return nil, err
	}
	return s.api.registrationsOf(ctx, runner, listed)
}

// hasJob reports whether Gitea lists a job as running on a runner, which need no longer be registered.
func (s *runnerSet) hasJob(ctx context.Context, runner source.Runner, registered []registration) (bool, error) {
	running, err := s.api.runningJobs(ctx)
	isAtWork := func(id record.RunnerID) bool { return id != 0 && running[id].ID != 0 }
	return isAtWork(runner.ID) || slices.ContainsFunc(registered, func(r registration) bool { return isAtWork(r.ID) }), err
}

// putsOff reports whether a connected runner is to be left a little longer, to take a job that is queued.
func (s *runnerSet) putsOff(id record.RunnerID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.putOff, func(_ record.RunnerID, since time.Time) bool { return s.clock.Since(since) > time.Hour })
	if s.putOff[id].IsZero() {
		s.putOff[id] = s.clock.Now()
	}
	return s.clock.Since(s.putOff[id]) < takesJobWithin
}

// deleteAll returns the ids of the registrations that were still there to delete.
func (s *runnerSet) deleteAll(ctx context.Context, registered []registration) (deleted []record.RunnerID, err error) {
	for _, r := range registered {
		_, err := call[struct{}](ctx, s.api, http.MethodDelete, s.api.runnerPath(r.ID))
		if err == nil {
			deleted = append(deleted, r.ID)
		} else if !isNotFound(err) {
			return nil, err
		}
	}
	return deleted, nil
}
