package saga

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// A rotation is one pass over the pool's provisioners. It ends when a worker starts, or when each provisioner has had a
// setback. It spends a try only if all of those were faults. If any provisioner merely made the lease wait, that one may
// yet run the job.

// setback is a launch that gave no working worker.
type setback struct {
	// wait is why the lease has to wait. It is empty for a fault.
	wait lease.Reason
	// note is for operators, and detail for the lease's tenant.
	note, detail string
}

// setbackOf classifies a provisioner's error.
func setbackOf(err error) setback {
	s := setback{note: scrubbed(err), detail: oneLine(provision.DetailOf(err))}
	switch {
	case errors.Is(err, provision.ErrNoCapacity):
		s.wait = lease.ReasonWaitingForCapacity
	case errors.Is(err, provision.ErrUnavailable):
		s.wait = lease.ReasonWaitingForProvider
	}
	return s
}

// nextProvisioner returns the first provisioner that may serve the lease and has had no setback in this rotation.
func (d *draft) nextProvisioner() (config.Provisioner, bool) {
	for _, p := range d.pool.Provisioners {
		if state.Resides(p, d.Residency) && !slices.Contains(d.Launch.Tried, p.Name) {
			return p, true
		}
	}
	return config.Provisioner{}, false
}

func (d *draft) hasNextProvisioner() bool {
	_, found := d.nextProvisioner()
	return found
}

// noteSetback counts a provisioner's setback in the rotation. cause is what the tenant is told of a fault.
func (d *draft) noteSetback(by config.ProvisionerName, s setback, cause lease.Cause) {
	onlyFaultsSoFar := len(d.Launch.Tried) == 0 || d.Launch.Faulted
	d.Launch.Tried, d.Launch.Faulted = append(d.Launch.Tried, by), onlyFaultsSoFar && s.wait == ""
	if s.wait == "" {
		d.noteFault(s, cause)
		return
	}
	d.ShowWait(s.wait)
	if d.Launch.Cause == "" {
		d.Launch.Detail = s.detail
	}
	d.emitEnding(lease.EventRunRefused, lease.Ending{Detail: s.detail}, s.note)
}

func (d *draft) noteFault(s setback, cause lease.Cause) {
	d.Launch.Ending = lease.Ending{Cause: cause, Detail: s.detail}
	d.emitEnding(lease.EventLaunchFailed, d.Launch.Ending, s.note)
}

// refused notes that a provisioner made nothing, and makes the next launch due.
func (d *draft) refused(by config.ProvisionerName, s setback) {
	d.noteSetback(by, s, lease.CauseLaunchRefused)
	d.RunRefused()
	switch {
	case !d.Launch.Resent:
		d.continueRotation()
	case d.hasNextProvisioner() && d.resentOftenEnough():
		d.abandonResentRun()
	default:
		// An earlier send may still arrive, so no other provisioner may be asked.
		d.endRotation()
	}
}

// resentOftenEnough reports whether a run that was sent more than once has been refused as many times as the pool allows
// tries. Refusals for lack of capacity count only if no sender is unaccounted for. Such a sender could still make a
// worker, so the run would have to be closed before another provisioner is asked, and not every provider can close one.
func (d *draft) resentOftenEnough() bool {
	if d.Launch.Faulted {
		return d.OnLastTry()
	}
	return !d.Launch.Unanswered && d.Launch.Waits+1 >= d.pool.Launch.Tries
}

// abandonResentRun gives up a run that was sent more than once, so that the rotation can go on to the other provisioners.
// If a sender never stored an answer, the run is terminated first, as it is for a lease that is out of tries.
func (d *draft) abandonResentRun() {
	if d.Launch.Unanswered {
		d.Launch.Step = record.StepTerminating
		return
	}
	d.Launch.Resent = false
	d.continueRotation()
}

