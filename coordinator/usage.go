package coordinator

import (
	"context"

	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/lease"
)

// Usage returns what was used in a period, by the leases that have ended and by those that still run or wait. The totals
// outlast the retention window, for [lease.UsageRetention]. A store of format 1 has none, and refuses the call.
func (c *Coordinator) Usage(ctx context.Context, query lease.UsageQuery) (lease.Usage, error) {
	if err := query.Validate(); err != nil {
		return lease.Usage{}, err
	}
	if err := c.checkFilter(ctx, lease.Filter{Pool: query.Pool}); err != nil {
		return lease.Usage{}, err
	}
	return history.Usage(ctx, c.engine, c.caller, query, c.engine.Clock().Now)
}
