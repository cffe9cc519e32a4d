package workbench_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/githubtest"
	"github.com/leasehold-dev/leasehold/lease"
)

// lab is an installation with identities of every kind, and with devices, workers, launched jobs and runner sets.
type lab struct {
	*testServer
	identities []config.Identity
	github     *githubtest.Account
	// claim holds a device and a worker. printed is a launched job that has ended.
	claim, printed lease.Info
}

func startLab(t *testing.T) *lab {
	keys := integration.NewKeys(t)
	devices, agents, runners := releasePool("devices", 0), releasePool("agents", 4), proofPool(keys, "runners", 8)
	for _, name := range []lease.ResourceName{"pixel-1", "pixel-2", "pixel-3", "pixel-4"} {
		devices.Resources = append(devices.Resources, lease.Resource{Name: name, Labels: lease.Labels{"model": "pixel", "os": "android-16"}})
	}
	devices.Clean = config.Clean{Tries: 1, Command: []string{"sh", "-c", `[ "$LEASEHOLD_RESOURCE" != pixel-4 ] || { echo "adb: device offline"; exit 1; }`}}
	agents.Placement, agents.Workers.HeartbeatTimeout = config.PlaceWorkers, longTTL
	runners.Provisioners, runners.Signer, runners.SealKeyFile = []config.Provisioner{{Type: config.Custom}}, config.Signer{KeyFile: "/absent"}, "/absent"

	github, tokenFile := githubtest.Start(t, githubtest.Options{}), filepath.Join(t.TempDir(), "token")
	acme, globex := github.Add("acme"), github.Add("globex")
	require.NoError(t, os.WriteFile(tokenFile, []byte(acme.Token), 0o600))

	tenant, workspace := identity("tenant", config.Grants()...), identity("workspace", config.GrantRead)
	tenant.Tenant, workspace.Tenant, workspace.Workspace = "acme", "acme", "web"
	ofPools := identity("of-pools", config.GrantRead, config.GrantFreeze)
	ofPools.Pools = []lease.PoolName{"devices", "agents", "jobs"}
	l := &lab{identities: []config.Identity{identity("admin", config.Grants()...), identity("reader", config.GrantRead), tenant, workspace, ofPools}}
	l.testServer, _ = startServer(t, config.Config{
		Pools: []config.Pool{devices, agents, runners, launchingPool(t, keys, "jobs", 1), releasePool("paused", 1)},
		Quotas: []config.Quota{
			{Tenant: "acme", Active: new(20), Budget: config.Budget{UnitHours: 100, Per: lease.PerWeek}},
			{Tenant: "globex", Budget: config.Budget{UnitHours: 0.0001, Per: lease.PerMonth}},
		},
		Identities: append(slices.Clone(l.identities), identity("asker", config.GrantAcquire)),
		Runners: []config.RunnerSet{
			{Name: "acme-linux", Pool: "runners", Tenant: "acme", Labels: []lease.RunnerLabel{"linux"}, GitHub: config.GitHub{URL: acme.URL, TokenFile: tokenFile}},
			{Name: "globex-linux", Pool: "runners", Tenant: "globex", GitHub: config.GitHub{URL: globex.URL, TokenFile: "/absent"}},
		},
	})
	l.github = acme
	_, err := l.RegisterWorker(t.Context(), "agents", "host-1", lease.Worker{Capacity: 4, Labels: lease.Labels{"usb": "yes"}})
	require.NoError(t, err)
	_, err = l.Freeze(t.Context(), "paused", freeze.Operator, "moving house")
	require.NoError(t, err)
	l.must(l.Release(t.Context(), l.collect(l.ask(lease.Request{Pool: "devices", Job: "messy", Resource: "pixel-4"})).ID, l.secret, ""))
	l.claim = l.collect(l.ask(lease.Request{Pool: "devices", Job: "ui-tests", Tenant: "acme", Workspace: "web", Resource: "pixel-1", With: []lease.Member{{Pool: "agents"}}}))
	l.printed = l.must(l.Wait(t.Context(), l.ask(lease.Request{Pool: "jobs", Job: "echo hello", Tenant: "acme", Workspace: "web"}).ID))
	return l
}

func TestALab(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	for _, visitor := range l.identities {
		t.Run("every page works for "+string(visitor.Name), func(t *testing.T) { l.visitEveryPage(t, visitor) })
	}
	t.Run("an identity that cannot read is told so", func(t *testing.T) {
		l.as(t, "asker", "#/").awaitText("main", "Not allowed", "needs the read grant", "has only: acquire")
	})
	t.Run("runner sets show their demand", l.showRunnerSets)
	t.Run("a manager revokes, drains and disables", l.manage)
}

func (l *lab) as(t *testing.T, name lease.Actor, hash string) *tab {
	s := *l.testServer
	s.t = t
	return s.openAs(name, hash)
}

