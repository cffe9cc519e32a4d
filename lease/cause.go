package lease

import "fmt"

// Cause says how the job of a launched worker ended, or why its last launch failed.
type Cause string

// The causes. Only a job with [CauseExited] ran to its own end.
const (
	// CauseExited is a job that ended by itself. [Ending.ExitStatus] has its status, if the provisioner knows it.
	CauseExited Cause = "exited"
	// CauseLaunchRefused is a launch that made no worker.
	CauseLaunchRefused Cause = "launch_refused"
	// CauseNeverStarted is a worker that was made, and did not come up.
	CauseNeverStarted Cause = "never_started"
	// CauseInterrupted is a worker that its provider took away.
	CauseInterrupted Cause = "interrupted"
	// CauseStopped is a worker that somebody stopped through its provider, and not through Leasehold.
	CauseStopped Cause = "stopped"
	// CauseTimedOut is a job that was terminated at the pool's job timeout.
	CauseTimedOut Cause = "timed_out"
	// CauseCancelled is a job that its asker cancelled, or that was told to stop.
	CauseCancelled Cause = "cancelled"
)

// Causes lists every cause.
func Causes() []Cause {
	return []Cause{CauseExited, CauseLaunchRefused, CauseNeverStarted, CauseInterrupted, CauseStopped, CauseTimedOut, CauseCancelled}
}

var causeMessages = map[Cause]string{
	CauseExited:        "the job ended by itself",
	CauseLaunchRefused: "the worker could not be launched",
	CauseNeverStarted:  "the worker never started",
	CauseInterrupted:   "the provider took the worker away",
	CauseStopped:       "the worker was stopped from outside Leasehold",
	CauseTimedOut:      "the job timed out",
	CauseCancelled:     "the job was called off",
}

// Ending is how the job of a launched worker ended. Until it has, it is what went wrong with the last launch, if
// anything did. All of it is safe to show the lease's tenant.
type Ending struct {
	// Cause says how the job of a launched worker ended, or until then why its last launch failed.
	Cause Cause `json:"cause,omitempty"`
	// Detail adds the provider's own reason, or the mistake in the request.
	Detail string `json:"detail,omitempty"`
	// ExitStatus is the job's, where it is known. A signal counts as 128 plus its number.
	ExitStatus *int `json:"exit_status,omitempty"`
}

// Describe says the ending in words. It is empty if there is nothing to say.
func (e Ending) Describe() string {
	text := causeMessages[e.Cause]
	if e.Cause == CauseExited && e.ExitStatus != nil {
		text = fmt.Sprintf("the job exited with status %d", *e.ExitStatus)
	}
	if text == "" || e.Detail == "" {
		return text + e.Detail
	}
	return text + ": " + e.Detail
}

// Over reports whether nothing more will come of the lease's job: the lease has ended, or it has failed while
// the worker of a job that had ended was being retired.
func (i Info) Over() bool {
	mayLaunchAgain := i.Cause == "" || i.Cause == CauseLaunchRefused || i.Cause == CauseNeverStarted
	return i.State == StateEnded || i.State == StateFailed && !mayLaunchAgain
}
