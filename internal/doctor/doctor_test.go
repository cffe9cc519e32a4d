package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/commit"
	"github.com/leasehold-dev/leasehold/internal/contract"
	"github.com/leasehold-dev/leasehold/internal/etcdconn"
	"github.com/leasehold-dev/leasehold/internal/testbin"
	"github.com/leasehold-dev/leasehold/lease"
)

func run(t *testing.T, client *clientv3.Client, options Options) (contract.Readiness, map[contract.CheckID]contract.Prerequisite) {
	engine, err := commit.Open(t.Context(), client, commit.Options{Passive: true})
	require.NoError(t, err)
	defer engine.Close()
	report, err := Run(t.Context(), engine, options)
	require.NoError(t, err)
	byID := map[contract.CheckID]contract.Prerequisite{}
	for _, p := range report.Prerequisites {
		assert.Equal(t, p.Status == Met, p.Fix == "", p.ID)
		byID[p.ID] = p
	}
	return report, byID
}

type wrapped struct{ lease.Driver }

func TestATestInstallationMeetsAlmostNothingAndIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), integration.Start(t, config.Default(), 1)
	replica, client := cluster.Replicas[0], cluster.Etcd.Client(t)
	for i := range 3 {
		secret := lease.NewSecret()
		info, err := replica.Ask(ctx, lease.Request{Pool: "default", Job: fmt.Sprint(i), TTL: lease.Duration(lease.MaxTTL)}, secret, 0)
		require.NoError(t, err)
		if i > 0 {
			_, err = replica.Release(ctx, info.ID, secret, "")
			require.NoError(t, err)
		}
	}
	_, err := replica.Freeze(ctx, "default", freeze.OrphanFound, "")
	require.NoError(t, err)
	before, err := client.Get(ctx, "/")
	require.NoError(t, err)

	report, found := run(t, client, Options{Driver: wrapped{replica.Ledger()}})
	require.False(t, report.Ready)
	require.Equal(t, []contract.PoolActivity{{
		Name: "default", Slots: 2, Held: 1, Frozen: true, FreezeReason: freeze.OrphanFound, Acquisitions: new(3), Replacements: new(2), Freezes: new(1), Since: report.Pools[0].Since,
	}}, report.Pools)
	for id, p := range found {
		assert.Equal(t, id == EtcdVersion || id == EtcdRoom, p.Status == Met, "%s: %s", id, p.Observed)
	}
	require.Equal(t, Unknown, found[LaunchPath].Status)
	require.Equal(t, Unmet, found[CannotUnfreeze].Status)
	after, err := client.Get(ctx, "/")
	require.NoError(t, err)
	require.Equal(t, before.Header.Revision, after.Header.Revision)

	cluster.Etcd.Compact(t)
	_, found = run(t, client, Options{Driver: replica.Ledger()})
	require.Equal(t, []contract.Verdict{Met, Met}, []contract.Verdict{found[EtcdCompaction].Status, found[RealDriver].Status})
}

func TestAnUnsyncedOrFullStoreNeverPasses(t *testing.T) {
	t.Parallel()
	etcd := testbin.StartEtcdProcess(t, "--unsafe-no-fsync", "--quota-backend-bytes=1000000")
	client, err := etcdconn.Dial(etcdconn.Options{Endpoints: []string{etcd.Endpoint}}, nil)
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Put(t.Context(), "ballast", strings.Repeat("x", 1_200_000))
	require.ErrorContains(t, err, "space exceeded")
	_, found := run(t, client, Options{})
	require.Equal(t, []contract.Verdict{Unmet, Unmet}, []contract.Verdict{found[EtcdDurable].Status, found[EtcdRoom].Status}, found)
	require.Contains(t, found[EtcdRoom].Observed, "NOSPACE")
	require.Equal(t, Unmet, found[ApproverKeys].Status, "having no pool is not having approver keys in every pool")
}

func TestVerdictsOnMembers(t *testing.T) {
	for version, ok := range map[string]bool{"3.5.30": false, "3.6.13": false, "3.6.14": true, "3.7.0": false, "3.7.1": true, "3.8.0": true, "4.0.0": false, "": false} {
		assert.Equal(t, ok, supported(version), version)
	}
	nearlyFull := cluster{members: []member{{"a", (*clientv3.StatusResponse)(&etcdserverpb.StatusResponse{DbSize: 80, DbSizeQuota: 100})}}}
	assert.Equal(t, Unmet, nearlyFull.checkRoom().Status)
}