func (l *lab) visitEveryPage(t *testing.T, visitor config.Identity) {
	has := func(grant config.Grant) bool { return slices.Contains(visitor.Grants, grant) }
	managesMachines := has(config.GrantManage) && visitor.Tenant == ""
	b := l.as(t, visitor.Name, "#/")
	open := func(hash, selector, text string) {
		t.Helper()
		b.visit(hash)
		b.awaitText(selector, text)
		assert.NotRegexp(t, `\b(undefined|NaN|null)\b|\[object`, b.text("body"), hash)
	}
	offers := func(selector string) bool { return len(b.texts(selector)) > 0 }

	open("#/", ".card", "ui-tests")
	assert.Equal(t, visitor.Name == "admin", offers("#freeze"), "freezing all pools")
	assert.Equal(t, managesMachines, offers("#workers button"))
	open("#/pools/devices?range=day", "#charts", "Unit-hours each hour")
	assert.Equal(t, has(config.GrantFreeze), offers("#freeze"))
	assert.Equal(t, managesMachines, offers("#resources button"))
	open(leasePage(l.claim), "#joint", "agents")
	assert.Equal(t, has(config.GrantManage), offers("#revoke"))
	open(leasePage(l.printed), "#log", map[bool]string{true: "hello", false: "takes the logs grant"}[has(config.GrantLogs)])
	open("#/jobs", "#jobs", "echo hello")
	open("#/usage", "#figures", "leases admitted")
	open("#/runners", "h1", "Runners")
	open("#/contract", "#readiness", "etcd replicated")
	if visitor.Name == "tenant" {
		b.checkLayout("readiness-tenant")
		open("#/", ".frozen", "Only an operator can open it")
		b.checkLayout("overview-tenant")
	}
	open("#/runbook", "h1", "Runbook")
}

func (l *lab) showRunnerSets(t *testing.T) {
	b := l.as(t, "admin", "#/runners")
	b.awaitText(".runner-set:first-child", "globex-linux ✕failing", "/absent")
	b.awaitText(".runner-set:last-child", "acme-linux ●listening", "No runners")
	l.github.Push(githubtest.Job{Repository: "acme/site", Name: "test", RunsOn: []string{"linux"}})
	b.awaitText(".runner-set:last-child", "1 job wants a runner", "1 starting", "More may wait at GitHub")

	assert.NotContains(t, b.text("main"), "budget")
	spender := l.collect(l.ask(lease.Request{Pool: "agents", Job: "spender", Tenant: "globex"}))
	b.awaitText(".runner-set:first-child", "Its budget is spent, so it launches no runners until")
	assert.NotContains(t, b.text(".runner-set:last-child"), "budget")
	l.must(l.Release(t.Context(), spender.ID, l.secret, ""))
	b.checkLayout("runners")
	b.click(".runner-set a", "runbook")
	b.awaitText(".target", "LeaseholdRunnerSetFailing")
}

func (l *lab) manage(t *testing.T) {
	b := l.as(t, "admin", "#/pools/devices")
	confirm := func(button, title, note string) {
		t.Helper()
		b.click(button, "…")
		b.awaitText("dialog[open] h2", title)
		if note != "" {
			b.press(note)
		}
		b.click("#confirm", "")
		b.awaitCount("dialog[open]", 0)
	}
	b.awaitText("#resources tbody tr:first-child", "pixel-4 ✕quarantined", "model=pixel", "adb: device offline")
	b.awaitText(".tile", "✕ quarantined")
	confirm("[aria-label='Disable pixel-2']", "Disable pixel-2?", "cracked screen")
	b.awaitText("#resources", "pixel-2 ⊘disabled", "cracked screen")
	b.checkLayout("pool-resources")
	confirm("[aria-label='Enable pixel-2']", "Enable pixel-2?", "")
	b.awaitText("#resources", "pixel-2 ○free")

	b.visit("#/pools/agents")
	draining := func() bool {
		worker, err := l.Worker(t.Context(), "agents", "host-1")
		require.NoError(t, err)
		return worker.Draining
	}
	b.click("#workers button", "Drain")
	b.press(kb.Enter)
	b.awaitCount("dialog[open]", 0)
	assert.False(t, draining(), "Enter alone cancels")
	confirm("[aria-label='Drain host-1']", "Drain host-1?", "")
	b.awaitText("#workers", "▼draining", "usb=yes")
	assert.True(t, draining())
	b.checkLayout("pool-workers")
	confirm("[aria-label='Undrain host-1']", "Undrain host-1?", "")
	assert.False(t, draining())

	b.visit(leasePage(l.claim))
	b.awaitText("#joint tbody tr", "devices this one ●held pixel-1", "●held host-1")
	b.checkLayout("lease-joint")
	b.click("#revoke", "Revoke")
	b.awaitText("dialog[open]", "Revoke ui-tests?", "every lease of its joint claim")
	b.press("stuck since noon")
	b.choose("#grace", "1h")
	b.checkLayout("confirm-revoke")
	b.click("#confirm", "Revoke")
	b.awaitText("#standing", "▼told to stop", "stuck since noon", "grace ends in 59m")
	b.awaitText("#history", "stopping admin")

	// The lease ends while the dialog is open, so the server has nothing left to revoke.
	quick := l.ask(lease.Request{Pool: "agents", Job: "quick"})
	b.visit(leasePage(quick))
	b.awaitText("h1", "quick")
	b.click("#revoke", "Revoke")
	_, err := l.Release(t.Context(), quick.ID, l.secret, "")
	require.NoError(t, err)
	b.awaitCount("#revoke", 0)
	b.refusalsExpected.Store(true)
	b.press("too late" + kb.Enter)
	b.awaitText("dialog .problem", "Nothing was changed")
}
