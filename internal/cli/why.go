package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

// explanation is a lease, and all that bears on where it stands.
type explanation struct {
	Lease lease.Info `json:"lease"`
	// Pool is the lease's, or the one that its joint claim waits for. It is nil once it has left the config.
	Pool *lease.PoolInfo `json:"pool,omitempty"`
	// Holders and Quotas are what a waiter waits for, as far as the caller may see.
	Holders []lease.Info     `json:"holders,omitempty"`
	Quotas  []lease.QuotaUse `json:"quotas,omitempty"`
	// Resources are the first of those that match a waiter.
	Resources []lease.ResourceInfo `json:"resources,omitempty"`
	Events    []lease.Event        `json:"events"`
	// Others are the latest of the other leases with the name, if a job was named.
	Others []lease.Info `json:"others,omitempty"`

	now time.Time
}

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why ID|JOB",
		Short: "Explain where a lease stands",
		Long: `Explain where a lease stands: its reason, its place in line, what it waits for, what would move it
on, where it runs and how to stop it, and its history. A place in line counts only the
tenant's own waiters.

Give a lease's id, a job's name, or the start of a name that only one job has. Of a job's leases,
the one that was asked for last is explained, and a live one before any that has ended.`,
		Example: `  leasehold why default-c5tqkzd2v7wmx3rh
  leasehold why nightly-42 --pool ci`,
		Args: argsNamed("ID|JOB"),
	}
	var within lease.Filter
	cmd.Flags().StringVar((*string)(&within.Pool), "pool", "", "look for the job only in the pool of this `name`")
	addScopeFlags(cmd, &within.Tenant, &within.Workspace)
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if lease.CheckText("job", args[0]) != nil {
			return usagef("the argument is neither a lease's id nor a job's name, which is printable text of 1 to %d bytes", lease.MaxTextBytes)
		}
		found, err := query(cmd, server, func(ctx context.Context, api *client.Client) (explanation, error) {
			l, others, err := findLease(ctx, api, args[0], within)
			if err != nil {
				return explanation{}, err
			}
			return explainLease(ctx, api, explanation{Lease: l, Others: others})
		})
		if err != nil {
			return err
		}
		return printResult(cmd, *output, found, describeExplanation)
	}
	return cmd
}

// explainLease adds all else to an explanation that has its leases.
func explainLease(ctx context.Context, api *client.Client, e explanation) (explanation, error) {
	awaited := e.Lease
	awaited.Pool = cmp.Or(e.Lease.WaitsFor, e.Lease.Pool)
	snapshot, err := api.Snapshot(ctx, lease.Filter{Pool: awaited.Pool})
	if err != nil && !errors.Is(err, lease.ErrNotFound) {
		return e, err
	}
	e.now = snapshot.At
	if len(snapshot.Pools) == 1 {
		e.Pool = &snapshot.Pools[0]
	}
	if e.Lease.State == lease.StateQueued {
		e.Quotas = slices.DeleteFunc(snapshot.Quotas, func(q lease.QuotaUse) bool { return !quotaLimits(q, awaited, e.Pool) })
	}
	if e.Lease.Reason == lease.ReasonPoolFull {
		e.Holders = render.FirstLeases(slices.DeleteFunc(snapshot.Leases, func(l lease.Info) bool { return !l.State.Occupies() }))
	}
	if e.waitsForResource() {
		matching, err := resourcesFor(ctx, api, e.Lease)
		if err != nil {
			return e, err
		}
		e.Resources = matching[:min(len(matching), render.MaxRows)]
	}
	history, err := api.Events(ctx, lease.Filter{Pool: e.Lease.Pool, Lease: e.Lease.ID, Latest: true, Limit: render.MaxRows})
	e.Events = history.Events
	return e, err
}

func (e explanation) waitsForResource() bool {
	lacksPlace := e.Lease.Reason == lease.ReasonPoolFull || e.Lease.Reason == lease.ReasonNoResource
	return lacksPlace && e.Pool != nil && e.Pool.Resources != nil
}

