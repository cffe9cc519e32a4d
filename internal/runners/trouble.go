package runners

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// unregisteredFor is how long a lease keeps its place or its slot while its runner cannot be registered. Other
	// tenants can use that slot.
	unregisteredFor = 15 * time.Second
	// missingFor is how long a worker may outlast its registration. A runner whose job is over loses that a little before it exits.
	missingFor = 5 * time.Second
	// lingerFor is how long a worker may outlast its job.
	lingerFor = 30 * time.Second
)

// since is when a condition began to hold, or zero while it does not.
type since struct{ at time.Time }

// set notes whether the condition holds.
func (s *since) set(holds bool, now time.Time) {
	if !holds {
		s.at = time.Time{}
	} else if s.at.IsZero() {
		s.at = now
	}
}

func (s *since) atLeast(d time.Duration, now time.Time) bool {
	return !s.at.IsZero() && now.Sub(s.at) >= d
}

// watchedRunner is what a listener has seen of one live runner over time. A new listener starts afresh.
type watchedRunner struct {
	unregistered, missing, finished, idle, idleWhileJobsWait since
	// trusted says that the runner has been idle for so long that it counts as working.
	trusted bool
	removal removalTry
}

func (l *listener) watch(name source.RunnerName) *watchedRunner {
	if l.watched[name] == nil {
		l.watched[name] = &watchedRunner{}
	}
	return l.watched[name]
}

// stopTroubled stops the runners that will never take a job, or another, and that do not go by themselves.
func (l *listener) stopTroubled(ctx context.Context, t target) error {
	maps.DeleteFunc(l.watched, func(name source.RunnerName, _ *watchedRunner) bool { return l.runners[name] == nil })
	jobsWait := l.health.hearing && t.jobs > t.census().busy
	l.health.registerError = nil
	var stops []state.Command
	for _, runner := range t.runners {
		reason, note := l.trouble(runner, jobsWait)
		endsAnyway := runner.Stop != nil || runner.WorkerOver()
		if reason != "" && runner.State != lease.StateFailed && !endsAnyway {
			stops = append(stops, l.stopCommand(runner, reason, note))
		}
	}
	return l.send(ctx, stops)
}

// trouble updates what has been seen of a runner, and returns why it has to be stopped, if it has.
func (l *listener) trouble(runner *state.Lease, jobsWait bool) (reason lease.Reason, note string) {
	w, now, startTimeout := l.watch(nameOf(runner)), l.clock.Now(), l.policy.StartTimeout.Std()
	launch, isIdle := runner.Launched(), runner.RunnerState() == lease.RunnerIdle
	// If no provisioner has been asked yet, the provider that the lease waits for is the CI system.
	askedNoProvisioner := launch.Run == "" && len(launch.Tried) == 0
	refused := !runner.Registered() && runner.Reason == lease.ReasonWaitingForProvider && askedNoProvisioner
	if refused && launch.Detail != "" {
		l.health.registerError = errors.New(launch.Detail)
	}
	w.unregistered.set(refused, now)
	w.finished.set(runner.Runner.HasResult(), now)
	w.idle.set(isIdle, now)
	w.idleWhileJobsWait.set(isIdle && jobsWait, now)
	switch {
	case !runner.Registered() && l.health.deafFor(now) >= unregisteredFor:
		return lease.ReasonScaledDown, "the CI system cannot be reached"
	case w.unregistered.atLeast(unregisteredFor, now):
		return lease.ReasonRunnerFailed, launch.Detail
	case w.finished.atLeast(lingerFor, now):
		return lease.ReasonScaledDown, "its worker did not end after the job"
	case w.missing.atLeast(missingFor, now) && !runner.Runner.HasResult():
		return lease.ReasonRunnerDropped, ""
	case w.idleWhileJobsWait.atLeast(startTimeout, now):
		return lease.ReasonRunnerFailed, fmt.Sprintf("jobs have waited for it for %s", l.policy.StartTimeout)
	case w.idle.atLeast(startTimeout, now) && !jobsWait && !w.trusted:
		w.trusted, l.record.Failures = true, 0
	}
	return "", ""
}
