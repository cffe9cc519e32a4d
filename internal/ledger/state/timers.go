package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A timer runs on this replica's own clock, from when the replica saw the change that started it. No stored
// time is used, so clocks need not agree, and a replica that restarts can only fire a timer later.

type timerKind uint8

const (
	leaseTTL        timerKind = iota // a lease was not renewed
	runStart                         // a run was named and has not started
	stopGrace                        // the grace of a lease that was told to stop is over
	workerHeartbeat                  // a worker has sent no heartbeat
	circuitCooldown                  // a worker's open circuit may be tried again
	rateAges                         // the ages in the pool's head are out of date
	minRun                           // a lease has run long enough to be evicted
	cleanerTTL                       // a resource's cleaner was not renewed
	timerKinds                       // the number of kinds, which sorts after them all
)

// timerID names a timer. name is the id of its lease or worker, and for a cooldown also has the tenant.
type timerID struct {
	kind timerKind
	name string
}

func ttlOf(id lease.ID) timerID             { return timerID{leaseTTL, string(id)} }
func graceOf(id lease.ID) timerID           { return timerID{stopGrace, string(id)} }
func heartbeatOf(id lease.WorkerID) timerID { return timerID{workerHeartbeat, string(id)} }

// cooldownOf names the timer of a worker's circuit for a tenant, or of its [sharedCircuit].
func cooldownOf(worker lease.WorkerID, tenant lease.Tenant) timerID {
	return timerID{circuitCooldown, string(worker) + "/" + string(tenant)}
}

// circuit undoes [cooldownOf].
func (id timerID) circuit() (lease.WorkerID, lease.Tenant) {
	worker, tenant, _ := strings.Cut(id.name, "/")
	return lease.WorkerID(worker), lease.Tenant(tenant)
}

type timer struct {
	at time.Time
	timerID
}

// timers is one pool's running timers, by id and in the order in which they run out.
type timers struct {
	byID  map[timerID]time.Time
	queue *btree.BTreeG[timer]
}

func newTimers() timers {
	less := func(a, b timer) bool {
		order := a.at.Compare(b.at)
		if order != 0 {
			return order < 0
		}
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) < 0
	}
	return timers{byID: map[timerID]time.Time{}, queue: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// stop stops a timer, and reports whether it was running.
func (t timers) stop(id timerID) bool {
	at, running := t.byID[id]
	if running {
		delete(t.byID, id)
		t.queue.Delete(timer{at, id})
	}
	return running
}

// start starts a timer, unless it is running already.
func (t timers) start(id timerID, at time.Time) {
	_, running := t.byID[id]
	if !running {
		t.byID[id] = at
		t.queue.Set(timer{at, id})
	}
}

// firstTimer is when the first of a pool's timers runs out.
type firstTimer struct {
	at   time.Time
	pool *Pool
}

func newFirstTimers() *btree.BTreeG[firstTimer] {
	less := func(a, b firstTimer) bool {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.pool.name, b.pool.name)) < 0
	}
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// updateFirstTimer has to be called after the pool's timers have changed. It keeps [State.firstTimers] in step.
func (p *Pool) updateFirstTimer() {
	first, running := p.timers.queue.Min()
	if first.at.Equal(p.firstTimerAt) {
		return
	}
	p.state.firstTimers.Delete(firstTimer{p.firstTimerAt, p})
	p.firstTimerAt = first.at
	if running {
		p.state.firstTimers.Set(firstTimer{first.at, p})
	}
}

// after returns the first time after now at which a timer runs out.
func (t timers) after(now time.Time) (at time.Time, ok bool) {
	t.queue.Ascend(timer{now, timerID{kind: timerKinds}}, func(next timer) bool {
		at, ok = next.at, true
		return false
	})
	return at, ok
}

func (t timers) overdue(id timerID, now time.Time) bool {
	at, running := t.byID[id]
	return running && !at.After(now)
}

// expires reports whether a lease needs renewals. One that the pool's provisioners hold does only as part of a joint claim,
// and until it is on its way out.
func (l *Lease) expires() bool {
	onItsWayOut := l.Cancelled || l.PastGrace() || l.beingRetired()
	needsHolder := !l.Provisioned || (l.Joint() && !onItsWayOut)
	return needsHolder && (l.State.Waits() || l.State == lease.StateHeld)
}

// awaitsStart reports whether a lease's holder has named a run that has yet to start.
func (l *Lease) awaitsStart() bool {
	return !l.Provisioned && l.State != lease.StateFailed && l.Launched().RunState == lease.RunNamed
}

// updateLeaseTimers starts and stops a lease's timers after it changed from old. Either may be nil.
func (p *Pool) updateLeaseTimers(id lease.ID, old, l *Lease, now time.Time) {
	ttl := ttlOf(id)
	if l != nil && l.expires() {
		p.timers.start(ttl, now.Add(l.TTL.Std()))
	} else {
		p.timers.stop(ttl)
	}
	p.updateGraceTimer(id, l, now)
	start := timerID{runStart, string(id)}
	awaits := l != nil && l.awaitsStart() && p.config != nil
	hadRun := old != nil && old.Launch != nil
	awaitsSameRun := hadRun && awaits && old.Launch.Run == l.Launch.Run
	if hadRun && !awaitsSameRun {
		p.timers.stop(start)
	}
	if awaits {
		p.timers.start(start, now.Add(p.config.Launch.StartTimeout.Std()))
	}
	p.updateFirstTimer()
}

// restartTTL restarts a lease's ttl, if that is running.
func (p *Pool) restartTTL(id lease.ID, now time.Time) {
	l, ok := p.leases[id]
	if !ok {
		return
	}
	wasRunning := p.timers.stop(ttlOf(id))
	if wasRunning {
		p.timers.start(ttlOf(l.ID()), now.Add(l.TTL.Std()))
		p.updateFirstTimer()
	}
}

// updateWorkerTimers starts and stops a worker's timers after it changed from old. Either may be nil.
func (p *Pool) updateWorkerTimers(id lease.WorkerID, old, w *record.Worker, now time.Time) {
	if p.config == nil {
		w = nil
	}
	heartbeat := heartbeatOf(id)
	if w != nil && !w.Silent {
		p.timers.start(heartbeat, now.Add(p.config.Workers.HeartbeatTimeout.Std()))
	} else {
		p.timers.stop(heartbeat)
	}
	open := openCircuits(w)
	for _, tenant := range openCircuits(old) {
		if !slices.Contains(open, tenant) {
			p.timers.stop(cooldownOf(id, tenant))
		}
	}
	for _, tenant := range open {
		p.timers.start(cooldownOf(id, tenant), now.Add(p.config.Workers.CircuitCooldown.Std()))
	}
	p.updateFirstTimer()
}

// openCircuits returns the tenants whose circuits on a worker are open, and [sharedCircuit] if that is. w may be nil.
func openCircuits(w *record.Worker) (tenants []lease.Tenant) {
	if w == nil {
		return nil
	}
	if w.Circuit == lease.CircuitOpen {
		tenants = append(tenants, sharedCircuit)
	}
	for _, c := range w.TenantCircuits {
		if c.Circuit == lease.CircuitOpen {
			tenants = append(tenants, c.Tenant)
		}
	}
	return tenants
}

func (p *Pool) restartHeartbeat(id lease.WorkerID, now time.Time) {
	p.timers.stop(heartbeatOf(id))
	p.updateWorkerTimers(id, p.workers[id], p.workers[id], now)
}
