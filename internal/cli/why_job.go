package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxNamedJobs is how many names an error lists, of the jobs that start alike.
const maxNamedJobs = 5

// findLease returns the lease that has some text as its id, or else the one to explain of the job that the text
// names, with the latest of that job's other leases.
func findLease(ctx context.Context, api *client.Client, text string, within lease.Filter) (found lease.Info, others []lease.Info, err error) {
	// The text is shown only if it looks like an id, because the user may have given the secret by mistake.
	missing := withAdvice(failuref(lease.ErrNotFound, "no lease has that id, and no job's name starts that way"),
		"'leasehold leases --state ended --reverse --limit 20' lists the last to end. Leases are kept for their pool's retention window.")
	if lease.ID(text).Pool() != "" {
		found, missing = api.Lease(ctx, lease.ID(text))
		if !errors.Is(missing, lease.ErrNotFound) {
			return found, nil, missing
		}
	}
	within.Job = text
	leases, err := leasesOfJob(ctx, api, within)
	if err != nil || len(leases) == 0 {
		return found, nil, cmp.Or(err, missing)
	}
	slices.SortStableFunc(leases, func(a, b lease.Info) int {
		return cmp.Or(falseFirst(a.State == lease.StateEnded, b.State == lease.StateEnded), b.AskedAt.Compare(a.AskedAt), falseFirst(a.MemberOf != "", b.MemberOf != ""))
	})
	// A list leaves out some of what there is to know of a lease.
	found, err = api.Lease(ctx, leases[0].ID)
	others = slices.DeleteFunc(leases[1:], func(l lease.Info) bool { return l.MemberOf == found.ID })
	return found, others[:min(len(others), render.MaxRows)], err
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// leasesOfJob returns leases of the job that has the filter's name, or else of the only one whose name starts with it.
func leasesOfJob(ctx context.Context, api *client.Client, filter lease.Filter) ([]lease.Info, error) {
	filter.Exact, filter.Limit = true, lease.MaxPageSize
	leases, err := firstLeases(ctx, api, filter)
	if err != nil || len(leases) > 0 {
		return leases, err
	}
	filter.Exact, filter.Limit = false, lease.DefaultPageSize
	leases, err = firstLeases(ctx, api, filter)
	var names []string
	for _, l := range leases {
		names = append(names, strconv.Quote(l.Job))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > 1 {
		ambiguous := usagef("the names of several jobs start that way, such as %s", enum.List(names[:min(len(names), maxNamedJobs)]))
		return nil, withAdvice(ambiguous, "Give more of the name. 'leasehold leases --job=%s' lists them.", render.ShellWord(filter.Job))
	}
	return leases, err
}

// firstLeases returns the first page of a list that is not empty, if there is one.
func firstLeases(ctx context.Context, api *client.Client, filter lease.Filter) ([]lease.Info, error) {
	for {
		page, err := api.Leases(ctx, filter)
		if err != nil || len(page.Leases) > 0 || page.Next == "" {
			return page.Leases, err
		}
		filter.After = page.Next
	}
}
