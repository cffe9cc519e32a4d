package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

// A repair's commit accepts the checksum of the keys as they are, and its head names only some of those that are left.
func TestALongRepairLosesNoHolderWhenItsOperatorRestarts(t *testing.T) {
	const slots = 250
	scene := sim.NewScene(t, config.Config{Pools: []config.Pool{sim.ReleasePool("ci", slots)}})
	replica := scene.Replica()
	var holders []lease.ID
	for n := range slots {
		holders = append(holders, scene.Lease(replica, "ci", fmt.Sprint("job-", n), lease.StateHeld).ID)
	}
	for n := range slots {
		scene.Put(keys.Slot("ci", n), []byte(`{"state":"open","generation":1}`))
	}

	commits := 0
	for drifted := true; drifted; commits++ {
		require.Less(t, commits, 10, "the repair does not end")
		scene.Do(scene.Operator(), state.Repair{PoolName: "ci"})
		scene.Replica().Mirror.View(func(st *state.State) {
			drifted = st.Pool("ci").Drifted()
			for _, id := range holders {
				require.NotNil(t, st.Lease(id), "lease %s is not counted after %d commits", id, commits+1)
			}
		})
	}
	require.Greater(t, commits, 1)
}

// In format 1 a slot names its holder, and has none of its times.
func TestALeaseThatLostItsTimesShowsNoYearOne(t *testing.T) {
	scene := sim.NewSceneIn(t, record.Format1, config.Config{Pools: []config.Pool{sim.ReleasePool("ci", 1)}})
	id := scene.Lease(scene.Replica(), "ci", "build", lease.StateHeld).ID
	scene.Put(keys.Lease("ci", id), []byte("damaged"))
	requireAskedLately := func() {
		t.Helper()
		replica := scene.Replica()
		replica.Mirror.View(func(st *state.State) {
			shown := view.Lease(st, st.Lease(id), lease.Caller{}, replica.Now())
			require.Equal(t, lease.StateFailed, shown.State)
			require.WithinDuration(t, replica.Now(), shown.AskedAt, time.Hour)
		})
	}
	requireAskedLately()
	scene.Do(scene.Operator(), state.Repair{PoolName: "ci"})
	requireAskedLately()

	ended := record.Lease{State: lease.StateEnded, EndedAt: time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)}
	require.Equal(t, ended.EndedAt, ended.Info(id).AskedAt)
}
