package lease

import "time"

// VolumeID names a worker's disk or scratch directory.
type VolumeID string

// RunState is what is known of the run that was named last.
type RunState string

// The states of a run.
const (
	// RunNamed was launched, or may have been, and has not started.
	RunNamed RunState = "named"
	// RunRefused found no capacity.
	RunRefused RunState = "refused"
	// RunOverdue did not start in time. It spent a try, and has to end before another is named.
	RunOverdue RunState = "overdue"
	// RunStarted is up.
	RunStarted RunState = "started"
	// RunEnded is over.
	RunEnded RunState = "ended"
)

// RunInfo is what is known of a run.
type RunInfo struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Pool is the one that the run was launched for.
	Pool PoolName `json:"pool"`
	// Run is the launcher's name for the launch.
	Run RunID `json:"run"`
	// State is what is known of it.
	State RunState `json:"state"`
	// Lease is the one that it was named for. It is empty for a run that has not been named.
	Lease ID `json:"lease,omitempty"`
	// LaunchAfter is when the lease's next launch is due.
	LaunchAfter time.Time `json:"launch_after,omitzero"`
}
