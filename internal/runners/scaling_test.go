package runners_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

func withIdle(s config.RunnerSet, idle int) config.RunnerSet {
	s.Idle = idle
	return s
}

func TestTheOutcomeComesFromTheCISystem(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	acme := w.ci("acme")
	for result, outcome := range map[lease.JobResult]lease.Outcome{lease.JobSucceeded: lease.Success, lease.JobFailed: lease.Failure, lease.JobCancelled: ""} {
		acme.queue(1)
		runner := w.idleRunner("acme")
		// The whole job passes, and the runner exits with 0, before the CI system says a word.
		acme.with(func(s *ciState) { s.silent = true })
		acme.with(func(s *ciState) { s.take(runner) })
		w.finishJob(runner, result)
		w.await("the worker's end", func() bool { return w.leaseOf(runner).WorkerState == lease.WorkerTerminated })
		w.letListenerWork()
		acme.with(func(s *ciState) { s.silent = false })

		ended := w.ended(runner)
		require.Equal(t, outcome, ended.Outcome)
		job := &lease.RunnerJob{Repository: "acme/site", Name: "build", Result: result}
		require.Equal(t, &lease.Runner{Set: "acme", State: lease.RunnerDone, Job: job}, ended.Runner)
		require.Contains(t, ended.Message, "the runner took the job build of acme/site")
	}
	w.requireNothingLeft()
	require.Equal(t, 3, w.machines.launched(), "a runner that has exited still stands for its job")
	for _, m := range w.machines.byRun {
		require.Equal(t, credentialOf(m.runner), m.credential)
	}
}

func TestASlotDoesNotWaitForEverForAResult(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	w.ci("acme").queue(1)
	runner := w.takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1})
	w.ci("acme").with(func(s *ciState) { s.silent = true })
	w.finishJob(runner, lease.JobFailed)
	w.skipUntil("the slot", w.hasEnded(runner))
	require.Empty(t, w.leaseOf(runner).Outcome, "the runner's exit status of 0 says nothing")
}

func TestAShrinkDropsQueuedLeasesFirst(t *testing.T) {
	w := newWorld(t, 5, set("acme"))
	w.config.Quotas = []config.Quota{{Tenant: "acme", Active: new(2)}}
	acme := w.start(1).ci("acme")
	acme.queue(9)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 2, Queued: 5})
	require.Equal(t, 2, acme.now().capacity, "its quota allows no more")
	acme.queue(-7)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 2})
	require.Equal(t, 2, w.machines.launched())

	runner := w.idleRunner("acme")
	acme.queue(-2)
	ended := w.ended(runner)
	require.Equal(t, lease.ReasonScaledDown, ended.Reason)
	require.Empty(t, ended.Outcome)
	w.requireNothingLeft()
	require.Zero(t, w.status("acme").Failures)
}

func TestAShrinkKillsNoJob(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	acme := w.ci("acme")
	acme.queue(1)
	runner := w.idleRunner("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
	// The job is withdrawn, and another is given to the runner just as it is to be removed.
	acme.with(func(s *ciState) {
		s.waiting = 0
		s.beforeRemove = func(s *ciState, name source.RunnerName) {
			s.waiting, s.silent, s.beforeRemove = 1, true, nil
			s.take(name)
		}
	})
	w.await("the removal", func() bool { return acme.now().silent })
	w.letListenerWork()
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1})
	require.Nil(t, w.leaseOf(runner).Stop)
	require.Equal(t, []source.RunnerName{runner}, w.machines.running())

	acme.with(func(s *ciState) { s.silent = false })
	w.finishJob(runner, lease.JobSucceeded)
	require.Equal(t, lease.Success, w.ended(runner).Outcome)
	w.requireNothingLeft()
}

func TestARemovalThatIsPutOffIsNoFailure(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	acme := w.ci("acme")
	acme.queue(1)
	runner := w.idleRunner("acme")
	acme.with(func(s *ciState) {
		s.waiting = 0
		s.beforeRemove = func(s *ciState, _ source.RunnerName) { s.putsOffRemovals = true }
	})
	w.await("the removal", func() bool { return acme.now().putsOffRemovals })
	w.letListenerWork()
	require.Empty(t, w.status("acme").LastError)
	require.Equal(t, []source.RunnerName{runner}, w.machines.running())

	acme.with(func(s *ciState) { s.beforeRemove, s.putsOffRemovals = nil, false })
	w.skipUntil("the runner has ended", w.hasEnded(runner))
	w.requireNothingLeft()
}