// mayWaitForMinRun reports whether the lease is a waiter that lacks room and evicts nobody, in a pool that has a min_run.
func (e explanation) mayWaitForMinRun() bool {
	l := e.Lease
	lacksRoom := l.Reason == lease.ReasonPoolFull || l.Reason == lease.ReasonNoResource || l.Reason == lease.ReasonNoWorker || slices.Contains(quotaReasons, l.Reason)
	return lacksRoom && l.Evicting == nil && e.Pool != nil && e.Pool.MinRun > 0
}

// quotaLimits reports whether a quota has a limit on active units, a rate or a budget that the lease would count against.
// The pool may be nil.
func quotaLimits(q lease.QuotaUse, l lease.Info, pool *lease.PoolInfo) bool {
	if pool != nil {
		l.Provider, l.Runtime = cmp.Or(pool.Provider, l.Provider), cmp.Or(pool.Runtime, l.Runtime)
	}
	scopeMatches := emptyOr(q.Tenant, l.Tenant) && emptyOr(q.Workspace, l.Workspace) && emptyOr(q.Key, l.Key)
	workMatches := emptyOr(q.Class, l.Class) && emptyOr(q.Provider, l.Provider) && emptyOr(q.Runtime, l.Runtime)
	poolMatches := len(q.Pools) == 0 || slices.Contains(q.Pools, l.Pool)
	return (q.ActiveLimit != nil || q.Rate != nil || q.Budget != nil) && scopeMatches && workMatches && poolMatches
}

func emptyOr[T ~string](name, wanted T) bool { return name == "" || name == wanted }

func describeExplanation(p *render.Page, e explanation) {
	l := e.Lease
	render.Lease(p, l)
	if l.State == lease.StateQueued {
		p.Gap()
		p.Linef("It has waited %s, and is number %d among tenant %s's waiters in this pool.", render.Age(e.now, l.AskedAt), l.Position, l.Tenant)
		p.Linef("They go by priority (it has %d), then by arrival. Tenants take turns by weight.", l.Priority)
		p.Linef("Other tenants' waiters may go before it, and so does any class that the config puts ahead of %s.", l.Class)
	}
	member, waitsForMember := l.Member(l.WaitsFor)
	if waitsForMember {
		p.Linef("It waits for its member %s, and holds nothing until all its leases fit.", member.ID)
	}
	next := e.nextStepInPool()
	if next != "" {
		p.Gap()
		p.Linef("%s", next)
	}
	if e.mayWaitForMinRun() {
		p.Linef("If it may evict a holder, that has to run for the pool's min_run of %s first.", e.Pool.MinRun)
	}
	describeStopping(p, l)
	if len(e.Resources) > 0 {
		p.Gap()
		render.Resources(p, e.Resources)
		p.Gap()
	} else if e.Pool != nil && l.Reason == lease.ReasonPoolFull {
		p.Gap()
		p.Linef("Slots of pool %s that are taken: %d of %d.", e.Pool.Name, e.Pool.Held, e.Pool.Slots)
	}
	if len(e.Holders) > 0 {
		render.LeaseTable(p, e.Holders, e.now)
		p.Linef("To stop a holder, with the manage grant: 'leasehold revoke LEASE'.")
	}
	render.QuotaTable(p, e.Quotas)
	if e.Pool != nil && l.State != lease.StateEnded {
		render.Freezes(p, []lease.PoolInfo{*e.Pool})
	}
	p.Gap()
	for _, event := range e.Events {
		render.Event(p, event)
	}
	if len(e.Others) > 0 {
		p.Gap()
		p.Linef("Other leases have this name. 'leasehold leases --exact --job=%s' lists all.", render.ShellWord(l.Job))
		render.LeaseTable(p, e.Others, cmp.Or(e.now, time.Now()))
	}
}
