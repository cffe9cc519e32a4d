package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/lease"
)

func newLeasesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leases",
		Short: "List leases",
		Long:  `List leases in their order of arrival. Those that have ended are listed only with --state ended.`,
		Example: `  leasehold leases --pool ci
  leasehold leases --state lapsed -o json`,
		Args: argsNamed(),
	}
	filter := addFilterFlags(cmd)
	addChoiceFlag(cmd, &filter.State, "state", "", "only leases in this `state`", lease.States())
	limit := cmd.Flags().Int("limit", 0, "list at most this many (default: all)")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return usagef("--limit cannot be negative")
		}
		all, err := query(cmd, server, func(ctx context.Context, api *client.Client) (lease.LeasePage, error) {
			return listLeases(ctx, api, *filter, *limit)
		})
		if err != nil {
			return err
		}
		return printResult(cmd, *output, all, func(p *page, all lease.LeasePage) { leaseTable(p, all.Leases, time.Now()) })
	}
	return cmd
}

func addFilterFlags(cmd *cobra.Command) *lease.Filter {
	filter := &lease.Filter{}
	cmd.Flags().StringVar((*string)(&filter.Pool), "pool", "", "only the pool of this `name`")
	cmd.Flags().StringVar((*string)(&filter.Worker), "worker", "", "only the worker with this `id`")
	addScopeFlags(cmd, &filter.Tenant, &filter.Workspace)
	return filter
}

// listLeases joins pages until it has limit leases. A limit of 0 is none.
func listLeases(ctx context.Context, api *client.Client, filter lease.Filter, limit int) (lease.LeasePage, error) {
	all := lease.LeasePage{Leases: []lease.Info{}}
	for {
		if filter.Limit = lease.MaxPageSize; limit > 0 {
			filter.Limit = min(filter.Limit, limit-len(all.Leases))
		}
		next, err := api.Leases(ctx, filter)
		all.Leases, all.Next, filter.After = append(all.Leases, next.Leases...), next.Next, next.Next
		if err != nil || next.Next == "" || limit > 0 && len(all.Leases) >= limit {
			return all, err
		}
	}
}
