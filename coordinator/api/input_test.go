package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const bodyStart = `{"pool":"ci","job":"a",`

var badBodies = []struct {
	body   string
	status int
	says   string
}{
	{``, 422, "pool is missing"},
	{`{"pool":"ci"}`, 422, "job is missing"},
	{`{"pool":"ci",`, 400, "not JSON"},
	{`{"pool":"ci","job":"a"} {}`, 400, "not JSON"},
	{`[]`, 400, "must be a JSON object"},
	{`null`, 400, "must be a JSON object"},
	{bodyStart + `"tll":"5s"}`, 422, `unknown field "tll"; did you mean ttl?`},
	{bodyStart + `"Tenant":"acme"}`, 422, `unknown field "Tenant"; did you mean tenant?`},
	{bodyStart + `"something_else":1}`, 422, "this route takes attempt, class"},
	{bodyStart + `"job":"b"}`, 422, "job is given more than once"},
	{bodyStart + `"j\u006fb":"b"}`, 422, "job is given more than once"},
	{bodyStart + `"units":"2"}`, 422, "units has a string where a whole number belongs"},
	{bodyStart + `"units":1.5}`, 422, "units has the number 1.5 where a whole number belongs"},
	{bodyStart + `"queue":"no"}`, 422, "queue has a string where true or false belongs"},
	{bodyStart + `"residency":"eu"}`, 422, "residency has a string where a list belongs"},
	{bodyStart + `"residency":[1]}`, 422, "residency has a number where a string belongs"},
	{bodyStart + `"hints":[]}`, 422, "hints has a list where an object belongs"},
	{bodyStart + `"ttl":30}`, 422, `ttl has a number where a duration such as "30s" belongs`},
	{bodyStart + `"ttl":"30"}`, 422, `ttl "30" is not a duration`},
	{bodyStart + `"ttl":"0s"}`, 422, "limits of 1s to 24h"},
	{bodyStart + `"ttl":"25h"}`, 422, "limits of 1s to 24h"},
	{bodyStart + `"class":"batch"}`, 422, "not one of interactive"},
	{"{\"pool\":\"ci\",\"job\":\"\xff\"}", 400, "not UTF-8"},
	{"{\x00}\x00", 400, "not UTF-8"},
	{`{"pool":"ci","job":"\ud83d"}`, 400, "half of a surrogate pair"},
	{`{"pool":"ci","job":"\ude00\ud83d"}`, 400, "half of a surrogate pair"},
	{`{"pool":"ci","job":"a\nb"}`, 422, "printable"},
	{job(strings.Repeat("j", 257)), 422, "limit of 256 bytes"},
	{bodyStart + `"tenant":"` + strings.Repeat("t", 129) + `"}`, 422, "limit of 128 characters"},
	{bodyStart + `"hints":{"a":` + strings.Repeat("[", 20_000) + `}}`, 400, "not JSON"},
}

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	for _, bad := range badBodies {
		problem := s.do(ask, bad.body).refused(bad.status, lease.ReasonInvalid)
		assert.Contains(t, problem.Detail, bad.says)
		assert.Equal(t, lease.DecisionRejected, problem.Decision)
	}
	for _, bad := range []struct {
		line   string
		option option
		status int
		says   string
	}{
		{ask, func(r *http.Request) { r.Header.Del(wire.HeaderSecret) }, 400, "needs one Lease-Secret header"},
		{ask, withSecret("short"), 400, "32 to 1024 characters"},
		{ask, header("Content-Type", "application/x-www-form-urlencoded"), 415, "--json"},
		{ask + "?wait=30", withSecret(secret), 400, `wait "30" is not a duration`},
		{ask + "?wait=301s", withSecret(secret), 422, "limits of 0s to 5m"},
		{ask + "?wait=-1s", withSecret(secret), 422, "limits of 0s to 5m"},
		{ask + "?wait=1s&wait=2s", withSecret(secret), 400, "more than once"},
		{ask + "?wiat=1s", withSecret(secret), 400, "did you mean wait?"},
		{"POST /v1/leases/ci-0000000000000000/renew", withSecret(secret), 422, "this route takes none"},
	} {
		assert.Contains(t, s.do(bad.line, job("a"), bad.option).refused(bad.status, lease.ReasonInvalid).Detail, bad.says)
	}
	for query, says := range map[string]string{
		"leases?tenat=a": "did you mean tenant?", "leases?limit=x": "not a whole number", "leases?limit=10001": "0 to 10000", "leases?state=gone": "not one of",
		"leases?pool=%zz": "cannot be read", "leases?after=junk": "cursor", "events?after=junk": "cursor", "events?latest=maybe": "true nor false",
	} {
		r := s.do("GET /v1/"+query, "")
		assert.Contains(t, []int{400, 422}, r.status, query)
		assert.Contains(t, r.refused(r.status, lease.ReasonInvalid).Detail, says)
	}
	assert.JSONEq(t, `{"leases":[]}`, s.do("GET /v1/leases", "").ok())
}

