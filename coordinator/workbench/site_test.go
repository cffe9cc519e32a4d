package workbench_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/coordinator/workbench"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

// longTTL keeps leases alive without renewals, however slow the machine is.
const longTTL = lease.Duration(24 * time.Hour)

// testServer is a replica on a real etcd, with its API and workbench on loopback.
type testServer struct {
	*coordinator.Coordinator
	t      *testing.T
	secret lease.Secret
	server *httptest.Server
}

func startServer(t *testing.T, c config.Config) (*testServer, *integration.Cluster) {
	t.Helper()
	cluster := integration.Start(t, c, 1)
	return serve(t, cluster.Replicas[0]), cluster
}

func serve(t *testing.T, c *coordinator.Coordinator) *testServer {
	handler := api.New(c, api.Options{Workbench: workbench.Handler()})
	server := httptest.NewServer(handler)
	t.Cleanup(func() { handler.Drain(); server.Close() })
	return &testServer{Coordinator: c, t: t, secret: lease.NewSecret(), server: server}
}

func releasePool(name lease.PoolName, slots int) config.Pool {
	return config.Pool{Name: name, Slots: slots, Reopen: lease.ReopenRelease, TTL: longTTL, Owner: "ci-oncall"}
}

func proofPool(keys integration.Keys, name lease.PoolName, slots int) config.Pool {
	pool := keys.Pool(name, slots)
	pool.TTL, pool.Owner = longTTL, "ci-oncall"
	return pool
}

func (s *testServer) open(hash string) *tab {
	s.t.Helper()
	return openTab(s.t, s.server.URL+"/"+hash)
}

// openAs opens a page with the token of an identity that [identity] made.
func (s *testServer) openAs(name lease.Actor, hash string) *tab {
	s.t.Helper()
	b := s.open("#/runbook") // This page needs no token.
	eval[bool](b, `sessionStorage.setItem('leasehold-token', %q), true`, tokenOf(name))
	b.visit(hash)
	return b
}

func tokenOf(name lease.Actor) string { return "a-token-that-only-this-identity-has-" + string(name) }

func identity(name lease.Actor, grants ...config.Grant) config.Identity {
	return config.Identity{Name: name, TokenSHA256: lease.DigestOf([]byte(tokenOf(name))), Grants: grants}
}

func leasePage(info lease.Info) string { return "#/leases/" + string(info.ID) }

// launchingPool runs each job's name as a shell script.
func launchingPool(t *testing.T, keys integration.Keys, name lease.PoolName, slots int) config.Pool {
	keyFile := filepath.Join(t.TempDir(), "receipt.key")
	require.NoError(t, os.WriteFile(keyFile, keys.Receipt.PEM(), 0o600))
	pool := proofPool(keys, name, slots)
	pool.WitnessKeys, pool.Signer, pool.Launch.Poll = nil, config.Signer{KeyFile: keyFile}, lease.Duration(50*time.Millisecond)
	pool.Provisioners = []config.Provisioner{{Name: "here", Type: config.Process, Dir: t.TempDir(), Command: []string{"sh", "-c", `eval "$LEASEHOLD_JOB"`}}}
	return pool
}

// finish has a job take a slot of a release pool, and give it back.
func (s *testServer) finish(request lease.Request, outcome lease.Outcome) lease.Info {
	s.t.Helper()
	return s.must(s.Release(s.t.Context(), s.ask(request).ID, s.secret, outcome))
}

func (s *testServer) must(info lease.Info, err error) lease.Info {
	s.t.Helper()
	require.NoError(s.t, err)
	return info
}

func (s *testServer) ask(request lease.Request) lease.Info {
	s.t.Helper()
	return s.must(s.Ask(s.t.Context(), request, s.secret, 0))
}

// askMany asks n times, enough at once to fill the commits.
func (s *testServer) askMany(n int, request func(i int) lease.Request) {
	s.t.Helper()
	const askers = 500
	errs := make([]error, askers)
	var asking sync.WaitGroup
	for first := range askers {
		asking.Go(func() {
			for i := first; i < n && errs[first] == nil; i += askers {
				_, errs[first] = s.Ask(s.t.Context(), request(i), s.secret, 0)
			}
		})
	}
	asking.Wait()
	for _, err := range errs {
		require.NoError(s.t, err)
	}
}

// collect renews a waiter until it holds a slot.
func (s *testServer) collect(info lease.Info) lease.Info {
	s.t.Helper()
	for info.State != lease.StateHeld {
		info = s.must(s.Renew(s.t.Context(), info.ID, s.secret, time.Second))
	}
	return info
}
