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

	"github.com/leasehold-dev/leasehold/internal/util/enum"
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

// AboutOneWorker reports whether the reason leaves only the fate of one known worker in doubt, and not how many
// workers exist. A pool with on_failure: quarantine does not freeze for such a reason.
func (r Reason) AboutOneWorker() bool {
	return r == ReceiptInvalid || r == WorkerUnproven || r == LifecycleFailure
}

// Cause is one thing that froze a pool.
type Cause struct {
	// Reason says what kind of thing went wrong.
	Reason Reason `json:"reason"`
	// Subject names what is in doubt, such as a lease or an orphan. It is empty for a freeze by hand.
	Subject string `json:"subject,omitempty"`
	// Note is free text for operators.
	Note string `json:"note,omitempty"`
	// By is the identity or the replica that froze the pool.
	By string `json:"by,omitempty"`
	// At is when this cause was stored.
	At time.Time `json:"at,omitzero"`
}

// Status is what one freeze key says.
type Status struct {
	// Frozen is set while the freeze is in force.
	Frozen bool `json:"frozen"`
	// Causes has the first cause first. Of a long list, the first, the latest and the last restore are kept.
	Causes []Cause `json:"causes,omitempty"`
	// Revision is the key's mod revision. It names this exact freeze: a new cause changes it.
	Revision int64 `json:"revision,omitempty"`
}

// Reason returns the reason of the first cause, or "" for an open key.
func (s Status) Reason() Reason {
	if !s.Frozen || len(s.Causes) == 0 {
		return ""
	}
	return s.Causes[0].Reason
}
