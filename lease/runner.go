package lease

type (
	// RunnerSetName names a set of CI runners in the config.
	RunnerSetName string
	// RunnerLabel is what a job's runs-on names.
	RunnerLabel string
)

// RunnerSecret is the secret from which a runner's worker starts its runner.
const RunnerSecret SecretName = "runner"

// CISystem is where a runner set's jobs come from.
type CISystem string

// The CI systems.
const (
	GitHub CISystem = "github"
	Gitea  CISystem = "gitea"
)

// CISystems lists every CI system.
func CISystems() []CISystem { return []CISystem{GitHub, Gitea} }

// Runner is what a lease shows of the CI runner that it stands for. The runner has the name of the lease's job.
type Runner struct {
	// Set is the runner set that asked for it.
	Set RunnerSetName `json:"set"`
	// State is where the runner stands.
	State RunnerState `json:"state"`
	// Job is set once the runner is known to have taken one.
	Job *RunnerJob `json:"job,omitempty"`
}

// RunnerState is where a runner stands.
type RunnerState string

// The states of a runner.
const (
	// RunnerQueued waits for a slot.
	RunnerQueued RunnerState = "queued"
	// RunnerStarting has a slot, and a worker that is not up yet.
	RunnerStarting RunnerState = "starting"
	// RunnerIdle has a worker that is up, and no job.
	RunnerIdle RunnerState = "idle"
	// RunnerBusy is running a job.
	RunnerBusy RunnerState = "busy"
	// RunnerDone will take no job. Its lease has ended, or is about to.
	RunnerDone RunnerState = "done"
)

// RunnerStates lists every state of a runner.
func RunnerStates() []RunnerState {
	return []RunnerState{RunnerQueued, RunnerStarting, RunnerIdle, RunnerBusy, RunnerDone}
}

// RunnerJob is the job that a runner took, in the CI system's words. A field is empty until that has told.
type RunnerJob struct {
	// Repository is the one that the job belongs to, such as "acme/site".
	Repository string `json:"repository,omitempty"`
	// Name is the job's name in its workflow.
	Name string `json:"name,omitempty"`
	// URL is the page of the job, or of its workflow run.
	URL string `json:"url,omitempty"`
	// Result is how the job ended. It is empty while the job runs.
	Result JobResult `json:"result,omitempty"`
}

// Describe says in words which job it is, and how it ended.
func (j RunnerJob) Describe() string {
	text := "a job"
	if j.Name != "" {
		text = "the job " + j.Name
	}
	if j.Repository != "" {
		text += " of " + j.Repository
	}
	return "the runner took " + text + resultClauses[j.Result]
}

// JobResult is how a CI system says that a job ended.
type JobResult string

// The results. A job that was skipped or abandoned counts as cancelled.
const (
	JobSucceeded JobResult = "succeeded"
	JobFailed    JobResult = "failed"
	JobCancelled JobResult = "cancelled"
)

// JobResults lists every result.
func JobResults() []JobResult { return []JobResult{JobSucceeded, JobFailed, JobCancelled} }

var resultClauses = map[JobResult]string{JobSucceeded: ", which succeeded", JobFailed: ", which failed", JobCancelled: ", which was cancelled"}

// Outcome returns the outcome of a lease whose job ended so. A cancelled job has none.
func (r JobResult) Outcome() Outcome {
	switch r {
	case JobSucceeded:
		return Success
	case JobFailed:
		return Failure
	default:
		return ""
	}
}
