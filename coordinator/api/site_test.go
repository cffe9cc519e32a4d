package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// testTimeout bounds every wait for something that has to happen.
	testTimeout  = time.Minute
	pollInterval = 10 * time.Millisecond
	secret       = "a-secret-of-at-least-32-characters"
	otherSecret  = "another-secret-of-32-characters-or-more"
)

// testServer is one replica's API on real etcd.
type testServer struct {
	tb      testing.TB
	cluster *integration.Cluster
	replica *coordinator.Coordinator
	api     *api.Server
	http    *httptest.Server
	logs    *observer.ObservedLogs
}

func start(tb testing.TB, cfg config.Config, adjust ...func(*testServer)) *testServer {
	tb.Helper()
	return serve(tb, integration.Start(tb, cfg, 1), adjust...)
}

// serve serves the API of a cluster's first replica.
func serve(tb testing.TB, cluster *integration.Cluster, adjust ...func(*testServer)) *testServer {
	tb.Helper()
	s := &testServer{tb: tb, cluster: cluster}
	s.replica = s.cluster.Replicas[0]
	core, logs := observer.New(zap.DebugLevel)
	says := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	s.logs, s.api = logs, api.New(s.replica, api.Options{Logger: zap.New(core), Metrics: says("metrics"), Workbench: says("workbench"), Version: "v1.2.3"})
	s.api.SetTimeouts(0, 0, testTimeout, 0)
	s.http = httptest.NewUnstartedServer(s.api)
	for _, change := range adjust {
		change(s)
	}
	if s.http.TLS != nil {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	tb.Cleanup(func() {
		s.api.Drain()
		s.http.Close()
		s.assertRefusalsAreListed()
	})
	return s
}

// assertRefusalsAreListed holds every test of this package against the refusals that the OpenAPI document lists.
func (s *testServer) assertRefusalsAreListed() {
	for _, entry := range s.logs.FilterMessage(api.UnlistedRefusal).All() {
		s.tb.Errorf("%s: %v; add it to the refusals of the route's operation", entry.Message, entry.ContextMap())
	}
}

// releasePool has a ttl that no test outlasts.
func releasePool(name lease.PoolName, slots int) config.Pool {
	return config.Pool{Name: name, Slots: slots, Reopen: lease.ReopenRelease, TTL: lease.Duration(time.Hour)}
}

func onePool(slots int, identities ...config.Identity) config.Config {
	return config.Config{Pools: []config.Pool{releasePool("ci", slots)}, Identities: identities}
}

func tokenOf(name lease.Actor) string { return "token-of-" + string(name) }

func identity(name lease.Actor, grants ...config.Grant) config.Identity {
	return config.Identity{Name: name, TokenSHA256: lease.DigestOf([]byte(tokenOf(name))), Grants: grants}
}

// apply returns once the replica has the config.
func (s *testServer) apply(cfg config.Config) {
	s.tb.Helper()
	s.cluster.Apply(s.tb, cfg)
	require.Eventually(s.tb, func() bool { return s.replica.Config().Digest() == cfg.Digest() }, testTimeout, pollInterval)
}

type option func(*http.Request)

func header(name, value string) option { return func(r *http.Request) { r.Header.Set(name, value) } }
func as(name lease.Actor) option       { return header("Authorization", "Bearer "+tokenOf(name)) }
func withSecret(secret string) option  { return header(wire.HeaderSecret, secret) }

// request takes a line such as "GET /v1/pools". It sends the usual secret unless an option says otherwise.
func (s *testServer) request(line, body string, options ...option) *http.Request {
	s.tb.Helper()
	method, target, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	s.tb.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, s.http.URL+target, strings.NewReader(body))
	require.NoError(s.tb, err)
	request.Header.Set("Content-Type", wire.TypeJSON)
	request.Header.Set(wire.HeaderSecret, secret)
	for _, change := range options {
		change(request)
	}
	return request
}

type reply struct {
	tb     testing.TB
	status int
	header http.Header
	body   string
}

func (s *testServer) do(line, body string, options ...option) reply {
	s.tb.Helper()
	return s.send(s.http.Client(), s.request(line, body, options...))
}

