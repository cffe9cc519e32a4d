package saga

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// draft is a copy of a lease that is being changed, with the events that say how. Its methods are the
// saga's transitions. They do no I/O. Each change adds an event, so a draft without events needs no write.
// Those that choose between provisioners are in rotation.go.
type draft struct {
	state.LaunchUpdate
	pool   *config.Pool
	events []lease.Event
}

func newDraft(l *record.Lease, pool *config.Pool, now time.Time) *draft {
	return &draft{LaunchUpdate: state.NewLaunchUpdate(l, pool.Launch, now.UTC().Truncate(time.Millisecond)), pool: pool}
}

func (d *draft) emit(kind lease.EventKind, format string, args ...any) {
	d.events = append(d.events, lease.Event{Kind: kind, Note: fmt.Sprintf(format, args...)})
}

// emitEnding adds an event whose ending its tenant can see. The note is for operators.
func (d *draft) emitEnding(kind lease.EventKind, ending lease.Ending, note string) {
	d.events = append(d.events, lease.Event{Kind: kind, Ending: ending, Note: note})
}

// startsWork reports whether storing the draft lets its replica make something outside the ledger: a worker, or secrets.
func (d *draft) startsWork() bool {
	return d.Launch.Step == record.StepSending || d.Launch.Step == record.StepMakingSecrets
}

// nameRun begins a new run, which is about to be sent to a provisioner.
func (d *draft) nameRun(run lease.RunID, at located) {
	d.Launch.Provisioner, d.Launch.Location = at.name, at.location
	d.Launch.Dead, d.Launch.Unanswered = false, false
	d.startSending(run)
	d.emit(lease.EventRunNamed, "provisioner %s, at %s", at.name, at.location)
}

// resend prepares to send the same run again. If the step is still sending, the last sender never stored
// an answer, and may only be paused.
func (d *draft) resend() {
	if d.Launch.Step != record.StepDue {
		d.Launch.Waits = 0 // From here on it counts the clear answers that follow the unclear one.
	}
	d.Launch.Resent = true
	d.Launch.Unanswered = d.Launch.Unanswered || d.Launch.Step == record.StepSending
	d.startSending(d.Launch.Run)
	d.emit(lease.EventProgress, "sending the same run to provisioner %s again", d.Launch.Provisioner)
}

func (d *draft) startSending(run lease.RunID) {
	if d.Launch.Step == record.StepDue {
		d.Launch.Asks++
	}
	d.NameRun(run)
	d.Launch.Step, d.Launch.Pause = record.StepSending, 0
}

// noAnswer notes that a send ended without showing whether it made a worker.
func (d *draft) noAnswer(s setback) {
	d.Launch.Step = record.StepUnsettled
	if s.wait != "" || d.Reason == lease.ReasonWaitingForProvider {
		d.ShowWait(s.wait)
	}
	d.emit(lease.EventProgress, "the launch got no clear answer: %s", s.note)
}

// cancel moves a cancelled lease towards its end, and reports whether its state allows that. A launch
// that is in doubt is settled first in the usual way, so that cancelling never causes a freeze.
func (d *draft) cancel() bool {
	switch d.Launch.SagaRule().OnCancel {
	case record.CancelSigns:
		d.Launch.Step = record.StepSigning
		d.emit(lease.EventProgress, "the cancelled lease has no worker")
	case record.CancelTerminates:
		d.Launch.Step = record.StepTerminating
		d.emit(lease.EventProgress, "terminating the worker of the cancelled lease")
	default:
		return false
	}
	d.StopWaiting()
	d.Launch.Pause, d.Launch.Ending = 0, lease.Ending{Cause: lease.CauseCancelled}
	return true
}

// adopt takes in what a provisioner shows of a run that was sent: its worker, or that the run is closed
// and can never make one. ifClosed is the setback for the second case.
func (d *draft) adopt(seen provision.Observation, ifClosed setback) {
	if seen.State != provision.NeverCreated {
		d.observeWorker(seen)
		return
	}
	d.recordObservation(seen)
	d.Launch.Resent = false
	if d.isProvenGone() {
		d.refused(d.Launch.Provisioner, ifClosed)
	} else {
		d.neverStarted(ifClosed) // The run left volumes behind.
	}
}

