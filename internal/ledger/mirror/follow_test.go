package mirror_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
)

// A slow link stands in for a large backlog: either keeps a new watch silent for longer than the first is left alone.
func TestAFollowerCatchesUpThroughAWatchThatIsSlowToBegin(t *testing.T) {
	t.Parallel()
	server := integration.StartEtcd(t, 1)
	link := integration.StartProxy(t, server.Endpoints()[0])
	follower := mirror.NewFollower(mirror.New(time.Now), store.NewEtcd(server.Client(t, link.Addr())), zap.NewNop())
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	require.NoError(t, follower.Load(ctx))

	written, err := server.Client(t).Put(ctx, string(keys.Freeze(keys.All)), "by hand")
	require.NoError(t, err)
	link.Delay(time.Second)
	running.Go(func() { follower.Run(ctx) })
	require.NoError(t, follower.Reach(ctx, written.Header.Revision))
}