// send reports a failure to connect as status 0, so that it may run in any goroutine.
func (s *testServer) send(client *http.Client, request *http.Request) reply {
	response, err := client.Do(request)
	if err != nil {
		return reply{tb: s.tb, body: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{tb: s.tb, body: err.Error()}
	}
	return reply{tb: s.tb, status: response.StatusCode, header: response.Header, body: string(body)}
}

func (s *testServer) doAsync(line, body string, options ...option) <-chan reply {
	request, answer := s.request(line, body, options...), make(chan reply, 1)
	go func() { answer <- s.send(s.http.Client(), request) }()
	return answer
}

// doFrom serves a request as if it came from a peer, with no network.
func (s *testServer) doFrom(peer, line, body string, options ...option) reply {
	request, recorder := s.request(line, body, options...), httptest.NewRecorder()
	request.RemoteAddr = peer
	s.api.ServeHTTP(recorder, request)
	return reply{tb: s.tb, status: recorder.Code, header: recorder.Header(), body: recorder.Body.String()}
}

func job(name string) string { return fmt.Sprintf(`{"pool":"ci","job":%q}`, name) }

func stepOn(info lease.Info, step string) string {
	return "POST /v1/leases/" + string(info.ID) + "/" + step
}

func (s *testServer) awaitQueued(n int) {
	s.tb.Helper()
	require.Eventually(s.tb, func() bool {
		pool, err := s.replica.Pool(s.tb.Context(), "ci")
		return err == nil && pool.Queued == n
	}, testTimeout, pollInterval)
}

func bodyOf[T any](r reply, status int) T {
	r.tb.Helper()
	require.Equal(r.tb, status, r.status, r.body)
	var body T
	require.NoError(r.tb, json.Unmarshal([]byte(r.body), &body), r.body)
	return body
}

func (r reply) lease(status int) lease.Info {
	r.tb.Helper()
	return bodyOf[lease.Info](r, status)
}

func (r reply) ok() string {
	r.tb.Helper()
	require.Equal(r.tb, http.StatusOK, r.status, r.body)
	return r.body
}

func (r reply) refused(status int, reason lease.Reason) wire.Problem {
	r.tb.Helper()
	problem := bodyOf[wire.Problem](r, status)
	require.Equal(r.tb, wire.TypeProblem, r.header.Get("Content-Type"))
	require.Equal(r.tb, reason, problem.Reason, r.body)
	require.Equal(r.tb, status, problem.Status)
	require.NotEmpty(r.tb, problem.Detail)
	return problem
}

func jsonOf[T any](tb testing.TB, value T) string {
	tb.Helper()
	text, err := json.Marshal(value)
	require.NoError(tb, err)
	return string(text)
}

// stream is an open stream of server-sent events.
type stream struct {
	tb    testing.TB
	lines *bufio.Scanner
	close func()
}

var streaming = header("Accept", wire.TypeStream)

func (s *testServer) stream(query string, options ...option) *stream {
	s.tb.Helper()
	response, err := s.http.Client().Do(s.request("GET /v1/events"+query, "", append(options, streaming)...)) //nolint:bodyclose // The cleanup closes it.
	require.NoError(s.tb, err)
	opened := &stream{tb: s.tb, lines: bufio.NewScanner(response.Body), close: func() { _ = response.Body.Close() }}
	s.tb.Cleanup(opened.close)
	require.Equal(s.tb, http.StatusOK, response.StatusCode)
	require.Equal(s.tb, wire.TypeStream, response.Header.Get("Content-Type"))
	return opened
}

// until returns the rest of the next line that starts with prefix.
func (s *stream) until(prefix string) string {
	s.tb.Helper()
	for s.lines.Scan() {
		rest, ok := strings.CutPrefix(s.lines.Text(), prefix)
		if ok {
			return rest
		}
	}
	require.FailNow(s.tb, "the stream ended", "before a line with %q: %v", prefix, s.lines.Err())
	return ""
}

func (s *stream) event() (event lease.Event) {
	s.tb.Helper()
	id := s.until("id: ")
	for s.lines.Scan() && s.lines.Text() == "" {
		id = s.until("id: ") // That id had no data. It only gave a place to resume from.
	}
	require.NoError(s.tb, json.Unmarshal([]byte(strings.TrimPrefix(s.lines.Text(), "data: ")), &event))
	require.EqualValues(s.tb, id, event.Cursor)
	return event
}

// problem reads up to the problem that ends the stream, and checks that nothing follows it.
func (s *stream) problem() (problem wire.Problem) {
	s.tb.Helper()
	s.until("event: problem")
	require.NoError(s.tb, json.Unmarshal([]byte(s.until("data: ")), &problem))
	for s.lines.Scan() {
		require.Empty(s.tb, s.lines.Text())
	}
	require.NoError(s.tb, s.lines.Err())
	return problem
}