func (d *draft) jobTimedOut() {
	timeout := d.pool.Launch.JobTimeout
	ending := lease.Ending{Cause: lease.CauseTimedOut, Detail: fmt.Sprintf("the pool allows %s", timeout)}
	d.endJob(ending, lease.Failure, fmt.Sprintf("terminating the worker, which has run for longer than %s", timeout))
}

// endJob notes how a job ended, and has its worker terminated.
func (d *draft) endJob(ending lease.Ending, outcome lease.Outcome, note string) {
	d.Launch.Step, d.Launch.Ending, d.Launch.Outcome = record.StepTerminating, ending, outcome
	d.emitEnding(lease.EventProgress, ending, note)
}

// checkSameWorker returns an error for an observation that cannot be of the recorded worker.
func (d *draft) checkSameWorker(seen provision.Observation) error {
	switch {
	case d.Worker == "":
	case seen.State == provision.NeverCreated:
		return fmt.Errorf("run %s made worker %s, and is now said to have made none", d.Launch.Run, d.Worker)
	case seen.State != provision.NotFound && seen.Worker != d.Worker:
		return fmt.Errorf("run %s %w, %s and %s", d.Launch.Run, errTwoWorkers, d.Worker, seen.Worker)
	}
	return nil
}

// recordObservation records the worker, whether it is dead, and its volumes, and reports whether any of
// that has changed. A volume counts as deleted only once its worker is dead, because a provider may also
// fail to find a volume that it has only just made.
func (d *draft) recordObservation(seen provision.Observation) bool {
	worker, dead, volumes := d.Worker, d.Launch.Dead, slices.Clone(d.Launch.Volumes)
	if seen.State != provision.NotFound {
		d.Worker, d.Launch.Dead = cmp.Or(d.Worker, seen.Worker), !alive(seen.State)
	}
	for _, volume := range seen.Volumes {
		id := volume.ID
		switch {
		case volume.Deleted && d.Launch.Dead:
			d.Launch.Volumes = slices.DeleteFunc(d.Launch.Volumes, func(v lease.VolumeID) bool { return v == id })
		case !slices.Contains(d.Launch.Volumes, id):
			d.Launch.Volumes = append(d.Launch.Volumes, id)
		}
	}
	return worker != d.Worker || dead != d.Launch.Dead || !slices.Equal(volumes, d.Launch.Volumes)
}

func alive(s provision.State) bool {
	return s == provision.Pending || s == provision.Running || s == provision.Finished
}

// isProvenGone reports whether the run is proven to have no worker and no volume left.
func (d *draft) isProvenGone() bool { return d.Launch.Dead && len(d.Launch.Volumes) == 0 }

// observeWorker moves the lease to starting, running or terminating, by the state in which its worker is seen.
func (d *draft) observeWorker(seen provision.Observation) {
	changed := d.recordObservation(seen)
	if d.Launch.Step != record.StepStarting && d.Launch.Step != record.StepRunning {
		d.RunAccepted()
		d.Launch.Step, d.Launch.Pause, d.Launch.Story = record.StepStarting, 0, record.Story{}
		d.emit(lease.EventProgress, "provisioner %s made the worker", d.Launch.Provisioner)
	}
	d.Launch.InstanceType = cmp.Or(lease.InstanceType(oneLine(string(seen.InstanceType))), d.Launch.InstanceType)
	d.Launch.Market = cmp.Or(lease.Market(oneLine(string(seen.Market))), d.Launch.Market)
	over := seen.State == provision.Finished || seen.State == provision.Terminated
	neverBegan := seen.Cause == provision.NeverStarted || seen.Cause == provision.OutOfCapacity
	if over && neverBegan && !d.Launch.Started {
		d.neverStarted(setbackSeen(seen))
		return
	}
	// Any other worker that is over before it was seen running may have done its job between two polls.
	if !d.Launch.Started && (over || seen.State == provision.Running) {
		d.started()
	}
	switch {
	case over:
		ending, outcome := endingSeen(seen)
		d.endJob(ending, outcome, "the worker has finished: "+ending.Describe())
	case changed && len(d.events) == 0:
		d.emit(lease.EventProgress, "%s", d.describeRun())
	}
}

