package examples_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	token = "the-token-of-the-examples"
	// ttl is in seconds. No test lasts that long, so no lease expires.
	ttl = 3000
)

// site is a replica on real etcd, with a pool "ci" of one slot, and its API.
type site struct {
	*coordinator.Coordinator
	t    *testing.T
	api  *api.Server
	http *httptest.Server
	// fault, if it is set, serves each request in the API's place.
	fault atomic.Pointer[http.HandlerFunc]
}

func newSite(t *testing.T) *site {
	t.Helper()
	cfg := config.Config{
		Pools:      []config.Pool{{Name: "ci", Slots: 1, Reopen: lease.ReopenRelease, TTL: lease.Duration(ttl * time.Second)}},
		Identities: []config.Identity{{Name: "example", TokenSHA256: lease.DigestOf([]byte(token)), Grants: []config.Grant{config.GrantAcquire}}},
	}
	s := &site{t: t, Coordinator: integration.Start(t, cfg, 1).Replicas[0]}
	s.api = api.New(s.Coordinator, api.Options{})
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault := s.fault.Load()
		if fault != nil {
			(*fault)(w, r)
			return
		}
		s.api.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		s.api.Drain()
		s.http.Close()
	})
	return s
}

func (s *site) inject(fault http.HandlerFunc) { s.fault.Store(&fault) }

// fill takes the pool's slot, and returns what gives it back.
func (s *site) fill() (release func()) {
	held, err := s.Acquire(s.t.Context(), lease.Request{Pool: "ci", Job: "other"})
	require.NoError(s.t, err)
	return func() { require.NoError(s.t, held.Release(s.t.Context())) }
}

// await returns the lease of the job "build" once it is in a state.
func (s *site) await(state lease.State) (found lease.Info) {
	s.t.Helper()
	clitest.Until(s.t, "the lease is "+string(state), func() bool {
		page, err := s.Leases(s.t.Context(), lease.Filter{State: state})
		require.NoError(s.t, err)
		for _, info := range page.Leases {
			if info.Job == "build" {
				found = info
			}
		}
		return found.ID != ""
	})
	return found
}

// client is an example that runs.
type client struct {
	t      *testing.T
	cmd    *exec.Cmd
	output clitest.Output
}

// command prepares a program that knows only this site.
func (s *site) command(program string, args ...string) *client {
	ctx, cancel := context.WithTimeout(s.t.Context(), clitest.Timeout)
	s.t.Cleanup(cancel)
	c := &client{t: s.t, cmd: exec.CommandContext(ctx, program, args...)}
	c.cmd.Env = append(os.Environ(), "LEASEHOLD_SERVER="+s.http.URL, "LEASEHOLD_TOKEN="+token)
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	c.cmd.Cancel, c.cmd.WaitDelay = func() error { return c.cmd.Process.Signal(syscall.SIGTERM) }, clitest.Timeout
	return c
}

func (c *client) start() *client {
	c.t.Helper()
	require.NoError(c.t, c.cmd.Start())
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Log(c.output.String())
		}
	})
	return c
}

func (c *client) await(text string) {
	c.t.Helper()
	clitest.Until(c.t, "the example writes "+text, func() bool { return strings.Contains(c.output.String(), text) })
}

// exitCode waits for the program, and for all that it started to close their output.
func (c *client) exitCode() int {
	c.t.Helper()
	require.NotErrorIs(c.t, c.cmd.Wait(), exec.ErrWaitDelay)
	return c.cmd.ProcessState.ExitCode()
}
