package sim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// ledger is the model: what the store holds and has held, read from its revisions alone.
type ledger struct {
	s *schedule
	// slots has each slot as the replicas last wrote it, and edited those written by hand since.
	slots   map[slotID]record.Slot
	edited  map[keys.Key]bool
	lives   map[lease.ID]*life
	live    []*life
	workers map[lease.WorkerID]record.Worker
	used    map[usedUp]lease.ID
	// granted has the lease that each generation of a slot went to.
	granted map[slotID]map[lease.Generation]lease.ID
	format  record.Format
	heads   map[lease.PoolName]record.Head

	// draining is what the events say of the workers' drains.
	draining map[lease.WorkerID]bool
	// deregistered is the worker that a caller has asked to remove.
	deregistered lease.WorkerID
	circuits     circuits
	admissions   []admission

	// retained are the ended leases that have not been swept.
	retained []*life
	// sweptThrough is the revision of each pool's latest events that were swept. sweptWhileFull has the revisions
	// of those for which a sweep was sent again, because the store was full.
	sweptThrough   map[lease.PoolName]int64
	sweptWhileFull map[int64]bool
	// sweptInFormat1 is sweptThrough as it was when the store was upgraded.
	sweptInFormat1 map[lease.PoolName]int64

	commitAt map[int64]record.CommitID
	timeAt   map[int64]time.Duration
	// lastClosed is the last step at which each gate was seen closed.
	lastClosed map[lease.PoolName]int
	// A freeze has to be among allowedFreezes, or else follow a commit that was lied about or an outage that outlasted the settle timeout.
	allowedFreezes map[allowedFreeze]bool
	liedAbout      map[record.CommitID]bool
	hadLongOutage  bool
	// handWriting is set during a direct write, slotWasEdited after one to a slot, and restored after a restore.
	handWriting, slotWasEdited, restored, healed bool
}

type slotID struct {
	pool lease.PoolName
	n    int
}

// usedUp is a plan or a job attempt, in its pool and scope.
type usedUp struct {
	pool      lease.PoolName
	tenant    lease.Tenant
	plan, job string
}

type allowedFreeze struct {
	pool   lease.PoolName
	reason freeze.Reason
}

// life is a lease as it now stands, and what it has been.
type life struct {
	record.Lease
	id lease.ID
	// format is the store's when the lease was asked for.
	format record.Format
	// born, held, ended and lastEvent are revisions, or 0 before then.
	born, held, ended, lastEvent int64
	claims                       []record.Claim
	runs                         []lease.RunID
	// swept is set once the events of its end have been deleted.
	swept bool
	// reportStored is set once its holder's report of a failure is stored without a freeze.
	reportStored     bool
	askedWhileFrozen bool
	// promised is how long an answer has said that it lasts, and silences are when it was timed out.
	promised time.Duration
	silences []silence
	// fitsSince is when a waiter began to fit, or 0.
	fitsSince time.Duration
	stopHistory
}

// usedUp reports whether the lease has used up its job attempt. An offer does that too if an operator has to clear
// it, as after a repair.
func (l *life) usedUp() bool { return l.held != 0 || l.Reason == lease.ReasonAttested }

type silence struct {
	revision int64
	at       time.Duration
}

func newLedger(s *schedule) *ledger {
	return &ledger{
		s: s, slots: map[slotID]record.Slot{}, edited: map[keys.Key]bool{}, lives: map[lease.ID]*life{},
		workers: map[lease.WorkerID]record.Worker{}, used: map[usedUp]lease.ID{}, commitAt: map[int64]record.CommitID{},
		lastClosed: map[lease.PoolName]int{}, allowedFreezes: map[allowedFreeze]bool{}, liedAbout: map[record.CommitID]bool{},
		timeAt: map[int64]time.Duration{}, granted: map[slotID]map[lease.Generation]lease.ID{}, heads: map[lease.PoolName]record.Head{},
		sweptThrough: map[lease.PoolName]int64{}, sweptWhileFull: map[int64]bool{}, draining: map[lease.WorkerID]bool{},
		sweptInFormat1: map[lease.PoolName]int64{},
	}
}

func (l *ledger) allowFreeze(pool lease.PoolName, reason freeze.Reason) {
	l.allowedFreezes[allowedFreeze{pool, reason}] = true
}

func (l *ledger) byHand(key keys.Key, value []byte) {
	if keys.Parse(key).Kind == keys.KindSlot {
		l.edited[key], l.slotWasEdited = true, true
	}
	l.handWriting = true
	l.s.memory.Put(key, value)
	l.handWriting = false
}

