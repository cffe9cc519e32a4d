package saga

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/saga/sealing"
	"github.com/leasehold-dev/leasehold/lease"
)

// failuresBeforeEvent is how often in a row a step has to fail for that to be stored as an event, once.
// Every failure is logged.
const failuresBeforeEvent = 3

// leaseSaga is the goroutine that takes one lease through its steps, on one replica. Its fields only
// decide when it acts. Whether it may is decided by the stored lease, when a command is committed.
type leaseSaga struct {
	*poolSaga
	id   lease.ID
	wake <-chan struct{}

	// lease is the lease as this replica last read or stored it. The next six are as of the last refresh.
	lease        *record.Lease
	clients      *clients
	admits       bool
	cancelled    bool
	failed       bool
	quarantined  bool
	awaitsResult bool

	// stampSeenAt is when this replica first saw the lease's latest write.
	stampSeenAt time.Time
	// deadlineFrom is when it first saw the lease in its [timedStep]. The step's timeout counts from here.
	deadlineFrom time.Time
	// missingSince is when it first failed to find the worker, or zero.
	missingSince time.Time
	// nextSurvey is when the survey expires from which the run was last polled, if it was.
	nextSurvey time.Time
	// next is when to act again, and failures how often in a row acting has failed.
	next     time.Time
	failures int
}

// timedStep identifies the writes that share one deadline. A launch goes back and forth between
// sending and unsettled under one settle timeout, and gets a new one each time that it has been due.
type timedStep struct {
	asks int
	step record.Step
}

func timedStepOf(launch record.Launch) timedStep {
	if launch.Step == record.StepUnsettled {
		return timedStep{launch.Asks, record.StepSending}
	}
	return timedStep{launch.Asks, launch.Step}
}

func (s *leaseSaga) launch() record.Launch { return s.lease.Launched() }
func (s *leaseSaga) policy() config.Launch { return s.clients.pool.Launch }
func (s *leaseSaga) draft() *draft         { return newDraft(s.lease, s.clients.pool, s.clock.Now()) }

func (s *leaseSaga) expectedStep() ExpectedStep {
	return ExpectedStep{Target: state.Target{ID: s.id}, Stamp: s.launch().Stamp}
}

// run acts on the lease whenever its next step is due, until the lease is no longer held.
func (s *leaseSaga) run(ctx context.Context) {
	defer s.engine.UnobservedWorkers().Set(s.id, false)
	for held := true; held && ctx.Err() == nil; {
		hasWork := s.refresh()
		if !hasWork {
			held = s.awaitChange(ctx)
			continue
		}
		due := s.sleep(ctx, s.next, s.wake)
		if due {
			s.stepWithinLimits(ctx)
		} else {
			held = s.stillHeld()
		}
	}
}

// awaitChange waits for the watcher's signal. It returns false if the lease is no longer held, or ctx has ended.
func (s *leaseSaga) awaitChange(ctx context.Context) bool {
	select {
	case _, held := <-s.wake:
		return held
	case <-ctx.Done():
		return false
	}
}

// stillHeld is [leaseSaga.awaitChange] without the wait.
func (s *leaseSaga) stillHeld() bool {
	select {
	case _, held := <-s.wake:
		return held
	default:
		return true
	}
}

// refresh reads the lease and its pool from the mirror, and reports whether there is anything to do for it.
func (s *leaseSaga) refresh() bool {
	var l *state.Lease
	oldClients, admittedBefore := s.clients, s.admits
	s.engine.View(func(st *state.State) {
		l = st.Lease(s.id)
		if l != nil {
			s.clients, s.admits = s.poolSaga.clients.Load(), admits(st, st.Pool(s.name))
		}
	})
	if !sagaRuns(l) {
		return false
	}
	now := s.clock.Now()
	if s.lease == nil || l.Launched().Stamp != s.launch().Stamp {
		s.onStored(&l.Lease, now, false)
	}
	s.failed, s.quarantined = l.State == lease.StateFailed, l.Quarantined()
	newlyCancelled := l.CalledOff() && !s.cancelled
	s.cancelled = s.cancelled || l.CalledOff()
	configMayCure := s.clients != oldClients && s.failures > 0
	resultHasCome := s.awaitsResult && !l.AwaitsResult() && s.launch().Step == record.StepSigning
	s.awaitsResult = l.AwaitsResult()
	if configMayCure || resultHasCome || (newlyCancelled && s.canCancelNow()) {
		s.next, s.failures = now, 0
	}
	step := timedStepOf(s.launch()).step
	launching := step == record.StepDue || step == record.StepSending
	if launching && (!admittedBefore || !s.admits) {
		// Time in which nothing may be sent does not count against the settle timeout.
		s.deadlineFrom = now
	}
	waitsForUnfreeze := step == record.StepDue && !s.admits
	return !waitsForUnfreeze || s.canCancelNow()
}

