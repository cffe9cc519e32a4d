package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// queueJoint queues a tenant's claim on pool 0 with a member in pool 1, and returns both.
func (b *largeBoard) queueJoint(tenant int) (first, member *schedule.Demand) {
	first, member = b.demand(0, tenant, 0, 1), b.demand(1, tenant, 0, 1)
	member.Member = true
	first.With = []schedule.Demand{*member}
	for _, d := range []*schedule.Demand{first, member} {
		d.FairTag = b.NextFairTag(d)
		b.AddWaiter(d)
	}
	return first, member
}

func TestJointWaitersForAFullPoolCostTheSameAtTenTimesTheTenants(t *testing.T) {
	requireGrowth(t, 1, func(tenants int) int {
		b := newLargeBoard(t, 2)
		b.SetPool(poolName(1), lease.MaxSlots, true)
		for tenant := range tenants {
			b.queueJoint(tenant)
		}
		return b.Steps(func() {
			require.Empty(t, firstGrant(b.Board, epoch.Add(time.Hour)))
			require.Equal(t, lease.DecisionAdmitted, b.Decide(b.demand(0, 0, 0, 1), true, epoch.Add(time.Hour)).Decision)
		})
	})
}

func TestAPausedPoolKeepsAJointReservationAndAFrozenOneDoesNot(t *testing.T) {
	b := newLargeBoard(t, 2)
	b.SetPool(poolName(0), lease.MaxSlots-1, true)
	b.SetPool(poolName(1), lease.MaxSlots, true)
	first, member := b.queueJoint(0)
	newcomer := func() lease.Decision { return b.Decide(b.demand(0, 1, 0, 1), true, epoch.Add(time.Hour)).Decision }

	b.Pause(poolName(1))
	assert.Equal(t, lease.DecisionQueued, newcomer())
	b.SetPool(poolName(1), lease.MaxSlots, false)
	assert.Equal(t, lease.DecisionAdmitted, newcomer())

	b.RemoveWaiter(first)
	b.RemoveWaiter(member)
	b.SetPool(poolName(0), 0, false)
	b.SetPool(poolName(1), 0, false)
	assert.Zero(t, b.Leftovers())
}

// Another tenant's request would otherwise wait behind the whole backlog.
func TestAStarvingBacklogOfJointClaimsLetsANewcomerIn(t *testing.T) {
	for pool := range 2 {
		b := newLargeBoard(t, 2)
		waiters := map[lease.ID]*schedule.Demand{}
		for range 10 {
			first, member := b.queueJoint(0)
			waiters[first.ID], waiters[member.ID] = first, member
		}
		newcomer := b.demand(pool, 1, 0, 1)
		newcomer.AskedAt = epoch.Add(time.Hour)
		newcomer.FairTag = b.NextFairTag(newcomer)
		b.AddWaiter(newcomer)
		passed := 0
		for grant := range b.Grants(newcomer.AskedAt) {
			if grant.ID == newcomer.ID {
				break
			}
			passed++
			b.RemoveWaiter(waiters[grant.ID])
			b.RemoveWaiter(waiters[grant.With[0].ID])
		}
		assert.Equal(t, 1, passed, "in pool %d", pool)
	}
}

func TestAClaimIsGrantedOnlyWhileItsMemberWaits(t *testing.T) {
	t.Parallel()
	board := schedule.New()
	board.Configure(config.Config{Pools: []config.Pool{{Name: "a", Slots: 1}, {Name: "b", Slots: 1}}}.WithDefaults())
	board.SetPool("a", 0, true)
	board.SetPool("b", 0, true)
	member := schedule.Demand{ID: "b-1", Pool: "b", Tenant: "acme", Units: 1, Arrival: 1, Member: true}
	board.AddWaiter(&member)
	board.AddWaiter(&schedule.Demand{ID: "a-1", Pool: "a", Tenant: "acme", Units: 1, Arrival: 1, With: []schedule.Demand{member}})
	grantsAny := func() bool {
		for range board.Grants(time.Time{}) {
			return true
		}
		return false
	}
	require.True(t, grantsAny())
	board.RemoveWaiter(&member)
	require.False(t, grantsAny())
}
