package lease

import (
	"cmp"
	"time"
)

// DefaultGrace is the grace of a [Revocation] that names none.
const DefaultGrace = 30 * time.Second

// Revocation says how to stop leases without their secrets.
type Revocation struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Note goes into the event, and to the holder. It has at most [MaxNoteBytes] bytes.
	Note string `json:"note,omitempty"`
	// Grace is how long a holder may go on, up to [MaxGrace]. The default is [DefaultGrace].
	Grace *Duration `json:"grace,omitempty"`
}

// Validate returns an error that names the first field that is wrong.
func (r Revocation) Validate() error {
	if r.Grace != nil && (*r.Grace < 0 || r.Grace.Std() > MaxGrace) {
		return Invalid("grace %s is outside the limits of 0s to 24h", *r.Grace)
	}
	return CheckNote(r.Note)
}

// BulkRevocation is a [Revocation] of all the live leases that match. It needs a pool or a tenant. Any other field
// that is empty matches anything.
type BulkRevocation struct {
	// Pool takes only the leases of this pool.
	Pool PoolName `json:"pool,omitempty"`
	// Tenant takes only the leases of this tenant.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace takes only the leases of this workspace.
	Workspace Workspace `json:"workspace,omitempty"`
	// Job is a job's whole name, and matches each of its attempts.
	Job string `json:"job,omitempty"`
	// State takes only the leases in this state, which is one of [StateQueued], [StateOffered], [StateHeld] and [StateLapsed].
	State State `json:"state,omitempty"`
	Revocation
	// DryRun only counts the leases. The default is false.
	DryRun bool `json:"dry_run,omitempty"`
}

// RevocableStates lists the states in which a lease can be revoked.
func RevocableStates() []State { return []State{StateQueued, StateOffered, StateHeld, StateLapsed} }

// Validate returns an error that names the first field that is wrong.
func (r BulkRevocation) Validate() error {
	if r.Pool == "" && r.Tenant == "" {
		return Invalid("revoking all the leases that match needs a pool or a tenant")
	}
	return cmp.Or(
		checkOptionalName("pool", r.Pool),
		checkOptionalName("tenant", r.Tenant),
		checkOptionalName("workspace", r.Workspace),
		checkOptionalText("job", r.Job),
		checkChoice("state", r.State, RevocableStates),
		r.Revocation.Validate(),
	)
}
