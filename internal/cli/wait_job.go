package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxExitStatus is the largest status that a process can exit with.
const maxExitStatus = 255

func newWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait for a launched job, and exit as it did",
		Long: `Wait until a lease has ended, and exit with its job's status, or with 0 if the job ended by itself
and its provisioner knows no status. If the job did not run to its own end, say why and exit with 125.
Where only an outcome is known, failure is 1. A CI runner's lease goes by what the CI system says of
its job: 0 if that succeeded, 1 if it failed, and otherwise 125.

It needs the read grant, and goes on while a replica restarts. Interrupting it leaves the job alone.`,
		Example: `  leasehold wait "$id"
  leasehold wait "$id" --timeout 1h -o json`,
		Args: argsNamed("ID"),
	}
	timeout := cmd.Flags().Duration("timeout", 0, "exit with 75 after waiting this long (default: no limit)")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := parseLeaseID(args[0])
		if err != nil {
			return err
		}
		if *timeout < 0 {
			return usagef("--timeout cannot be negative")
		}
		api, err := server.connect(cmd)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		info, err := api.Lease(ctx, id)
		if err == nil && !info.Over() {
			progressf(cmd, "waiting for the job of lease %s: %s", id, info.Message)
			info, err = api.Wait(ctx, id)
		}
		switch {
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return withExit(exitNoCapacity, fmt.Errorf("the job of lease %s was not seen to end within %s", id, *timeout))
		case err != nil:
			return cmp.Or(cmd.Context().Err(), err)
		case *output == formatJSON:
			if err := render.JSON(cmd.OutOrStdout(), info, "  "); err != nil {
				return err
			}
		}
		return exitAsJob(info)
	}
	return cmd
}

// exitAsJob returns the error that ends the program as a lease's job ended, or nil if that went well.
func exitAsJob(l lease.Info) error {
	if l.Runner != nil {
		return exitByResult(l)
	}
	if l.Cause == "" {
		return adviseIfPreempted(exitByOutcome(l), l)
	}
	ending := errors.New(l.Describe())
	switch {
	case l.Cause == lease.CauseCancelled && l.Stop != nil:
		return adviseIfPreempted(withExit(exitLost, fmt.Errorf("%s (%s)", l.Stop.Message(), l.Stop.Reason)), l)
	case l.Cause != lease.CauseExited:
		return adviseIfPreempted(withExit(exitLost, fmt.Errorf("%w (%s)", ending, l.Cause)), l)
	case l.ExitStatus == nil || *l.ExitStatus == 0:
		return nil
	case *l.ExitStatus < 0 || *l.ExitStatus > maxExitStatus:
		return withExit(exitFailure, ending) // Only the low byte would be passed on, and that may be 0.
	}
	return withAdvice(withExit(*l.ExitStatus, ending), "'%s' shows its output.", render.CommandLine("logs", l.ID))
}

// exitByOutcome is for a lease that records no cause: its store has format 1, or its holder ran the job.
func exitByOutcome(l lease.Info) error {
	givenBack := l.Reason == lease.ReasonRetired || l.Reason == lease.ReasonReleased
	switch {
	case l.Provisioned && l.Worker == "":
		return withExit(exitLost, fmt.Errorf("no worker ran the job: %s (%s)", l.Message, l.Reason))
	case l.Outcome == lease.Failure:
		return withExit(exitFailure, errors.New("the job's outcome is failure, and the lease records no exit status"))
	case l.Outcome == lease.Success || givenBack:
		return nil
	}
	return withExit(exitLost, fmt.Errorf("the job was not seen to run to its end: %s (%s)", l.Message, l.Reason))
}

// exitByResult is for the lease of a CI runner, which exits with 0 whatever became of its job.
func exitByResult(l lease.Info) error {
	job := l.Runner.Job
	switch {
	case job == nil:
		return withExit(exitLost, fmt.Errorf("the runner is not known to have taken a job: %s (%s)", l.Message, l.Reason))
	case job.Result == "":
		return withExit(exitLost, fmt.Errorf("the CI system did not say how the job ended: %s (%s)", l.Message, l.Reason))
	case job.Result == lease.JobSucceeded:
		return nil
	}
	code := exitLost
	if job.Result == lease.JobFailed {
		code = exitFailure
	}
	ending := withExit(code, errors.New(job.Describe()))
	if job.URL == "" {
		return ending
	}
	return withAdvice(ending, "Its page is %s", job.URL)
}
