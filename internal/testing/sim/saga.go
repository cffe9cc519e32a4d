package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/saga"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// This file is the simulation's part for the saga's commands. No provisioner runs here: every launch succeeds, and what
// is tested is that replicas which race, lag and crash store each step of it once.

// sagaStep is a command of the saga's. Another replica may always have come first, so any refusal is sound.
type sagaStep struct{ state.Command }

// launchWorkers takes the held leases of the runners' pool one step further, each as this replica's mirror shows it.
func (r *replica) launchWorkers() {
	r.wait(forever, func() bool { return r.loads > 0 })
	for ; r.injecting; r.sleep(r.between(0, 100*time.Millisecond)) {
		held := r.ledger.heldIn(runnerPool)
		if len(held) == 0 {
			continue
		}
		var step state.Command
		id := pick(r.scheduler, held)
		r.mirror.View(func(st *state.State) {
			seen := st.Lease(id)
			if seen != nil && seen.State == lease.StateHeld && seen.Provisioned {
				step = r.nextStep(id, seen.Lease, st.Pool(runnerPool).Config())
			}
		})
		if step != nil {
			q := r.submit(sagaStep{step})
			r.wait(forever, func() bool { return q.judged })
		}
	}
}

func (l *ledger) heldIn(pool lease.PoolName) (ids []lease.ID) {
	for _, id := range l.in(lease.StateHeld) {
		if id.Pool() == pool {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *replica) nextStep(id lease.ID, seen record.Lease, pool *config.Pool) state.Command {
	launch := seen.Launched()
	from, event := saga.ExpectedStep{Target: state.Target{ID: id}, Stamp: launch.Stamp}, lease.Event{Kind: lease.EventProgress}
	switch {
	case launch.Step == record.StepSigning:
		return saga.Retire(from, r.ownProof(seen.Info(id), launch.Started, pool))
	case r.oneIn(10):
		return saga.AddEvent(id, event)
	case launch.Step != record.StepDue && r.oneIn(30):
		r.ledger.allowFreeze(runnerPool, freeze.WorkerUnproven)
		return saga.Fail(from, freeze.Cause{Reason: freeze.WorkerUnproven}, true)
	case launch.Step == record.StepDue && seen.CalledOff():
		launch.Step = record.StepSigning
	case launch.Step == record.StepDue:
		launch.Step, launch.Run, launch.RunState = record.StepSending, lease.RunID(fmt.Sprint("run-", r.serial())), lease.RunNamed
		launch.Provisioner, launch.Location, event.Kind = pool.Provisioners[0].Name, "simulation", lease.EventRunNamed
	case launch.Step == record.StepSending:
		launch.Step, launch.RunState, launch.Started = record.StepRunning, lease.RunStarted, true
		seen.Worker, event.Kind = lease.WorkerID(launch.Run), lease.EventRunStarted
	case launch.Step == record.StepRunning:
		launch.Step = record.StepTerminating
	default:
		launch.Step, launch.RunState, launch.Dead, event.Kind = record.StepSigning, lease.RunEnded, true, lease.EventRunEnded
	}
	// A stamp spells out the ones before it, so that the model can tell a step that was made from an outdated view.
	launch.Stamp, seen.Launch = record.CommitID(fmt.Sprint(from.Stamp, "s", r.serial())), &launch
	return saga.Advance(from, seen, pool, event)
}

func (r *replica) ownProof(info lease.Info, started bool, pool *config.Pool) *state.Proof {
	receipt := verify.ReceiptFor(info, info.Worker, epoch)
	if !started {
		receipt.Kind, receipt.Storage = lease.ReceiptCompensation, lease.NeverCreated
	}
	token, signing := verify.SignReceipt(context.Background(), receiptKey, receipt)
	proof, verifying := state.VerifyOwnReceipt(pool, info, token)
	r.must("the saga's receipt", errors.Join(signing, verifying))
	return proof
}

// cancelJobs leaves jobs to the saga, and calls them off at any step.
func (c *client) cancelJobs() {
	for c.sleep(c.between(0, ttl)); c.injecting; c.sleep(c.between(0, ttl)) {
		ask := c.newAsk(runnerPool)
		info, err := c.send(ask)
		if err == nil {
			c.sleep(c.between(0, 100*time.Millisecond))
			_, _ = c.send(state.Cancel{Holder: state.Holder{Target: state.Target{ID: info.ID}, Secret: ask.Secret}})
		}
	}
}

// judgeCancel leaves out the checks of a renewal, which cancelling is not.
func (r *replica) judgeCancel(id lease.ID) {
	life := r.ledger.lives[id]
	if !life.Cancelled && life.ended == 0 {
		r.failf("the cancellation of lease %s was acknowledged, and is not stored", id)
	}
}

// checkLaunch checks that each step of a launch follows the one that was stored, and that a lease which is called off gets no run.
func (l *ledger) checkLaunch(c *change, was record.Lease, now *life) {
	if !was.Provisioned {
		return
	}
	before, after := was.Launched(), now.Launched()
	stepped, retired := now.State != lease.StateEnded && after.Stamp != before.Stamp, c.hasEvent(now.id, lease.EventRetired)
	switch {
	case stepped && !strings.HasPrefix(string(after.Stamp), string(before.Stamp)+"s"):
		l.s.failf("the step %s of lease %s was stored over the step %s, which its sender had not seen", after.Stamp, now.id, before.Stamp)
	case stepped && after.Run != before.Run && was.CalledOff():
		l.s.failf("lease %s got a run after it was called off", now.id)
	case retired && before.Step != record.StepSigning:
		l.s.failf("lease %s was retired at the step %q", now.id, before.Step)
	}
	l.s.reachIf(retired && before.Started, LaunchedWorkerRetired)
	l.s.reachIf(retired && !before.Started, CancelledBeforeLaunch)
}
