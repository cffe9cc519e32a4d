package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	anyone      = "anyone"
	anyIdentity = "any identity"
)

// grantsFor lists the grants that may use each route. It repeats the table in package access on
// purpose, so that a change to who may do what has to be made twice.
var grantsFor = map[access.Route]string{
	"POST /v1/leases":                              "acquire",
	"POST /v1/leases/{id}/renew":                   "acquire recover",
	"POST /v1/leases/{id}/release":                 "acquire",
	"POST /v1/leases/{id}/cancel":                  "acquire",
	"POST /v1/leases/{id}/retire":                  "acquire recover",
	"POST /v1/leases/{id}/fail":                    "acquire recover",
	"POST /v1/leases/{id}/recover":                 "recover",
	"GET /v1/leases/{id}/stop":                     "acquire",
	"POST /v1/leases/{id}/revoke":                  "manage",
	"GET /v1/leases/{id}/end":                      "read",
	"GET /v1/leases/{id}/logs":                     "logs",
	"POST /v1/revoke":                              "manage",
	"POST /v1/leases/{id}/deployed":                "deployed",
	"POST /v1/leases/{id}/take":                    "worker",
	"POST /v1/pools/{pool}/runs/{run}/refused":     "provision",
	"POST /v1/pools/{pool}/runs/{run}/ended":       "provision",
	"PUT /v1/pools/{pool}/workers/{id}":            "worker",
	"DELETE /v1/pools/{pool}/workers/{id}":         "worker",
	"POST /v1/pools/{pool}/workers/{id}/heartbeat": "worker",
	"POST /v1/pools/{pool}/workers/{id}/drain":     "manage",
	"POST /v1/pools/{pool}/workers/{id}/undrain":   "manage",
	"GET /v1/pools/{pool}/workers/{id}":            "read",
	"GET /v1/pools/{pool}/workers":                 "read",
	"POST /v1/pools/{pool}/freeze":                 "freeze",
	"POST /v1/freeze":                              "freeze",
	"GET /v1/leases/{id}":                          "read",
	"GET /v1/leases":                               "read",
	"GET /v1/pools":                                "read",
	"GET /v1/pools/{pool}":                         "read",
	"GET /v1/snapshot":                             "read",
	"GET /v1/events":                               "read",
	"GET /v1/contract":                             "read",
	"GET /v1/usage":                                "read",
	"GET /v1/runners":                              "read",
	"POST /v1/runners/check":                       "manage",
	"GET /v1/identity":                             anyIdentity,
	"GET /metrics":                                 "read",
	"GET /openapi.json":                            anyone,
	"GET /schemas/{name}":                          anyone,
	"GET /livez":                                   anyone,
	"GET /readyz":                                  anyone,
	"GET /{$}":                                     anyone,
	"GET /assets/{file...}":                        anyone,

	"GET /v1/pools/{pool}/resources":                 "read",
	"POST /v1/pools/{pool}/resources/{name}/disable": "manage",
	"POST /v1/pools/{pool}/resources/{name}/enable":  "manage",
}

func requestLineOf(route access.Route) string {
	return strings.NewReplacer(
		"{id}", "ci-0000000000000000", "{pool}", "ci", "{run}", "%2F", "{name}", "Lease.json", "{$}", "", "{file...}", "app.js",
	).Replace(string(route))
}

