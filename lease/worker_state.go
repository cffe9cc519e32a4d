package lease

// WorkerState is where a lease's worker stands.
type WorkerState string

// The states of a launched worker.
const (
	WorkerPending     WorkerState = "pending"
	WorkerRunning     WorkerState = "running"
	WorkerTerminating WorkerState = "terminating"
	WorkerTerminated  WorkerState = "terminated"
)

// The states of a registered worker, which the live leases on it show.
const (
	// WorkerUp sends heartbeats, whatever its health.
	WorkerUp WorkerState = "up"
	// WorkerSilent has sent none for its pool's heartbeat timeout.
	WorkerSilent WorkerState = "silent"
	// WorkerRemoved is no longer registered.
	WorkerRemoved WorkerState = "removed"
)

// OfRegistered reports whether this is a state of a registered worker.
func (s WorkerState) OfRegistered() bool {
	return s == WorkerUp || s == WorkerSilent || s == WorkerRemoved
}

// WorkerStates lists every state of a worker.
func WorkerStates() []WorkerState {
	return []WorkerState{WorkerPending, WorkerRunning, WorkerTerminating, WorkerTerminated, WorkerUp, WorkerSilent, WorkerRemoved}
}