func TestIdleRunnersGiveWayToAnotherSetsJobs(t *testing.T) {
	for name, platform := range map[string]*int{"slots": nil, "a shared quota": new(3)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3, withIdle(set("acme"), 3), set("bolt"))
			if platform != nil {
				w.config.Pools[0].Slots, w.config.Quotas = 10, []config.Quota{{Active: platform}}
			}
			w.start(2).awaitCounts("acme", lease.RunnerCounts{Idle: 3})
			w.await("room for a job to queue with", func() bool { return w.ci("bolt").now().capacity == 1 })

			w.ci("bolt").queue(1)
			runner := w.takeJob("bolt")
			w.letListenerWork()
			w.awaitCounts("acme", lease.RunnerCounts{Idle: 2})
			require.Equal(t, 4, w.machines.launched(), "one job costs one idle runner")

			w.finishJob(runner, lease.JobSucceeded)
			w.awaitCounts("acme", lease.RunnerCounts{Idle: 3})
		})
	}
}

func TestASetThatHoldsTheWholePoolKeepsItsShare(t *testing.T) {
	w := newWorld(t, 4, set("acme"), set("bolt"))
	w.config.Quotas = []config.Quota{{Tenant: "acme", Weight: 3}}
	w.start(1).ci("acme").queue(20)
	var busy []source.RunnerName
	for range 4 {
		busy = append(busy, w.takeJob("acme"))
	}
	w.ci("bolt").queue(20)
	w.awaitCounts("bolt", lease.RunnerCounts{Queued: 4})
	w.await("the jobs", func() bool { return w.status("acme").Runners.Busy == 4 })
	w.letListenerWork()

	// Every slot reopens before acme's listener can ask again.
	w.replicas[0].Close()
	for _, runner := range busy {
		w.finishJob(runner, lease.JobSucceeded)
	}
	w.skipUntil("four new runners", func() bool { return w.status("acme").Runners.Idle+w.status("bolt").Runners.Idle == 4 })
	require.Equal(t, 3, w.status("acme").Runners.Idle)
}

func TestMaxCountsQueuedRunnersToo(t *testing.T) {
	w := newWorld(t, 2, set("acme"))
	w.config.Runners[0].Max = 3
	w.start(1).ci("acme").queue(20)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 2, Queued: 1})
	w.letListenerWork()
	require.Equal(t, lease.RunnerCounts{Idle: 2, Queued: 1}, w.status("acme").Runners)
}

func TestIdleRunnersStayWhenTheirRoomWouldNotHelp(t *testing.T) {
	w := newWorld(t, 3, withIdle(set("acme"), 2), withIdle(set("bolt"), 2))
	w.config.Quotas = []config.Quota{{Tenant: "bolt", Active: new(1)}}
	w.start(1).awaitCounts("acme", lease.RunnerCounts{Idle: 2})
	w.awaitCounts("bolt", lease.RunnerCounts{Idle: 1})
	w.ci("bolt").queue(2)
	w.awaitCounts("bolt", lease.RunnerCounts{Idle: 1, Queued: 1})
	w.letListenerWork()
	require.Len(t, w.machines.running(), 3)
	require.Equal(t, 3, w.machines.launched())
}

func TestAFrozenPoolGetsNoRunnerAndAdvertisesNoRoom(t *testing.T) {
	w := newWorld(t, 3, set("acme")).start(1)
	acme := w.ci("acme")
	w.await("the capacity", func() bool { return acme.now().capacity == 3 })
	_, err := w.replicas[0].engine.Do(t.Context(), &state.Freeze{PoolName: "ci", Cause: freeze.Cause{Reason: freeze.Operator}})
	require.NoError(t, err)
	acme.queue(2)
	w.await("no capacity", func() bool { return acme.now().capacity == 0 && w.status("acme").Demand == 2 })
	w.letListenerWork()
	require.Zero(t, acme.now().registrations)
	require.Equal(t, lease.RunnerSetListening, w.status("acme").State)
}

func TestManyJobsOfTwoSetsShareAPoolPastTheRetentionWindow(t *testing.T) {
	const slots, jobsEach = 30, 100
	w := newWorld(t, slots, set("acme"), set("bolt"))
	w.config.Retention = lease.Duration(time.Second)
	w.start(3)
	w.ci("acme").queue(jobsEach)
	w.ci("bolt").queue(jobsEach)
	runJobs := func() (waiting int) {
		for _, runner := range w.machines.running() {
			took := false
			w.ciOf(runner).with(func(s *ciState) {
				if took = s.waiting > 0 && s.registered[runner] != 0; took {
					s.take(runner)
				}
			})
			if took {
				w.finishJob(runner, lease.JobSucceeded)
			}
		}
		return w.ci("acme").now().waiting + w.ci("bolt").now().waiting
	}
	// Each wait is for a part of the jobs, so that it times out on a standstill and not on a slow machine.
	for left := 2 * jobsEach; left >= 0; left -= 20 {
		w.every(50*time.Millisecond, "more jobs to run", func() bool { return runJobs() <= left })
	}
	w.requireNothingLeft()
	require.LessOrEqual(t, w.machines.mostEver, slots)
	require.Zero(t, w.status("acme").Failures+w.status("bolt").Failures)
}
