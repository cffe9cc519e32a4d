package history_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/upgrade"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

const day = 24 * time.Hour

// meter is a replica that is driven by hand, with its sweeper.
type meter struct {
	*sim.Solo
	t       *testing.T
	scene   *sim.Scene
	sweeper *history.Sweeper
	unsaved usage.Unsaved
	// before, if it is set, runs before each command of the sweeper, and can fail it.
	before func(state.Command) error
	// listed counts the keys that the sweeper and the reads of usage got.
	listed map[keys.Kind]int
	jobs   int
}

// newMeter returns the first replica of a store with the pool "p", whose history is kept for a day.
func newMeter(t *testing.T, format record.Format) *meter {
	cfg := config.Config{Pools: []config.Pool{sim.ReleasePool("p", 200)}, Retention: lease.Duration(day)}
	return meterOf(t, sim.NewSceneIn(t, format, cfg))
}

func meterOf(t *testing.T, scene *sim.Scene) *meter {
	m := &meter{Solo: scene.Replica(), t: t, scene: scene, listed: map[keys.Kind]int{}}
	m.sweeper = history.NewSweeper(m, m.Now).Saving(&m.unsaved)
	return m
}

// another loads a replica whose clock agrees.
func (m *meter) another() *meter {
	other := meterOf(m.t, m.scene)
	other.pass(m.Now().Sub(other.Now()))
	return other
}

func (m *meter) View(read func(*state.State))   { m.Mirror.View(read) }
func (m *meter) Sync(ctx context.Context) error { return m.Reach(ctx, 0) }
func (m *meter) Unsaved() *usage.Unsaved        { return &m.unsaved }
func (*meter) Serves(lease.PoolName) bool       { return true }

func (m *meter) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	return m.scene.Get(ctx, 0, wanted...)
}

func (m *meter) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	replies, err := m.scene.List(ctx, queries...)
	for _, reply := range replies {
		for _, entry := range reply.Entries {
			m.listed[keys.Parse(entry.Key).Kind]++
		}
	}
	return replies, err
}

func (m *meter) Do(_ context.Context, command state.Command) (state.Result, error) {
	if m.before != nil {
		if err := m.before(command); err != nil {
			return state.Result{}, err
		}
	}
	return m.Solo.Do(command)
}

func (m *meter) pass(d time.Duration) { m.Pause(m.t.Context(), d) }

// run holds one lease for each scope, all for the same time.
func (m *meter) run(length time.Duration, scopes ...lease.Scope) {
	var asks, releases []state.Command
	for _, scope := range scopes {
		m.jobs++
		ask := m.scene.Ask("p", fmt.Sprint(m.scene.Revision(), "-", m.jobs))
		ask.Request.Tenant, ask.Request.Workspace = scope.Tenant, scope.Workspace
		asks = append(asks, ask)
	}
	calls, err := m.DoBatch(asks...)
	require.NoError(m.t, err)
	for i, call := range calls {
		require.NoError(m.t, call.Err)
		releases = append(releases, state.Release{Holder: state.Holder{Target: state.Target{ID: call.Result.Lease.ID}, Secret: asks[i].(*state.Ask).Secret}})
	}
	m.pass(length)
	_, err = m.DoBatch(releases...)
	require.NoError(m.t, err)
}

func (m *meter) rollUp() { require.NoError(m.t, m.sweeper.RollUp(m.t.Context())) }

func (m *meter) sweep() error {
	require.NoError(m.t, m.Sync(m.t.Context()))
	_, err := m.sweeper.Pass(m.t.Context())
	return err
}

func (m *meter) rows(by ...lease.Dimension) []lease.UsageRow {
	query := lease.UsageQuery{By: by, Since: m.Now().Add(-2 * lease.UsageRetention)}
	used, err := history.Usage(m.t.Context(), m, lease.Caller{}, query, m.Now)
	require.NoError(m.t, err)
	return used.Rows
}