func (l *ledger) closedAt(gate lease.PoolName, revision int64) bool {
	key, permit := l.s.memory.at(keys.Freeze(gate), revision), l.s.memory.at(keys.Permit(gate), revision)
	return !key.Exists() || key.Revision != permit.Revision
}

func (l *ledger) closed(gate lease.PoolName) bool { return l.closedAt(gate, l.s.memory.Revision()) }

func (l *ledger) frozen(pool lease.PoolName) bool { return l.closed(pool) || l.closed(keys.All) }

func (l *ledger) wasFrozenSince(pool lease.PoolName, step int) bool {
	return l.frozen(pool) || max(l.lastClosed[pool], l.lastClosed[keys.All]) >= step
}

func (l *ledger) drifted(pool lease.PoolName) bool {
	for key := range l.edited {
		if strings.HasPrefix(string(key), string(keys.Pool(pool))) {
			return true
		}
	}
	return false
}

func (l *ledger) made(pool lease.PoolName) (n int) {
	for id := range l.slots {
		if id.pool == pool {
			n++
		}
	}
	return n
}

func (l *ledger) taken(pool lease.PoolName) (n int) {
	for id, slot := range l.slots {
		if id.pool == pool && slot.Holder != nil {
			n++
		}
	}
	return n
}

func (l *ledger) size(pool lease.PoolName) int {
	configured, _ := l.s.config.Pool(pool)
	return configured.Size()
}

func (l *ledger) in(state lease.State) (ids []lease.ID) {
	for _, life := range l.live {
		if life.State == state {
			ids = append(ids, life.id)
		}
	}
	return ids
}

func (l *ledger) units(counts func(*life) bool) (units int) {
	for _, life := range l.live {
		if counts(life) {
			units += life.Units
		}
	}
	return units
}

func holds(l *life) bool { return l.Claim != nil }

func (l *ledger) room(worker lease.WorkerID) int {
	return l.workers[worker].Capacity - l.units(func(other *life) bool { return holds(other) && other.Worker == worker })
}

// change is one revision, parsed.
type change struct {
	revision int64
	commit   record.CommitID
	slots    map[slotID]record.Slot
	leases   []storedLease
	// unboundClaims are the leases that get a slot which was not bound to them.
	unboundClaims []*life
	// moved are the leases whose own keys it deletes.
	moved  []lease.ID
	events []lease.Event
	// at is the time of its events, on the clock of the replica that decided it.
	at    time.Time
	heads map[lease.PoolName]record.Head
	// format is set if it writes the config's version.
	format record.Format
	// sweptPools are those in which it deletes history.
	sweptPools []lease.PoolName
	// repaired is the pool whose drift the commit repairs, if any.
	repaired lease.PoolName
}

// storedLease is a lease as a commit wrote it, and the key that it is in.
type storedLease struct {
	record.Lease
	id  lease.ID
	key keys.Key
}

func (c *change) writes(id lease.ID) bool {
	return slices.ContainsFunc(c.leases, func(stored storedLease) bool { return stored.id == id })
}

func (l *ledger) observe(revision store.Revision) {
	s := l.s
	s.stats.Revisions++
	l.timeAt[revision.Number] = s.now
	for _, entry := range revision.Changes {
		if s.options.Trace != nil {
			s.logf("revision %d: %s = %s", revision.Number, entry.Key, entry.Value)
		}
	}
	if l.restored {
		return
	}
	if s.options.Observe != nil && !l.slotWasEdited {
		s.options.Observe(revision)
	}
	c := &change{revision: revision.Number, slots: map[slotID]record.Slot{}, heads: map[lease.PoolName]record.Head{}}
	if !l.handWriting {
		for _, entry := range revision.Changes {
			l.parse(c, entry)
		}
		l.commitAt[c.revision] = c.commit
		l.checkNoDriftToFirstRelease(revision)
		l.apply(c)
		l.checkDrains(c)
		l.checkUsage(revision)
	}
	for _, gate := range s.gates() {
		if c.revision > s.installed && s.installed != 0 && (l.closed(gate) || l.closedAt(gate, c.revision-1)) {
			l.lastClosed[gate] = s.step
		}
	}
	for _, r := range s.replicas {
		for _, q := range r.pending {
			l.noteValidReasons(q, c)
		}
	}
	l.noteWhoFits()
}

