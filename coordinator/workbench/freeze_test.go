package workbench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestFreezingAsksFirst(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 1)}})
	b := s.open("#/pools/ci")
	b.click("#freeze", "Freeze")
	b.awaitText("dialog[open]", "Freeze ci?", "cannot undo")
	b.press("   " + kb.Enter)
	b.awaitCount("dialog[open] #note:invalid", 1)
	b.press("never mind")
	b.click("#cancel", "Cancel")
	b.awaitCount("dialog[open]", 0)
	pool, err := s.Pool(t.Context(), "ci")
	require.NoError(t, err)
	require.False(t, pool.Frozen)

	b.click("#freeze", "Freeze")
	b.press("bad runner image")
	b.checkLayout("confirm-freeze")
	b.press(kb.Enter)
	b.awaitText(".frozen", "ci is frozen", "Reason operator", "ago)", "Cause bad runner image Frozen by", "Owner ci-oncall")
	assert.Contains(t, eval[string](b, "document.title"), "FROZEN")
	assert.NotContains(t, strings.ToLower(b.text("main button")), "freez", "nothing offers to unfreeze, or to freeze again")
	_, err = s.Ask(t.Context(), lease.Request{Pool: "ci", Job: "late"}, s.secret, 0)
	assert.ErrorIs(t, err, lease.ErrFrozen)
}

func TestEveryFrozenPoolHasABannerThatExplainsIt(t *testing.T) {
	t.Parallel()
	const spares = 14
	var pools []config.Pool
	for _, reason := range freeze.Reasons() {
		pools = append(pools, releasePool(lease.PoolName(reason), 1))
	}
	for i := range spares {
		pools = append(pools, releasePool(lease.PoolName(fmt.Sprint("spare-", i)), 1))
	}
	s, _ := startServer(t, config.Config{Pools: pools})
	for _, reason := range freeze.Reasons() {
		_, err := s.Freeze(t.Context(), lease.PoolName(reason), reason, "")
		require.NoError(t, err)
	}
	b := s.open("")
	b.awaitCount(".frozen", len(freeze.Reasons()))
	b.click(".frozen summary span:not(.glyph)", "restored")
	b.awaitText(".frozen[open]", "The store went back in time", "leasehold unfreeze restored")
	b.checkLayout("overview-frozen")
	assert.NotContains(t, eval[[]string](b, "[...document.querySelectorAll('.meaning')].map((e) => e.textContent)"), "")

	for _, pool := range pools[len(freeze.Reasons()):] {
		_, err := s.Freeze(t.Context(), pool.Name, freeze.Operator, "")
		require.NoError(t, err)
	}
	b.awaitText(".frozen", "3 more pools are frozen")
	b.awaitCount(".frozen a[href^='#/pools/']", len(pools))

	b.click(".frozen[open] a", "runbook")
	b.awaitText(".target", "restored")
}
