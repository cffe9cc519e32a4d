package runners_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

var errRevoked = &source.StatusError{Call: "POST /runners", Status: http.StatusUnauthorized, Message: "Bad credentials"}

func (w *world) inState(name lease.RunnerSetName, state lease.RunnerSetState) func() bool {
	return func() bool { return w.status(name).State == state }
}

func TestABadImageMakesTheSetBackOff(t *testing.T) {
	w := newWorld(t, 3, set("acme"))
	w.machines.crashes = true
	w.config.Pools[0].Launch.Backoff, w.config.Pools[0].Launch.MaxBackoff = lease.Duration(time.Hour), never
	w.start(1).ci("acme").queue(50)
	w.await("the back-off", w.inState("acme", lease.RunnerSetBackingOff))
	w.awaitCounts("acme", lease.RunnerCounts{})
	launched := w.machines.launched()
	require.LessOrEqual(t, launched, 8, "three hold a slot, three are queued, and two failures are replaced")
	w.letListenerWork()
	require.Equal(t, launched, w.machines.launched())
	require.Equal(t, 1, w.ci("acme").now().capacity)
	failed := 0
	for _, m := range w.machines.byRun {
		ended := w.leaseOf(m.runner)
		// A set that backs off stops the runners that it has too many, and may not have seen them exit yet.
		if ended.Reason == lease.ReasonScaledDown {
			continue
		}
		failed++
		require.Equal(t, lease.Failure, ended.Outcome)
		require.Contains(t, ended.Message, "the runner exited without taking a job")
	}
	require.GreaterOrEqual(t, failed, 3, "it takes three failures to back off")
	require.Equal(t, failed, w.status("acme").Failures)

	// When the pause is over it tries one runner. That one takes a job, which ends the back-off.
	w.machines.with(func() { w.machines.crashes = false })
	w.clock.Advance(100 * time.Hour)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
	w.letListenerWork()
	require.Equal(t, launched+1, w.machines.launched())
	w.takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1, Idle: 2, Queued: 3})
	require.Equal(t, lease.RunnerSetListening, w.status("acme").State)
}

func TestARunnerThatTakesNoWaitingJobIsReplaced(t *testing.T) {
	w := newWorld(t, 1, set("acme"))
	w.config.Pools[0].Launch.StartTimeout = lease.Duration(5 * time.Second)
	w.start(1).ci("acme").queue(1)
	hung := w.idleRunner("acme")
	w.skipUntil("its end", w.hasEnded(hung))
	require.Equal(t, lease.ReasonRunnerFailed, w.leaseOf(hung).Reason)
	require.Equal(t, lease.Failure, w.leaseOf(hung).Outcome)
	require.NotEqual(t, hung, w.idleRunner("acme"))
	w.await("the count", func() bool { return w.status("acme").Failures >= 1 })
}

func TestADroppedRunnerIsReplaced(t *testing.T) {
	w := newWorld(t, 1, withIdle(set("acme"), 1)).start(1)
	dropped := w.idleRunner("acme")
	w.ci("acme").with(func(s *ciState) { delete(s.registered, dropped) })
	w.skipUntil("its end", w.hasEnded(dropped))
	require.Equal(t, lease.ReasonRunnerDropped, w.leaseOf(dropped).Reason)
	require.NotEqual(t, dropped, w.idleRunner("acme"))
	require.Zero(t, w.status("acme").Failures)
}

func TestAWorkerThatOutlastsItsJobIsStopped(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	w.ci("acme").queue(1)
	runner := w.takeJob("acme")
	w.ci("acme").with(func(s *ciState) { s.finish(runner, lease.JobFailed) })
	w.skipUntil("its end", w.hasEnded(runner))
	require.Equal(t, lease.Failure, w.leaseOf(runner).Outcome)
	w.requireNothingLeft()
}

func TestAJobWhoseWorkerDiedGetsNoNewRunner(t *testing.T) {
	w := newWorld(t, 2, set("acme")).start(1)
	w.ci("acme").queue(1)
	runner := w.takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1})
	w.machines.exit(runner)
	w.skipUntil("its end", w.hasEnded(runner))
	w.letListenerWork()
	require.Equal(t, 1, w.machines.launched())

	w.ci("acme").queue(1)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
}

