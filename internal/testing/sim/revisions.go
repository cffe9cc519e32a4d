package sim

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// apply moves the model on by one commit, and checks the commit against the rules.
func (l *ledger) apply(c *change) {
	for _, id := range c.moved {
		if !c.writes(id) {
			l.s.failf("lease %s vanished", id)
		}
	}
	l.noteReports(c)
	var claimed []*life
	for _, next := range c.leases {
		life, claims := l.applyLease(c, next)
		if claims {
			claimed = append(claimed, life)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.slots), slotID.compare) {
		l.applySlot(c, id, c.slots[id])
	}
	l.checkEnded(c)
	for _, pool := range slices.Sorted(maps.Keys(c.heads)) {
		l.checkHead(c, pool)
		l.heads[pool] = c.heads[pool]
	}
	l.adoptEdits(c.repaired)
	for _, life := range claimed {
		l.checkLimits(life)
	}
	l.checkRate(c)
	l.checkBudget(c, claimed)
	l.checkEvictions(c)
	l.checkJoint(c)
	l.checkAgreement()
	l.checkFailuresContained(c)
	l.checkCircuits(c)
	l.applyFormat(c)
	for _, event := range c.events {
		l.s.stats.Events[event.Kind]++
		if event.Kind == lease.EventFrozen {
			l.checkFreezeAllowed(event.Pool, freeze.Reason(event.Reason))
		}
	}
}

func (a slotID) compare(b slotID) int { return strings.Compare(string(a.key()), string(b.key())) }
func (a slotID) key() keys.Key        { return keys.Slot(a.pool, a.n) }

func (l *ledger) applyLease(c *change, next storedLease) (current *life, claims bool) {
	current = l.lives[next.id]
	if current == nil {
		current = &life{id: next.id, format: l.format, born: c.revision}
		l.lives[next.id], l.live = current, append(l.live, current)
	}
	was := current.Lease
	current.Lease = next.At(c.revision)
	if was.State == lease.StateEnded {
		l.s.failf("lease %s was written after it had ended", next.id)
	}
	l.checkStoredOnce(current, next.key)
	if c.repaired == next.id.Pool() {
		l.checkRebuilt(was, current)
		return current, false
	}
	if c.hasEvent(next.id, "") {
		current.lastEvent = c.revision
	} else if was.State != current.State {
		l.s.failf("lease %s became %s without an event", next.id, current.State)
	}
	if current.Claim != nil {
		l.checkClaim(c, was, current)
		current.claims = append(current.claims, *current.Claim)
	}
	l.checkFailed(c, was, current)
	l.checkAskedWhileFrozen(c, current)
	l.checkRun(c, was, current)
	l.checkStop(c, was, current)
	l.checkBinding(c, was, current)
	l.checkRunner(c, was, current)
	l.checkLaunch(c, was, current)
	current.runs = append(current.runs, current.Launched().Run)
	holding := current.State == lease.StateHeld && current.held == 0
	claims = was.Claim == nil && current.Claim != nil
	if claims && was.Binding == nil {
		c.unboundClaims = append(c.unboundClaims, current)
	}
	if claims || holding {
		l.checkOpen(c, current)
	}
	if holding {
		current.held = c.revision
		l.useUp(current)
		l.s.reachIf(l.format == record.Format1, GrantInFormat1)
		l.s.reachIf(current.format == record.Format2, GrantInFormat2)
		l.s.reachIf(current.format != l.format, GrantAcrossUpgrade)
	}
	if current.State != was.State && current.takenFromHolder() {
		current.silences = append(current.silences, silence{c.revision, l.s.now})
		if l.s.now < current.promised {
			l.s.failf("lease %s was timed out, though its holder may count on it until %s", next.id, current.promised)
		}
	}
	if current.State == lease.StateEnded {
		l.end(c, current)
	}
	return current, claims
}

// checkClaim checks that a generation of a slot goes to one lease, and that a claim changes only when its lease
// is recovered. A fence is the revision of its claim, so it rises for as long as revisions do.
func (l *ledger) checkClaim(c *change, was record.Lease, now *life) {
	claim, slot := *now.Claim, slotID{now.id.Pool(), now.Claim.Slot}
	want := claim
	if was.Claim != nil {
		want = *was.Claim
	}
	if was.Claim == nil || was.HolderHash != now.HolderHash {
		want.Fence = lease.Fence(c.revision)
	}
	if claim != want {
		l.s.failf("lease %s has the claim %+v, and should have %+v", now.id, claim, want)
	}
	if l.granted[slot] == nil {
		l.granted[slot] = map[lease.Generation]lease.ID{}
	}
	other, taken := l.granted[slot][claim.Generation]
	if taken && other != now.id {
		l.s.failf("generation %d of %s went to lease %s and to lease %s", claim.Generation, slot.key(), other, now.id)
	}
	l.granted[slot][claim.Generation] = now.id
}

// hasEvent reports whether the commit has an event about a lease, of any kind if none is given.
func (c *change) hasEvent(id lease.ID, kind lease.EventKind) bool {
	return slices.ContainsFunc(c.events, func(e lease.Event) bool { return e.Lease == id && (kind == "" || e.Kind == kind) })
}

func (l *ledger) checkOpen(c *change, admitted *life) {
	pool := admitted.id.Pool()
	if l.frozen(pool) || l.closedAt(pool, c.revision-1) || l.closedAt(keys.All, c.revision-1) {
		l.s.failf("lease %s was admitted to a frozen pool", admitted.id)
	}
	l.s.checkMayAdmit(c.commit, pool)
}

