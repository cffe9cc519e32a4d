package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/lease"
)

// acquire waits in line for a slot, and says so on stderr whenever its place or its reason changes.
func (f *requestFlags) acquire(cmd *cobra.Command, desk lease.Desk, request lease.Request, options ...lease.AcquireOption) (*lease.Held, error) {
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, failuref(lease.ErrNoCapacity, "no slot of pool %s came within %s", request.Pool, f.timeout))
		defer cancel()
	}
	shown := ""
	if !f.quiet {
		desk = &candidDesk{Desk: desk, cmd: cmd}
		options = append(options, lease.WithProgress(func(info lease.Info) {
			if line := fmt.Sprintf("%s is number %d in line: %s", info.ID, info.Position, info.Message); line != shown {
				shown = line
				progressf(cmd, "%s", line)
			}
		}))
	}
	held, err := lease.Acquire(ctx, desk, request, options...)
	if err == nil && shown != "" {
		progressf(cmd, "%s holds slot %s of pool %s", held.ID(), number(held.Info().Slot), request.Pool)
	}
	return held, err
}

// candidDesk says once that an ask is being repeated, since that can take ten seconds.
type candidDesk struct {
	lease.Desk
	cmd  *cobra.Command
	once sync.Once
}

func (d *candidDesk) Ask(ctx context.Context, request lease.Request, secret lease.Secret, wait time.Duration) (lease.Info, error) {
	info, err := d.Desk.Ask(ctx, request, secret, wait)
	if errors.Is(err, lease.ErrUnavailable) && lease.ReasonOf(err) == lease.ReasonUnreachable {
		d.once.Do(func() { progressf(d.cmd, "no answer yet; trying again") })
	}
	return info, err
}
