package client_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/process"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

// onHost returns the options of a replica whose provisioners run processes in a directory that no other can see.
func onHost(t *testing.T) coordinator.Options {
	cfg := config.Provisioner{Dir: t.TempDir(), Command: []string{"echo", "hello"}}
	return coordinator.Options{Launchers: provision.Launchers{
		Provisioner: func(_ context.Context, pool config.Pool, _ config.Provisioner) (provision.Provisioner, error) {
			p, err := process.New(cfg)
			if pool.Name == "mute" {
				return struct{ provision.Provisioner }{p}, err
			}
			return p, err
		},
	}}
}

func launchingPool(t *testing.T, name lease.PoolName) config.Pool {
	keys, keyFile := integration.NewKeys(t), filepath.Join(t.TempDir(), "receipt.key")
	require.NoError(t, os.WriteFile(keyFile, keys.Receipt.PEM(), 0o600))
	pool := keys.Pool(name, 1)
	pool.WitnessKeys, pool.Signer, pool.Launch.Poll = nil, config.Signer{KeyFile: keyFile}, lease.Duration(50*time.Millisecond)
	pool.Provisioners = []config.Provisioner{{Name: "own", Type: config.Custom}}
	return pool
}

func TestLogsNeedTheTenantAndAReplicaThatSeesTheWorker(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	cfg := config.Config{Pools: []config.Pool{launchingPool(t, "jobs"), launchingPool(t, "mute"), {Name: "plain", Slots: 1, Reopen: lease.ReopenRelease}}}
	for _, tenant := range []string{"acme", "rival"} {
		hash := sha256.Sum256([]byte(tenant))
		cfg.Identities = append(cfg.Identities, config.Identity{
			Name: lease.Actor(tenant), Tenant: lease.Tenant(tenant), TokenSHA256: lease.Digest(hex.EncodeToString(hash[:])),
			Grants: []config.Grant{config.GrantRead, config.GrantLogs},
		})
	}
	cluster := integration.Start(t, cfg, 0)
	here := cluster.Open(t, onHost(t))
	ask := func(pool lease.PoolName) lease.ID {
		return must(here.Ask(ctx, lease.Request{Pool: pool, Job: "build", Tenant: "acme", Workspace: "web"}, lease.NewSecret(), 0))(t).ID
	}
	id, mute, plain := ask("jobs"), ask("mute"), ask("plain")
	assert.Equal(t, new(0), must(here.Wait(ctx, id))(t).ExitStatus)
	must(here.Wait(ctx, mute))(t)
	assert.Equal(t, lease.StateHeld, must(here.AwaitEnd(ctx, plain, time.Millisecond))(t).State)

	elsewhere, unserving := cluster.Open(t, onHost(t)), cluster.Open(t, coordinator.Options{Pools: []lease.PoolName{"plain"}})
	as := func(tenant string, replicas ...*coordinator.Coordinator) *client.Client {
		options := client.Options{Token: tenant}
		for _, replica := range replicas {
			server := httptest.NewServer(api.New(replica, api.Options{}))
			t.Cleanup(server.Close)
			options.Servers = append(options.Servers, server.URL)
		}
		return must(client.New(options))(t)
	}
	reasonOf := func(_ lease.LogPage, err error) lease.Reason { return lease.ReasonOf(err) }
	acme, all := as("acme", unserving, elsewhere, here), lease.LogQuery{}
	page := must(acme.Logs(ctx, id, all))(t)
	assert.Equal(t, lease.LogPage{Worker: must(acme.Wait(ctx, id))(t).Worker, Next: 6, Text: "hello\n", Complete: true}, page)
	assert.Equal(t, "ll", must(acme.Logs(ctx, id, lease.LogQuery{From: 2, Limit: 2, Worker: page.Worker}))(t).Text)
	assert.Equal(t, "he", must(acme.Logs(ctx, id, lease.LogQuery{From: 2, Limit: 2, Worker: "an-earlier-one"}))(t).Text)
	var parts []string
	for page, err := range here.FollowLogs(ctx, id, lease.LogQuery{Limit: 4}) {
		parts = append(parts, must(page, err)(t).Text)
	}
	assert.Equal(t, []string{"hell", "o\n"}, parts)

	assert.Equal(t, lease.ReasonNotFound, reasonOf(as("rival", here).Logs(ctx, id, all)))
	_, err := as("rival", here).Wait(ctx, id)
	assert.ErrorIs(t, err, lease.ErrNotFound)
	assert.Equal(t, lease.ReasonLogsUnavailable, reasonOf(as("acme", elsewhere).Logs(ctx, id, all)))
	assert.Equal(t, lease.ReasonPoolNotServed, reasonOf(unserving.Logs(ctx, id, all)))
	assert.Equal(t, lease.ReasonNoLogs, reasonOf(acme.Logs(ctx, mute, all)))
	assert.Equal(t, lease.ReasonNoLogs, reasonOf(acme.Logs(ctx, plain, all)))
	assert.Equal(t, lease.ReasonInvalid, reasonOf(here.Logs(ctx, id, lease.LogQuery{Limit: lease.MaxLogBytes + 1})))
	assert.Equal(t, lease.ReasonInvalid, reasonOf(acme.Logs(ctx, id, lease.LogQuery{From: -1})))
}

func TestLogsHideASecretAndAreWithheldWhenItCannotBeRead(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), launchingPool(t, "jobs")
	pool.SecretsDir = t.TempDir()
	secretFile := filepath.Join(pool.SecretsDir, string(lease.LocalTenant), "key")
	require.NoError(t, os.Mkdir(filepath.Dir(secretFile), 0o700))
	require.NoError(t, os.WriteFile(secretFile, []byte("hello"), 0o600)) // That is what the worker prints.
	replica := integration.Start(t, config.Config{Pools: []config.Pool{pool}}, 0).Open(t, onHost(t))
	id := must(replica.Ask(ctx, lease.Request{Pool: "jobs", Job: "build", Secrets: []lease.SecretName{"key"}}, lease.NewSecret(), 0))(t).ID
	must(replica.Wait(ctx, id))(t)
	assert.Equal(t, "*****\n", must(replica.Logs(ctx, id, lease.LogQuery{}))(t).Text)

	require.NoError(t, os.Remove(secretFile))
	page, err := replica.Logs(ctx, id, lease.LogQuery{})
	assert.Equal(t, lease.ReasonNoLogs, lease.ReasonOf(err))
	assert.ErrorContains(t, err, "withheld")
	assert.Empty(t, page.Text)
}

func TestAJobCannotBeFollowedAfterTheRetentionWindow(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), launchingPool(t, "jobs")
	pool.Retention = lease.Duration(time.Second)
	replica := integration.Start(t, config.Config{Pools: []config.Pool{pool}}, 0).Open(t, onHost(t))
	id := must(replica.Ask(ctx, lease.Request{Pool: "jobs", Job: "build"}, lease.NewSecret(), 0))(t).ID
	require.Eventually(t, func() bool {
		_, err := replica.Logs(ctx, id, lease.LogQuery{})
		return lease.ReasonOf(err) == lease.ReasonNotFound
	}, 2*time.Minute, 100*time.Millisecond)
	_, err := replica.Wait(ctx, id)
	assert.ErrorIs(t, err, lease.ErrNotFound)
}
