// Package freeze says when a pool is frozen, and why.
//
// Two freeze keys stand above each pool: its own and the all-pools key. Each has a permit that
// only an operator can write. A key is open only while it exists and has the same mod revision as
// its permit, so any put or delete of it freezes, whoever makes it and whatever it holds. Opening
// takes one Txn that writes both keys. Only package operator makes that Txn, and nothing that runs
// a pool may import it.
package freeze

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/enum"
)

// Reason is why a pool froze. The list is closed, so that alerts and the runbook can cover all of it.
type Reason string

// The reasons for a freeze.
const (
	AcquireAmbiguous     Reason = "acquire_ambiguous"
	ReceiptInvalid       Reason = "receipt_invalid"
	WorkerUnproven       Reason = "worker_unproven"
	ReplacementAmbiguous Reason = "replacement_ambiguous"
	LifecycleFailure     Reason = "lifecycle_failure"
	OrphanFound          Reason = "orphan_found"
	LedgerDrift          Reason = "ledger_drift"
	Restored             Reason = "restored"
	Operator             Reason = "operator"
)

// Reasons lists every reason for a freeze.
func Reasons() []Reason {
	return []Reason{
		AcquireAmbiguous, ReceiptInvalid, WorkerUnproven, ReplacementAmbiguous,
		LifecycleFailure, OrphanFound, LedgerDrift, Restored, Operator,
	}
}

// ParseReason returns the reason that text names, or an error that lists the choices.
func ParseReason(text string) (Reason, error) {
	return enum.Parse("freeze reason", text, Reasons())
}

// Valid reports whether r is a listed reason.
func (r Reason) Valid() bool { return slices.Contains(Reasons(), r) }

// Cause is one thing that froze a pool.
type Cause struct {
	Reason Reason `json:"reason"`
	// Subject names what is in doubt, such as a lease or an orphan. It is empty for a freeze by hand.
	Subject string    `json:"subject,omitempty"`
	Note    string    `json:"note,omitempty"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

// Repeats reports whether c is the same cause as other, whoever reports it and when.
func (c Cause) Repeats(other Cause) bool {
	return c.Reason == other.Reason && c.Subject == other.Subject && (c.Subject != "" || c.Note == other.Note)
}

// Status is what one freeze key says.
type Status struct {
	Frozen bool `json:"frozen"`
	// Causes has the first cause first. Of a long list, the first, the latest and the last restore are kept.
	Causes []Cause `json:"causes,omitempty"`
	// Revision is the key's mod revision. It names this exact freeze: a new cause changes it.
	Revision int64 `json:"revision,omitempty"`
}

const maxCauses = 32

// Reason returns the reason of the first cause, or "" for an open key.
func (s Status) Reason() Reason {
	if !s.Frozen || len(s.Causes) == 0 {
		return ""
	}
	return s.Causes[0].Reason
}

// Shows reports whether the key is frozen for this cause. A freeze counts once a read shows it.
func (s Status) Shows(cause Cause) bool {
	return s.Frozen && slices.ContainsFunc(s.Causes, cause.Repeats)
}

// With returns the value that freezes the key for one more cause.
func (s Status) With(cause Cause) Status {
	causes := append(slices.Clone(s.Causes), cause)
	if len(causes) > maxCauses {
		// Only its cause tells a reconciliation of a restore, and of the workers that it may have forgotten.
		oldest := 1
		if causes[1].restores() && !slices.ContainsFunc(causes[2:], Cause.restores) {
			oldest = 2
		}
		causes = slices.Delete(causes, oldest, oldest+1)
	}
	return Status{Frozen: true, Causes: causes}
}

func (c Cause) restores() bool { return c.Reason == Restored }