func TestAnOutageHoldsNoSlotAndLeaksNoRegistration(t *testing.T) {
	w := newWorld(t, 2, set("acme"), set("bolt"))
	w.config.Quotas = []config.Quota{{Tenant: "acme", Active: new(1)}}
	acme := w.start(1).ci("acme")
	acme.queue(2)
	crashed := w.idleRunner("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1, Queued: 1})
	acme.with(func(s *ciState) { s.down = errRevoked })
	w.await("the error", w.inState("acme", lease.RunnerSetFailing))
	require.Equal(t, "listening: POST /runners: 401 Unauthorized: Bad credentials", w.status("acme").LastError)
	tenants, err := w.As(lease.Caller{Tenant: "bolt"}).RunnerSets(t.Context())
	require.NoError(t, err)
	require.Len(t, tenants, 1)
	require.Empty(t, tenants[0].LastError)

	w.machines.exit(crashed)
	w.skipUntil("its slots", func() bool { return w.status("acme").Runners == lease.RunnerCounts{} })
	require.Len(t, acme.now().registered, 1)
	w.ci("bolt").queue(2)
	w.awaitCounts("bolt", lease.RunnerCounts{Idle: 2})
	w.ci("bolt").queue(-2)

	// The registration is removed by a replica that never knew its runner.
	w.replicas[0].close()
	acme.with(func(s *ciState) { s.down, s.waiting = nil, 0 })
	w.addReplica()
	w.requireNothingLeft()
	w.await("the error to go", w.inState("acme", lease.RunnerSetListening))
	require.Zero(t, w.status("acme").ErrorSince)
}

func TestARunnerThatCannotBeRegisteredSpendsNoTryAndGivesItsSlotBack(t *testing.T) {
	w := newWorld(t, 1, set("acme"))
	w.config.Pools[0].Launch.Tries = 1
	acme := w.start(1).ci("acme")
	acme.with(func(s *ciState) { s.refusesRunners, s.waiting = errRevoked, 1 })
	w.await("the error", w.inState("acme", lease.RunnerSetFailing))
	require.Contains(t, w.status("acme").LastError, "the runner could not be registered: POST /runners: 401")
	page, err := w.Leases(t.Context(), lease.Filter{})
	require.NoError(t, err)
	waiting := page.Leases[0]
	require.Equal(t, lease.ReasonWaitingForProvider, waiting.Reason)
	require.Zero(t, waiting.FailedLaunches)

	w.skipUntil("its slot", w.hasEnded(source.RunnerName(waiting.Job)))
	require.Equal(t, lease.ReasonRunnerFailed, w.leaseOf(source.RunnerName(waiting.Job)).Reason)
	acme.with(func(s *ciState) { s.refusesRunners = nil })
	w.skipUntil("a runner", func() bool { return w.status("acme").Runners.Idle == 1 })
}

func TestARevocationDoesNotWaitForTheCISystem(t *testing.T) {
	w := newWorld(t, 1, withIdle(set("acme"), 1))
	w.machines.onTerminate = func(source.RunnerName) {}
	runner := w.start(1).idleRunner("acme")
	w.ci("acme").with(func(s *ciState) { s.down = errRevoked })
	w.reconfigure(func(c *config.Config) { c.Runners[0].Idle = 0 })
	w.await("the notice", func() bool { return w.leaseOf(runner).Stop != nil })
	w.letListenerWork()
	require.Len(t, w.machines.running(), 1, "it may have a job by now")

	_, err := w.replicas[0].engine.Do(t.Context(), state.Revoke{Target: state.Target{ID: w.leaseOf(runner).ID}, Notice: record.Stop{Reason: lease.ReasonRevoked}})
	require.NoError(t, err)
	require.Equal(t, lease.ReasonRevoked, w.ended(runner).Reason)
	w.ci("acme").with(func(s *ciState) { s.down = nil })
	w.requireNothingLeft()
}

func TestACheckRegistersOneRunnerAndRemovesIt(t *testing.T) {
	w := newWorld(t, 1, set("acme"), set("bolt")).start(1)
	w.ci("bolt").with(func(s *ciState) { s.refusesRunners = errors.New("open /token: no such file") })
	checks, err := w.replicas[0].Check(t.Context(), lease.Caller{})
	require.NoError(t, err)
	require.Equal(t, []lease.RunnerCheck{{Name: "acme", OK: true}, {Name: "bolt", Error: "registering a runner: open /token: no such file"}}, checks)
	require.Equal(t, 1, w.ci("acme").now().registrations)
	checks, err = w.replicas[0].Check(t.Context(), lease.Caller{Tenant: "bolt"})
	require.NoError(t, err)
	require.Equal(t, []lease.RunnerCheck{{Name: "bolt", Error: "registering a runner: the CI system could not be called"}}, checks)
	w.requireNothingLeft()
}
