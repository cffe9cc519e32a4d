package faults

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/lease"
)

// readUsage asks what the whole run has used. Every lease must have ended.
func (s *suite) readUsage(d desk) {
	if !s.hasFormat2.Load() {
		return
	}
	query := lease.UsageQuery{
		By: []lease.Dimension{lease.ByTenant, lease.ByWorkspace, lease.ByPool}, Step: lease.StepHour,
		// The replica whose clock is fast may have counted into the next hour already.
		Since: time.Now().Add(-lease.UsageRetention), Until: time.Now().Add(time.Hour),
	}
	await(s.t, "the usage", 5*time.Second, func(ctx context.Context) error {
		used, err := d.Usage(ctx, query)
		s.usage = []judge.UsageRow{}
		for _, row := range used.Rows {
			s.usage = append(s.usage, judge.UsageRow{
				Pool: string(row.Pool), Tenant: string(row.Tenant), Workspace: string(row.Workspace), Start: row.Start,
				Leases: row.Leases, Failed: row.Failed, UnitSeconds: row.UnitSeconds, WaitedSeconds: row.WaitedSeconds,
			})
		}
		return err
	})
}

// checkThatUsageCanFail has a history that passed judged again, with one millisecond too many in its usage.
func checkThatUsageCanFail(t *testing.T, h judge.History) {
	if h.Usage == nil {
		return
	}
	h.Usage, h.Ops, h.Work = slices.Clone(h.Usage), nil, nil
	h.Usage[0].UnitSeconds += 0.001
	_, err := judge.Judge(h)
	assert.ErrorIs(t, err, judge.Metered)
}
