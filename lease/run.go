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

// RunInfo is what is known of a run. Lease is empty for one that has not been named.
type RunInfo struct {
	_ [0]func() // It may gain a list, so == must not compile.

	Pool  PoolName `json:"pool"`
	Run   RunID    `json:"run"`
	State RunState `json:"state"`
	Lease ID       `json:"lease,omitempty"`
	// LaunchAfter is when the lease's next launch is due.
	LaunchAfter time.Time `json:"launch_after,omitzero"`
}