// neverStarted rolls back a run whose worker did not come up. The next run is launched once this one is gone.
func (d *draft) neverStarted(s setback) {
	if s.wait == "" {
		d.RunOverdue()
	} else {
		d.RunRefused()
	}
	d.noteSetback(d.Launch.Provisioner, s, lease.CauseNeverStarted)
	if d.Launch.Faulted && !d.hasNextProvisioner() {
		d.SpendTry()
		d.forgetRotation()
	}
	d.Launch.Step, d.Launch.After = record.StepTerminating, time.Time{}
}

// rolledBack makes the next launch due, now that nothing is left of a run that never started.
func (d *draft) rolledBack() {
	switch {
	case d.OutOfTries():
		d.awaitNextRotation()
	case len(d.Launch.Tried) > 0:
		d.continueRotation()
	default:
		d.BackOff()
		d.awaitNextRotation()
	}
}

// abortRotation ends the rotation at a setback that every provisioner would meet. A fault, such as a missing secret,
// spends a try. A wait, such as for a CI system that is down, does not.
func (d *draft) abortRotation(s setback) {
	d.Launch.Faulted = s.wait == ""
	if d.Launch.Faulted {
		d.noteFault(s, lease.CauseLaunchRefused)
	} else {
		d.ShowWait(s.wait)
		d.Launch.Ending = lease.Ending{Detail: s.detail}
		d.emitEnding(lease.EventProgress, d.Launch.Ending, s.note)
	}
	d.endRotation()
}

// continueRotation makes a launch due at the next provisioner, or ends the rotation if there is none.
func (d *draft) continueRotation() {
	if d.hasNextProvisioner() {
		d.Launch.Step, d.Launch.Pause = record.StepDue, 0
	} else {
		d.endRotation()
	}
}

// endRotation spends a try if every setback of the rotation was a fault, and otherwise waits.
func (d *draft) endRotation() {
	if d.Launch.Faulted {
		d.SpendTry()
	} else {
		d.Launch.Waits++
		reason := lease.ReasonWaitingForCapacity
		if d.WaitsToLaunch() {
			reason = d.Reason
		}
		d.Wait(reason, d.waitLength(reason))
	}
	d.awaitNextRotation()
}

// waitLength returns the pause after a rotation that spent no try.
func (d *draft) waitLength(reason lease.Reason) time.Duration {
	policy := d.pool.Launch
	pause := policy.CapacityRetry.Std()
	if reason == lease.ReasonWaitingForProvider {
		pause = providerBackoff(policy, d.Launch.Waits)
	}
	if d.Launch.RolledBack != "" {
		// Asking may make another machine that never starts, and those are paid for.
		pause = max(pause, state.Backoff(policy, d.Launch.Waits))
	}
	return withJitter(pause)
}

// providerBackoff returns the pause after a provider was unavailable several times in a row. It stays within the
// pause for a shortage, so that work resumes soon after a long outage.
func providerBackoff(policy config.Launch, times int) time.Duration {
	return min(state.Backoff(policy, times), policy.CapacityRetry.Std())
}

// withJitter shortens a pause by up to a quarter, so that leases which were turned away together do not return together.
func withJitter(pause time.Duration) time.Duration {
	return cmp.Or((pause - rand.N(pause/4+1)).Round(time.Millisecond), pause)
}

func (d *draft) forgetRotation() { d.Launch.Tried, d.Launch.Faulted = nil, false }

// awaitNextRotation makes the next rotation due after a pause. A lease that is out of tries heads for its end instead.
func (d *draft) awaitNextRotation() {
	d.forgetRotation()
	if !d.OutOfTries() {
		d.Launch.Step, d.Launch.Pause = record.StepDue, lease.Duration(d.UntilNextLaunch())
		return
	}
	d.Launch.Step, d.Launch.Pause, d.Launch.Outcome = record.StepSigning, 0, lease.Failure
	if d.Launch.Resent && d.Launch.Unanswered {
		// A paused replica could still make a worker of the run. Terminating the run closes it, or ends that worker.
		d.Launch.Step = record.StepTerminating
	}
}
