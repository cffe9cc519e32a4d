package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

var (
	ready     = describe("leasehold_ready", "1 while this replica can decide.")
	mirrorLag = describe("leasehold_mirror_lag_revisions", "Revisions that this replica's mirror is behind etcd, as last heard.")

	poolInfo      = describe("leasehold_pool_info", "Always 1. Its labels say who owns the pool and how its slots reopen.", "pool", "owner", "reopen")
	slots         = describe("leasehold_pool_slots", "The pool's size.", "pool")
	slotsInUse    = describe("leasehold_pool_slots_in_use", "Slots that are not open.", "pool")
	frozen        = describe("leasehold_pool_frozen", "1 while the pool is frozen, alone or with all pools.", "pool")
	freezeCause   = describe("leasehold_pool_freeze_cause", "1 for each reason that the pool is frozen for. Absent while it is open.", "pool", "reason")
	freezePending = describe("leasehold_pool_freeze_pending", "1 while this replica has a freeze of the pool that it could not store.", "pool")
	leases        = describe("leasehold_leases", "Leases that have a slot, by state.", "pool", "state")
	capacityWaits = describe("leasehold_leases_waiting_for_capacity", "Held leases whose launch waits for capacity, or for a provider that is unavailable.", "pool")
	quarantined   = describe("leasehold_leases_quarantined", "Failed leases that keep only their own slots closed.", "pool")
	resources     = describe("leasehold_resources", "The resources in the pool's config, by state. Absent if it has none.", "pool", "state")
	unseenWorkers = describe("leasehold_workers_unseen", "Starting or running workers that this replica cannot observe.", "pool", "location")
	queueDepth    = describe("leasehold_queue_depth", "Leases that wait in line.", "pool")
	oldestWait    = describe("leasehold_queue_oldest_wait_seconds", "How long ago the oldest lease in line asked.", "pool")
	usageLag      = describe("leasehold_usage_lag_seconds", "How long the oldest commit that this replica has watched has waited to be rolled up.", "pool")
	uncounted     = describe("leasehold_usage_uncounted_commits", "Commits that this replica has watched, and keeps until they are rolled up.", "pool")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// gauges is where a collector sends what it read.
type gauges chan<- prometheus.Metric

func (g gauges) set(gauge *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
}

func (g gauges) flag(gauge *prometheus.Desc, on bool, labels ...string) {
	value := 0.0
	if on {
		value = 1
	}
	g.set(gauge, value, labels...)
}

// poolCollector reads the gauges of the pools that a replica serves from its mirror. It needs no etcd, so
// a scrape still shows an outage.
type poolCollector struct{ engine Engine }

// Describe implements [prometheus.Collector].
func (poolCollector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{
		ready, mirrorLag, poolInfo, slots, slotsInUse, frozen, freezeCause, freezePending, leases, capacityWaits, quarantined,
		resources, unseenWorkers, queueDepth, oldestWait, usageLag, uncounted,
	} {
		out <- gauge
	}
}

// Collect implements [prometheus.Collector].
func (l poolCollector) Collect(out chan<- prometheus.Metric) {
	g := gauges(out)
	g.flag(ready, l.engine.Ready() == nil)
	g.set(mirrorLag, float64(l.engine.Lag()))
	owed := l.engine.Owed()
	for _, pool := range l.read() {
		pool.freezePending = pool.freezePending || slices.Contains(owed, pool.Name) || slices.Contains(owed, keys.All)
		pool.send(g)
	}
}

// poolSample is one pool at one moment. It is copied out so that a slow scraper never holds the mirror's lock.
type poolSample struct {
	lease.PoolInfo
	byState       map[lease.State]int
	unseen        map[provision.Location]int
	oldestWait    time.Duration
	usageLag      time.Duration
	uncounted     int
	freezePending bool
}

func (l poolCollector) read() []poolSample {
	var pools []poolSample
	now := l.engine.Clock().Now()
	l.engine.View(func(s *state.State) {
		for _, p := range view.VisiblePools(s, lease.Caller{}, "") {
			if l.engine.Serves(p.Name()) {
				pools = append(pools, readPool(s, p, l.engine.UnobservedWorkers(), now))
			}
		}
	})
	return pools
}

func readPool(s *state.State, p *state.Pool, unseen *commit.UnobservedWorkers, now time.Time) poolSample {
	r := poolSample{PoolInfo: view.Pool(s, p, lease.Caller{}), byState: map[lease.State]int{}, freezePending: p.Drifted() && !p.Frozen()}
	// The empty location keeps the series there while the pool has no workers.
	r.unseen = map[provision.Location]int{"": 0}
	for _, held := range []lease.State{lease.StateOffered, lease.StateHeld, lease.StateLapsed, lease.StateFailed} {
		r.byState[held] = p.LeasesIn(held)
	}
	r.usageLag, r.uncounted = p.Journal().Lag(now), len(p.Journal().Commits())
	oldest := p.NextLease(state.Place{}, state.Selector{}, lease.StateQueued)
	if oldest != nil {
		r.oldestWait = max(0, now.Sub(oldest.AskedAt))
	}
	if p.Config().Provisioned() {
		for l := range p.Holders() {
			r.countUnseen(l, unseen)
		}
	}
	return r
}

// countUnseen counts a lease's worker if this replica cannot observe it. A location whose workers it can
// all observe gets a count of 0, so that the minimum over the replicas says whether any of them can.
func (r *poolSample) countUnseen(l *state.Lease, unseen *commit.UnobservedWorkers) {
	launch := l.Launched()
	hasWorker := launch.Step == record.StepStarting || launch.Step == record.StepRunning
	if l.State != lease.StateHeld || !hasWorker {
		return
	}
	location := provision.Location(strings.ToValidUTF8(string(launch.Location), "?"))
	count := r.unseen[location]
	if unseen.Has(l.ID()) {
		count++
	}
	r.unseen[location] = count
}

func (r *poolSample) send(g gauges) {
	pool := string(r.Name)
	g.set(poolInfo, 1, pool, r.Owner, string(r.Reopen))
	g.set(slots, float64(r.Slots), pool)
	g.set(slotsInUse, float64(r.Held), pool)
	g.set(capacityWaits, float64(r.WaitingForCapacity), pool)
	g.set(quarantined, float64(r.Quarantined), pool)
	g.set(queueDepth, float64(r.Queued), pool)
	g.set(oldestWait, r.oldestWait.Seconds(), pool)
	g.set(usageLag, r.usageLag.Seconds(), pool)
	g.set(uncounted, float64(r.uncounted), pool)
	g.flag(frozen, r.Frozen, pool)
	g.flag(freezePending, r.freezePending, pool)
	if r.Resources != nil {
		for _, s := range lease.ResourceStates() {
			g.set(resources, float64(*schedule.CountIn(r.Resources, s)), pool, string(s))
		}
	}
	for location, count := range r.unseen {
		g.set(unseenWorkers, float64(count), pool, string(location))
	}
	for _, s := range lease.States() {
		if s.Occupies() {
			g.set(leases, float64(r.byState[s]), pool, string(s))
		}
	}
	for _, reason := range freeze.Reasons() {
		if frozenFor(r.Freeze, reason) || frozenFor(r.AllPoolsFreeze, reason) {
			g.set(freezeCause, 1, pool, string(reason))
		}
	}
}

func frozenFor(status *freeze.Status, reason freeze.Reason) bool {
	return status != nil && slices.ContainsFunc(status.Causes, func(cause freeze.Cause) bool { return cause.Reason == reason })
}
