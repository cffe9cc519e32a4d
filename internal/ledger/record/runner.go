package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// RunnerSetID is a set's name, a dot, and a hash of where its runners are registered. A set whose config moves it to
// another organisation gets a new id, so the old runners are wound down where they are.
type RunnerSetID string

// RunnerSetIDOf returns the id of a set in the config.
func RunnerSetIDOf(set config.RunnerSet) RunnerSetID {
	where := fmt.Sprintf("%s %q %q", set.System(), strings.ToLower(set.URL()), set.GitHub.Group)
	if set.System() == lease.Gitea {
		where += fmt.Sprintf("%q", set.Labels) // There each runner has labels of its own.
	}
	return RunnerSetID(fmt.Sprintf("%s.%.8s", set.Name, lease.DigestOf([]byte(where))))
}

// Name returns the set's name.
func (id RunnerSetID) Name() lease.RunnerSetName {
	return lease.RunnerSetName(id[:max(strings.LastIndex(string(id), "."), 0)])
}

// RunnerSet is what a set's listener keeps for its successor, and for whoever asks how the set is doing.
type RunnerSet struct {
	// Config is kept so that the set can be wound down when it is no longer in the config.
	Config   config.RunnerSet `json:"config"`
	Bookmark Bookmark         `json:"bookmark,omitzero"`
	// Heard says that a listener has heard from the CI system, and Demand is the number of jobs that it last heard of.
	Heard    bool `json:"heard,omitempty"`
	Demand   int  `json:"demand,omitempty"`
	Failures int  `json:"failures,omitempty"`
	// Error and ErrorSince are empty while all calls work.
	Error      string    `json:"error,omitempty"`
	ErrorSince time.Time `json:"error_since,omitzero"`
}

func (s *RunnerSet) check() error { return require(s.Config.Name != "", "it names no runner set") }

// Bookmark is what a listener has set up at GitHub.
type Bookmark struct {
	// ScaleSet is the id of the scale set, and Made says that Leasehold made it.
	ScaleSet int64 `json:"scale_set,omitempty"`
	Made     bool  `json:"made,omitempty"`
	// Session blocks the next listener's until it is deleted.
	Session string `json:"session,omitempty"`
}

// RosterEntry says that a runner of some name may be registered. It is stored with the ask for the runner's lease,
// and deleted once that lease has ended and the registration is known to be gone.
type RosterEntry struct {
	Lease lease.ID `json:"lease"`
}

func (e *RosterEntry) check() error { return require(e.Lease.Pool() != "", "it names no lease") }

// RunnerID is a CI system's number for a registered runner.
type RunnerID int64

// Runner is what a lease keeps of the CI runner that it stands for. It is replaced, never changed.
type Runner struct {
	Set RunnerSetID      `json:"set"`
	Job *lease.RunnerJob `json:"job,omitempty"`
	// Removal is empty for as long as the runner may still be registered.
	Removal Removal `json:"removal,omitempty"`
}

// Removal is what came of asking a CI system to remove a runner's registration.
type Removal string

// What removing a runner can come to.
const (
	// Removed was registered and had no job. It can get none now.
	Removed Removal = "removed"
	// NotRegistered had finished its job, or had been dropped by the CI system.
	NotRegistered Removal = "not_registered"
	// StillBusy has a job, and stays. This one is never stored.
	StillBusy Removal = "busy"
)

// HasResult reports whether the CI system has said how the runner's job ended.
func (r *Runner) HasResult() bool { return r.Job != nil && r.Job.Result != "" }

// Registered reports whether a runner's credential has been made. The registration may be gone by now.
func (l *Lease) Registered() bool { return l.Runner != nil && l.Launched().Made != nil }

// WorkerOver reports whether the lease has had a worker at work, which has ended or is being terminated.
func (l *Lease) WorkerOver() bool { return l.Launched().Started && l.Launched().Step != StepRunning }