// requireUsed checks the pool's sum, as this replica reads it and as one does that has just loaded.
func (m *meter) requireUsed(leases int64, held time.Duration) {
	m.t.Helper()
	for _, reader := range []*meter{m, m.another()} {
		rows := reader.rows(lease.ByPool)
		require.Len(m.t, rows, 1)
		require.Equal(m.t, leases, rows[0].Leases)
		require.Equal(m.t, held.Seconds(), rows[0].UnitSeconds)
	}
}

func (m *meter) stored(r keys.Range) []store.Entry {
	replies, err := m.scene.List(m.t.Context(), store.Query{Range: r})
	require.NoError(m.t, err)
	return replies[0].Entries
}

func (m *meter) totals() []store.Entry {
	return m.stored(keys.TotalsBetween("p", time.Time{}, m.Now().Add(day)))
}

func (m *meter) cursor() usage.Cursor {
	return usage.ParseCursor("p", m.scene.Entry(keys.UsageCursor("p")))
}

var acme, globex = lease.Scope{Tenant: "acme", Workspace: "web"}, lease.Scope{Tenant: "globex", Workspace: "web"}

func TestARollUpOfWhatWasWatchedReadsNoLeaseAndWritesNoHead(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	watcher := m.another()
	m.run(90*time.Minute, acme, globex)
	require.NoError(t, watcher.Sync(t.Context()))
	watcher.pass(90 * time.Minute)
	head := m.scene.Entry(keys.Head("p"))
	watcher.rollUp()
	assert.Zero(t, watcher.listed[keys.KindAttempt])
	assert.Equal(t, head, m.scene.Entry(keys.Head("p")))
	assert.Len(t, m.totals(), 4)
	m.requireUsed(2, 3*time.Hour)

	idle := m.scene.Revision()
	m.rollUp()
	watcher.rollUp()
	assert.Equal(t, idle, m.scene.Revision())
}

func TestOfTwoRollUpsThatRaceOnlyOneCounts(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	m.before = func(state.Command) error {
		m.before = nil
		other := m.another()
		other.run(time.Minute, acme)
		other.rollUp()
		return nil
	}
	err := m.sweeper.RollUp(t.Context())
	m.requireUsed(2, 2*time.Minute)
	head, _ := record.Decode[record.Head](m.scene.Entry(keys.Head("p")).Value)
	assert.Equal(t, head.Events, m.cursor().Through, "the cursor went back")
	assert.ErrorIs(t, err, lease.ErrNotFound)
}

func TestARollUpWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	m.unsaved.AddRefusal("p", acme, m.Now())
	m.Store = sim.Faulty{Store: m.scene, OnCommit: func(txn store.Txn) (store.Reply, error) {
		reply, err := m.scene.Commit(t.Context(), txn)
		if reply.Succeeded && len(txn.Writes) > 0 {
			return store.Reply{}, context.DeadlineExceeded
		}
		return reply, err
	}}
	m.rollUp()
	m.rollUp()
	m.requireUsed(1, time.Minute)
	assert.EqualValues(t, 1, m.another().rows()[0].Refused)
}

func TestALeaseIsFoundByTheEventsThatARollUpInItsBatchCompares(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.rollUp()
	release := state.Release{Holder: m.scene.Lease(m.Solo, "p", "job", lease.StateHeld)}
	m.scene.Do(m.Solo, release)
	m.before = func(rollUp state.Command) error {
		calls, err := m.DoBatch(rollUp, release)
		require.NoError(t, err)
		require.NoError(t, calls[0].Err)
		require.NoError(t, calls[1].Err)
		return assert.AnError
	}
	require.ErrorIs(t, m.sweeper.RollUp(t.Context()), assert.AnError)
}

