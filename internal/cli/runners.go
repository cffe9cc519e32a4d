package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

func newRunnersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runners",
		Short: "List the sets of CI runners, or try their credentials",
		Long: `List each set of CI runners: its state, the jobs that it has, its runners by state, and the replica
that listens for it. Under the table, say what is wrong with a set and what to do next.

With --check, the replica that answers registers one runner for each set, and removes it again. That
launches nothing, takes up to 20s and needs the manage grant. It exits with 1 if a set fails, or if
there is none. Each replica reads its own copy of a token or a key, so check each with --server.`,
		Example: `  leasehold runners
  leasehold runners --check -o json`,
		Args: argsNamed(),
	}
	check := cmd.Flags().Bool("check", false, "try each set's credentials, by registering a runner and removing it")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *check {
			return checkRunnerSets(cmd, server, *output)
		}
		return listRunnerSets(cmd, server, *output)
	}
	return cmd
}

func listRunnerSets(cmd *cobra.Command, server *serverFlags, output format) error {
	sets, err := query(cmd, server, func(ctx context.Context, api *client.Client) ([]lease.RunnerSetInfo, error) {
		return api.RunnerSets(ctx)
	})
	if err != nil {
		return err
	}
	var pools []lease.PoolInfo
	if output == formatTable && len(sets) > 0 {
		pools, err = query(cmd, server, func(ctx context.Context, api *client.Client) ([]lease.PoolInfo, error) { return api.Pools(ctx) })
		if err != nil {
			return err
		}
	}
	return printResult(cmd, output, wire.RunnerSets{Runners: sets}, func(p *render.Page, list wire.RunnerSets) {
		render.RunnerSets(p, list.Runners, pools, time.Now())
	})
}

func checkRunnerSets(cmd *cobra.Command, server *serverFlags, output format) error {
	checks, err := query(cmd, server, func(ctx context.Context, api *client.Client) ([]lease.RunnerCheck, error) {
		return api.CheckRunnerSets(ctx)
	})
	if err != nil {
		return err
	}
	err = printResult(cmd, output, wire.RunnerChecks{Checks: checks}, func(p *render.Page, list wire.RunnerChecks) {
		render.RunnerChecks(p, list.Checks)
	})
	passed := len(checks) > 0 && !slices.ContainsFunc(checks, func(check lease.RunnerCheck) bool { return !check.OK })
	if err == nil && !passed {
		return exitQuietly(exitFailure)
	}
	return err
}
