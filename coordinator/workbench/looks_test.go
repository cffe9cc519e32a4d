package workbench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

// busyDay is an installation with a past, and a lease in every state.
type busyDay struct {
	*testServer
	keys   integration.Keys
	clock  *clockwork.FakeClock
	random *rand.Rand
	jobs   int
}

func startBusyDay(t *testing.T) *busyDay {
	d := &busyDay{keys: integration.NewKeys(t), random: rand.New(rand.NewPCG(1, 2))}
	agents := releasePool("agents", 16)
	agents.Placement, agents.Owner, agents.Workers.HeartbeatTimeout = config.PlaceWorkers, "agents-team", longTTL
	gpu := releasePool("gpu", 2)
	gpu.Owner, gpu.Preemption = "ml-oncall", config.Preemption{Victims: "any", Grace: new(lease.Duration(time.Hour))}
	cluster := integration.Start(t, config.Config{
		Pools: []config.Pool{proofPool(d.keys, "linux-amd64", 8), agents, gpu, releasePool("nightly", 4)},
		Quotas: []config.Quota{
			{Active: new(20), Queued: new(200)},
			{Tenant: "*", Active: new(12)},
			{Tenant: "acme", Active: new(12), Guaranteed: 4, Budget: config.Budget{UnitHours: 500, Per: lease.PerMonth}},
			{Tenant: "globex", Active: new(12), Budget: config.Budget{UnitHours: 160, Per: lease.PerMonth}},
			{Tenant: "acme", Workspace: "web", Active: new(4)},
			{Provider: "hosted-llm", Rate: config.Rate{Units: 300, Per: lease.Duration(time.Minute)}},
		},
	}, 0)
	d.clock = clockwork.NewFakeClockAt(time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC))
	d.testServer = serve(t, cluster.Open(t, coordinator.Options{Name: "replica-1", Clock: d.clock}))
	d.runNights()
	d.runBuilds()
	for i, health := range lease.Healths() {
		worker := lease.Worker{Capacity: 4, Health: health, Regions: []lease.Region{"eu-west"}, Labels: lease.Labels{"os": "linux", "disk": "ssd"}}
		_, err := d.RegisterWorker(t.Context(), "agents", lease.WorkerID(fmt.Sprintf("host-%d", i+1)), worker)
		require.NoError(t, err)
		d.ask(lease.Request{Pool: "agents", Job: fmt.Sprintf("review-%d", 70+i), Tenant: "globex", Workspace: "bots", Provider: "hosted-llm"})
	}
	for priority, job := range []string{"sweep-3", "evaluate-12", "hotfix-model"} {
		d.ask(lease.Request{Pool: "gpu", Job: job, Tenant: "acme", Workspace: "ml", Priority: priority})
	}
	return d
}

// runNights uses sixteen days. Each day acme holds 3 units, globex 2 and initech 1, for 3 to 6 hours.
func (d *busyDay) runNights() {
	for day := range 16 {
		var held []lease.Info
		for i, tenant := range []lease.Tenant{"initech", "globex", "acme"} {
			held = append(held, d.ask(lease.Request{Pool: "nightly", Job: fmt.Sprint("nightly-", day), Tenant: tenant, Workspace: "qa", Units: i + 1}))
		}
		hours := time.Duration(3+day%4) * time.Hour
		d.clock.Advance(hours)
		for i, info := range held {
			outcome := lease.Success
			if (day+i)%8 == 0 {
				outcome = lease.Failure
			}
			d.must(d.Release(d.t.Context(), info.ID, d.secret, outcome))
		}
		d.clock.Advance(24*time.Hour - hours)
	}
}

func (d *busyDay) build(ttl lease.Duration) lease.Info {
	d.jobs++
	scope := [][2]string{{"acme", "web"}, {"acme", "api"}, {"globex", "app"}}[d.jobs%3]
	return d.ask(lease.Request{
		Pool: "linux-amd64", Job: fmt.Sprintf("%s-%d", []string{"build", "test", "lint", "e2e", "deploy"}[d.jobs%5], 4100+d.jobs),
		Tenant: lease.Tenant(scope[0]), Workspace: lease.Workspace(scope[1]), TTL: ttl,
	})
}

func (d *busyDay) inState(state lease.State) []lease.Info {
	page, err := d.Leases(d.t.Context(), lease.Filter{Pool: "linux-amd64", State: state})
	require.NoError(d.t, err)
	return page.Leases
}