func TestLongLeasesAreCountedOnceThoughEachReplicaCrashesHalfway(t *testing.T) {
	t.Parallel()
	const length = 399 * day
	m := newMeter(t, record.Format2)
	stale := m.another()
	m.run(time.Minute, acme)
	require.NoError(t, stale.Sync(t.Context()))
	m.run(length, acme, globex, lease.Scope{Tenant: "initech", Workspace: "web"})
	stale.pass(length + time.Minute)
	crashes := 0
	for next := m; ; next = m.another() {
		steps := 0
		next.before = func(state.Command) error {
			if steps++; steps > 40 {
				return assert.AnError
			}
			return nil
		}
		if next.sweeper.RollUp(t.Context()) == nil {
			break
		}
		require.NotNil(t, m.cursor().Partial)
		if crashes++; crashes == 1 {
			// This one has watched only some of the commits that are counted in part.
			stale.before = next.before
			steps = 39
			require.Error(t, stale.sweeper.RollUp(t.Context()))
		}
		m.requireUsed(4, 3*length+time.Minute)
	}
	assert.Equal(t, 2, crashes)
	assert.Nil(t, m.cursor().Partial)
	m.requireUsed(4, 3*length+time.Minute)
}

func TestTotalsOutlastTheHistoryFor400Days(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(90*time.Minute, acme)
	m.pass(2 * day)
	require.NoError(t, m.sweep())
	require.Empty(t, m.stored(keys.AllEvents("p")))
	m.pass(398*day - time.Hour)
	m.rollUp()
	m.requireUsed(1, 90*time.Minute)
	m.pass(time.Hour)
	m.rollUp()
	assert.Len(t, m.totals(), 1)
	m.requireUsed(0, 30*time.Minute)
}

func TestTheSweepWaitsForARollUpThatFails(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	m.rollUp()
	m.run(time.Minute, acme)
	m.pass(2 * day)
	m.before = func(command state.Command) error {
		if _, ok := command.(*state.RollUp); ok {
			return assert.AnError
		}
		return nil
	}
	require.ErrorIs(t, m.sweep(), assert.AnError)
	assert.Len(t, m.stored(keys.AllEvents("p")), 2, "what was counted is swept, and no more")
	m.requireUsed(2, 2*time.Minute)
}

func TestTheSweepComparesTheCursor(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	m.pass(2 * day)
	backup := m.scene.Revision()
	m.before = func(command state.Command) error {
		if sweep, ok := command.(*state.Sweep); ok && sweep.PoolName == "p" {
			m.before = nil
			m.scene.Restore(backup, 1000)
		}
		return nil
	}
	err := m.sweep()
	m.requireUsed(1, time.Minute)
	assert.ErrorContains(t, err, "is not counted yet")
}

func TestARollUpCountsNothingThatARestoreHasUndone(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	backup := m.scene.Revision()
	m.run(time.Hour, acme)
	m.scene.Restore(backup, 1000)
	err := m.sweeper.RollUp(t.Context())
	m.requireUsed(1, time.Minute)
	assert.Error(t, err)
}

func TestAStoreThatStaysFullIsSweptAndItsUsageSavedLater(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	watcher := m.another()
	m.run(time.Minute, acme)
	require.NoError(t, watcher.Sync(t.Context()))
	m.pass(2 * day)
	m.scene.Full = true
	require.Equal(t, lease.ReasonStoreFull, lease.ReasonOf(m.sweep()))
	m.requireUsed(1, time.Minute)

	m.pass(time.Minute)
	require.NoError(t, m.sweep())
	require.Empty(t, m.stored(keys.AllEvents("p")))
	require.Error(t, m.sweeper.RollUp(t.Context()))

	m.scene.Full = false
	// It still has those commits in its journal.
	assert.Error(t, watcher.sweeper.RollUp(t.Context()))
	m.rollUp()
	m.run(time.Minute, acme)
	require.NoError(t, watcher.Sync(t.Context()))
	watcher.rollUp()
	m.requireUsed(2, 2*time.Minute)
}

