package workbench_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/workbench"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/runbook"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestHandlerServesItsOwnFilesOnly(t *testing.T) {
	handler := workbench.Handler()
	get := func(path, tag string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		r.Header.Set("If-None-Match", tag)
		handler.ServeHTTP(w, r)
		return w
	}
	page := get("/", "")
	require.Equal(t, http.StatusOK, page.Code)
	assert.Contains(t, page.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
	assert.Equal(t, http.StatusNotModified, get("/", page.Header().Get("ETag")).Code)
	assert.Equal(t, http.StatusOK, get("/assets/main.js", page.Header().Get("ETag")).Code)
	for _, path := range []string{"/assets/", "/assets/missing.js", "/workbench.go"} {
		assert.Equal(t, http.StatusNotFound, get(path, "").Code, path)
	}
}

func TestAJobQueuesRunsAndRetires(t *testing.T) {
	t.Parallel()
	keys := integration.NewKeys(t)
	s, _ := startServer(t, config.Config{Pools: []config.Pool{proofPool(keys, "ci", 1)}})
	b := s.open("")
	b.click(".card", "0 of 1 slot in use")
	b.awaitText(".tile", "#0 gen 0 ○ open")

	first := s.ask(lease.Request{Pool: "ci", Job: "build-1"})
	second := s.ask(lease.Request{Pool: "ci", Job: "build-2"})
	b.awaitText(".tile", "#0 gen 0 build-1 ●held")
	b.awaitText("#queue tbody tr", "1 build-2 ◇pool full")

	s.must(s.Retire(t.Context(), first.ID, s.secret, keys.Evidence(t, first)))
	b.awaitText(".tile", "#0 gen 1 build-2 ◐offered")
	second = s.collect(second)
	b.awaitText(".tile", "#0 gen 1 build-2 ●held")
	b.awaitText("#queue", "Nobody is waiting")

	retired := s.must(s.Retire(t.Context(), second.ID, s.secret, keys.Evidence(t, second)))
	b.awaitText(".tile", "#0 gen 2 ○ open")
	b.awaitText("#timeline .track", "build-1", "build-2")
	b.awaitText("#charts", "Slots in use now 0 · peak 1", "Queue depth now 0 · peak 1", "Waiting time median")

	b.click("#events a", "build-2")
	b.awaitText("#standing", "ended", "proven gone")
	b.awaitText("#history .badge", "◇queued | ◐offered | ●admitted | ▪retired")
	b.awaitText("#evidence", "stage instance_termination", "root_volume deleted", string(retired.Receipt))
	b.checkLayout("lease")
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.body.dataset.ran=1">`
	keys := integration.NewKeys(t)
	pool := proofPool(keys, "ci", 1)
	pool.Owner = markup
	s, _ := startServer(t, config.Config{Pools: []config.Pool{pool}})
	hints := lease.TextValues(map[string]string{markup: markup})
	hints["element"] = json.RawMessage(`{"tag":"img","props":{"src":"x"},"children":[]}`)
	held := s.ask(lease.Request{Pool: "ci", Job: markup, Plan: markup, Hints: hints})
	s.ask(lease.Request{Pool: "ci", Job: markup, Attempt: 2})
	s.must(s.Fail(t.Context(), held.ID, s.secret, freeze.LifecycleFailure, markup))

	b := s.open("")
	for hash, places := range map[string][]string{
		"#/":                 {".card header", ".holders", ".frozen", "#events"},
		"#/pools/ci":         {".heading", ".frozen", "#troubled", ".tile", "#queue", "#timeline", "#events"},
		"#/jobs?show=failed": {"#jobs"},
		"#/jobs?job=" + url.QueryEscape(markup+"?"): {"#jobs .empty"},
		"#/leases/" + string(held.ID):               {"h1", "#facts", "#history", ".frozen"},
	} {
		b.visit(hash)
		for _, place := range places {
			b.awaitText(place, markup)
		}
		assert.Empty(t, b.texts("main img, body[data-ran]"), hash)
	}
	b.visit("#/leases/" + string(held.ID))
	b.awaitText("#facts", `element: {"tag":"img"`)
	b.refusalsExpected.Store(true)
	b.visit("#/pools/" + markup)
	b.awaitText("main", "Back to the pools")
	assert.Empty(t, b.texts("main img, body[data-ran]"))
}

func TestItWorksByKeyboard(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 3)}})
	first := s.ask(lease.Request{Pool: "ci", Job: "first"})
	s.ask(lease.Request{Pool: "ci", Job: "second"})
	b := s.open("")
	tabTo := func(selector string) {
		b.t.Helper()
		b.until(selector+" is there", func() bool { return len(b.texts(selector)) > 0 })
		for range 30 {
			if b.press(kb.Tab); len(b.texts(selector+":focus")) == 1 {
				return
			}
		}
		t.Fatalf("Tab never reached %s", selector)
	}
	tabTo(".card")
	b.press(kb.Enter)
	b.awaitCount("a.tile", 2)
	tabTo("a.tile")
	b.press(kb.ArrowRight)
	b.awaitText(":focus", "second")

	// The tile before it changes from a link to an open slot, and the focus stays.
	s.must(s.Release(t.Context(), first.ID, s.secret, ""))
	b.awaitCount("a.tile", 1)
	b.press(kb.Enter)
	b.awaitText("h1", "second")

	// Unlike a keyboard, chromedp types the slash even though the page has handled it as a shortcut.
	b.press("/" + kb.Backspace + string(first.ID) + kb.Enter)
	b.awaitText("h1", "first")

	b.visit("#/pools/ci")
	tabTo("a.tile")
	b.press(kb.Enter)
	tabTo("#revoke")
	b.press(kb.Enter)
	b.press("by keyboard" + kb.Enter)
	b.awaitText("#standing", "told to stop", "by keyboard")
}

func TestReadinessAndTheRunbookComeFromTheReplica(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 1)}})
	b := s.open("#/contract")
	b.awaitText("#states tbody tr", "1 AVAILABLE Acquire ACQUIRED", "denied")
	assert.Len(t, b.texts(".states rect"), 6)
	assert.Len(t, b.texts("#failures tbody tr"), len(lease.Codes()))
	b.awaitText("#readiness", "not yet", "etcd replicated ✕unmet", "To fix:", "on call owner ●met")
	b.checkLayout("readiness")

	b.click("#bar nav a", "Runbook")
	b.click("article a", "Open many pools")
	b.awaitText(".target", "Open many pools")
	assert.Less(t, eval[float64](b, "Math.abs(document.querySelector('.target').getBoundingClientRect().top)"), 50.0)
	b.checkLayout("runbook")
	headings := regexp.MustCompile(`(?m)^#+ `).FindAllString(runbook.Markdown(), -1)
	assert.Len(t, b.texts("article :is(h1, h2, h3)"), len(headings))
	assert.NotRegexp(t, "`|\\]\\(|\\*\\*|(?m)^(- |\\d\\. |\\|)", strings.Join(b.texts("article p, article td"), "\n"), "Markdown that is not drawn")
	assert.Subset(t, eval[[]string](b, "[...document.querySelectorAll('.runbook nav a')].map((a) => a.hash)"),
		eval[[]string](b, "[...document.querySelectorAll('article a')].map((a) => a.hash)"), "each link leads to a heading")
}
