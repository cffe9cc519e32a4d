package embedded_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/etcd/embedded"
)

func TestAnUnfinishedRestoreIsRefusedUntilItIsWithdrawn(t *testing.T) {
	t.Parallel()
	layout := embedded.Layout{DataDir: t.TempDir()}
	unlock, err := layout.Lock()
	require.NoError(t, err)
	withdraw, err := layout.BeginRestore()
	require.NoError(t, err)
	unlock() // A restore that is killed loses its lock, and leaves its mark.

	o := embedded.Options{DataDir: layout.DataDir}
	store, err := embedded.Start(t.Context(), o)
	if err == nil {
		require.NoError(t, store.Close())
	}
	require.ErrorIs(t, err, embedded.ErrBadDataDir)
	require.ErrorContains(t, err, "a restore into it did not finish")
	require.NoDirExists(t, layout.MemberDir())

	withdraw()
	put(t, dial(t, start(t, o).Endpoint()), "k", "v")
}
