package record

import (
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Story is what a launch keeps so that people can be told what happened. No decision on a slot reads it, and a
// store of format 1 does without it.
type Story struct {
	InstanceType lease.InstanceType `json:"instance_type,omitempty"`
	Market       lease.Market       `json:"market,omitempty"`
	StartedAt    time.Time          `json:"started_at,omitzero"`
	lease.Ending
}

// FitFormat1 takes out the parts of the lease's launch that a store of format 1 cannot hold.
func (l *Lease) FitFormat1() {
	if l.Launch != nil {
		launch := *l.Launch
		launch.Story, launch.Waits = Story{}, 0
		l.Launch = &launch
	}
	if l.Reason == lease.ReasonWaitingForProvider {
		l.Reason = lease.ReasonWaitingForCapacity
	}
}

// WaitsToLaunch reports whether the lease's launch is waiting for capacity, or for its provider.
func (l *Lease) WaitsToLaunch() bool {
	return l.Reason == lease.ReasonWaitingForCapacity || l.Reason == lease.ReasonWaitingForProvider
}

// Ending returns how the lease's job ended, or why its last launch failed. It is zero unless the pool's
// provisioners launch the worker.
func (l *Lease) Ending() lease.Ending {
	if !l.Provisioned {
		return lease.Ending{}
	}
	ending := l.Launched().Ending
	calledOff := l.Reason == lease.ReasonCancelled || l.Stop != nil
	if l.State == lease.StateEnded && ending.Cause == "" && l.Outcome == "" && calledOff {
		// It never had a slot, or its store has format 1.
		ending.Cause = lease.CauseCancelled
	}
	if ending.ExitStatus != nil {
		ending.ExitStatus = new(*ending.ExitStatus)
	}
	return ending
}

// showLaunch adds what the saga knows of the lease's worker to its info.
func (l *Lease) showLaunch(info *lease.Info) {
	launch, ending := l.Launched(), l.Ending()
	info.Ending, info.StartedAt = ending, launch.StartedAt
	if l.hasLaunched() {
		info.WorkerState, info.Provisioner = l.workerState(), l.Provisioner()
		info.InstanceType, info.Market = launch.InstanceType, launch.Market
	}
	words := l.describeJob()
	if words != "" {
		info.Message = words + "; " + info.Message
	}
}

// hasLaunched reports whether the pool's provisioners have launched a worker for the lease.
func (l *Lease) hasLaunched() bool {
	return l.Provisioned && l.Launch != nil && (l.Worker != "" || l.Launch.RolledBack != "")
}

// Provisioner returns the provisioner of the lease's last worker, or "" if none was launched for it.
func (l *Lease) Provisioner() lease.Provisioner {
	if !l.hasLaunched() {
		return ""
	}
	return lease.Provisioner(l.Launch.Provisioner)
}

// workerState returns the state of the lease's worker, or "" if it has none.
func (l *Lease) workerState() lease.WorkerState {
	launch := l.Launched()
	switch {
	case l.Worker == "":
		return ""
	case launch.Dead || l.State == lease.StateEnded:
		return lease.WorkerTerminated
	case launch.Step == StepTerminating:
		return lease.WorkerTerminating
	case launch.Started:
		return lease.WorkerRunning
	default:
		return lease.WorkerPending
	}
}