func (l *ledger) parse(c *change, entry store.Entry) {
	decode := func(into any) { l.s.must(string(entry.Key), json.Unmarshal(entry.Value, into)) }
	switch key := keys.Parse(entry.Key); {
	case isRunnerSetKey(entry.Key):
		l.checkRunnerSetKey(entry)
	case !entry.Exists():
		l.checkDeletion(c, entry.Key)
	case entry.Key == keys.ConfigVersion:
		var version record.Version
		decode(&version)
		c.format = version.Format
	case key.Kind == keys.KindHead:
		var head record.Head
		decode(&head)
		c.commit, c.heads[key.Pool] = head.Commit, head
		if head.Repaired {
			c.repaired = key.Pool
		}
	case key.Kind == keys.KindSlot:
		var slot record.Slot
		decode(&slot)
		n, _ := key.SlotNumber()
		c.slots[slotID{key.Pool, n}] = slot
		// A slot has only a summary of a lease of format 1, which has no state.
		if slot.Holder != nil && slot.Holder.State != "" {
			c.leases = append(c.leases, storedLease{slot.Holder.Lease, slot.Holder.ID, entry.Key})
		}
	case key.Kind == keys.KindLease, key.Kind == keys.KindEnded:
		next := storedLease{id: key.Lease(), key: entry.Key}
		decode(&next.Lease)
		c.leases = append(c.leases, next)
	case key.Kind == keys.KindAttempt:
		l.parseAttempt(c, entry)
	case key.Kind == keys.KindCarried && l.format == record.Format1:
		l.s.failf("%s was written to a store of format 1", entry.Key)
	case key.Kind == keys.KindWorker:
		var worker record.Worker
		decode(&worker)
		l.workers[lease.WorkerID(key.Name)] = worker
	case key.Kind == keys.KindEvents:
		var events record.Events
		decode(&events)
		c.at = events.At
		for _, event := range events.Events {
			event.Pool = key.Pool
			c.events = append(c.events, event)
		}
		if l.s.memory.at(entry.Key, c.revision-1).Exists() {
			l.s.failf("the events under %s were overwritten", entry.Key)
		}
	}
}

// parseAttempt reads an ended lease of format 2, or the bare replay record of its plan. The value leaves out the
// state, and what the key says of the work.
func (l *ledger) parseAttempt(c *change, entry store.Entry) {
	var attempt record.Attempt
	l.s.must(string(entry.Key), json.Unmarshal(entry.Value, &attempt))
	known := l.lives[attempt.ID]
	switch {
	case known == nil:
		l.s.failf("%s names lease %s, which never was", entry.Key, attempt.ID)
	case l.s.memory.at(entry.Key, c.revision-1).Exists():
		l.s.failf("lease %s was written over an earlier one in %s", attempt.ID, entry.Key)
	case attempt.Reason != "":
		attempt.State, attempt.Work, attempt.Reopen = lease.StateEnded, known.Work, cmp.Or(attempt.Reopen, lease.ReopenRelease)
		c.leases = append(c.leases, storedLease{attempt.Lease, attempt.ID, entry.Key})
	}
}

// noteWhoFits fails a waiter that goes on fitting after healing. Capacity may be reserved for a request
// of several units, or bound to a waiter, so it says nothing while there is one.
func (l *ledger) noteWhoFits() {
	if !l.healed {
		return
	}
	large := slices.ContainsFunc(l.live, func(other *life) bool { return !holds(other) && (other.Units > 1 || other.Joint() || isBound(other)) })
	for _, waiter := range l.live {
		if large || !l.fits(waiter) {
			waiter.fitsSince = 0
		} else if waiter.fitsSince == 0 {
			since := l.s.now
			waiter.fitsSince = since
			l.s.after(ttl/4, func() {
				if waiter.fitsSince == since && waiter.State == lease.StateQueued {
					l.s.failf("lease %s has fitted since %s, and still waits", waiter.id, since)
				}
			})
		}
	}
}

func (l *ledger) fits(waiter *life) bool {
	pool := waiter.id.Pool()
	if l.lacksDevice(pool, waiter.Labels, waiter.AskedResource) {
		return false
	}
	placed := pool != placedPool
	for id, worker := range l.workers {
		circuitsClosed := worker.Circuit == lease.CircuitClosed && worker.CircuitOf(waiter.Tenant).Circuit == lease.CircuitClosed
		takesIt := !worker.Silent && !worker.Draining && circuitsClosed && l.room(id) >= waiter.Units
		placed = placed || takesIt
	}
	// A slot written by hand counts against the platform even where no lease has it.
	return placed && waiter.State == lease.StateQueued && !l.frozen(pool) && len(l.edited) == 0 && l.taken(pool) < l.size(pool) &&
		len(l.over(waiter, waiter.Units, holds)) == 0 && !l.overRate(waiter, waiter.Units, tenantRate.Rate.Per.Std(), isOffered)
}
