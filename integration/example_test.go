package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

// The harness needs a testing.TB, so its example is a test. The library guide shows it.
func TestTwoReplicasShareOneSlot(t *testing.T) {
	keys := integration.NewKeys(t)
	cluster := integration.Start(t, config.Config{Pools: []config.Pool{keys.Pool("runners", 1)}}, 2)

	held, err := cluster.Replicas[0].Acquire(t.Context(), lease.Request{Pool: "runners", Job: "first"})
	require.NoError(t, err)
	_, err = cluster.Replicas[1].Acquire(t.Context(), lease.Request{Pool: "runners", Job: "second", Queue: new(false)})
	require.ErrorIs(t, err, lease.ErrNoCapacity)

	require.NoError(t, held.Retire(t.Context(), keys.Evidence(t, held.Info())))
	held, err = cluster.Replicas[1].Acquire(t.Context(), lease.Request{Pool: "runners", Job: "second"})
	require.NoError(t, err)
	require.NoError(t, held.Retire(t.Context(), keys.Evidence(t, held.Info())))
}
