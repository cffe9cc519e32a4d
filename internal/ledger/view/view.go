// Package view turns the ledger's state into what callers read: the public types for leases, pools and
// workers, pages of leases, and snapshots. It decides what each caller may see, and how large an answer may be.
//
// Every function only reads the [state.State] that it is given, and does no I/O. The caller keeps the
// state from changing meanwhile. Events and ended leases are not in the state: package history reads those.
package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// maxSearchSteps is how many leases one step of a search looks at, so that it holds up no commit for long.
const maxSearchSteps = 2000

// PageSize returns a filter's limit, or the default if it has none.
func PageSize(f lease.Filter) int { return cmp.Or(f.Limit, lease.DefaultPageSize) }

// Matches reports whether a lease or an event with this pool, scope, worker and state passes a filter.
func Matches(f lease.Filter, pool lease.PoolName, scope lease.Scope, worker lease.WorkerID, state lease.State) bool {
	return matches(f.Pool, pool) && matches(f.Tenant, scope.Tenant) && matches(f.Workspace, scope.Workspace) &&
		matches(f.Worker, worker) && matches(f.State, state)
}

// MatchesJob reports whether a job's name passes a filter.
func MatchesJob(f lease.Filter, job string) bool {
	if f.Exact {
		return job == f.Job
	}
	return strings.HasPrefix(job, f.Job)
}

// MatchesTime reports whether a time passes a filter.
func MatchesTime(f lease.Filter, at time.Time) bool {
	tooEarly := !f.Since.IsZero() && at.Before(f.Since)
	tooLate := !f.Until.IsZero() && !at.Before(f.Until)
	return !tooEarly && !tooLate
}

// matches reports whether a value passes one field of a filter. An empty field lets any value pass.
func matches[T ~string](want, have T) bool { return want == "" || want == have }
