package workbench_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestATokenShowsItsScopeOnly(t *testing.T) {
	t.Parallel()
	const token = "a-token-that-only-the-tenant-acme-has"
	read := []config.Grant{config.GrantRead}
	c := config.Config{Mode: config.SaaS, Pools: []config.Pool{releasePool("ci", 2)}, Identities: []config.Identity{
		{Name: "admin", TokenSHA256: lease.DigestOf([]byte("another")), Grants: read},
		{Name: "acme-reader", TokenSHA256: lease.DigestOf([]byte(token)), Grants: read, Tenant: "acme"},
	}}
	s, cluster := startServer(t, c)
	var last lease.Info
	for _, job := range []string{"acme holds", "globex holds", "globex waits", "acme waits"} {
		last = s.ask(lease.Request{Pool: "ci", Job: job, Tenant: lease.Tenant(strings.Fields(job)[0]), Workspace: "web"})
	}
	b := s.open("#/runbook")
	b.refusalsExpected.Store(true)
	b.visit("#/pools/ci")
	enter := func(token string) {
		b.awaitCount("#token:focus", 1)
		b.press(token + kb.Enter)
	}
	b.awaitText("h1", "Enter a token")
	b.checkLayout("token")
	enter("a-token-that-nobody-was-given")
	b.awaitText(".problem", "not known")
	enter(token)

	b.awaitText("#scope", "acme")
	b.awaitText(".tile", "acme holds", "#1 gen 0 ■ closed")
	b.awaitText("#slots", "A closed slot is in use by somebody else")
	b.awaitText("#queue tbody tr", "1 acme waits")
	b.awaitText("#events", "acme holds", "acme waits")
	b.awaitText("#charts", "Your slots in use now 1 · peak 1")
	everything := eval[string](b, "location.href + document.documentElement.outerHTML")
	assert.NotContains(t, everything, "globex")
	assert.NotContains(t, everything, token)

	s.must(s.Release(t.Context(), last.ID, s.secret, ""))
	b.awaitText("#queue", "0 of yours waiting", "None of yours is waiting. Others may be")
	b.checkLayout("pool-tenant")
	b.visit("#/")
	b.awaitText(".card", "none of yours waits")
	assert.NotContains(t, strings.ToLower(b.text("main")), "nobody")
	b.visit("#/pools/ci")

	b.click("#forget", "Forget token")
	b.awaitText("h1", "Enter a token")
	enter(token)
	b.awaitText(".tile", "acme holds")
	c.Identities = c.Identities[:1]
	cluster.Apply(t, c)
	b.awaitText(".problem", "revoked")
	assert.NotContains(t, b.text("body"), "acme")
}

func TestItSaysWhenItIsStale(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"replica", "etcd"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			direct, cluster := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 2)}})
			links := map[string]*integration.Proxy{"etcd": integration.StartProxy(t, cluster.Etcd.Endpoints()[0])}
			s := serve(t, cluster.Open(t, coordinator.Options{}, links["etcd"].Addr()))
			links["replica"] = integration.StartProxy(t, s.server.Listener.Addr().String())
			direct.ask(lease.Request{Pool: "ci", Job: "before"})
			b := openTab(t, "http://"+links["replica"].Addr()+"/#/pools/ci")
			b.refusalsExpected.Store(true)
			b.awaitText("#events", "before")
			b.awaitText("#connection", "live")

			links[lost].Cut()
			b.awaitText("#notice", "Stale", lost)
			require.Contains(t, b.text(".tile"), "before", "the last data stays on show")
			assert.Contains(t, eval[string](b, "document.title"), "STALE")
			b.checkLayout("pool-stale-" + lost)
			direct.ask(lease.Request{Pool: "ci", Job: "meanwhile"})

			links[lost].Heal()
			b.awaitText("#connection", "live")
			b.awaitText(".tile", "meanwhile")
			b.awaitText("#events", "meanwhile")
			assert.Equal(t, []string{"meanwhile", "before"}, b.texts("#events a"), "the stream resumes with no gap and no repeat")
			assert.Empty(t, b.text("#notice"))
		})
	}
}

func TestNothingOfAnotherStoreOrAStoppedReplicaIsCalledLive(t *testing.T) {
	t.Parallel()
	pools := config.Config{Pools: []config.Pool{releasePool("ci", 9)}}
	old, _ := startServer(t, pools)
	fresh, _ := startServer(t, pools)
	old.ask(lease.Request{Pool: "ci", Job: "old-1"})
	// The new store is ahead of the old one, as a restored store is. So the old cursor is one that it accepts.
	for _, job := range []string{"new-1", "new-2", "new-3"} {
		fresh.ask(lease.Request{Pool: "ci", Job: job})
	}
	var behind atomic.Pointer[testServer]
	behind.Store(old)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		behind.Load().server.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	link := integration.StartProxy(t, front.Listener.Addr().String())
	b := openTab(t, "http://"+link.Addr()+"/#/pools/ci")
	b.refusalsExpected.Store(true)
	b.awaitText("#connection", "live")
	b.awaitText("#events", "old-1")

	behind.Store(fresh)
	front.CloseClientConnections()
	b.awaitText("#events", "new-3")
	b.awaitText(".tile", "new-3")
	b.awaitText("#connection", "live")
	assert.Equal(t, []string{"new-3", "new-2", "new-1"}, b.texts("#events a"))

	// This time the stream stays open, and the store goes back.
	behind.Store(old)
	fresh.ask(lease.Request{Pool: "ci", Job: "new-4"})
	b.awaitText("#events", "old-1")
	assert.NotContains(t, b.text("main"), "new-")

	b.visit("#/contract")
	b.awaitCount("#readiness", 1)
	assert.Contains(t, b.text("#connection"), "as of")
	link.Cut()
	b.awaitText("#connection", "stale")
}