func TestEveryRouteAgainstEveryGrant(t *testing.T) {
	t.Parallel()
	cfg := onePool(1)
	for _, grant := range config.Grants() {
		cfg.Identities = append(cfg.Identities, identity(lease.Actor(grant), grant))
	}
	s := start(t, cfg)
	require.ElementsMatch(t, slices.Collect(maps.Keys(grantsFor)), s.api.Routes())

	for _, route := range s.api.Routes() {
		_, ruled := access.RuleOf(route)
		require.True(t, ruled, "%s has no access rule", route)
		line, open := requestLineOf(route), grantsFor[route] == anyone
		for _, grant := range config.Grants() {
			r := s.do(line, "", as(lease.Actor(grant)))
			if open || grantsFor[route] == anyIdentity || slices.Contains(strings.Fields(grantsFor[route]), string(grant)) {
				assert.Contains(t, []int{http.StatusOK, http.StatusNotFound, http.StatusUnprocessableEntity}, r.status, "%s as %s: %s", route, grant, r.body)
				assert.NotContains(t, r.body, "no such route", route)
			} else {
				require.Equal(t, http.StatusForbidden, r.status, "%s as %s: %s", route, grant, r.body)
				r.refused(http.StatusForbidden, lease.ReasonNoGrant)
			}
		}
		for _, badCredentials := range []option{header("Authorization", ""), as("nobody"), header("Authorization", "Basic "+tokenOf("read"))} {
			r := s.do(line, "", badCredentials)
			if open {
				r.ok()
			} else {
				r.refused(http.StatusUnauthorized, lease.ReasonUnauthenticated)
				assert.Contains(t, r.header.Get("WWW-Authenticate"), "Bearer")
			}
		}
	}
}

func TestACallerLearnsItsOwnIdentity(t *testing.T) {
	t.Parallel()
	confined := identity("acme-ci", config.GrantAcquire, config.GrantLogs)
	confined.Tenant, confined.Workspace, confined.Pools = "acme", "web", []lease.PoolName{"ci"}
	s := start(t, onePool(1, confined, identity("admin", config.GrantManage)))
	assert.JSONEq(t, `{"name":"acme-ci","grants":["acquire","logs"],"tenant":"acme","workspace":"web","pools":["ci"]}`, s.do("GET /v1/identity", "", as("acme-ci")).ok())
	assert.JSONEq(t, `{"name":"admin","grants":["manage"]}`, s.do("GET /v1/identity", "", as("admin")).ok())
}

func TestARouteWithNoRuleAdmitsNobody(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1), func(s *testServer) { s.api.AddRouteWithoutRule("GET /v1/new") })
	s.do("GET /v1/new", "").refused(http.StatusForbidden, lease.ReasonNoGrant)
}

