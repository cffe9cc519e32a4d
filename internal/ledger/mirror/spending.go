package mirror

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// LacksSpending reports whether the mirror needs [Mirror.LoadSpending].
func (m *Mirror) LacksSpending() (lacks bool) {
	m.View(func(s *state.State) { _, lacks = s.SpendingWanted() })
	return lacks
}

// noteSpendingWanted has the follower call [Mirror.LoadSpending], if that is needed. The caller holds the lock.
func (m *Mirror) noteSpendingWanted() {
	_, wanted := m.state.SpendingWanted()
	if wanted {
		request(m.spendingWanted)
	}
}

// LoadSpending reads what was spent before the config had a budget, if the state lacks that. The mirror moves on meanwhile, so
// renewals and releases do not wait for it.
func (m *Mirror) LoadSpending(ctx context.Context, from store.Store) error {
	m.mu.RLock()
	wanting := m.state
	revision, wanted := wanting.SpendingWanted()
	pools := poolNames(wanting)
	m.mu.RUnlock()
	if !wanted {
		return nil
	}
	l := &loader{store: from, now: m.now, revision: revision}
	spending, err := l.readSpending(ctx, pools)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	wanting.CompleteSpending(revision, spending)
	m.publish()
	return nil
}

// countSpending is [Mirror.LoadSpending] for a state that is being loaded.
func (l *loader) countSpending(ctx context.Context) error {
	l.state.AdvanceBudgets(l.now())
	revision, wanted := l.state.SpendingWanted()
	if !wanted {
		return nil
	}
	clear(l.firstPages)
	spending, err := l.readSpending(ctx, poolNames(l.state))
	if err == nil {
		l.state.CompleteSpending(revision, spending)
	}
	return err
}

// poolNames lists every pool that has had a commit or is configured. A budget counts those that this replica does not serve
// too, and those that have been removed.
func poolNames(s *state.State) (names []lease.PoolName) {
	for p := range s.Pools() {
		if p.Name() != keys.All {
			names = append(names, p.Name())
		}
	}
	return names
}

func (l *loader) readSpending(ctx context.Context, pools []lease.PoolName) (*schedule.Spending, error) {
	spending := schedule.NewSpending(l.now())
	since, until := spending.Span()
	query := usage.Query{Revision: l.revision, Pools: pools, Period: usage.Period{From: usage.HourOf(since), To: usage.HourOf(until)}}
	err := usage.ReadEnded(ctx, l, query, func(pool lease.PoolName, piece usage.Piece) { spending.AddEnded(state.SpentBy(pool, piece)) })
	if err != nil {
		return nil, err
	}
	err = l.list(ctx, keys.Under(keys.BudgetMarks), func(marks []state.Change) {
		for i := range marks {
			spending.AddAnnounced(schedule.CrossingID(marks[i].Name))
		}
	})
	return spending, err
}

// loadSpending keeps trying [Mirror.LoadSpending]. If etcd has compacted the revision that it needs, the whole mirror is loaded again.
func (f *Follower) loadSpending(ctx context.Context) {
	for {
		err := f.mirror.LoadSpending(ctx, f.etcd)
		if errors.Is(err, store.ErrCompacted) {
			err = f.Reload(ctx)
		}
		if err == nil || !sleep.For(ctx, time.Second) {
			return
		}
		f.log.Warn("cannot read what the budgets have spent, and grants nothing meanwhile", zap.Error(err))
	}
}
