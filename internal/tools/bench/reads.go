package main

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// reads compares how long a read of one entry holds the mirror's lock in a crowd, and in a tenth of that crowd.
func (b *bench) reads(ctx context.Context) error {
	if !b.wants("reads", "reads-list", "reads-status") {
		return nil
	}
	small, err := b.gather(ctx, max(100/b.shrink, 1))
	if err != nil {
		return err
	}
	large, err := b.gather(ctx, 10*small.tenants)
	if err != nil {
		return err
	}
	one := lease.Filter{Limit: 1}
	for _, row := range []struct {
		name, what string
		read       func(*state.State) []lease.Info
	}{
		{"reads-list", "a list of one lease among 100,000 waiters, against 10,000", func(s *state.State) []lease.Info {
			return view.Leases(s, lease.Caller{}, one, view.Cursor{}, time.Now()).Leases
		}},
		{"reads-status", "a snapshot with a limit of one, likewise", func(s *state.State) []lease.Info {
			return view.Snapshot(s, lease.Caller{}, one, time.Now()).Leases
		}},
	} {
		ratios, err := b.timeRatios(row.name,
			func() (time.Duration, error) { return small.timeRead(row.read) },
			func() (time.Duration, error) { return large.timeRead(row.read) })
		if err != nil {
			return err
		}
		b.report.add(row.name, row.what, atMost(2), ratios...)
	}
	return nil
}

// timeRead returns the mean time of a read that has to return one lease.
func (c *crowd) timeRead(read func(*state.State) []lease.Info) (time.Duration, error) {
	const n = 20_000
	start := time.Now()
	for range n {
		var found []lease.Info
		c.mirror.View(func(s *state.State) { found = read(s) })
		if len(found) != 1 {
			return 0, fmt.Errorf("the read returned %d leases", len(found))
		}
	}
	return time.Since(start) / n, nil
}
