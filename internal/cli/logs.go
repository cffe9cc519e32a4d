package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Show what a launched worker has printed",
		Long: `Show what the latest worker of a lease has printed, with asterisks in place of the lease's secrets.
The lease may have ended. It needs the logs grant, and a replica that can see where the worker was
launched.

Control characters are shown as escapes, so that a job cannot drive your terminal.`,
		Example: `  leasehold logs "$id"
  leasehold logs "$id" --follow`,
		Args: argsNamed("ID"),
	}
	printer := &logPrinter{cmd: cmd}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on showing output until the job is over")
	cmd.Flags().BoolVar(&printer.raw, "raw", false, "leave control characters as they are, such as those for colours")
	server := addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := parseLeaseID(args[0])
		if err != nil {
			return err
		}
		api, err := server.connect(cmd)
		if err != nil {
			return err
		}
		if *follow {
			return followLogs(cmd.Context(), api, id, printer)
		}
		return listLogs(cmd.Context(), api, id, printer)
	}
	return cmd
}

func listLogs(ctx context.Context, api *client.Client, id lease.ID, printer *logPrinter) error {
	for {
		request, cancel := context.WithTimeout(ctx, answerTimeout)
		page, err := api.Logs(request, id, printer.next)
		cancel()
		if err != nil {
			return err
		}
		if err := printer.print(page); err != nil || !page.More {
			return err
		}
	}
}

func followLogs(ctx context.Context, api *client.Client, id lease.ID, printer *logPrinter) error {
	for page, err := range api.FollowLogs(ctx, id, lease.LogQuery{}) {
		if err == nil {
			err = printer.print(page)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// logPrinter writes pages to stdout, and says on stderr where they do not follow each other.
type logPrinter struct {
	cmd *cobra.Command
	raw bool
	// next is where the last page ended.
	next lease.LogQuery
	// pending is a carriage return at the end of the last page, which may be half of a line break.
	pending string
}

func (p *logPrinter) print(page lease.LogPage) error {
	expected := p.next.From
	switch {
	case page.Worker == "" && p.next.Worker == "":
		progressf(p.cmd, "the lease has no worker whose output could be shown; 'leasehold why' says whether it waits, or why its launch failed")
	case page.Worker != "" && p.next.Worker != "" && page.Worker != p.next.Worker:
		progressf(p.cmd, "the launch was tried again, and this is the output of worker %s", page.Worker)
		expected = 0
	}
	if page.Start > expected {
		progressf(p.cmd, "%d bytes of output are no longer kept", page.Start-expected)
	}
	p.next = p.next.After(page)
	text := page.Text
	if !p.raw {
		text, p.pending = p.pending+text, ""
		if !page.Complete && strings.HasSuffix(text, "\r") {
			text, p.pending = strings.TrimSuffix(text, "\r"), "\r"
		}
		text = render.EscapeOutput(text)
	}
	_, err := io.WriteString(p.cmd.OutOrStdout(), text)
	return err
}