// AwaitsRemoval reports whether a runner has a stop notice that takes no effect until its registration is removed. Until
// then the CI system may give it a job at any moment. Only a revocation does not wait.
func (l *Lease) AwaitsRemoval() bool {
	if l.Runner == nil || l.Stop == nil || l.Stop.Reason == lease.ReasonRevoked {
		return false
	}
	mayHaveWorker := !l.Launched().SagaRule().NoLiveRun
	return mayHaveWorker && l.Runner.Removal == ""
}

// AwaitsResult reports whether the CI system has yet to say what became of a runner whose worker has been at work.
func (l *Lease) AwaitsResult() bool {
	if l.Runner == nil || !l.Launched().Started || l.Runner.HasResult() {
		return false
	}
	neverHadJob := l.Runner.Job == nil && l.Runner.Removal == Removed
	toldToStop := l.Stop != nil && (l.Stop.Reason == lease.ReasonRevoked || l.Stop.Reason == lease.ReasonRunnerDropped)
	return !neverHadJob && !toldToStop
}

// RunnerFailed reports whether a runner could not be launched, or was launched and never connected.
func (l *Lease) RunnerFailed() bool {
	switch {
	case l.Runner == nil || l.Runner.Job != nil:
		return false
	case l.Stop != nil:
		return l.Stop.Reason == lease.ReasonRunnerFailed
	}
	exitedUnused := l.Launched().Cause == lease.CauseExited && l.Runner.Removal == Removed
	return exitedUnused || l.Reason == lease.ReasonLaunchExhausted
}

// RunnerState returns where the lease's runner stands.
func (l *Lease) RunnerState() lease.RunnerState {
	step := l.Launched().Step
	switch {
	case l.State.Waits():
		return lease.RunnerQueued
	case l.State != lease.StateHeld, l.Stop != nil, l.WorkerOver(), step == StepSigning, l.Runner.HasResult():
		return lease.RunnerDone
	case l.Runner.Job != nil:
		return lease.RunnerBusy
	case step == StepRunning:
		return lease.RunnerIdle
	default:
		return lease.RunnerStarting
	}
}

// JobOutcome returns the outcome with which a lease that the saga runs is retired. A runner's comes from its CI
// system, because a runner exits with 0 whatever became of its job.
func (l *Lease) JobOutcome() lease.Outcome {
	launch := l.Launched()
	switch {
	case l.Runner == nil:
		return launch.Outcome
	case l.Runner.HasResult():
		return l.Runner.Job.Result.Outcome()
	case l.RunnerFailed():
		return lease.Failure
	case launch.Cause == lease.CauseExited:
		return ""
	default:
		return launch.Outcome
	}
}

// showRunner returns the lease's runner as the public type, or nil.
func (l *Lease) showRunner() *lease.Runner {
	if l.Runner == nil {
		return nil
	}
	shown := &lease.Runner{Set: l.Runner.Set.Name(), State: l.RunnerState()}
	if l.Runner.Job != nil {
		shown.Job = new(*l.Runner.Job)
	}
	return shown
}

// describeJob says in words what became of the lease's job. It is empty if there is nothing to say.
func (l *Lease) describeJob() string {
	ending := l.Ending()
	exited := ending.Cause == lease.CauseExited
	switch {
	case l.Runner == nil && ending.Cause == lease.CauseCancelled && l.Stop != nil:
		return "" // The reason of the stop notice says more.
	case l.Runner == nil:
		return ending.Describe()
	case l.Runner.Job != nil && (exited || ending.Cause == "" || l.Runner.HasResult()):
		return l.Runner.Job.Describe()
	case l.Runner.Job != nil:
		return l.Runner.Job.Describe() + "; " + ending.Describe()
	case exited && l.RunnerFailed():
		return "the runner exited without taking a job"
	case exited:
		return "the runner exited"
	case ending.Cause == lease.CauseCancelled:
		return ""
	default:
		return ending.Describe()
	}
}
