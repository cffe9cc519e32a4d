package sim

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// outliveTotals has a replica roll up as it would shortly before, and then after, the usage totals have become too old.
// The model knows no such time, so the schedule ends there.
func (s *schedule) outliveTotals() {
	const day = 24 * time.Hour
	all := keys.TotalsBetween(proofPool, epoch.Add(-day), epoch.Add(day))
	totals := s.memory.within(all.From, all.To, s.memory.Revision())
	if len(totals) == 0 {
		return
	}
	s.memory.Observe = nil
	r := pick(s.scheduler, s.replicas)
	rollUpAfter := func(age time.Duration) {
		// Another replica may count first, which fails only what follows the expiry.
		_ = history.NewSweeper(sweptLedger{r}, func() time.Time { return r.Now().Add(age) }).RollUp(context.Background())
	}
	rollUpAfter(lease.UsageRetention - day)
	if slices.ContainsFunc(totals, func(total store.Entry) bool { return !s.memory.Entry(total.Key).Exists() }) {
		s.failf("usage totals were deleted before they were %s old", lease.UsageRetention)
	}
	rollUpAfter(lease.UsageRetention + 2*day)
	if slices.ContainsFunc(totals, func(total store.Entry) bool { return s.memory.Entry(total.Key).Revision == total.Revision }) {
		s.failf("usage totals were kept for longer than %s", lease.UsageRetention)
	}
}