func (l *ledger) useUp(held *life) {
	pool := held.id.Pool()
	for _, used := range []usedUp{{pool, held.Tenant, held.PlanName(), ""}, {pool, held.Tenant, "", held.Job}} {
		earlier, again := l.used[used]
		if again && !l.forgotten(earlier) {
			l.s.failf("lease %s was granted, and is a replay of %s", held.id, earlier)
		}
		l.used[used] = held.id
	}
}

func (l *ledger) end(c *change, ended *life) {
	ended.ended, l.retained = c.revision, append(l.retained, ended)
	l.live = slices.DeleteFunc(l.live, func(other *life) bool { return other == ended })
	hasEvidence := ended.Evidence != nil && ended.Receipt != ""
	proven := hasEvidence || c.hasEvent(ended.id, lease.EventAttested)
	if ended.Reopen == lease.ReopenProof && ended.held != 0 && !proven {
		l.s.failf("the proof slot of lease %s reopened without evidence", ended.id)
	}
}

func (l *ledger) applySlot(c *change, id slotID, next record.Slot) {
	was, key := l.slots[id], id.key()
	l.slots[id] = next
	l.checkDevice(c, id, was, next)
	if c.repaired == id.pool {
		delete(l.edited, key)
		return
	}
	if l.edited[key] {
		l.s.failf("%s was written by hand, and a replica wrote over it", key)
	}
	want := was.Generation
	if was.Holder != nil && (next.Holder == nil || next.Holder.ID != was.Holder.ID) {
		want++
	}
	if next.Generation != want {
		l.s.failf("%s went from generation %d to %d", key, was.Generation, next.Generation)
	}
	// In format 1 a slot is written only to claim it. In format 2 its lease has been checked already.
	if next.Holder == nil || next.Holder.State != "" {
		return
	}
	holder := l.lives[next.Holder.ID]
	if holder == nil || holder.Claim == nil || holder.Claim.Fence != lease.Fence(c.revision) {
		l.s.failf("%s was claimed at revision %d, which is not the fence of lease %s", key, c.revision, next.Holder.ID)
	}
}

func (l *ledger) checkLimits(admitted *life) {
	switch pool := admitted.id.Pool(); {
	case l.taken(pool) > l.size(pool):
		l.s.failf("lease %s makes %d slots taken in a pool of %d", admitted.id, l.taken(pool), l.size(pool))
	case len(l.over(admitted, 0, holds)) > 0:
		l.s.failf("lease %s was admitted over a quota", admitted.id)
	case pool == placedPool && l.room(admitted.Worker) < 0:
		l.s.failf("lease %s was admitted over the capacity of worker %q", admitted.id, admitted.Worker)
	}
}

// checkAgreement checks that each closed slot belongs to one lease, and that each lease with a claim has its slot.
func (l *ledger) checkAgreement() {
	closed := 0
	for _, slot := range l.slots {
		if slot.Holder != nil {
			closed++
		}
	}
	for _, holder := range l.live {
		if !holds(holder) {
			continue
		}
		closed--
		slot := l.slots[slotID{holder.id.Pool(), holder.Claim.Slot}]
		if slot.Holder == nil || slot.Holder.ID != holder.id || slot.Generation != holder.Claim.Generation {
			l.s.failf("slot %d was taken from lease %s, which still has it", holder.Claim.Slot, holder.id)
		}
	}
	if closed != 0 {
		l.s.failf("a slot is closed that no lease has")
	}
}

func (l *ledger) checkFreezeAllowed(pool lease.PoolName, reason freeze.Reason) {
	if reason != freeze.AcquireAmbiguous && reason != freeze.ReplacementAmbiguous {
		if !l.allowedFreezes[allowedFreeze{pool, reason}] {
			l.s.failf("needless freeze: pool %q froze with %s", pool, reason)
		}
		return
	}
	var status freeze.Status
	l.s.must("the freeze key", json.Unmarshal(l.s.memory.Entry(keys.Freeze(pool)).Value, &status))
	lied := func(cause freeze.Cause) bool {
		return l.liedAbout[record.CommitID(strings.TrimPrefix(cause.Subject, "commit-"))]
	}
	unsettled := l.hadLongOutage && needsProof(pool)
	if !unsettled && !slices.ContainsFunc(status.Causes, lied) {
		l.s.failf("needless freeze: pool %q froze with %s, though no proof slot was in doubt and no readback lied", pool, reason)
	}
}

func (l *ledger) checkDeletion(c *change, deleted keys.Key) {
	// An apply deletes the parts of other configs.
	if strings.HasPrefix(string(deleted), string(keys.ConfigParts)) || l.removeOnRequest(deleted) {
		return
	}
	switch key := keys.Parse(deleted); key.Kind {
	case keys.KindEvents, keys.KindEnded, keys.KindReplay, keys.KindAttempt, keys.KindCarried, keys.KindRun, keys.KindWorker, keys.KindSlot:
		l.checkSwept(c, deleted)
	case keys.KindLease:
		c.moved = append(c.moved, lease.ID(key.Name))
	case keys.KindFreeze:
		// That is how a replica freezes a full store. The next to see it records it as made by hand.
		if l.closedAt(key.Pool, c.revision-1) {
			l.s.failf("the freeze key of %q was deleted with its causes, when it was frozen already", key.Pool)
		}
		l.allowFreeze(key.Pool, freeze.Operator)
	default:
		l.s.failf("a replica deleted %+v", key)
	}
}