// canCancelNow reports whether the lease is cancelled, and at a step that cancelling cuts short.
func (s *leaseSaga) canCancelNow() bool { return s.cancelled && s.draft().cancel() }

// onStored takes in a new write of the lease, and sets when to act on it. If this replica made the
// write, it goes on at once, and so does the one that looks at a worker which has to be terminated. The other
// replicas wait, so that they seldom make the same call.
func (s *leaseSaga) onStored(l *record.Lease, now time.Time, ownWrite bool) {
	launch := l.Launched()
	newStep := s.lease == nil || launch.Step != s.launch().Step
	providerWasUnavailable := l.Reason == lease.ReasonWaitingForProvider && launch.Step == record.StepUnsettled
	if s.lease == nil || timedStepOf(launch) != timedStepOf(s.launch()) || providerWasUnavailable {
		s.deadlineFrom = now
	}
	s.lease, s.stampSeenAt, s.missingSince, s.failures = l, now, time.Time{}, 0
	switch {
	case s.canCancelNow():
		s.next = now
	case launch.Step == record.StepDue:
		s.next = now.Add(launch.Pause.Std())
	case launch.Step == record.StepSending:
		// The sender has until its call timeout. After that, any replica may take the launch over.
		s.next = now.Add(s.policy().CallTimeout.Std())
	case launch.Step == record.StepMakingSecrets:
		// The replica that makes the secrets has its call timeout, and a little more in which to store that it timed out. The
		// extra time matters because a stored timeout spends a try, and a takeover does not.
		s.next = now.Add(s.policy().CallTimeout.Std() + s.policy().Backoff.Std())
	case ownWrite && newStep:
		s.next = now
	case newStep && launch.Step == record.StepTerminating && s.lookout().leads():
		s.next = now
	default:
		s.next = s.nextPoll(now)
	}
}

// stepWithinLimits waits for room under the pool's limits on calls, and then takes a step if one is still due.
func (s *leaseSaga) stepWithinLimits(ctx context.Context) {
	stepIfDue := func() {
		hasWork := s.refresh()
		if hasWork && !s.clock.Now().Before(s.next) {
			s.step(ctx)
		}
	}
	queue := s.launchQueue()
	if queue != nil {
		leave, entered := queue.enter(ctx, s.lease.Tenant, s.wake)
		if !entered {
			return
		}
		defer leave()
	}
	if s.failures > 0 {
		withLimit(ctx, s.retryCalls, func() { withLimit(ctx, s.calls, stepIfDue) })
	} else {
		withLimit(ctx, s.calls, stepIfDue)
	}
}

// step acts on the lease once, and sets when to act again.
func (s *leaseSaga) step(ctx context.Context) {
	began := s.clock.Now()
	s.next = began.Add(s.policy().Poll.Std())
	err := s.act(ctx)
	switch {
	case err == nil, errors.Is(err, errLeaseChanged), ctx.Err() != nil:
		s.failures = 0
	case errors.Is(err, errElsewhere):
		s.next = began.Add(max(s.policy().Poll, s.policy().Backoff).Std())
	default:
		s.backOff(ctx, began, err)
	}
}

