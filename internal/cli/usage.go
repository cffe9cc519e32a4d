package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

const formatCSV format = "csv"

func newUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show what was used, and by whom",
		Long: `Show how many leases were admitted, failed and were refused, how long they were held, times their
units, and how long they waited. Leases that still run or wait count up to now.

The period ends now, or at --until. It begins at --since, or else with the month, in UTC, in which
it ends. It is widened to whole hours, and can reach back 400 days. The table has hours, and JSON
and CSV have seconds. In CSV, a name that a spreadsheet would take for a formula, a number or a
date has a ' before it.`,
		Example: `  leasehold usage
  leasehold usage --by tenant --since 2026-03-01 --until 2026-04-01 -o csv
  leasehold usage --by pool --since 7d --step day`,
		Args: argsNamed(),
	}
	asked, output := lease.UsageQuery{Step: lease.StepNone}, formatTable
	by := cmd.Flags().StringSlice("by", []string{string(lease.ByTenant), string(lease.ByPool)}, "`names` to split the rows by, any of "+enum.List(lease.Dimensions()))
	completeChoices(cmd, "by", lease.Dimensions())
	addTimeFlag(cmd, &asked.Since, "since", "count from this `time` on")
	addTimeFlag(cmd, &asked.Until, "until", "count up to this `time`")
	addChoiceFlag(cmd, &asked.Step, "step", "", "the `time` that one row covers", lease.UsageSteps())
	cmd.Flags().StringVar((*string)(&asked.Pool), "pool", "", "only the pool of this `name`")
	addScopeFlags(cmd, &asked.Tenant, &asked.Workspace)
	addChoiceFlag(cmd, &output, "output", "o", "`format` of the result", []format{formatTable, formatJSON, formatCSV})
	server := addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asked.By = namesOf[lease.Dimension](*by)
		if err := asked.Validate(); err != nil {
			return usagef("%v", err)
		}
		used, err := query(cmd, server, func(ctx context.Context, api *client.Client) (lease.Usage, error) { return api.Usage(ctx, asked) })
		if err != nil {
			return err
		}
		warnOfExpiredUsage(cmd, used)
		if output == formatCSV {
			return render.UsageCSV(cmd.OutOrStdout(), asked, used)
		}
		return printResult(cmd, output, used, func(p *render.Page, used lease.Usage) { render.Usage(p, asked, used) })
	}
	return cmd
}

// warnOfExpiredUsage keeps the hours whose totals are gone from passing for hours in which nothing was used.
func warnOfExpiredUsage(cmd *cobra.Command, used lease.Usage) {
	keptFrom := time.Now().UTC().Add(-lease.UsageRetention).Truncate(time.Hour)
	if used.Since.Before(keptFrom) {
		progressf(cmd, "usage is kept for %d days, so nothing before %s is counted", lease.UsageRetention/(24*time.Hour), keptFrom.Format(time.RFC3339))
	}
}
