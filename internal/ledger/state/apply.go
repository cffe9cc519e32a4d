package state

import (
	"cmp"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// Load adds listed keys to a new state: first those of [keys.Shared], all at once, then the pools'.
func (s *State) Load(changes []Change, now time.Time) {
	configured := false
	for i := range changes {
		c := &changes[i]
		configured = configured || c.Kind == keys.KindConfig
		if c.Kind.Live() {
			// Every commit writes the head, so a live key that is newer than the head was written from outside.
			p := s.poolNamed(c.Pool)
			if p.headRevision != 0 && c.Revision > p.headRevision {
				p.suspect(c.Key)
			}
		}
		s.change(c, now)
	}
	s.changedLeases, s.changedWorkers = nil, nil
	if configured {
		s.configure(now)
	}
}

// HeadLost reports whether the pool has no readable head, so that the number of its last events key is unknown.
func (p *Pool) HeadLost() bool { return p.head.Format == 0 }

// ResumeEvents sets the number of the last events key of a pool whose head is lost.
func (p *Pool) ResumeEvents(n int64) { p.head.Events = n }

// Loaded ends a load that was read at a revision, and audits every pool.
func (s *State) Loaded(revision int64) {
	s.revision = revision
	for _, p := range s.pools {
		p.audit()
	}
}

// poolRevision is what one revision does to one pool.
type poolRevision struct {
	// hasHead is set if the revision writes the pool's head, as a commit of the ledger does.
	hasHead bool
	// deletesEvents is set if it deletes one of the pool's events keys, as a sweep does.
	deletesEvents bool
	changed       bool
	needsAudit    bool
}

// Apply moves the state on to a revision, given all the changes of that revision. It ignores one that it has.
// It returns the leases that changed, in a list that is valid until the next call.
func (s *State) Apply(revision int64, changes []Change, now time.Time) (changedLeases []lease.ID) {
	if revision <= s.revision {
		return nil
	}
	s.AdvanceBudgets(now)
	s.revision, s.changedLeases, s.changedWorkers = revision, s.changedLeases[:0], s.changedWorkers[:0]
	pools := classifyRevision(changes)
	configChanged := false
	for i := range changes {
		c := &changes[i]
		if c.Kind == keys.KindConfig && s.settings.dependsOn(c.Key) {
			configChanged = true
		}
		pool := pools[c.Pool]
		if !pool.hasHead && c.isDrift(pool.deletesEvents) {
			s.poolNamed(c.Pool).applyOutsideChange(c, now)
			pool.needsAudit = true
		} else {
			changedPool := s.change(c, now)
			if changedPool == nil {
				continue
			}
		}
		pool.changed = true
		pool.needsAudit = pool.needsAudit || c.concernsDrift()
		pools[c.Pool] = pool
	}
	s.countSpending(changes, pools)
	if configChanged {
		s.configure(now)
	}
	s.AdvanceBudgets(now)
	s.CountAdmissions(changes)
	s.updateJournals(changes, pools, now)
	s.board.AdvanceWindows(now)
	for name, pool := range pools {
		if pool.changed {
			s.byName[name].finishRevision(pool, now)
		}
	}
	return s.changedLeases
}

// classifyRevision finds the pools for which a revision is a commit or a sweep.
func classifyRevision(changes []Change) map[lease.PoolName]poolRevision {
	pools := map[lease.PoolName]poolRevision{}
	for i := range changes {
		c := &changes[i]
		isHead := c.value.head != nil
		deletesEvents := c.Kind == keys.KindEvents && !c.Exists()
		if isHead || deletesEvents {
			pool := pools[c.Pool]
			pool.hasHead = pool.hasHead || isHead
			pool.deletesEvents = pool.deletesEvents || deletesEvents
			pools[c.Pool] = pool
		}
	}
	return pools
}

// isDrift reports whether a change that came without its pool's head is one that the ledger never makes.
// swept says whether the revision also deletes events of the pool.
func (c *Change) isDrift(swept bool) bool {
	switch c.Kind {
	case keys.KindOther, keys.KindConfig, keys.KindFreeze, keys.KindPermit, keys.KindUsage, keys.KindBudgetMark:
		// No head covers these keys. Anyone may write a freeze key, for one.
		return false
	case keys.KindRun:
		// The first release deletes old run records in revisions of their own.
		return c.Exists()
	case keys.KindCarried:
		return !swept
	case keys.KindEnded, keys.KindReplay, keys.KindAttempt, keys.KindEvents:
		deletedBySweep := swept && !c.Exists()
		return c.Pool != keys.All && !deletedBySweep
	default:
		return true
	}
}

// concernsDrift reports whether a change is a value that does not parse, or a head that tells of drift or its repair.
func (c *Change) concernsDrift() bool {
	head := c.value.head
	if head != nil {
		return head.Repaired || len(head.Drift) > 0
	}
	return c.err != nil
}

// finishRevision runs after the last change of a revision. It restarts the timers that the new head lists.
func (p *Pool) finishRevision(revision poolRevision, now time.Time) {
	if revision.hasHead {
		for _, id := range p.head.Renewed {
			p.restartTTL(id, now)
		}
		for _, id := range p.head.Heartbeats {
			p.restartHeartbeat(id, now)
		}
		for _, name := range p.head.Cleaners {
			p.restartCleaner(name, now)
		}
	}
	if revision.needsAudit {
		p.audit()
	} else if p.name != keys.All {
		p.updateScheduler()
	}
}

// change applies one key, and returns the pool that it changed, if any.
func (s *State) change(c *Change, now time.Time) *Pool {
	switch c.Kind {
	case keys.KindConfig:
		if c.Exists() {
			s.configKeys[c.Key] = c.Entry
		} else {
			delete(s.configKeys, c.Key)
		}
		return nil
	case keys.KindHead, keys.KindFreeze, keys.KindPermit, keys.KindSlot, keys.KindLease, keys.KindWorker:
		p := s.poolNamed(c.Pool)
		p.change(c, now)
		return p
	default:
		return nil
	}
}

// change applies one of the pool's keys.
func (p *Pool) change(c *Change, now time.Time) {
	if c.Kind.Live() {
		p.drift.stamp(c)
	}
	if c.err != nil {
		p.suspect(c.Key)
	}
	gate := p.gate
	switch c.Kind {
	case keys.KindHead:
		p.changeHead(c, now)
	case keys.KindFreeze:
		gate.Value, gate.Revision = c.Value, c.Revision
		p.setGate(gate)
	case keys.KindPermit:
		gate.PermitRevision = c.Revision
		p.setGate(gate)
	case keys.KindSlot:
		p.changeSlot(c, now)
	case keys.KindLease:
		p.changeLease(c, now)
	case keys.KindWorker:
		id := lease.WorkerID(c.Name)
		old := p.setWorker(id, c.value.worker)
		p.updateWorkerTimers(id, old, c.value.worker, now)
		p.noteWorkerChange(id, old, c.value.worker)
	default:
	}
}

// changeHead applies the pool's head. If that was deleted, damaged or set back, the pool keeps its highest
// events number, so that no later commit overwrites an events key.
func (p *Pool) changeHead(c *Change, now time.Time) {
	p.headRevision = c.Revision
	if c.value.head == nil {
		return
	}
	events, doubted := p.head.Events, p.head.Doubted
	p.head = *c.value.head
	if p.head.Doubted != doubted {
		p.reindexResources()
	}
	p.updateRateSpans(now)
	if p.head.Repaired {
		p.forgetDrift(now)
	}
	for _, key := range p.head.Drift {
		p.suspect(key)
	}
	if p.head.Events < events {
		p.head.Events = events
		p.suspect(c.Key)
	}
}

// changeSlot applies a slot key, and the lease that is stored in it. A slot that was deleted or does not parse
// stays, as a damaged one.
func (p *Pool) changeSlot(c *Change, now time.Time) {
	n, ok := c.SlotNumber()
	if !ok {
		return
	}
	before, slot := p.HolderOf(n), &Slot{damaged: true}
	if c.value.slot != nil {
		slot = &Slot{Slot: *c.value.slot}
	}
	old := p.setSlot(n, slot)
	p.updateCleanerTimer(cmp.Or(slot.resourceName(), old.resourceName()), now)
	holder := p.leaseIn(c.Key, slot, c.Revision)
	// A new holder can be a waiter whose own key this revision deletes. Adding it first keeps its ttl running.
	if holder != nil {
		p.replaceLease(holder.ID(), holder, now)
	}
	stays := holder != nil && before != nil && holder.ID() == before.ID()
	if before != nil && before.inSlot && before.Claim.Slot == n && !stays {
		p.replaceLease(before.ID(), nil, now)
	}
	if !p.drift.suspects[c.Key] {
		delete(p.drift.lastKnown, n)
	}
}

// leaseIn returns the lease that is stored in a slot, or nil. It believes no slot that has drifted.
func (p *Pool) leaseIn(key keys.Key, slot *Slot, revision int64) *Lease {
	if slot.Holder == nil || !slot.Holder.Whole() || p.drift.suspects[key] {
		return nil
	}
	return newLease(p.name, slot.Holder.ID, slot.Holder.At(revision))
}

// changeLease applies a lease's own key. That says nothing about a lease which has moved into its slot.
func (p *Pool) changeLease(c *Change, now time.Time) {
	id := lease.ID(c.Name)
	current := p.leases[id]
	if current != nil && current.inSlot {
		return
	}
	var l *Lease
	if c.value.lease != nil {
		l = newLease(p.name, id, c.value.lease.At(c.Revision))
	}
	p.replaceLease(id, l, now)
}

// replaceLease sets or removes a lease, with its timers.
func (p *Pool) replaceLease(id lease.ID, l *Lease, now time.Time) {
	old := p.setLease(id, l)
	p.updateLeaseTimers(id, old, l, now)
	p.updateTenure(id, l, now)
	p.noteLaunch(old, l, now)
	p.state.changedLeases = append(p.state.changedLeases, id)
	p.noteWorkChange(cmp.Or(l, old))
	if old != nil && old.MemberOf != "" {
		p.state.changedLeases = append(p.state.changedLeases, old.MemberOf) // It shows its members.
	}
}