func (d *draft) started() {
	d.RunStarted()
	d.EraseSecrets()
	d.forgetRotation()
	d.Launch.Step, d.Launch.Started, d.Launch.StartedAt, d.Launch.Waits = record.StepRunning, true, d.Now(), 0
	d.emit(lease.EventRunStarted, "")
}

// setbackSeen returns the setback of a worker that ended before it could begin its job.
func setbackSeen(seen provision.Observation) setback {
	detail := oneLine(seen.Detail)
	s := setback{detail: detail, note: fmt.Sprintf("worker %s ended before it started: %s", seen.Worker, cmp.Or(detail, string(seen.Cause)))}
	if seen.Cause == provision.OutOfCapacity {
		s.wait = lease.ReasonWaitingForCapacity
	}
	return s
}

// endingSeen returns how the job of a worker that is over has ended. The outcome is empty where that does not tell.
func endingSeen(seen provision.Observation) (lease.Ending, lease.Outcome) {
	ending := lease.Ending{Cause: lease.CauseExited, Detail: oneLine(seen.Detail), ExitStatus: seen.ExitStatus}
	switch {
	case seen.Cause == provision.Stopped:
		ending.Cause = lease.CauseStopped
		return ending, ""
	case seen.Cause != "":
		ending.Cause = lease.CauseInterrupted
		return ending, lease.Failure
	case seen.ExitStatus == nil:
		return ending, ""
	case *seen.ExitStatus == 0:
		return ending, lease.Success
	default:
		return ending, lease.Failure
	}
}

// observeTermination records what is left of a run that is being terminated.
func (d *draft) observeTermination(seen provision.Observation) {
	changed := d.recordObservation(seen)
	succeeded := d.Worker != "" && seen.ExitStatus != nil && *seen.ExitStatus == 0
	ranAfterAll := seen.State == provision.Running || succeeded
	if d.Launch.RunState == lease.RunOverdue && ranAfterAll {
		d.startedTooLate()
	}
	if d.isProvenGone() {
		d.runGone()
		return
	}
	if d.Launch.Started {
		reason := lease.Reason("")
		if d.Launch.Dead {
			reason = lease.ReasonWaitingForVolume
		}
		changed = changed || reason != d.Reason
		d.Reason = reason
	}
	if changed {
		d.emit(lease.EventProgress, "%s", d.describeRun())
	}
}

// startedTooLate notes that a worker which is being rolled back has begun its job, which must then not be launched again.
func (d *draft) startedTooLate() {
	d.started()
	ending := lease.Ending{Cause: lease.CauseTimedOut, Detail: "its worker started only after it had been given up"}
	d.endJob(ending, lease.Failure, ending.Detail)
}

// runGone ends a run of which nothing is left. If its job may have begun, the lease is retired. Otherwise it is launched again.
func (d *draft) runGone() {
	d.RunEnded()
	d.Launch.Resent = false
	d.emit(lease.EventRunEnded, "%s", d.describeRun())
	if d.Launch.Started {
		d.Launch.Step, d.Reason = record.StepSigning, ""
		return
	}
	d.Launch.RolledBack, d.Worker = cmp.Or(d.Worker, d.Launch.RolledBack), ""
	d.rolledBack()
}

// describeRun says in words what is known of the run.
func (d *draft) describeRun() string {
	var text string
	switch {
	case d.Worker == "" && d.Launch.Dead:
		text = "the run made no worker"
	case d.Worker == "":
		text = "no worker of the run has been seen"
	case d.Launch.Dead:
		text = fmt.Sprintf("worker %s is terminated", d.Worker)
	default:
		text = fmt.Sprintf("worker %s has not been seen terminated", d.Worker)
	}
	if len(d.Launch.Volumes) == 0 {
		return text
	}
	return text + "; not yet deleted: " + enum.Abridge(d.Launch.Volumes, 3)
}
