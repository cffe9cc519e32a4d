package lease

import (
	"context"
	"time"
)

// HintHeldOn names the hint in which a holder says where it runs, such as a host and a process id. The commands
// and the workbench show it to whoever is looking for a job to stop.
const HintHeldOn = "held_on"

// Stop is a notice that a lease has to stop. The lease keeps its slot and can be renewed until the grace is over.
// From then on renewals are refused, and the slot reopens as it always does: on release, on expiry or on proof.
type Stop struct {
	// Reason is one of [ReasonRevoked], [ReasonPreempted], [ReasonScaledDown], [ReasonRunnerDropped] and [ReasonRunnerFailed]. A
	// release may add others.
	Reason Reason `json:"reason"`
	// Note is what the sender of the notice had to say. Whoever may see the lease sees it.
	Note string `json:"note,omitempty"`
	// In is what was left of the grace when the answer was made. It is 0 once the grace is over.
	In Duration `json:"in"`
}

// Message says in words why the lease has to stop.
func (s Stop) Message() string {
	if s.Note == "" {
		return s.Reason.Message()
	}
	return s.Reason.Message() + ": " + s.Note
}

// StopWatcher is a [Desk] that can tell a holder of a [Stop] at once. A coordinator and the HTTP client both are.
// A desk that wraps one needs this method too, or a [Held] hears of a notice only at its next renewal.
type StopWatcher interface {
	// AwaitStop returns the lease once it has a stop notice or has ended, or after wait. It renews nothing.
	// If within is above 0, only a notice whose grace ends within that time from now cuts the wait short. That is
	// how a holder that has one notice waits for another with a shorter grace.
	AwaitStop(ctx context.Context, id ID, secret Secret, wait, within time.Duration) (Info, error)
}
