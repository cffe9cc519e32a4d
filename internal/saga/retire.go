package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// terminate asks the provisioner to end the run, and stores what is left of it. If anything is left after
// the retire timeout, it fails the lease.
func (s *leaseSaga) terminate(ctx context.Context) error {
	if s.leavesLookingToOthers(ctx) {
		return nil
	}
	seen, failure := s.terminateAndObserve(ctx)
	s.lookout().noteLook(ctx, failure)
	if seen != nil {
		d := s.draft()
		if err := d.checkSameWorker(*seen); err != nil {
			return s.fail(ctx, freeze.LifecycleFailure, err)
		}
		d.observeTermination(*seen)
		if err := s.store(ctx, d); err != nil {
			return err
		}
		if d.Launch.Step != record.StepTerminating {
			return nil
		}
	}
	if errors.Is(failure, errNotSurveyed) {
		return nil
	}
	if !s.deadlinePassed(s.deadlineFrom, s.policy().RetireTimeout, failure) {
		return failure
	}
	why := fmt.Errorf("after %s, %s", s.policy().RetireTimeout, s.draft().describeRun())
	if failure != nil {
		why = fmt.Errorf("%w; %w", why, failure)
	}
	return s.fail(ctx, freeze.WorkerUnproven, why)
}

// terminateAndObserve returns what is left of the run, or nil if that was not seen. It can return an error as well,
// because a worker may be gone although terminating it failed.
func (s *leaseSaga) terminateAndObserve(ctx context.Context) (*provision.Observation, error) {
	at, err := s.provisionerToPoll(ctx)
	if err != nil {
		return nil, err
	}
	call, cancel := s.callContext(ctx, s.clients)
	defer cancel()
	failure := s.errorWithoutSecrets(at.terminate(call, s.clients.ref(s.lease)))
	seen, err := s.observeThrough(ctx, at)
	if err != nil {
		return nil, cmp.Or(failure, err)
	}
	return &seen, failure
}

// resultTimeout is how long a runner's slot stays closed for its CI system to say how the job ended, because a lease
// that has ended is never rewritten. Without that word the lease has no outcome.
const resultTimeout = 15 * time.Second

// retire signs the receipt of a lease of which nothing is left, and reopens its slot.
func (s *leaseSaga) retire(ctx context.Context) error {
	giveUp := s.deadlineFrom.Add(resultTimeout)
	if s.awaitsResult && s.clock.Now().Before(giveUp) {
		s.next = giveUp
		return nil
	}
	call, cancel := s.callContext(ctx, s.clients)
	defer cancel()
	token, err := s.clients.sign(call, s.id, s.lease, s.clock.Now())
	if err != nil && s.deadlinePassed(s.deadlineFrom, s.policy().RetireTimeout, err) {
		return s.fail(ctx, freeze.ReceiptInvalid, fmt.Errorf("no receipt could be signed within %s: %w", s.policy().RetireTimeout, err))
	}
	if err != nil {
		return err
	}
	proof, err := state.VerifyOwnReceipt(s.clients.pool, s.lease.Info(s.id), token)
	if err != nil {
		return s.fail(ctx, freeze.ReceiptInvalid, err)
	}
	_, err = s.engine.Do(ctx, Retire(s.expectedStep(), proof))
	return err
}

// sign returns the receipt that says what became of a lease's worker. The caller must have seen the worker gone.
func (c *clients) sign(ctx context.Context, id lease.ID, l *record.Lease, now time.Time) (lease.Token, error) {
	signer, err := c.pinnedSigner(ctx)
	if err != nil {
		return "", err
	}
	receipt := verify.ReceiptFor(l.Info(id), cmp.Or(l.Worker, l.Launched().RolledBack), now)
	if !l.Launched().Started {
		receipt.Kind = lease.ReceiptCompensation
	}
	if receipt.Worker == "" {
		receipt.Storage = lease.NeverCreated
	}
	return verify.SignReceipt(ctx, signer, receipt)
}

// draftForRef returns a draft for a run that no lease records. It only gathers observations, and is never stored.
func draftForRef(ref provision.Ref) *draft {
	d := &draft{}
	d.Worker, d.Launch = ref.Worker, &record.Launch{Run: ref.Run, Volumes: slices.Clone(ref.Volumes)}
	return d
}

// terminateAndWait terminates a run without storing any step. It returns once the run is gone, ctx has
// ended or the pool's retire timeout has passed.
func terminateAndWait(ctx context.Context, clock clockwork.Clock, c *clients, at located, d *draft) error {
	policy, began := c.pool.Launch, clock.Now()
	for {
		gone, err := terminateOnce(ctx, c, at, d)
		if gone {
			return nil
		}
		left := errors.Join(errors.New(d.describeRun()), err)
		if clock.Since(began) >= policy.RetireTimeout.Std() {
			return left
		}
		select {
		case <-clock.After(policy.Poll.Std()):
		case <-ctx.Done():
			return errors.Join(left, ctx.Err())
		}
	}
}

func terminateOnce(ctx context.Context, c *clients, at located, d *draft) (gone bool, err error) {
	ctx, cancel := c.withCallTimeout(ctx)
	defer cancel()
	failure := at.terminate(ctx, c.ref(&d.Lease))
	seen, err := at.observe(ctx, c.ref(&d.Lease))
	if err != nil {
		return false, cmp.Or(failure, err)
	}
	d.recordObservation(seen)
	return d.isProvenGone(), failure
}