// act does what the lease's stored step calls for.
func (s *leaseSaga) act(ctx context.Context) error {
	if s.canCancelNow() {
		d := s.draft()
		d.cancel()
		return s.store(ctx, d)
	}
	step := s.launch().Step
	switch step {
	case record.StepDue:
		return s.traced(ctx, "saga.launch", s.launchDue)
	case record.StepMakingSecrets:
		return s.abandonSecrets(ctx)
	case record.StepSending, record.StepUnsettled:
		return s.traced(ctx, "saga.settle", s.settle)
	case record.StepStarting, record.StepRunning:
		return s.pollWorker(ctx) // A span for each poll would drown out the other spans.
	case record.StepTerminating:
		return s.traced(ctx, "saga.terminate", s.terminate)
	case record.StepSigning:
		return s.traced(ctx, "saga.retire", s.retire)
	default:
		return fmt.Errorf("step %.64q is %w", step, provision.ErrUnsupported)
	}
}

// backOff logs a failed step, and puts off the next attempt.
func (s *leaseSaga) backOff(ctx context.Context, began time.Time, err error) {
	s.failures++
	pause := state.Backoff(s.policy(), s.failures)
	if errors.Is(err, provision.ErrUnavailable) {
		pause = withJitter(providerBackoff(s.policy(), s.failures))
	}
	s.next = began.Add(pause)
	level := zap.WarnLevel
	if errors.Is(err, provision.ErrUnsupported) {
		level = zap.InfoLevel
	}
	s.log.Log(level, "a step failed, and will be tried again",
		zap.String("lease", string(s.id)), zap.Duration("after", pause), zap.String("error", scrubbed(err)))
	if s.failures == failuresBeforeEvent {
		event := lease.Event{Kind: lease.EventProgress, Note: "a step keeps failing on this replica: " + scrubbed(err)}
		_, _ = s.engine.Do(ctx, AddEvent(s.id, event)) // If this fails, the log still has the error.
	}
}

// store commits a draft, unless nothing in it has changed.
func (s *leaseSaga) store(ctx context.Context, d *draft) error {
	// Closing the replica cuts calls short. That must not be stored as a failure of the launch.
	if len(d.events) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.traced(ctx, "saga.store", func(ctx context.Context) error {
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("leasehold.next_step", stepName(d.Launch.Step)))
		d.Launch.Stamp = record.NewCommitID()
		now := s.clock.Now()
		_, err := s.engine.Do(ctx, Advance(s.expectedStep(), d.Lease, d.pool, d.events...))
		if errors.Is(err, lease.ErrFrozen) && d.startsWork() {
			return errLeaseChanged
		}
		if err == nil {
			s.onStored(&d.Lease, now, true)
		}
		return err
	})
}

// deadlinePassed reports whether a timeout has run out, and this replica may act on that. It may not if
// its last failure shows that it lacks the provisioner, the signer or the seal key: a replica that has them decides.
func (s *leaseSaga) deadlinePassed(since time.Time, timeout lease.Duration, failure error) bool {
	lacksMeans := errors.Is(failure, provision.ErrUnsupported) || errors.Is(failure, sealing.ErrNoKey)
	return s.clock.Since(since) >= timeout.Std() && !lacksMeans
}

// traced runs work in a span.
func (s *leaseSaga) traced(ctx context.Context, name string, work func(context.Context) error) error {
	ctx, span := otel.Tracer("github.com/leasehold-dev/leasehold").Start(ctx, name, trace.WithAttributes(
		attribute.String("leasehold.pool", string(s.name)), attribute.String("leasehold.lease", string(s.id)),
		attribute.String("leasehold.step", stepName(s.launch().Step)),
	))
	defer span.End()
	err := work(ctx)
	span.SetAttributes(attribute.String("leasehold.run", string(s.launch().Run)))
	isRoutine := errors.Is(err, errLeaseChanged) || errors.Is(err, errElsewhere) || errors.Is(err, state.ErrLaunchRate)
	if err != nil && !isRoutine {
		span.SetStatus(codes.Error, scrubbed(err))
	}
	return err
}

func stepName(step record.Step) string {
	if step == record.StepDue {
		return "due"
	}
	return string(step)
}
