package coordinator

import (
	"context"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Eager returns the desk that Acquire uses, with a first wait that a busy machine cannot outlast.
func (c *Coordinator) Eager(ctx context.Context, first time.Duration) lease.Desk {
	return eager{c, ctx, first}
}
