package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

// waitReport says on stderr how a wait in line goes.
type waitReport struct {
	cmd   *cobra.Command
	quiet bool
	// closed is called when stderr turns out to be a pipe that nobody reads.
	closed func()
	// place and warning stand for the latest that were shown.
	place, warning string
}

// follow returns the desk and the options with which [lease.Acquire] reports here.
func (r *waitReport) follow(api *client.Client, options []lease.AcquireOption) (lease.Desk, []lease.AcquireOption) {
	if !r.quiet || len(enclosingLeases()) > 0 {
		options = append(options, lease.WithProgress(r.queued))
	}
	if r.quiet {
		return api, options
	}
	return &reportingDesk{Client: api, report: r}, options
}

// queued shows the place whenever it or its reason changes. A possible deadlock is shown also when quiet.
func (r *waitReport) queued(info lease.Info) {
	place := fmt.Sprintf("%s is number %d in %s", info.ID, info.Position, render.LineOf(info))
	// While a rate holds it back, the message counts down, which is no news.
	news := place + info.Message
	if info.RateWait > 0 {
		news = place + string(info.Reason)
	}
	if news != r.place && !r.quiet {
		r.place = news
		r.say(place + ": " + info.Message)
	}
	warning := enclosingWarning(info)
	if warning != r.warning && warning != "" {
		r.warning = warning
		r.say(warning)
	}
}

func (r *waitReport) granted(info lease.Info) {
	if r.place != "" {
		progressf(r.cmd, "%s holds slot %s of pool %s", info.ID, render.Number(info.Slot), info.Pool)
	}
}

func (r *waitReport) say(line string) {
	_, err := fmt.Fprintf(r.cmd.ErrOrStderr(), "leasehold: %s\n", render.Escape(line))
	if errors.Is(err, syscall.EPIPE) {
		r.closed()
	}
}

// reportingDesk reports the first ask that reaches no server. [lease.Acquire] then repeats the ask for up to
// ten seconds, and the user should know why nothing happens.
type reportingDesk struct {
	*client.Client
	report *waitReport
	once   sync.Once
}

func (d *reportingDesk) Ask(ctx context.Context, request lease.Request, secret lease.Secret, wait time.Duration) (lease.Info, error) {
	info, err := d.Client.Ask(ctx, request, secret, wait)
	if errors.Is(err, lease.ErrUnavailable) && lease.ReasonOf(err) == lease.ReasonUnreachable {
		d.once.Do(func() { d.report.say("trying again: " + err.Error()) })
	}
	return info, err
}