var goodBodies = map[string]string{
	"\ufeff{\r\n \"pool\": \"ci\",\r\n \"job\": \"saved on Windows\"\r\n}\r\n":       "saved on Windows",
	`{"pool":"ci","job":"\ud83d\ude00 \\ud83d <b> \",\"x\":"}`:                       `😀 \ud83d <b> ","x":`,
	`{"pool":"ci","job":"nested","hints":{"job":[1,{"pool":"}"}],"x":2},"ttl":null}`: "nested",
}

func TestUnusualButClearBodiesAreAccepted(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(9))
	for body, want := range goodBodies {
		assert.Equal(t, want, s.do(ask, body, header("Content-Type", "Application/JSON; charset=utf-8")).lease(http.StatusCreated).Job)
	}
}

func TestTheBodyLimit(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	exact := job("a") + strings.Repeat(" ", lease.MaxBodyBytes-len(job("a")))
	chunked := func(r *http.Request) { r.ContentLength = -1 }
	for _, r := range []reply{s.do(ask, exact+" "), s.do(ask, exact+" ", chunked)} {
		assert.Contains(t, r.refused(http.StatusRequestEntityTooLarge, lease.ReasonTooLarge).Detail, "64 KiB")
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.sendHeadersOnly(1<<30), "without waiting for the body")
	s.do(ask, exact, chunked).lease(http.StatusCreated)
}

// sendHeadersOnly announces a body, sends none of it, and returns the status of the answer.
func (s *testServer) sendHeadersOnly(length int) int {
	s.tb.Helper()
	conn, err := new(net.Dialer).DialContext(s.tb.Context(), "tcp", s.http.Listener.Addr().String())
	require.NoError(s.tb, err)
	defer func() { _ = conn.Close() }()
	require.NoError(s.tb, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nLease-Secret: %s\r\nContent-Length: %d\r\n\r\n", ask, secret, length)
	require.NoError(s.tb, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(s.tb, err)
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func TestABodyThatNeverComesIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(0), func(s *testServer) { s.api.SetTimeouts(time.Second, 0, 0, 0) })
	waiting := s.doAsync(ask+"?wait=2s", job("a"))
	assert.Equal(t, http.StatusRequestTimeout, s.sendHeadersOnly(10))
	(<-waiting).lease(http.StatusAccepted)

	s.apply(onePool(0, identity("ci", config.GrantAcquire)))
	assert.Equal(t, http.StatusUnauthorized, s.sendHeadersOnly(10))
}

func TestEachIdentityHasItsOwnLimits(t *testing.T) {
	t.Parallel()
	small, slow := identity("small", config.GrantAcquire, config.GrantRead), identity("slow", config.GrantRead)
	small.Limits, slow.Limits = config.Limits{Waits: 1, Streams: 1}, config.Limits{Rate: 1}
	cfg := onePool(0, small, slow, identity("other", config.GrantAcquire, config.GrantRead))
	s := start(t, cfg)
	limited := func(r reply, says string) {
		t.Helper()
		assert.Contains(t, r.refused(http.StatusTooManyRequests, lease.ReasonRateLimited).Detail, says)
		assert.NotEmpty(t, r.header.Get("Retry-After"))
	}

	waiting, events := s.doAsync(ask+"?wait=5m", job("a"), as("small")), s.stream("", as("small"))
	s.awaitQueued(1)
	cfg.Pools[0].Owner = "an apply resets no count"
	s.apply(cfg)
	limited(s.do(ask+"?wait=1ms", job("b"), as("small")), "limit of 1 waits")
	limited(s.do("GET /v1/events", "", as("small"), streaming), "limit of 1 streams")
	s.do(ask, job("b"), as("small")).lease(http.StatusAccepted)
	s.do(ask+"?wait=1ms", job("c"), as("other")).lease(http.StatusAccepted)

	cfg.Pools[0].Slots = 9
	s.apply(cfg)
	(<-waiting).lease(http.StatusCreated)
	s.do(ask+"?wait=1ms", job("d"), as("small")).lease(http.StatusCreated)
	events.close()
	s.awaitFreeStream("small")

	var r reply
	require.Eventually(t, func() bool {
		r = s.do("GET /metrics", "", as("slow"))
		return r.status != http.StatusOK
	}, testTimeout, time.Millisecond)
	limited(r, "limit of 1 requests a second")
	s.do("GET /metrics", "", as("other")).ok()
	require.Eventually(t, func() bool { return s.do("GET /metrics", "", as("slow")).status == http.StatusOK }, testTimeout, 10*pollInterval)
}

func (s *testServer) awaitFreeStream(name lease.Actor) {
	s.tb.Helper()
	require.Eventually(s.tb, func() bool { return s.do("HEAD /v1/events?limit=1", "", as(name), streaming).status == http.StatusOK }, testTimeout, 10*pollInterval)
}
