package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// observeRun asks a provisioner that can see the lease's run what has become of it.
func (s *leaseSaga) observeRun(ctx context.Context) (located, provision.Observation, error) {
	ctx, cancel := s.callContext(ctx, s.clients)
	defer cancel()
	at, err := s.clients.provisionerFor(ctx, s.launch().Saga)
	if err != nil {
		return located{}, provision.Observation{}, err
	}
	seen, err := s.observeThrough(ctx, at)
	return at, seen, err
}

func (s *leaseSaga) observeThrough(ctx context.Context, at located) (provision.Observation, error) {
	ctx, cancel := s.callContext(ctx, s.clients)
	defer cancel()
	seen, err := at.observe(ctx, s.clients.ref(s.lease))
	seen.Detail = s.withoutSecrets(seen.Detail)
	return seen, s.errorWithoutSecrets(err)
}

// pollWorker observes a worker that is starting or running, and stores what has changed. It has the
// worker terminated if the start timeout or the job timeout has passed.
func (s *leaseSaga) pollWorker(ctx context.Context) error {
	if s.leavesLookingToOthers(ctx) {
		return nil
	}
	var seen provision.Observation
	at, err := s.provisionerToPoll(ctx)
	if err == nil {
		seen, err = s.observeThrough(ctx, at)
	}
	s.lookout().noteLook(ctx, err)
	if errors.Is(err, errNotSurveyed) {
		return nil
	}
	s.engine.UnobservedWorkers().Set(s.id, err != nil)
	if err != nil || seen.State == provision.NotFound {
		return s.workerUnseen(ctx, err)
	}
	s.missingSince = time.Time{}
	d, policy, step := s.draft(), s.policy(), s.launch().Step
	if err := d.checkSameWorker(seen); err != nil {
		return s.fail(ctx, freeze.LifecycleFailure, err)
	}
	d.observeWorker(seen)
	stillStarting := step == record.StepStarting && d.Launch.Step == step
	stillRunning := step == record.StepRunning && d.Launch.Step == step
	switch {
	case stillStarting && s.deadlinePassed(s.deadlineFrom, policy.StartTimeout, nil):
		d.neverStarted(setback{
			note:   fmt.Sprintf("the worker did not start within %s", policy.StartTimeout),
			detail: fmt.Sprintf("it was still pending after %s", policy.StartTimeout),
		})
	case stillRunning && policy.JobTimeout > 0 && s.deadlinePassed(s.deadlineFrom, policy.JobTimeout, nil):
		d.jobTimedOut()
	case s.quarantined && len(d.events) == 0:
		d.emit(lease.EventProgress, "worker %s is seen again", d.Worker)
	}
	return s.store(ctx, d)
}

// workerUnseen handles a poll that did not find the worker, or that failed. Neither proves that the
// worker is gone, or that it never started. So the saga waits, and fails the lease if that goes on too long.
func (s *leaseSaga) workerUnseen(ctx context.Context, failure error) error {
	policy, starting := s.policy(), s.launch().Step == record.StepStarting
	missing := failure == nil || errors.Is(failure, errRemoved)
	if missing && s.missingSince.IsZero() {
		s.missingSince = s.clock.Now()
	}
	missingTooLong := !s.missingSince.IsZero() && s.deadlinePassed(s.missingSince, policy.RetireTimeout, failure)
	// By these deadlines, a worker that could be seen would have been terminated and retired.
	startOverdue := starting && s.deadlinePassed(s.deadlineFrom, policy.StartTimeout+policy.RetireTimeout, failure)
	jobOverdue := !starting && policy.JobTimeout > 0 && s.deadlinePassed(s.deadlineFrom, policy.JobTimeout+policy.RetireTimeout, failure)
	if !missingTooLong && !startOverdue && !jobOverdue {
		return failure
	}
	why := cmp.Or(failure, errors.New("it is not found, which proves nothing"))
	return s.fail(ctx, freeze.WorkerUnproven, fmt.Errorf("worker %s has been out of sight for too long: %w", s.lease.Worker, why))
}
