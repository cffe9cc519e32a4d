package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

func budgetOf(unitHours float64) config.Quota {
	return config.Quota{Tenant: config.Any, Budget: config.Budget{UnitHours: unitHours, Per: lease.PerDay}}
}

func longLived(slots int, quotas ...config.Quota) config.Config {
	return config.Config{Pools: []config.Pool{{Name: "a", Slots: slots, Reopen: lease.ReopenRelease, TTL: lease.Duration(lease.MaxTTL)}}, Quotas: quotas}
}

func (s *script) showBudgets(replica *sim.Solo) {
	replica.Mirror.View(func(st *state.State) {
		for use := range st.Quotas("", "", replica.Now()) {
			if b := use.Budget; b != nil {
				whose := lease.Selector{Tenant: use.Tenant, Workspace: use.Workspace, Pools: use.Pools}
				s.printf("%s: %.6g of %g until %s", whose, b.Spent, b.UnitHours, b.TurnsAt.Format(time.DateOnly))
			}
		}
	})
}

// describeMark leaves out the digest.
func describeMark(entry store.Entry, name string) string {
	parts, verb := strings.Split(name, "/"), "put"
	if !entry.Exists() {
		verb = "delete"
	}
	return fmt.Sprintf("%s mark of %s%% of %s for the %s until %s", verb, strings.TrimPrefix(parts[4], "0"), parts[3], parts[1], parts[0])
}

func TestABudgetAddsNoWriteToACycle(t *testing.T) {
	assert.Equal(t, writesOfCycles(t), writesOfCycles(t, budgetOf(100)))
}

func TestNothingIsGrantedUntilAReplicaKnowsWhatIsSpent(t *testing.T) {
	s := sim.NewScene(t, longLived(1))
	replica := s.Replica()
	holder := s.Lease(replica, "a", "spender", lease.StateHeld)
	s.Lease(replica, "a", "waiter", lease.StateQueued)
	replica.Pause(t.Context(), 2*time.Hour)
	s.Do(s.Operator(), sim.Configure{Config: longLived(2, budgetOf(1))})
	require.NoError(t, replica.Reach(t.Context(), 0))
	require.True(t, replica.Mirror.LacksSpending())

	ask, release := commit.NewCall(s.Ask("a", "new")), commit.NewCall(state.Release{Holder: holder})
	round := replica.Committer.Round(t.Context(), []*commit.Call{ask, release})
	assert.Equal(t, []*commit.Call{ask}, round.Remaining, "only the ask has to wait")
	replica.Mirror.View(func(st *state.State) { assert.Zero(t, st.Pool("a").Taken()) })

	// The totals are read as of the config's revision, and the release after that is counted once.
	assert.Equal(t, lease.ReasonBudgetSpent, s.Do(replica, ask.Command).Lease.Reason)
	assert.InDelta(t, 2, spentOn(replica), 0)
}

func spentOn(replica *sim.Solo) (spent float64) {
	replica.Mirror.View(func(st *state.State) {
		for use := range st.Quotas("", "", replica.Now()) {
			if use.Budget != nil {
				spent += use.Budget.Spent
			}
		}
	})
	return spent
}

func TestAClockThatIsSetBackFindsThePeriodThatItHadLeft(t *testing.T) {
	s := sim.NewScene(t, longLived(1, budgetOf(1)))
	replica := s.Replica()
	holder := s.Lease(replica, "a", "spender", lease.StateHeld)
	replica.Pause(t.Context(), 2*time.Hour)
	s.Do(replica, state.Release{Holder: holder})

	replica.Pause(t.Context(), 48*time.Hour)
	require.NoError(t, replica.Rest())
	require.Zero(t, spentOn(replica))
	replica.Pause(t.Context(), -48*time.Hour)
	assert.Equal(t, lease.ReasonBudgetSpent, s.Do(replica, s.Ask("a", "new")).Lease.Reason)
}

func TestMoreCrossingsThanFitACommitAreAllAnnouncedAndForgotten(t *testing.T) {
	const tenants = 100
	s := sim.NewScene(t, longLived(tenants, budgetOf(20)))
	replica := s.Replica()
	for i := range tenants {
		ask := s.Ask("a", "job")
		ask.Request.Tenant = lease.Tenant(fmt.Sprint("tenant-", i))
		s.Do(replica, ask)
	}
	marksAfter := func(d time.Duration) int {
		replica.Pause(t.Context(), d)
		require.NoError(t, replica.Rest())
		replies, err := s.List(t.Context(), store.Query{Range: keys.Under(keys.BudgetMarks)})
		require.NoError(t, err)
		return len(replies[0].Entries)
	}
	assert.Equal(t, 2*tenants, marksAfter(21*time.Hour))
	assert.Equal(t, 2*tenants, marksAfter(3*time.Hour))
	assert.Zero(t, marksAfter(24*time.Hour))
}

func TestARunnerSetHasNoRoomUnderASpentBudget(t *testing.T) {
	s := sim.NewScene(t, longLived(5, budgetOf(1)))
	replica := s.Replica()
	s.Lease(replica, "a", "spender", lease.StateHeld)
	roomOf := func(tenant lease.Tenant) (room [2]int) {
		require.NoError(t, replica.Rest())
		replica.Mirror.View(func(st *state.State) {
			room[0], room[1] = st.RoomForRunners(config.RunnerSet{Pool: "a", Tenant: tenant, Workspace: "set"})
		})
		return room
	}
	assert.Equal(t, [2]int{4, 5}, roomOf(lease.LocalTenant))
	replica.Pause(t.Context(), time.Hour)
	assert.Equal(t, [2]int{0, 0}, roomOf(lease.LocalTenant))
	assert.Equal(t, [2]int{4, 5}, roomOf("other"))
}

func TestAnIdleReplicaWakesForEachCrossingAndForTheTurn(t *testing.T) {
	s := sim.NewScene(t, longLived(1, budgetOf(10)))
	announcer, idle := s.Replica(), s.Replica()
	midnight := idle.Now()
	s.Lease(announcer, "a", "spender", lease.StateHeld)
	for _, want := range []time.Duration{8 * time.Hour, 10 * time.Hour, 24 * time.Hour} {
		require.NoError(t, idle.Reach(t.Context(), 0))
		round := idle.Committer.Round(t.Context(), nil)
		require.True(t, round.Idle)
		require.Equal(t, want, round.Due.Sub(midnight))
		announcer.Pause(t.Context(), round.Due.Sub(announcer.Now()))
		require.NoError(t, announcer.Rest())
		idle.Pause(t.Context(), round.Due.Sub(idle.Now()))
	}
}