func TestDeployedCannotTakeItsOwnRun(t *testing.T) {
	t.Parallel()
	s, _ := proofPool(t, 1, identity("launcher", config.GrantAcquire, config.GrantDeployed), identity("runner", config.GrantWorker))
	held := s.do(ask, job("a"), as("launcher")).lease(http.StatusCreated)
	s.do(stepOn(held, "deployed"), `{"run":"r1"}`, as("launcher")).ok()
	s.do(stepOn(held, "take"), `{"run":"r1"}`, as("launcher")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	s.do(stepOn(held, "take"), `{"run":"r1"}`, as("runner")).ok()
}

func TestRecoverReachesOnlyWhatItRecovered(t *testing.T) {
	t.Parallel()
	s, keys := proofPool(t, 2, identity("ci", config.GrantAcquire), identity("medic", config.GrantRecover))
	lapsing := s.do(ask, `{"pool":"ci","job":"a","ttl":"1s"}`, as("ci")).lease(http.StatusCreated)
	live := s.do(ask, job("b"), as("ci")).lease(http.StatusCreated)

	for step, body := range map[string]string{"renew": "", "retire": jsonOf(t, keys.Evidence(t, live)), "fail": `{"reason":"operator"}`} {
		s.do(stepOn(live, step), body, as("medic")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	}
	s.do(stepOn(live, "recover"), "", as("medic"), withSecret(otherSecret)).refused(http.StatusConflict, lease.ReasonWrongState)

	require.Eventually(t, func() bool {
		info, err := s.replica.Lease(t.Context(), lapsing.ID)
		return err == nil && info.State == lease.StateLapsed
	}, testTimeout, pollInterval)
	recovered := s.do(stepOn(lapsing, "recover"), "", as("medic"), withSecret(otherSecret)).lease(http.StatusOK)
	assert.Greater(t, recovered.Fence, lapsing.Fence)
	s.do(stepOn(lapsing, "renew"), "", as("ci")).refused(http.StatusForbidden, lease.ReasonWrongSecret)
	s.do(stepOn(lapsing, "renew"), "", as("medic"), withSecret(otherSecret)).ok()
	s.do(stepOn(lapsing, "retire"), jsonOf(t, keys.Evidence(t, recovered)), as("medic"), withSecret(otherSecret)).ok()
}

func tenant(name lease.Tenant) config.Identity {
	i := identity(lease.Actor(name), config.Grants()...)
	i.Tenant = name
	return i
}

func TestATenantLearnsNothingOfAnother(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1, tenant("acme"), tenant("globex")))
	theirs := s.do(ask, job("globex-1"), as("globex")).lease(http.StatusCreated)
	s.do(ask, job("globex-2"), as("globex")).lease(http.StatusAccepted)
	events := s.stream("", as("acme"))
	s.do(ask, job("globex-3"), as("globex")).lease(http.StatusAccepted)
	s.do("GET /metrics", "", as("globex")).refused(http.StatusForbidden, lease.ReasonNoGrant)

	ours := s.do(ask, job("a"), as("acme")).lease(http.StatusAccepted)
	assert.EqualValues(t, "acme", ours.Tenant)
	assert.Equal(t, 1, ours.Position)
	for event := events.event(); event.Lease != ours.ID; event = events.event() {
		assert.NotContains(t, jsonOf(t, event), "globex")
	}
	s.do(ask, `{"pool":"ci","job":"b","tenant":"globex"}`, as("acme")).refused(http.StatusForbidden, lease.ReasonNoGrant)

	missing := lease.Info{ID: "ci-0000000000000000"}
	for line, body := range map[string]string{
		"GET /v1/leases/%s": "", "GET /v1/events?lease=%s": "", "POST /v1/leases/%s/renew": "", "POST /v1/leases/%s/release": "", "POST /v1/leases/%s/recover": "",
		"POST /v1/leases/%s/cancel": "",
		"POST /v1/leases/%s/fail":   `{"reason":"operator"}`, "POST /v1/leases/%s/deployed": `{"run":"r"}`, "POST /v1/leases/%s/take": `{"run":"r"}`,
	} {
		hidden, absent := s.do(fmt.Sprintf(line, theirs.ID), body, as("acme")), s.do(fmt.Sprintf(line, missing.ID), body, as("acme"))
		hidden.refused(http.StatusNotFound, lease.ReasonNotFound)
		assert.Equal(t, absent.body, strings.ReplaceAll(hidden.body, string(theirs.ID), string(missing.ID)), line)
	}
	for _, path := range []string{
		"leases", "leases?tenant=globex", "pools", "pools?tenant=globex", "pools/ci", "snapshot", "snapshot?tenant=globex",
		"events", "events?tenant=globex", "contract",
	} {
		body := s.do("GET /v1/"+path, "", as("acme")).ok()
		for _, leak := range []string{"globex", string(theirs.ID), `"queued":2`, `"queued":3`, "acquisitions"} {
			assert.NotContains(t, body, leak, path)
		}
	}
}

