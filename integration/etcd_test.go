package integration_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/integration"
)

func TestEtcdKeepsDataAndPortsAcrossRestarts(t *testing.T) {
	t.Parallel()
	etcd := integration.StartEtcd(t, 1, integration.WithFsync())
	client := etcd.Client(t)
	watch := client.Watch(t.Context(), "k", clientv3.WithCreatedNotify(), clientv3.WithRev(3))
	<-watch
	first, err := client.Put(t.Context(), "k", "before")
	require.NoError(t, err)

	etcd.Stop(0)
	short, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = client.Get(short, "k")
	require.Error(t, err)

	etcd.Restart(0)
	second, err := client.Put(t.Context(), "k", "after", clientv3.WithPrevKV())
	require.NoError(t, err)
	require.Equal(t, "before", string(second.PrevKv.Value))
	require.Equal(t, "after", string((<-watch).Events[0].Kv.Value))

	require.Equal(t, second.Header.Revision, etcd.Compact(t))
	require.Equal(t, second.Header.Revision, etcd.Compact(t), "compacting twice is harmless")
	_, err = client.Get(t.Context(), "k", clientv3.WithRev(first.Header.Revision))
	require.ErrorIs(t, err, rpctypes.ErrCompacted)
}

func TestEtcdClusterElectsAndRegainsQuorum(t *testing.T) {
	t.Parallel()
	etcd := integration.StartEtcd(t, 3)
	_, err := etcd.Client(t).Put(t.Context(), "k", "v")
	require.NoError(t, err)

	old := etcd.Leader()
	etcd.Stop(old)
	require.NotEqual(t, old, etcd.Leader())

	for i := range 3 {
		etcd.Stop(i)
	}
	etcd.Restart(0)
	etcd.Restart(0) // A member that has never had a quorum must stop too.
	etcd.Restart(1)
	got, err := etcd.Client(t, etcd.Endpoints()[0]).Get(t.Context(), "k")
	require.NoError(t, err)
	require.Len(t, got.Kvs, 1)
}

func TestEtcdQuota(t *testing.T) {
	t.Parallel()
	client := integration.StartEtcd(t, 1, integration.WithQuota(256<<10)).Client(t)
	_, err := client.Put(t.Context(), "k", strings.Repeat("x", 512<<10))
	require.ErrorIs(t, err, rpctypes.ErrNoSpace)
}
