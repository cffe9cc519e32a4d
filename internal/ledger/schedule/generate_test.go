package schedule_test

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// There are few names of each kind, so that requests, quotas and workers often meet.
var (
	pools       = []lease.PoolName{"ci", "gpu"}
	tenants     = []lease.Tenant{"acme", "bolt", "core"}
	workspaces  = []lease.Workspace{"main", "web"}
	providers   = []lease.Provider{"llm", "gpu"}
	runtimes    = []lease.Runtime{"node", "deno"}
	regions     = []lease.Region{"eu", "us"}
	classes     = []lease.Class{lease.ClassWorkflowPhase, lease.ClassInteractive, lease.ClassMaintenance}
	requestKeys = []lease.Key{"main", "feature/x"}
	workerIDs   = []lease.WorkerID{"w1", "w2", "w3", "w4"}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

func between(t *rapid.T, least, most int) int { return rapid.IntRange(least, most).Draw(t, "number") }

func rarely(t *rapid.T) bool { return pick(t, false, false, false, false, true) }

// maybe picks a name, or half of the time none.
func maybe[T any](t *rapid.T, from ...T) (name T) {
	if pick(t, false, true) {
		return pick(t, from...)
	}
	return name
}

// some is usually empty, which allows any.
func some[T any](t *rapid.T, from []T) []T {
	if !rarely(t) {
		return nil
	}
	first := between(t, 0, len(from)-1)
	return from[first:between(t, first+1, len(from))]
}

func drawConfig(t *rapid.T, pools []lease.PoolName) (cfg config.Config) {
	whenFull := func() config.WhenFull {
		return pick(t, config.Queue, config.Queue, config.Queue, config.Queue, config.Reject)
	}
	for _, name := range pools {
		cfg.Pools = append(cfg.Pools, config.Pool{
			Name: name, Slots: pick(t, 4, 2, 8, 1, 0), WhenFull: whenFull(), Placement: pick(t, config.PlaceNone, config.PlaceWorkers),
		})
		if name == labelledPool {
			pool := &cfg.Pools[len(cfg.Pools)-1]
			pool.Placement, pool.Workers.RequireRegion = config.PlaceWorkers, pick(t, true, false)
		}
	}
	for _, q := range []config.Quota{
		{}, {Tenant: config.Any}, {Tenant: "acme"}, {Tenant: "bolt"}, {Tenant: "acme", Workspace: "web"},
		{Tenant: "acme", Workspace: config.Any}, {Tenant: config.Any, Workspace: "web"}, {Tenant: config.Any, Workspace: config.Any},
		{Provider: "llm"}, {Runtime: "node"},
	} {
		q.Active, q.WhenFull = maybe(t, new(4), new(3), new(6), new(2), new(1)), whenFull()
		if q.Provider == "" && q.Runtime == "" && rarely(t) {
			q.Queued = new(pick(t, 6, 3, 0))
		}
		if q.Tenant != "" && q.Workspace == "" {
			q.Weight = between(t, 1, 3)
		}
		if !rarely(t) {
			cfg.Quotas = append(cfg.Quotas, q)
		}
	}
	if pick(t, true, true, false) {
		addSelectors(t, &cfg, pools)
	}
	if pick(t, false, false, true) {
		addBudgets(t, cfg.Quotas)
	}
	return cfg
}

// addSelectors adds to a config what the first release did not have: any selectors, rates, and an order of classes.
func addSelectors(t *rapid.T, cfg *config.Config, pools []lease.PoolName) {
	cfg.Quotas = slices.DeleteFunc(cfg.Quotas, func(config.Quota) bool { return pick(t, true, true, false) })
	cfg.ClassOrder = pick(t, nil, classes[1:2], []lease.Class{lease.ClassInteractive, lease.ClassWorkflowPhase})
	for i := range cfg.Pools {
		cfg.Pools[i].Provider, cfg.Pools[i].Runtime = seldom(t, providers...), seldom(t, runtimes...)
	}
	for range between(t, 1, 5) {
		q := config.Quota{
			Tenant: maybe(t, config.Any, tenants[0]), Workspace: seldom(t, config.Any, workspaces[1]), Pools: maybe(t, pools[:1], pools[1:2], pools[:2]),
			Class: seldom(t, classes...), Provider: seldom(t, providers...), Runtime: seldom(t, runtimes...), Key: maybe(t, config.Any, requestKeys[0]),
		}
		// The same selector with wildcards competes with it.
		wider := q
		wider.Tenant, wider.Key = anyIfSet(q.Tenant), anyIfSet(q.Key)
		for _, q := range []config.Quota{wider, q} {
			q.Active, q.Queued = pick(t, new(3), new(1), new(2), new(5), nil), seldom(t, new(4))
			q.WhenFull = seldom(t, config.Reject)
			cfg.Quotas = put(cfg.Quotas, q, func(other config.Quota) bool { return sameName(other, q) })
		}
	}
	for i := range cfg.Quotas {
		if rarely(t) {
			cfg.Quotas[i].Rate = config.Rate{Units: pick(t, 3, 2, 5), Per: lease.Duration(pick(t, 10*time.Second, 5*time.Second, 22*time.Second))}
		}
	}
}

func seldom[T any](t *rapid.T, from ...T) (name T) {
	if rarely(t) {
		return pick(t, from...)
	}
	return name
}

func anyIfSet[T ~string](name T) T {
	if name == "" {
		return ""
	}
	return config.Any
}

// labelledPool always places leases on workers. Only there are labels, drains and required regions drawn.
const labelledPool lease.PoolName = "agents"

var workerLabels = []lease.Labels{{"os": "linux"}, {"os": "linux", "gpu": "yes"}, {"gpu": "yes"}, {"os": "mac", "gpu": "yes"}}

func drawDemand(t *rapid.T, w *world) *schedule.Demand {
	d := schedule.Demand{
		ID: lease.ID(fmt.Sprint("lease-", w.arrivals)), Pool: pick(t, w.pools...), Tenant: pick(t, tenants...), Workspace: pick(t, workspaces...),
		Class: pick(t, classes...), Units: pick(t, 1, 1, 2, 1, 3), Priority: maybe(t, 1, -1),
		Provider: maybe(t, providers...), Runtime: maybe(t, runtimes...), Region: maybe(t, regions...), Residency: some(t, regions),
		Key: maybe(t, requestKeys...),
	}
	if d.Pool == labelledPool {
		d.Labels = maybe(t, workerLabels...)
	}
	return w.arrive(d)
}

func drawWorker(t *rapid.T, pools []lease.PoolName) *schedule.Worker {
	w := &schedule.Worker{
		ID: pick(t, workerIDs...), Pool: pick(t, pools...),
		Worker: lease.Worker{
			Capacity: pick(t, 3, 3, 2, 4, 1, 0), Regions: some(t, regions), Providers: some(t, providers), Runtimes: some(t, runtimes),
			Classes: some(t, classes), Tenants: some(t, tenants), DeniedTenants: some(t, tenants),
			Health: pick(t, lease.Healthy, lease.Healthy, lease.Degraded, lease.Unhealthy),
		},
		QueueDepth: one(rarely(t)), Failures: one(rarely(t)), Silent: rarely(t), OnTrial: rarely(t), Barred: some(t, tenants),
		Circuit: pick(t, lease.CircuitClosed, lease.CircuitClosed, lease.CircuitClosed, lease.CircuitTrial, lease.CircuitOpen),
	}
	if w.Pool == labelledPool {
		w.Labels, w.Draining = maybe(t, workerLabels...), rarely(t)
	}
	return w
}

// drawWorld returns a world with a random past.
func drawWorld(t *rapid.T, events int) *world { return drawWorldOf(t, pools, events) }

func drawWorldOf(t *rapid.T, pools []lease.PoolName, events int) *world {
	w := newWorld(t)
	// A day and a month turn after a few waits.
	w.pools, w.offers, w.now = pools, rarely(t), epoch.Add(-20*time.Second)
	w.configure(drawConfig(t, w.pools))
	for range 6 {
		w.putWorker(drawWorker(t, w.pools))
	}
	for range events {
		happen(t, w)
		w.drain()
	}
	return w
}

// happen makes one random change, and leaves the grants that follow to its caller.
func happen(t *rapid.T, w *world) {
	switch event := pick(t, "ask", "ask", "release", "ask", "wait", "ask", "release", "ask", "cancel", "worker", "remove", "freeze", "apply", "lapse"); {
	case event == "release" && len(w.holders) > 0:
		w.end(pick(t, w.holders...).ID)
	case event == "cancel" && len(w.waiters) > 0:
		w.end(pick(t, w.waiters...).ID)
	case event == "lapse" && len(w.holders) > 0:
		// Only proof pools have lapsed leases, and they place none on workers.
		h := pick(t, w.holders...)
		if h.Offered {
			w.collect(h.ID)
		} else if h.worker == "" {
			w.setStuck(h.ID, !h.Stuck)
		}
	case event == "wait":
		w.wait(5 * time.Second)
	case event == "worker":
		w.putWorker(drawWorker(t, w.pools))
	case event == "remove":
		w.removeWorker(pick(t, w.pools...), pick(t, workerIDs...))
	case event == "freeze":
		w.freeze(pick(t, w.pools...), rarely(t))
	case event == "apply":
		w.configure(drawConfig(t, w.pools))
	default:
		w.ask(drawDemand(t, w), !rarely(t))
	}
}
