package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show what happened, and follow what happens",
		Long: `Show the latest events, oldest first: what changed, who changed it, and why.

With -o json each event is one line of JSON, and has a cursor. --after goes on from a cursor and
misses nothing. --since shows every event from that time on, unless --limit is given too.`,
		Example: `  leasehold events --pool ci
  leasehold events --follow -o json
  leasehold events --all --lease "$id"
  leasehold events --job nightly-42 --exact
  leasehold events --since 2026-03-17T09:00 --until 2026-03-17T09:30`,
		Args: argsNamed(),
	}
	filter := addFilterFlags(cmd)
	cmd.Flags().StringVar((*string)(&filter.Lease), "lease", "", "only the lease with this `id`")
	cmd.Flags().StringVar((*string)(&filter.After), "after", "", "show every event after this `cursor`")
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "how many of the latest events to show")
	all := cmd.Flags().Bool("all", false, "show every event that is still kept")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on showing events until interrupted")
	cmd.MarkFlagsMutuallyExclusive("after", "all", "limit")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if filter.Limit < 1 || filter.Limit > lease.MaxPageSize {
			return usagef("--limit %d is outside the limits of 1 to %d", filter.Limit, lease.MaxPageSize)
		}
		fromATime := !filter.Since.IsZero() && !cmd.Flags().Changed("limit")
		filter.Latest = !*all && !fromATime && filter.After == ""
		if !filter.Latest {
			filter.Limit = 0
		}
		api, err := server.connect(cmd)
		if err != nil {
			return err
		}
		show := func(event lease.Event) error {
			if *output == formatJSON {
				return render.JSON(cmd.OutOrStdout(), event, "")
			}
			return printResult(cmd, formatTable, event, render.Event)
		}
		if *follow {
			return followEvents(cmd.Context(), api, *filter, show)
		}
		return listEvents(cmd.Context(), api, *filter, show)
	}
	return cmd
}

func listEvents(ctx context.Context, api *client.Client, filter lease.Filter, show func(lease.Event) error) error {
	for {
		request, cancel := context.WithTimeout(ctx, answerTimeout)
		next, err := api.Events(request, filter)
		cancel()
		if err != nil {
			return err
		}
		for _, event := range next.Events {
			if err := show(event); err != nil {
				return err
			}
		}
		if filter.Latest || next.Next == "" {
			return nil
		}
		filter.After = next.Next
	}
}

// followEvents shows events until ctx ends. That is no error, because Ctrl-C is how a user ends --follow.
func followEvents(ctx context.Context, api *client.Client, filter lease.Filter, show func(lease.Event) error) error {
	for event, err := range api.Follow(ctx, filter) {
		if err == nil {
			err = show(event)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
