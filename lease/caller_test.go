package lease_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestAControllerClaimsAsItsCaller(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), integration.NewKeys(t).Pool("p", 2)
	replica := integration.Start(t, config.Config{Pools: []config.Pool{pool}}, 1).Replicas[0]
	caller := lease.Caller{Name: "acme-controller", Tenant: "acme", Workspace: "web"}
	c, err := lease.NewController(ctx, lease.ControllerConfig{Pool: "p", Slots: 2, Driver: replica.Ledger(), Verifier: pool.Verifier(), Caller: caller})
	require.NoError(t, err)

	_, err = c.Acquire(ctx, plan("own"))
	require.NoError(t, err)
	foreign := plan("foreign")
	foreign.Tenant, foreign.Workspace = "rival", "web"
	_, err = c.Acquire(ctx, foreign)
	require.Error(t, err)

	snapshot, err := replica.Snapshot(ctx, lease.Filter{})
	require.NoError(t, err)
	require.False(t, snapshot.Pools[0].Frozen, "a refusal leaves nothing in doubt")
	require.Len(t, snapshot.Leases, 1)
	held := snapshot.Leases[0]
	require.Equal(t, caller, lease.Caller{Name: held.Holder, Tenant: held.Tenant, Workspace: held.Workspace})
	page, err := replica.Events(ctx, lease.Filter{Lease: held.ID})
	require.NoError(t, err)
	require.Len(t, page.Events, 1)
	require.Equal(t, caller.Name, page.Events[0].By)
}
