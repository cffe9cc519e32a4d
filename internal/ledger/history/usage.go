package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// usageAttempts is how often a read of usage is begun, if etcd keeps compacting its revision.
const usageAttempts = 3

// UsageSource is what [Usage] needs of its replica. It only reads.
type UsageSource interface {
	store.Lister
	View(read func(*state.State))
	Sync(ctx context.Context) error
	Unsaved() *usage.Unsaved
}

// Usage answers a valid query, with what the caller may see at one revision.
func Usage(ctx context.Context, source UsageSource, caller lease.Caller, query lease.UsageQuery, now func() time.Time) (lease.Usage, error) {
	for attempt := 1; ; attempt++ {
		if err := source.Sync(ctx); err != nil {
			return lease.Usage{}, err
		}
		answer, err := readUsage(ctx, source, caller, query, now())
		if attempt == usageAttempts || !errors.Is(err, store.ErrCompacted) {
			return answer, err
		}
	}
}

func readUsage(ctx context.Context, source UsageSource, caller lease.Caller, query lease.UsageQuery, now time.Time) (_ lease.Usage, err error) {
	report := usage.NewReport(query, now)
	ended := usage.Query{Period: report.Period(), Tenant: cmp.Or(caller.Tenant, query.Tenant), Watched: map[lease.PoolName][]usage.Commit{}}
	var live []*state.Lease
	source.View(func(s *state.State) {
		ended.Revision, err = s.Revision(), cmp.Or(s.Settings().Err, s.CheckMetered())
		for p := range s.Pools() {
			name := p.Name()
			if name != keys.All && caller.ReachesPool(name) && (query.Pool == "" || query.Pool == name) {
				ended.Pools, ended.Watched[name] = append(ended.Pools, name), p.Journal().Commits()
				// Only pointers are copied under the lock, which commits wait for.
				live = slices.AppendSeq(slices.Grow(live, p.LeaseCount()), p.Leases())
			}
		}
	})
	if err != nil {
		return lease.Usage{}, err
	}
	asked := lease.Caller{Tenant: query.Tenant, Workspace: query.Workspace}
	add := func(pool lease.PoolName, piece usage.Piece) {
		scope := lease.Scope{Tenant: piece.Tenant, Workspace: piece.Workspace}
		if caller.Reaches(pool, scope) && asked.Reaches(pool, scope) {
			report.Add(pool, piece)
		}
	}
	if err := usage.ReadEnded(ctx, source, ended, add); err != nil {
		return lease.Usage{}, err
	}
	for _, l := range live {
		pool := l.ID().Pool()
		for piece := range usage.Of(&l.Lease, now) {
			add(pool, piece)
		}
	}
	// These come last, so that what a roll-up saves meanwhile is not counted twice.
	for _, pool := range ended.Pools {
		for _, piece := range source.Unsaved().Of(pool) {
			add(pool, piece)
		}
	}
	return report.Usage()
}
