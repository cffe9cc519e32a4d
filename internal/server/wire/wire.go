// Package wire is what the HTTP server and its client must agree on: header names, the bodies that
// package lease has no type for, and the form in which a [lease.Error] crosses HTTP.
package wire

import (
	"cmp"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

// The headers of the API, in canonical form.
const (
	// HeaderSecret carries the holder's secret.
	HeaderSecret = "Lease-Secret"
	// HeaderRepeated is "true" on the answer to a call that had succeeded before.
	HeaderRepeated = "Lease-Repeated"
	// HeaderLastEvent resumes a stream after an event.
	HeaderLastEvent = "Last-Event-Id"
)

// The media types of the API.
const (
	TypeJSON    = "application/json"
	TypeProblem = "application/problem+json"
	TypeStream  = "text/event-stream"
)

// EventProblem names the server-sent event that ends a stream with a [Problem].
const EventProblem = "problem"

// Release is the body of a release.
type Release struct {
	// Outcome is how the work went. Repeated failures open the worker's circuit. By default nothing is reported.
	Outcome lease.Outcome `json:"outcome,omitempty"`
}

// Freeze is the body of a freeze, and of the report of an unsafe failure.
type Freeze struct {
	// Reason says what kind of thing went wrong.
	Reason freeze.Reason `json:"reason"`
	// Note is free text for operators, of at most [lease.MaxNoteBytes] bytes.
	Note string `json:"note,omitempty"`
}

// Deployed names the run that was launched for a lease.
type Deployed struct {
	// Run is the launcher's name for this launch. It belongs to one lease only.
	Run lease.RunID `json:"run"`
	// Worker is the machine that was launched. The default is the run.
	Worker lease.WorkerID `json:"worker,omitempty"`
}

// Take says that a run has started.
type Take struct {
	// Run is the one that was named for the lease.
	Run lease.RunID `json:"run"`
}

// RevokeAllTimeout is how much longer than another call a bulk revocation may take.
const RevokeAllTimeout = lease.MaxWait

// Revoked is the answer to a bulk revocation.
type Revoked struct {
	// Revoked is how many leases this call stopped, or in a dry run would stop.
	Revoked int `json:"revoked"`
}

// Pools is the list of pools.
type Pools struct {
	// Pools has all that the caller may see, in one page.
	Pools []lease.PoolInfo `json:"pools"`
}

// ResourceNote is the body of a call that disables or enables a resource.
type ResourceNote struct {
	// Note is free text for operators, of at most [lease.MaxNoteBytes] bytes.
	Note string `json:"note,omitempty"`
}

// RunnerSets is the list of runner sets.
type RunnerSets struct {
	// Runners has the sets that the caller may see, by name, in one page.
	Runners []lease.RunnerSetInfo `json:"runners"`
}

// RunnerCheckTimeout is how much longer than another call a check of the runner sets may take.
const RunnerCheckTimeout = 20 * time.Second

// RunnerChecks is the answer to a check of the runner sets.
type RunnerChecks struct {
	// Checks has one result for each set that the caller may see.
	Checks []lease.RunnerCheck `json:"checks"`
}

// Resume returns the filter for the events that come after a page.
func Resume(filter lease.Filter, page lease.EventPage) lease.Filter {
	if len(page.Events) > 0 {
		filter.After = page.Events[len(page.Events)-1].Cursor
	}
	filter.After, filter.Latest, filter.Limit = cmp.Or(page.Next, filter.After), false, 0
	return filter
}