// runBuilds has arrivals come in waves, while a build finishes every so often.
func (d *busyDay) runBuilds() {
	d.build(lease.Duration(15 * time.Minute))
	for step, arrivals := range []int{2, 1, 0, 2, 1, 1, 3, 4, 2, 1, 0, 0, 0, 1, 0, 0, 1, 2, 4, 3, 1, 2, 1, 0} {
		for range arrivals {
			d.clock.Advance(time.Duration(5+d.random.IntN(15)) * time.Second)
			d.build(0)
		}
		d.clock.Advance(time.Duration(20+d.random.IntN(40)) * time.Second)
		held := slices.DeleteFunc(d.inState(lease.StateHeld), func(info lease.Info) bool { return info.TTL != longTTL })
		if step > 3 {
			done := held[d.random.IntN(min(3, len(held)))]
			d.must(d.Retire(d.t.Context(), done.ID, d.secret, d.keys.Evidence(d.t, done)))
		}
		for _, offer := range d.inState(lease.StateOffered) {
			d.collect(offer)
		}
	}
	held := d.inState(lease.StateHeld)
	d.must(d.Deployed(d.t.Context(), held[len(held)-1].ID, "run-1", ""))
	_, err := d.RunRefused(d.t.Context(), "linux-amd64", "run-1")
	require.NoError(d.t, err)
	d.clock.Advance(40 * time.Second)
}

func TestABusyDay(t *testing.T) {
	t.Parallel()
	d := startBusyDay(t)
	b := d.open("#/pools/linux-amd64")
	b.awaitText(".tile", "●held", "▲lapsed", "◔waiting for capacity")
	b.awaitText(".tile", "acme · replica-1")
	b.awaitText("#troubled", "slot #0, taken", "stopped renewing")
	assert.Len(t, b.texts(".tile.is-capacity.wait"), 1, "waiting for capacity has the tone of the queue")
	b.awaitText("#quotas tbody tr", "whole platform 13 / 20", "acme / web", "4 guaranteed, borrows", "rate: 3 of 300 in 1m", "of 500 unit-hours a month")
	b.awaitText("#timeline", "build-")
	b.checkLayout("pool")

	b.visit("#/pools/gpu")
	b.awaitText("#preemptions tbody tr", "sweep-3 acme/ml hotfix-model", "▼told to stop")
	b.awaitText("#queue", "making room")
	b.checkLayout("pool-preempting")

	b.visit("#/")
	b.awaitText("#workers tbody tr", "host-3 eu-west agents ✕unhealthy ●circuit closed 0 / 4", "▲degraded", "os=linux")
	b.checkLayout("overview")

	failed := d.inState(lease.StateHeld)[0]
	d.must(d.Fail(t.Context(), failed.ID, d.secret, freeze.LifecycleFailure, "terminating i-0a41c7 timed out"))
	d.clock.Advance(95 * time.Second)
	b.awaitText(".card:first-child", "frozen: lifecycle failure", "1 failed", "1 lapsed")
	assert.Regexp(t, `^✕[^|]*\| ▲`, b.text(".card:first-child .holders li"), "holders in trouble come first")
	b.click(".card", "linux-amd64")
	b.awaitText(".tile", "✕failed")
	b.awaitText("#events", "frozen")
	b.checkLayout("pool-frozen")

	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		backgrounds[eval[string](b, "getComputedStyle(document.body).backgroundColor")] = true
	}
	assert.Len(t, backgrounds, 2)

	b.visit("#/jobs")
	b.awaitText("#jobs", "last to end first", "✓succeeded", "✗job failed")
	b.checkLayout("jobs")
	checkUsage(t, b)
}

// checkUsage compares the charts with what [busyDay.runNights] held: 72 hours of 6 units, of which 6 leases failed.
func checkUsage(t *testing.T, b *tab) {
	b.visit("#/pools/nightly")
	b.click("#charts .chip", "30 days")
	b.awaitText("#charts", "Unit-hours each day 432 in all", "48 admitted · 6 failed")
	assert.Len(t, b.texts("#charts .chart:first-child .column"), 30)
	b.checkLayout("pool-month")

	b.click("#charts a", "Who used")
	b.awaitText("#shares tbody tr", "acme 50% 216 16 2 0 0s | globex 33% 144 16 2 0 0s | initech 17% 72 16 2 0 0s")
	b.awaitText(".tall .column", "1 Mar acme: 9 globex: 6 initech: 3")
	b.choose("#pool", "")
	b.awaitText("#budgets .budget:first-child", "globex", "of 160 a month", "▲9")
	b.awaitText("#budgets .budget:last-child", "acme", "of 500 a month", "●4")
	b.until("all pools are counted", func() bool { return !strings.Contains(b.text("#figures"), "432") })
	b.checkLayout("usage")

	b.choose("#by", "pool")
	b.awaitText("#shares tbody tr", "nightly", "linux-amd64")
	b.click("#period .chip", "Last month")
	b.awaitText("#usage", "Nothing was used")
}

func TestEveryPageSaysWhenItHasNothingToShow(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("default", 2)}})
	b := s.open("#/runbook")
	for _, page := range []struct{ name, hash, says string }{
		{"overview", "#/", "nobody waits"},
		{"pool", "#/pools/default", "No slot was held"},
		{"jobs", "#/jobs", "No job has ended yet"},
		{"runners", "#/runners", "No runner sets"},
		{"usage", "#/usage", "Nothing was used"},
	} {
		b.visit(page.hash)
		b.awaitText("main", page.says)
		b.checkLayout(page.name + "-empty")
	}
}
