package manual

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/demo"
	"github.com/leasehold-dev/leasehold/internal/testing/doctest"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// site is a real server, set up by the config of the tenants guide.
type site struct {
	user   *clitest.User
	server *clitest.Server
	config config.Config
	keys   integration.Keys

	acme, bolt, platform, fleet *caller
	// boltsLongJobs are held from start to end.
	boltsLongJobs []held
}

func setUpTheTenantsGuide(t *testing.T) *site {
	testbin.LeaseholdOfFirstRelease(t) // It is built before any lease's ttl runs.
	s := &site{user: clitest.NewUser(t)}
	s.server = s.user.Serve("--data-dir", "data")
	s.user.Env["ETCDCTL_ENDPOINTS"] = s.server.EtcdSocket
	doctest.RunAs(t, s.user, filepath.Join(root, "docs/guides/tenants.md"), "Set it up")

	s.config = demo.Must(config.Parse([]byte(s.user.Read("leasehold.yaml")), "leasehold.yaml", s.user.Dir))
	s.keys.Receipt = demo.Must(verify.ReadPrivateKey(s.user.Path("receipt.key")))
	s.keys.Witness = demo.Must(verify.ReadPrivateKey(s.user.Path("witness.key")))
	s.acme, s.bolt, s.platform, s.fleet = s.caller(t, "acme"), s.caller(t, "bolt"), s.caller(t, "platform"), s.caller(t, "fleet")
	s.registerWorkers(t)
	for _, pool := range []lease.PoolName{"builds", "vms"} {
		s.boltsLongJobs = append(s.boltsLongJobs, s.bolt.mustAsk(t, lease.Request{Pool: pool}, lease.StateHeld))
	}
	return s
}

// registerWorkers also counts as their heartbeat.
func (s *site) registerWorkers(t *testing.T) {
	for _, id := range []lease.WorkerID{"w1", "w2"} {
		_, err := s.fleet.RegisterWorker(t.Context(), "builds", id, lease.Worker{Capacity: 4})
		require.NoError(t, err)
	}
}

// caller is one of the guide's identities.
type caller struct {
	*client.Client
	url, token string
	limits     config.Limits
	// pace keeps its calls a little under its rate.
	pace *rate.Limiter
	jobs atomic.Int64
}

func (s *site) caller(t *testing.T, name string) *caller {
	c := &caller{url: s.server.URL, token: strings.TrimSpace(s.user.Read(name + ".token"))}
	c.Client = demo.Must(client.New(client.Options{Servers: []string{c.url}, Token: c.token}))
	t.Cleanup(func() { _ = c.Close() })
	for _, identity := range s.config.Identities {
		if identity.TokenSHA256 == lease.DigestOf([]byte(c.token)) {
			c.limits = identity.Limits
		}
	}
	c.pace = rate.NewLimiter(rate.Limit(c.limits.Rate), c.limits.Rate)
	return c
}

// paced waits until the next call is within the identity's rate.
func (c *caller) paced(t *testing.T) *client.Client {
	assert.NoError(t, c.pace.Wait(context.Background()))
	return c.Client
}

// held is a lease with its secret.
type held struct {
	lease.Info
	secret lease.Secret
}

// named gives a request a workspace, and a job that is new for this caller. Both tenants use the same names.
func (c *caller) named(request lease.Request) lease.Request {
	if request.Job == "" {
		request.Job = fmt.Sprint("job-", c.jobs.Add(1))
	}
	if request.Workspace == "" {
		request.Workspace = "main"
	}
	return request
}

// ask may be called while a test cleans up.
func (c *caller) ask(t *testing.T, request lease.Request) (held, error) {
	secret := lease.NewSecret()
	info, err := c.paced(t).Ask(context.Background(), c.named(request), secret, 0)
	return held{info, secret}, err
}

func (c *caller) mustAsk(t *testing.T, request lease.Request, want lease.State) held {
	t.Helper()
	l, err := c.ask(t, request)
	require.NoError(t, err)
	require.Equal(t, want, l.State, "in pool %s: %s", request.Pool, l.Message)
	return l
}

// release may be called while a test cleans up.
func (c *caller) release(t *testing.T, leases ...held) {
	t.Helper()
	for _, l := range leases {
		_, err := c.paced(t).Release(context.Background(), l.ID, l.secret, "")
		require.NoError(t, err)
	}
}

// answer is the body of a response, and its reason if it is a refusal.
type answer struct {
	body   string
	reason lease.Reason
}

// open sends one request, whatever the identity's rate. A route is a method and a path.
func (c *caller) open(ctx context.Context, route, accept, body string, secret lease.Secret) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	request := demo.Must(http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", wire.TypeJSON)
	request.Header.Set("Accept", accept)
	request.Header.Set(wire.HeaderSecret, secret.Reveal())
	return http.DefaultClient.Do(request)
}

// send is [caller.open], and reads the answer. It may be called from any goroutine.
func (c *caller) send(t *testing.T, route, body string, secret lease.Secret) answer {
	response, err := c.open(t.Context(), route, wire.TypeJSON, body, secret)
	if !assert.NoError(t, err) {
		return answer{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	var problem struct{ Reason lease.Reason }
	if response.StatusCode >= http.StatusBadRequest {
		assert.NoError(t, json.Unmarshal(text, &problem), "%s: %s", route, text)
	}
	return answer{string(text), problem.Reason}
}

// runBoltsJobs runs one job in each pool. Each has to be admitted at once, and no call may be refused.
// It may be called from any goroutine.
func (s *site) runBoltsJobs(t *testing.T) (ok bool) {
	for _, pool := range s.config.Pools {
		job, err := s.bolt.ask(t, lease.Request{Pool: pool.Name})
		if !assert.NoError(t, err, "bolt asks in %s", pool.Name) || !assert.Equal(t, lease.StateHeld, job.State, "bolt's job in %s: %s", pool.Name, job.Message) {
			return false
		}
		if pool.Reopen == lease.ReopenProof {
			_, err = s.bolt.paced(t).Retire(t.Context(), job.ID, job.secret, s.keys.Evidence(t, job.Info))
		} else {
			_, err = s.bolt.paced(t).Release(t.Context(), job.ID, job.secret, "")
		}
		if !assert.NoError(t, err, "bolt ends its job in %s", pool.Name) {
			return false
		}
	}
	return true
}

// whileBoltWorks runs bolt's jobs all through what acme does, and once more after it, before the test cleans up.
func (s *site) whileBoltWorks(t *testing.T, acmeDoes func(*testing.T, *site)) {
	s.registerWorkers(t)
	var done atomic.Bool
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		for last := false; !last; {
			last = done.Load()
			if !s.runBoltsJobs(t) {
				return
			}
		}
	}()
	defer func() {
		done.Store(true)
		<-finished
	}()
	acmeDoes(t, s)
}

// await waits until an operator sees a lease in a state.
func (s *site) await(t *testing.T, id lease.ID, want lease.State) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		info, err := s.platform.Lease(t.Context(), id)
		require.NoError(collect, err)
		require.Equal(collect, want, info.State)
	}, 2*time.Minute, 50*time.Millisecond)
}

// clearAfter has an operator clear some of acme's leases once the test and bolt's jobs are over.
func (s *site) clearAfter(t *testing.T, pool lease.PoolName, leases []held) {
	args := []string{"reconcile", string(pool), "--attest", "they launched nothing"}
	for _, l := range leases {
		args = append(args, "--lease", string(l.ID))
	}
	t.Cleanup(func() { s.user.For(t).Run(args...) })
}
