package workbench_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestARevokedLeaseLooksNeitherHealthyNorSuccessful(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 30)}})
	stuck := s.ask(lease.Request{Pool: "ci", Job: "stuck", Hints: lease.Values{lease.HintHeldOn: json.RawMessage(`"build-7:4711"`)}})
	page := "#/leases/" + string(stuck.ID)
	b := s.open(page)
	b.awaitText("#facts", "Held on build-7:4711")
	revoke := func(grace time.Duration) {
		s.must(s.Revoke(t.Context(), stuck.ID, lease.Revocation{Note: "<b>since noon</b>", Grace: new(lease.Duration(grace))}))
	}

	revoke(10 * time.Hour)
	b.awaitText("#standing", "▼told to stop", "<b>since noon</b>", "grace ends in 9h")
	b.visit("#/pools/ci")
	b.awaitText(".tile", "▼told to stop")
	assert.Empty(t, b.texts(".tile.good"))
	assert.Regexp(t, `^M0 0m[^u]+z$`, eval[string](b, `document.querySelector('.map .warn').getAttribute('d')`))
	b.checkLayout("pool-stopping")

	revoke(0)
	b.visit(page)
	b.awaitText("#standing", "grace is over")
	s.must(s.Release(t.Context(), stuck.ID, s.secret, ""))
	b.awaitText("#standing", "⊘revoked", "<b>since noon</b>")
	b.visit("#/pools/ci")
	b.awaitText("#events", "⊘released")
	b.awaitText("#timeline", "⊘")
	assert.NotContains(t, b.text("main"), "✓")
}