func TestAnUpgradeHasTheRetainedHistoryCounted(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format1)
	for range 600 {
		m.run(time.Second, acme)
	}
	m.pass(2 * day)
	m.run(time.Minute, acme, globex)
	m.rollUp()
	require.NoError(t, m.sweep())
	require.Empty(t, m.stored(keys.Under(keys.Pool("p")+"metered/")))
	_, err := history.Usage(t.Context(), m, lease.Caller{}, lease.UsageQuery{}, m.Now)
	require.Equal(t, lease.ReasonUpgradeRequired, lease.ReasonOf(err))

	m.scene.Do(m.scene.Operator(), upgrade.Command{By: "operator"})
	m.run(time.Minute, acme)
	m.requireUsed(3, 3*time.Minute)
	m.rollUp()
	assert.Len(t, m.totals(), 2)
	m.requireUsed(3, 3*time.Minute)
}

func TestCommitsThatAreNumberedAnewAreCounted(t *testing.T) {
	t.Parallel()
	for _, later := range []int{1, 4} {
		m := newMeter(t, record.Format2)
		m.run(time.Minute, acme)
		m.run(time.Minute, acme)
		m.run(time.Minute, acme)
		m.pass(2 * day)
		require.NoError(t, m.sweep())
		m.scene.Put(keys.Head("p"), nil)
		require.NoError(t, m.scene.Operator().Unfreeze("p"))
		m = m.another()
		for range later {
			m.run(time.Minute, acme)
		}
		m.requireUsed(int64(3+later), time.Duration(3+later)*time.Minute)
		m.rollUp()
		m.requireUsed(int64(3+later), time.Duration(3+later)*time.Minute)
	}
}

func TestADamagedCursorCountsNothingTwice(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	m.run(time.Minute, acme)
	m.rollUp()
	m.scene.Put(keys.UsageCursor("p"), []byte("oops"))
	m.run(time.Minute, acme)
	m.rollUp()
	m.requireUsed(2, 2*time.Minute)
	assert.EqualValues(t, 5, m.cursor().Through)
}

func TestEndlessWorkspacesCostNoOtherTenantItsFigures(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	for round := range 5 {
		scopes := []lease.Scope{{Tenant: "quiet", Workspace: lease.Workspace(fmt.Sprint("w", round))}}
		for n := range 150 {
			scopes = append(scopes, lease.Scope{Tenant: "noisy", Workspace: lease.Workspace(fmt.Sprintf("%0100d-%d", n, round))})
		}
		m.run(time.Second, scopes...)
		m.rollUp()
	}
	m.requireUsed(5*151, 5*151*time.Second)
	for _, entry := range m.totals() {
		assert.Less(t, len(entry.Value), usage.MaxTotalsBytes+1024)
	}
	rows := m.rows(lease.ByTenant, lease.ByWorkspace)
	assert.Equal(t, lease.OtherWorkspaces, rows[0].Workspace)
	for round, row := range rows[len(rows)-5:] {
		assert.Equal(t, fmt.Sprint("quiet w", round, " 1"), fmt.Sprint(row.Tenant, " ", row.Workspace, " ", row.Leases))
	}
}

func TestAnHourHasTotalsOfOnlySoManyTenants(t *testing.T) {
	t.Parallel()
	m := newMeter(t, record.Format2)
	for _, prefix := range []string{"early", "late"} {
		for n := range usage.MaxTenants * 3 / 4 {
			m.unsaved.AddRefusal("p", lease.Scope{Tenant: lease.Tenant(fmt.Sprint(prefix, n)), Workspace: "web"}, m.Now())
		}
		m.unsaved.AddRefusal("p", lease.Scope{Tenant: "zulu", Workspace: "web"}, m.Now())
		m.rollUp()
	}
	assert.Len(t, m.totals(), usage.MaxTenants+1)
	rows := m.rows(lease.ByTenant)
	assert.Equal(t, fmt.Sprint(lease.OtherTenants, " ", usage.MaxTenants/2+1), fmt.Sprint(rows[0].Tenant, " ", rows[0].Refused))
	assert.EqualValues(t, 2, rows[len(rows)-1].Refused, "a tenant that has totals keeps them")
}