func TestAnIdentityStaysInsideItsPools(t *testing.T) {
	t.Parallel()
	confined := identity("docs", config.Grants()...)
	confined.Pools = []lease.PoolName{"docs"}
	s := start(t, config.Config{Pools: []config.Pool{releasePool("ci", 1), releasePool("docs", 1)}, Identities: []config.Identity{confined}})
	const operator = `{"reason":"operator"}`

	s.do(ask, job("a"), as("docs")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	s.do("POST /v1/pools/ci/freeze", operator, as("docs")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	s.do("POST /v1/freeze", operator, as("docs")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	s.do("GET /metrics", "", as("docs")).refused(http.StatusForbidden, lease.ReasonNoGrant)
	assert.Len(t, bodyOf[wire.Pools](s.do("GET /v1/pools", "", as("docs")), http.StatusOK).Pools, 1)
	assert.NotRegexp(t, `\bci\b`, s.do("GET /v1/contract", "", as("docs")).ok())
}

func TestApplyRevokesWaitsAndStreamsThatAreOpen(t *testing.T) {
	t.Parallel()
	both := []config.Grant{config.GrantAcquire, config.GrantRead}
	s := start(t, onePool(0, identity("removed", both...), identity("demoted", both...), identity("narrowed", both...), identity("kept", both...)))
	streams, waits := map[lease.Actor]*stream{}, map[lease.Actor]<-chan reply{}
	for _, name := range []lease.Actor{"removed", "demoted", "narrowed", "kept"} {
		streams[name], waits[name] = s.stream("", as(name)), s.doAsync(ask+"?wait=5m", job(string(name)), as(name))
	}
	s.awaitQueued(4)

	narrowed := identity("narrowed", both...)
	narrowed.Tenant = "acme"
	next := onePool(0, identity("demoted", config.GrantFreeze), narrowed, identity("kept", both...))
	s.apply(next)

	(<-waits["removed"]).refused(http.StatusUnauthorized, lease.ReasonUnauthenticated)
	(<-waits["demoted"]).refused(http.StatusForbidden, lease.ReasonNoGrant)
	(<-waits["narrowed"]).refused(http.StatusServiceUnavailable, lease.ReasonUnreachable)
	assert.Equal(t, lease.ReasonUnauthenticated, streams["removed"].problem().Reason)
	assert.Equal(t, lease.ReasonNoGrant, streams["demoted"].problem().Reason)
	assert.Equal(t, lease.ErrUnavailable, streams["narrowed"].problem().Kind)
	s.do("GET /v1/pools", "", as("removed")).refused(http.StatusUnauthorized, lease.ReasonUnauthenticated)

	next.Pools[0].Slots = 4
	s.apply(next)
	held := (<-waits["kept"]).lease(http.StatusCreated)
	for event := streams["kept"].event(); event.Lease != held.ID || event.Kind != lease.EventAdmitted; {
		event = streams["kept"].event()
	}
}

func TestAnUnreadableConfigAdmitsNobody(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1))
	s.do("GET /metrics", "").ok()
	_, err := s.cluster.Etcd.Client(t).Put(t.Context(), string(keys.ConfigVersion), "damaged")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return lease.ReasonOf(s.replica.Ready()) == lease.ReasonConfig }, testTimeout, pollInterval)

	for _, route := range s.api.Routes() {
		if grantsFor[route] != anyone {
			s.do(requestLineOf(route), "").refused(http.StatusServiceUnavailable, lease.ReasonConfig)
		}
	}
	s.do("GET /readyz", "").refused(http.StatusServiceUnavailable, lease.ReasonConfig)
}

func TestDenialsAreAuditedWithinBounds(t *testing.T) {
	t.Parallel()
	s := start(t, onePool(1, identity("ci", config.GrantAcquire)))
	const planted, flood = "planted", 200
	for range flood {
		s.do("GET /v1/leases/"+planted+"?pool="+planted, "", as(planted), header("User-Agent", planted)).refused(http.StatusUnauthorized, lease.ReasonUnauthenticated)
	}
	held := s.do(ask, job("a"), as("ci")).lease(http.StatusCreated)
	s.do(stepOn(held, "renew"), "", as("ci"), withSecret(otherSecret)).refused(http.StatusForbidden, lease.ReasonWrongSecret)
	s.do("POST /v1/freeze", "", as("ci")).refused(http.StatusForbidden, lease.ReasonNoGrant)

	var page lease.EventPage
	denials := map[lease.Actor][]lease.Reason{}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		page, err = s.replica.Events(t.Context(), lease.Filter{})
		require.NoError(c, err)
		clear(denials)
		for _, event := range page.Events {
			if event.Kind == lease.EventDenied {
				denials[event.By] = append(denials[event.By], event.Reason)
			}
		}
		assert.Equal(c, []lease.Reason{lease.ReasonWrongSecret, lease.ReasonNoGrant}, denials["ci"], "a flood of anonymous denials hides no other")
	}, testTimeout, pollInterval)
	assert.NotEmpty(t, denials["anonymous"])
	assert.Less(t, len(denials["anonymous"]), flood/2)
	assert.Less(t, s.logs.FilterMessage("request denied").Len(), flood/2)

	written := jsonOf(t, page)
	for _, entry := range s.logs.All() {
		written += fmt.Sprint(entry.ContextMap())
	}
	assert.Contains(t, written, "GET /v1/leases/{id} from 127.0.0.1")
	for _, private := range []string{planted, tokenOf("ci"), secret, otherSecret} {
		assert.NotContains(t, written, private)
	}
}
