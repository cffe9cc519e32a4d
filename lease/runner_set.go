package lease

import "time"

// RunnerSetState is how a runner set is doing.
type RunnerSetState string

// The states of a runner set.
const (
	// RunnerSetStarting has no listener, or one that has yet to hear from the CI system.
	RunnerSetStarting RunnerSetState = "starting"
	// RunnerSetListening follows its CI system's demand.
	RunnerSetListening RunnerSetState = "listening"
	// RunnerSetFailing has a call that fails, and is tried again.
	RunnerSetFailing RunnerSetState = "failing"
	// RunnerSetBackingOff has had several runners in a row that never took a job. It tries one at a time, with pauses.
	RunnerSetBackingOff RunnerSetState = "backing_off"
	// RunnerSetWindingDown is no longer in the config. It is listed until its runners and their registrations are gone.
	RunnerSetWindingDown RunnerSetState = "winding_down"
)

// RunnerSetStates lists every state of a runner set.
func RunnerSetStates() []RunnerSetState {
	return []RunnerSetState{RunnerSetStarting, RunnerSetListening, RunnerSetFailing, RunnerSetBackingOff, RunnerSetWindingDown}
}

// RunnerSetInfo is what may be shown of a runner set.
type RunnerSetInfo struct {
	// Name is the set's name in the config.
	Name RunnerSetName `json:"name"`
	// Pool is where its runners take their slots.
	Pool PoolName `json:"pool"`
	// Tenant is the one that its leases belong to.
	Tenant Tenant `json:"tenant"`
	// Workspace is the one that its leases belong to.
	Workspace Workspace `json:"workspace"`
	// System is where its jobs come from.
	System CISystem `json:"system"`
	// URL is that of the organisation, repository or enterprise.
	URL string `json:"url"`
	// Labels are those that its runners register with.
	Labels []RunnerLabel `json:"labels,omitempty"`
	// Idle is how many runners it keeps ready.
	Idle int `json:"idle"`
	// Max is the most runners that may hold a slot. It is 0 while the set winds down.
	Max int `json:"max"`
	// State is how the set is doing.
	State RunnerSetState `json:"state"`
	// Demand counts the jobs that wait for one of its runners, or run on one, as the listener last heard. GitHub counts only those that the set has room for.
	Demand int `json:"demand"`
	// Runners counts its live leases by their runners' states.
	Runners RunnerCounts `json:"runners"`
	// Listener is the replica that listens to the CI system. It is empty while none does.
	Listener Actor `json:"listener,omitempty"`
	// Failures counts the runners in a row that failed without taking a job.
	Failures int `json:"failures"`
	// BudgetSpentUntil is set while a spent budget keeps the set from launching runners. It is when that budget turns.
	BudgetSpentUntil time.Time `json:"budget_spent_until,omitzero"`
	// LastError is why the set cannot work as it should. It is cleared when the set can again.
	LastError string `json:"last_error,omitempty"`
	// ErrorSince is when that error began.
	ErrorSince time.Time `json:"error_since,omitzero"`
}

// RunnerCounts counts a set's live leases by their runners' states.
type RunnerCounts struct {
	// Queued counts the runners that wait for a slot.
	Queued int `json:"queued"`
	// Starting counts those that have a slot, and cannot take a job yet.
	Starting int `json:"starting"`
	// Idle counts those that wait for a job.
	Idle int `json:"idle"`
	// Busy counts those that run a job.
	Busy int `json:"busy"`
	// Done counts those that will take no more jobs, and still have a slot.
	Done int `json:"done"`
}

// RunnerCheck is the result of trying a set's credentials, by registering one runner and removing it again.
type RunnerCheck struct {
	// Name is the set's.
	Name RunnerSetName `json:"name"`
	// OK is set if the runner was registered and removed.
	OK bool `json:"ok"`
	// Error says which step failed, and why.
	Error string `json:"error,omitempty"`
}
