package cli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "leasehold",
		Short: "Keep many controllers inside one budget of workers",
		Long: `Leasehold keeps many controllers inside one budget of workers. A controller asks for a slot before
it launches anything, and a slot stays closed until its worker is known to be gone.

Exit codes: 64 usage, 65 bad file, 69 unreachable, 75 no capacity now, 77 denied (frozen, replay,
no grant), 125 lease lost, and 1 for anything else.`,
		Example: `  leasehold serve &
  leasehold run -- make test
  leasehold status`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Serve and run:", newServeCommand(), newRunCommand())
	addGroup(root, "Hold a slot, step by step:",
		newAcquireCommand(), newRenewCommand(), newReleaseCommand(), newCancelCommand(), newRetireCommand(), newRecoverCommand(), newFailCommand())
	addGroup(root, "Follow a launched job:", newWaitCommand(), newLogsCommand())
	addGroup(root, "Look, stop and freeze:",
		newStatusCommand(), newQuotasCommand(), newLeasesCommand(), newWorkersCommand(), newResourcesCommand(), newRunnersCommand(), newUsageCommand(),
		newWhyCommand(), newEventsCommand(), newRevokeCommand(), newFreezeCommand())
	addGroup(root, "Make keys, evidence and tokens:", newKeygenCommand(), newSignCommand(), newTokenCommand())
	addGroup(root, "Operate, straight on etcd:", newConfigCommand(), newApplyCommand(), newReconcileCommand(), newApproveCommand(), newUnfreezeCommand(),
		newRolesCommand(), newBackupCommand(), newRestoreCommand(), newUpgradeCommand(), newDoctorCommand())
	addGroup(root, "Read:", newRunbookCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		completeNames(command)
		root.AddCommand(command)
	}
}

// execute runs one command line, reports its error, and returns the exit code.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	// Whatever fails before a command's own code runs is a mistake in the command line.
	started := false
	for _, command := range root.Commands() {
		command.Flags().VisitAll(readAsDuration)
		run := command.RunE
		if run != nil {
			command.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started:
		err = withExit(exitUsage, adviseOnIDLikeAFlag(err, command, args))
	case ctx.Err() != nil && isCancellation(err):
		err = context.Cause(ctx)
	}
	return reportError(root.ErrOrStderr(), command.CommandPath(), err)
}

func buildVersion(version string) string {
	if version != "" {
		return version
	}
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
