package coordinator_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

func jointRequest(job string, pools ...lease.PoolName) lease.Request {
	request := lease.Request{Pool: pools[0], Job: job}
	for _, pool := range pools[1:] {
		request.With = append(request.With, lease.Member{Pool: pool})
	}
	return request
}

func giveAllBack(t *testing.T, held *lease.Held, signer integration.Keys) {
	info := held.Info()
	for _, member := range info.MembersToRetire() {
		assert.NoError(t, held.RetireMember(t.Context(), member.Pool, signer.Evidence(t, member)))
	}
	if info.Reopen == lease.ReopenProof {
		assert.NoError(t, held.Retire(t.Context(), signer.Evidence(t, info)))
	} else {
		assert.NoError(t, held.Release(t.Context()))
	}
}

func TestRacingReplicasGrantJointClaimsWhole(t *testing.T) {
	t.Parallel()
	const rounds, quota = 4, 4
	signer := integration.NewKeys(t)
	cfg := configOf(releasePool("a", 2), releasePool("b", 1), proofPool(signer, "c", 2))
	cfg.Quotas, cfg.HoldAfter = []config.Quota{{Active: new(quota)}}, lease.Duration(50*time.Millisecond)
	cluster := integration.Start(t, cfg, 3)
	orders := [][]lease.PoolName{{"a", "b"}, {"b", "a"}, {"b", "c"}, {"c", "a"}, {"a", "c", "b"}, {"c", "b", "a"}, {"a"}, {"b"}, {"c"}}
	var clients sync.WaitGroup
	for client, pools := range orders {
		clients.Go(func() {
			for round := range rounds {
				held, err := cluster.Replicas[(client+round)%3].Acquire(t.Context(), jointRequest(fmt.Sprint(client, "-", round), pools...))
				if !assert.NoError(t, err) {
					return
				}
				assert.Len(t, held.Info().With, len(pools)-1)
				for _, member := range held.Info().With {
					assert.Equal(t, lease.StateHeld, member.State)
					assert.Equal(t, held.Fence(), member.Fence)
				}
				giveAllBack(t, held, signer)
			}
		})
	}
	clients.Wait()

	seen := map[lease.ID]lease.State{}
	forEachRevision(t, cluster, func(revision int64, holders map[keys.Key]*record.Holder) {
		require.LessOrEqual(t, len(holders), quota, "revision %d", revision)
		now := map[lease.ID]lease.State{}
		for _, h := range holders {
			now[h.ID] = h.State
		}
		for _, h := range holders {
			require.True(t, h.MemberOf == "" || now[h.MemberOf] == h.State, "revision %d has member %s alone", revision, h.ID)
			for _, m := range h.Members {
				require.True(t, seen[h.ID] == h.State || now[m.ID] == h.State, "revision %d lacks member %s", revision, m.ID)
			}
			seen[h.ID] = h.State
		}
	})
	assert.Len(t, seen, rounds*17)
}

func awaitLoss(t *testing.T, held *lease.Held) error {
	t.Helper()
	select {
	case <-held.Context().Done():
	case <-time.After(testTimeout):
		require.Fail(t, "the holder's context did not end")
	}
	cause := context.Cause(held.Context())
	require.ErrorIs(t, cause, lease.ErrLost)
	return cause
}

// The ttl is an hour, so no regular renewal tells the holder.
func TestAHolderLearnsAtOnceThatAMemberIsLost(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, configOf(releasePool("a", 1), quarantining(releasePool("b", 2)), releasePool("c", 1)), 1).Replicas[0]
	secret := lease.NewSecret()
	held, err := c.Acquire(t.Context(), jointRequest("revoked", "a", "b"), lease.WithSecret(secret))
	require.NoError(t, err)
	_, err = c.Revoke(t.Context(), held.Info().With[0].ID, lease.Revocation{Grace: new(lease.Duration(0))})
	require.NoError(t, err)
	assert.Equal(t, lease.ReasonRevoked, lease.ReasonOf(awaitLoss(t, held)))
	assert.Equal(t, 1, poolOf(t, c, "b").Held, "no slot moves before its holder gives it back")
	require.NoError(t, held.Release(t.Context()))
	assert.Equal(t, lease.ReasonRevoked, held.Info().With[0].Reason)

	held, err = c.Acquire(t.Context(), jointRequest("failed", "a", "b", "c"), lease.WithSecret(secret))
	require.NoError(t, err)
	require.NoError(t, held.ReleaseMember(t.Context(), "c"))
	_, err = c.Renew(t.Context(), held.ID(), secret, 0)
	require.NoError(t, err, "a member that was given back is not lost")
	_, err = c.Fail(t.Context(), held.Info().With[0].ID, secret, freeze.LifecycleFailure, "")
	require.NoError(t, err)
	assert.Equal(t, lease.ReasonMemberLost, lease.ReasonOf(awaitLoss(t, held)))
	require.NoError(t, held.Release(t.Context()))

	ended, err := c.Lease(t.Context(), held.ID())
	require.NoError(t, err)
	assert.Equal(t, []lease.Reason{lease.ReasonQuarantined, lease.ReasonReleased}, []lease.Reason{ended.With[0].Reason, ended.With[1].Reason})
}

func TestAJointWaiterThatGivesUpLeavesEveryLine(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, configOf(releasePool("a", 1), proofPool(integration.NewKeys(t), "b", 1)), 1).Replicas[0]
	hold(t, c, "b", "holder")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := c.Acquire(ctx, jointRequest("both", "a", "b"), lease.WithProgress(func(info lease.Info) {
		assert.Equal(t, lease.PoolName("b"), info.WaitsFor)
		cancel()
	}))
	require.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, poolOf(t, c, "a").Queued+poolOf(t, c, "b").Queued)
	hold(t, c, "a", "both")
}

// Stopping one lease of a claim stops the others, which the revocation then finds stopped already.
func TestABulkRevocationCountsJointClaimsAsItsDryRunDoes(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		caller     lease.Caller
		revocation lease.BulkRevocation
		want       int
	}{
		"waiters":             {revocation: lease.BulkRevocation{Tenant: lease.LocalTenant, State: lease.StateQueued}, want: 6},
		"waiters and holders": {revocation: lease.BulkRevocation{Tenant: lease.LocalTenant}, want: 9},
		"one pool":            {revocation: lease.BulkRevocation{Pool: "b"}, want: 3},
		"a confined caller":   {caller: lease.Caller{Pools: []lease.PoolName{"a", "c"}}, revocation: lease.BulkRevocation{Tenant: lease.LocalTenant}, want: 6},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, c, _ := onFakeClock(t, configOf(releasePool("a", 1), releasePool("b", 1), releasePool("c", 1)))
			for _, job := range []string{"holder", "next", "last"} {
				_, err := c.Ask(t.Context(), jointRequest(job, "a", "b", "c"), lease.NewSecret(), 0)
				require.NoError(t, err)
			}
			dryRun := test.revocation
			dryRun.DryRun = true
			assert.Equal(t, test.want, revokeAll(t, c.As(test.caller), dryRun))
			assert.Equal(t, test.want, revokeAll(t, c.As(test.caller), test.revocation))
			assert.Zero(t, revokeAll(t, c.As(test.caller), dryRun))
		})
	}
}
