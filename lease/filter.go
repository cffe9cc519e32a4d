package lease

import (
	"cmp"
	"time"
)

// Cursor marks a place in a list or a stream. Its content is not part of the API.
type Cursor string

// The sizes of a page.
const (
	DefaultPageSize = 500
	MaxPageSize     = 10_000
	// MaxPageBytes bounds the names, text and values on a page. One that reaches it ends early, and has a Next.
	MaxPageBytes = 4 << 20
)

// Filter narrows a list, a snapshot or a stream. An empty field matches anything. A snapshot ignores the
// fields from Job to Reverse.
//
// Live leases are listed in order of arrival, and ended ones in the order that they ended. With a Job the live ones
// come first, and then the ended ones by name, attempt and scope, compared as text. Last come those of the first
// release's format, from the last to end. A lease that ends while its job's pages are read can be on two of them.
type Filter struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Pool is refused with [ErrNotFound] if it was never configured, or is beyond the caller's reach.
	Pool      PoolName
	Tenant    Tenant
	Workspace Workspace
	Worker    WorkerID
	// State selects leases. Without it ended leases are listed only for a Job or an Outcome.
	State State
	// Job selects the jobs whose names start with this text, or with Exact the one that has it as its whole name.
	// No character has a special meaning.
	Job   string
	Exact bool
	// Since is included, and Until is not. They go by an event's time, by when an ended lease ended, and by when
	// a live one was asked for.
	Since, Until time.Time
	// Outcome selects the leases that ended with it. One that expired or was attested with none is a [Failure]. A list of events refuses it.
	Outcome Outcome
	// Reverse lists ended leases from the last to end. It needs [StateEnded] or an Outcome, and no Job.
	Reverse bool
	// Lease selects the events of one lease.
	Lease ID
	// After resumes from the Next of a page, or from an event's cursor.
	After Cursor
	// Latest makes a list of events end at the present, in place of starting at the oldest.
	// If it finds none, and After is empty, the page's Next marks the present.
	Latest bool
	// Limit is DefaultPageSize when 0, and at most MaxPageSize.
	Limit int
}

// Validate returns an error that names the first field that is wrong.
func (f Filter) Validate() error {
	return cmp.Or(
		checkOptionalName("pool", f.Pool),
		checkOptionalName("tenant", f.Tenant),
		checkOptionalName("workspace", f.Workspace),
		checkChoice("state", f.State, States),
		checkRange("limit", f.Limit, 0, MaxPageSize),
		f.Outcome.Validate(),
		f.checkSearch(),
	)
}

func (f Filter) checkSearch() error {
	switch {
	case f.Exact && f.Job == "":
		return Invalid("exact needs a job")
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		return Invalid("since %s is not before until %s", f.Since.UTC().Format(time.RFC3339), f.Until.UTC().Format(time.RFC3339))
	}
	return checkOptionalText("job", f.Job)
}

// LeasePage is one page of leases.
type LeasePage struct {
	// Leases has live ones in order of arrival, and ended ones in the order that they ended, or, in a search for a job, by name. A page can be short, or empty, and still have a Next.
	Leases []Info `json:"leases"`
	// Next resumes the list. It is empty on the last page.
	Next Cursor `json:"next,omitempty"`
}

// EventPage is one page of events, oldest first.
type EventPage struct {
	// Events has the oldest first. A page can be short, or empty, and still have a Next.
	Events []Event `json:"events"`
	// Next resumes the list. It is empty on the last page.
	Next Cursor `json:"next,omitempty"`
}
