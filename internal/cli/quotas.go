package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

type quotaList struct {
	Quotas []lease.QuotaUse `json:"quotas"`
	// Truncated says that there may be more.
	Truncated bool `json:"truncated,omitempty"`
}

func newQuotasCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quotas",
		Short: "Show how much of each quota, rate and budget is in use",
		Long: `Show how much of each quota is in use: its active units, its waiters, its rate, and its budget with the
time at which that turns. A quota for "*" has a row for each tenant, workspace or key that uses it.
A tenant sees only its own.`,
		Example: `  leasehold quotas
  leasehold quotas --tenant acme -o json`,
		Args: argsNamed(),
	}
	filter := lease.Filter{Limit: lease.MaxPageSize}
	addScopeFlags(cmd, &filter.Tenant, &filter.Workspace)
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		snapshot, err := query(cmd, server, func(ctx context.Context, api *client.Client) (lease.Snapshot, error) {
			return api.Snapshot(ctx, filter)
		})
		if err != nil {
			return err
		}
		return printResult(cmd, *output, quotaList{snapshot.Quotas, len(snapshot.Quotas) == filter.Limit}, describeQuotas)
	}
	return cmd
}

func describeQuotas(p *render.Page, list quotaList) {
	hasRows := render.QuotaTable(p, list.Quotas)
	if list.Truncated {
		p.Linef("These are of the first %d quotas. --tenant shows any other's.", len(list.Quotas))
	} else if !hasRows {
		p.Linef("No quota with a limit is in use, of those that you may see. A tenant is not shown those that it shares with others.")
	}
}
