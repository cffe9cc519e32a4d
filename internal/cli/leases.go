package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

func newLeasesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leases",
		Short: "List leases",
		Long: `List live leases in their order of arrival. With --state ended or --outcome, list ended ones in the
order that they ended. With --job, list the live ones and then the ended ones, by name.

--since and --until go by when a lease ended, or, if it is live, by when it was asked for. In the
OUTCOME column, capitals mark what went wrong. --outcome failure lists each ended lease that has
capitals there, so also one that expired.`,
		Example: `  leasehold leases --pool ci
  leasehold leases --state lapsed -o json
  leasehold leases --job nightly-
  leasehold leases --outcome failure --since 2d --reverse --limit 20`,
		Args: argsNamed(),
	}
	filter := addFilterFlags(cmd)
	addChoiceFlag(cmd, &filter.State, "state", "", "only leases in this `state`", lease.States())
	addChoiceFlag(cmd, &filter.Outcome, "outcome", "", "only leases that ended with this `outcome`", lease.Outcomes())
	cmd.Flags().BoolVar(&filter.Reverse, "reverse", false, "list ended leases from the last to end")
	cmd.Flags().StringVar((*string)(&filter.After), "after", "", "go on from the `cursor` at which a list with the same filters reached its --limit")
	limit := cmd.Flags().Int("limit", 0, "list at most this many (default: all)")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return usagef("--limit cannot be negative")
		}
		api, err := server.connect(cmd)
		if err != nil {
			return err
		}
		list := leaseList{cmd: cmd, api: api, filter: *filter, limit: *limit}
		if *output == formatJSON {
			return list.printJSON()
		}
		return list.printTable()
	}
	return cmd
}

func addFilterFlags(cmd *cobra.Command) *lease.Filter {
	filter := &lease.Filter{}
	cmd.Flags().StringVar((*string)(&filter.Pool), "pool", "", "only the pool of this `name`")
	cmd.Flags().StringVar((*string)(&filter.Worker), "worker", "", "only the worker with this `id`")
	addScopeFlags(cmd, &filter.Tenant, &filter.Workspace)
	cmd.Flags().StringVar(&filter.Job, "job", "", "only jobs whose names start with this `text`")
	cmd.Flags().BoolVar(&filter.Exact, "exact", false, "take --job as a whole name")
	addTimeFlag(cmd, &filter.Since, "since", "only from this `time` on")
	addTimeFlag(cmd, &filter.Until, "until", "only before this `time`")
	return filter
}

// leaseList prints leases from any number of pages. It keeps no lease's hints beyond its page,
// because together they can be larger than memory.
type leaseList struct {
	cmd    *cobra.Command
	api    *client.Client
	filter lease.Filter
	// limit is 0 for no limit.
	limit int
}

// each visits leases up to the limit, and returns the cursor of the rest.
func (l leaseList) each(visit func(lease.Info) error) (lease.Cursor, error) {
	filter := l.filter
	for count := 0; ; {
		filter.Limit = lease.MaxPageSize
		if l.limit > 0 {
			filter.Limit = min(filter.Limit, l.limit-count)
		}
		fetched, err := l.fetch(filter)
		if err != nil {
			return "", err
		}
		for _, info := range fetched.Leases {
			if err := visit(info); err != nil {
				return "", err
			}
		}
		count, filter.After = count+len(fetched.Leases), fetched.Next
		reachedLimit := l.limit > 0 && count >= l.limit
		if fetched.Next == "" || reachedLimit {
			return fetched.Next, nil
		}
	}
}

func (l leaseList) fetch(filter lease.Filter) (lease.LeasePage, error) {
	ctx, cancel := context.WithTimeout(l.cmd.Context(), answerTimeout)
	defer cancel()
	defer showProgress(l.cmd, "waiting for the server")()
	return l.api.Leases(ctx, filter)
}

func (l leaseList) printTable() error {
	var leases []lease.Info
	next, err := l.each(func(info lease.Info) error {
		leases = append(leases, render.TrimForTable(info))
		return nil
	})
	if err != nil {
		return err
	}
	if next != "" {
		defer progressf(l.cmd, "the list ends at --limit; to go on, add --after %s", render.ShellWord(string(next)))
	}
	hasPeriod := !l.filter.Since.IsZero() || !l.filter.Until.IsZero()
	if hasPeriod && l.filter.State == "" && l.filter.Outcome == "" && l.filter.Job == "" {
		defer progressf(l.cmd, "only live leases are listed; for those that ended in that time, add --state ended")
	}
	return printResult(l.cmd, formatTable, leases, func(p *render.Page, leases []lease.Info) { render.LeaseTable(p, leases, time.Now()) })
}

// printJSON writes one indented [lease.LeasePage], a lease at a time.
func (l leaseList) printJSON() error {
	const opening, indent = "{\n  \"leases\": [", "\n    "
	out, before, closing := l.cmd.OutOrStdout(), opening, opening+"]"
	next, err := l.each(func(info lease.Info) error {
		var text strings.Builder
		if err := render.JSON(&text, info, "  "); err != nil {
			return err
		}
		_, err := fmt.Fprint(out, before, indent, strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", indent))
		before, closing = ",", "\n  ]"
		return err
	})
	if err != nil {
		return err
	}
	if next != "" {
		cursor, _ := json.Marshal(next) // A string always marshals.
		closing += ",\n  \"next\": " + string(cursor)
	}
	_, err = fmt.Fprint(out, closing, "\n}\n")
	return err
}
