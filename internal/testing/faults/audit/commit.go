package audit

import (
	"maps"
	"slices"
)

// moves lists the states that a lease can be in one revision later. A revision may hold several steps.
var moves = map[string][]string{
	"":      {queued, held},
	queued:  {queued, offered, held, ended},
	offered: {queued, offered, held, failed, ended},
	held:    {held, lapsed, failed, ended},
	lapsed:  {held, lapsed, failed, ended},
	failed:  {held, failed, ended},
}

func (l *Ledger) moveGate(c *commit) {
	stamp := func(into *int64, written, deleted bool) {
		if deleted {
			*into = 0
		} else if written {
			*into = l.revision
		}
	}
	stamp(&c.freeze, c.froze, c.freezeDeleted)
	stamp(&c.permit, c.permitted, c.permitDeleted)
}

func (l *Ledger) commit(c *commit) {
	live := len(c.putSlots) + len(c.putLeases) + len(c.deletedLeases) + len(c.putWorkers) + len(c.putRuns) + len(c.sequences)
	l.check(c.head || live == 0, Format, "pool %q changed without its head", c.name)
	for _, id := range c.deletedLeases {
		_, recorded := c.putEnded[id]
		l.check(recorded || c.putLeases[id].folder == inSlots, Ownership, "lease %s vanished without an ending", id)
	}
	l.forgetReplays(c)
	for _, n := range slices.Sorted(maps.Keys(c.putSlots)) {
		l.moveSlot(c, n)
	}
	for _, id := range slices.Sorted(maps.Keys(c.putEnded)) {
		_, live := c.putLeases[id]
		l.check(c.putEnded[id].State == ended && !live, Ownership, "lease %s is both live and ended", id)
		l.moveLease(c, id, c.putEnded[id])
	}
	for _, id := range slices.Sorted(maps.Keys(c.putLeases)) {
		l.moveLease(c, id, c.putLeases[id])
	}
	l.checkPairs(c)
	l.checkEvents(c)
	l.checkRuns(c)
	l.checkSweep(c)
	l.checkCarried(c)
	if c.freezeDeleted {
		c.deletedAt = l.revision
	} else if c.froze {
		c.deletedAt = 0
	}
}

func (l *Ledger) moveSlot(c *commit, n int) {
	old, next := c.slots[n], c.putSlots[n]
	from, to := old.Holder.Lease, next.Holder.Lease
	next.claimedAt = l.revision
	// Format 1 writes a slot only to claim or reopen it. Format 2 does for every change to its holder.
	sameClaim := next.Holder.State != "" && from == to && old.Holder.Secret == next.Holder.Secret
	if sameClaim {
		next.claimedAt = old.claimedAt
	}
	c.slots[n] = next
	l.check((next.State == "open") == (to == ""), Format, "slot %s/%d is %q with holder %q", c.name, n, next.State, to)
	generation := old.Generation
	if from != "" && from != to {
		generation++
		_, over := c.putEnded[from]
		l.check(over || c.putLeases[from].State == queued, Ownership, "slot %s/%d was taken from lease %s, which goes on", c.name, n, from)
		l.checkEvidence(c, from, old, next)
	}
	l.check(next.Generation == generation, Generations, "slot %s/%d went from generation %d to %d, and from holder %q to %q",
		c.name, n, old.Generation, next.Generation, from, to)
	if to != "" {
		_, written := c.putLeases[to]
		l.check(written, Ownership, "slot %s/%d was claimed for lease %s, which was not written", c.name, n, to)
	}
}

func (l *Ledger) moveLease(c *commit, id string, next leaseValue) {
	old, facts := c.leases[id], l.facts[id]
	if facts == nil {
		facts = &LeaseFacts{Pool: c.name, Job: next.Job, Attempt: next.Attempt, Format: l.format}
		l.facts[id] = facts
		if facts.Format >= 2 {
			c.arrivals[c.lastEvents+1] = append(c.arrivals[c.lastEvents+1], id)
		}
	}
	l.check(slices.Contains(moves[facts.State], next.State), Ownership, "lease %s went from %q to %q", id, facts.State, next.State)
	resumes := facts.State == failed && next.State == held
	l.check(!resumes || old.Provisioned && old.QuarantinedFor != "", Ownership, "lease %s had failed, and is held again", id)
	if next.State != facts.State {
		reportsMove := func(e event) bool { return e.Lease == id && (e.State == next.State || e.Kind == "offer_returned") }
		l.check(c.has(reportsMove), Events, "lease %s became %s without an event", id, next.State)
	}
	if old.Claim == nil && next.Claim != nil && next.State != ended {
		c.claims = append(c.claims, next)
		l.checkAdmits(c, id, "claimed a slot")
	}
	if old.State == "" && next.State == queued {
		c.waiters = append(c.waiters, next)
	}
	if next.Launch.Run != "" && next.Launch.Run != old.Launch.Run {
		l.checkAdmits(c, id, "named a run")
		l.check(c.has(func(e event) bool { return e.Lease == id }), Events, "lease %s named a run without an event", id)
	}
	admitted := c.has(func(e event) bool { return e.Lease == id && e.Kind == "admitted" })
	firstHeld := facts.HeldAt == 0 && (next.State == held || next.State == lapsed)
	if admitted || firstHeld {
		l.admit(c, id, facts, next)
	}
	l.checkLayout(c, id, facts, old, next)
	l.noteTrouble(facts, next)
	facts.State = next.State
	if next.State == ended {
		l.noteEnding(c, id, facts, old, next)
		delete(c.leases, id)
		l.check(old.Claim == nil || c.slots[old.Claim.Slot].Holder.Lease != id, Ownership, "lease %s ended and kept its slot", id)
		return
	}
	c.leases[id] = next
	l.checkFence(c, id, facts, old, next)
}

// admit records that a lease has become a holder, which is the moment from which its worker may exist.
func (l *Ledger) admit(c *commit, id string, facts *LeaseFacts, v leaseValue) {
	if !l.check(facts.HeldAt == 0 && v.Claim != nil, Ownership, "lease %s was admitted twice, or without a slot", id) {
		return
	}
	facts.HeldAt, facts.Slot, facts.Generation = l.revision, v.Claim.Slot, v.Claim.Generation
	facts.Worker, facts.Members, facts.Joint = v.Worker, len(v.Members), len(v.Members) > 0 || v.MemberOf != ""
	facts.Tenant, facts.HeldFrom = v.Tenant, c.at
	l.grantsBy[c.by]++
	l.useIf(facts.Members > 0, JointClaimAdmitted)
	facts.Fences = []int64{v.Claim.Fence}
	if v.Claim.Fence == 0 {
		facts.Fences[0] = l.revision
	}
	l.checkAdmits(c, id, "was admitted")
	for _, key := range v.replayNames() {
		l.check(c.used[key] == "", Replays, "lease %s was admitted for %q, which lease %s has used up", id, key, c.used[key])
		// Format 2 writes the record when the lease ends.
		l.check(c.putReplays[key] || facts.Format >= 2, Replays, "lease %s was admitted without a replay record for %q", id, key)
		c.used[key] = id
	}
}

// forgetReplays lets retention free a name, once its lease is over. The same commit may admit a new lease under that
// name, and then writes the record that its sweep would have deleted.
func (l *Ledger) forgetReplays(c *commit) {
	for _, key := range slices.Sorted(maps.Keys(c.putReplays)) {
		if !c.putReplays[key] || slices.Contains(c.sweptLeases, c.used[key]) {
			_, live := c.leases[c.used[key]]
			l.check(!live, Replays, "the replay record %q was deleted while lease %s is live", key, c.used[key])
			facts := l.facts[c.used[key]]
			if facts != nil {
				facts.ForgottenAt = l.revision
			}
			delete(c.used, key)
			l.swept.Replays++
		}
	}
}

// checkFence checks that a lease's fence is the revision of its slot's claim. A stored fence of 0 stands for the
// revision of the write.
func (l *Ledger) checkFence(c *commit, id string, facts *LeaseFacts, old, next leaseValue) {
	if next.Claim == nil {
		return
	}
	fence, claimed := next.Claim.Fence, c.slots[next.Claim.Slot].claimedAt
	if fence == 0 {
		fence = l.revision
	}
	l.check(fence == claimed, Fences, "lease %s has fence %d, and its slot was claimed at %d", id, fence, claimed)
	if old.Claim != nil && old.Secret != next.Secret {
		l.check(fence == l.revision, Fences, "lease %s changed hands and kept fence %d", id, fence)
		l.check(c.has(func(e event) bool { return e.Lease == id && e.Kind == "recovered" }), Events, "lease %s changed hands without an event", id)
	}
	if facts.HeldAt != 0 && !slices.Contains(facts.Fences, fence) {
		facts.Fences = append(facts.Fences, fence)
	}
}

func (l *Ledger) checkAdmits(c *commit, id, did string) {
	froze := slices.IndexFunc(c.events, func(e event) bool { return e.Kind == "frozen" })
	first := slices.IndexFunc(c.events, func(e event) bool { return e.Lease == id })
	beforeFreeze := c.wasOpen && (froze < 0 || first < froze)
	l.check(l.admits(c.name) || beforeFreeze, Frozen, "lease %s %s in a frozen pool", id, did)
}

// checkPairs looks at the leases that were written. Those that lost a slot were seen by moveSlot.
func (l *Ledger) checkPairs(c *commit) {
	for _, id := range slices.Sorted(maps.Keys(c.putLeases)) {
		v := c.putLeases[id]
		if !l.check((v.Claim == nil) == (v.State == queued), Ownership, "lease %s is %s, and its claim disagrees", id, v.State) || v.Claim == nil {
			continue
		}
		s := c.slots[v.Claim.Slot]
		l.check(s.Holder.Lease == id, Ownership, "lease %s claims slot %d, whose holder is %q", id, v.Claim.Slot, s.Holder.Lease)
		l.check(s.Generation == v.Claim.Generation, Generations, "lease %s has generation %d, and its slot %d", id, v.Claim.Generation, s.Generation)
	}
	for _, n := range slices.Sorted(maps.Keys(c.putSlots)) {
		id := c.putSlots[n].Holder.Lease
		if id != "" {
			claim := c.leases[id].Claim
			l.check(claim != nil && claim.Slot == n, Ownership, "slot %s/%d is held by lease %s, which does not claim it", c.name, n, id)
		}
	}
}

func (c *commit) has(match func(event) bool) bool { return slices.ContainsFunc(c.events, match) }

func (c *commit) hasKind(kinds ...string) bool {
	return c.has(func(e event) bool { return slices.Contains(kinds, e.Kind) })
}

func (l *Ledger) checkEvents(c *commit) {
	for _, n := range c.sequences {
		l.check(n == c.lastEvents+1, Events, "pool %q wrote events number %d after number %d", c.name, n, c.lastEvents)
		c.lastEvents, c.endings[n] = n, slices.Collect(maps.Keys(c.putEnded))
	}
	for _, e := range c.events {
		l.events[e.Kind]++
		if e.Kind == "frozen" {
			l.freezes = append(l.freezes, Freeze{Revision: l.revision, Pool: c.name, Reason: e.Reason, Note: e.Note, DeletedAt: c.deletedAt})
			l.check(c.froze && !c.open(), Events, "pool %q has the event of a freeze, and no freeze", c.name)
		}
		_, live := c.putLeases[e.Lease]
		_, over := c.putEnded[e.Lease]
		l.check(e.State == "" || live || over, Events, "lease %s has the event %q, and no change", e.Lease, e.Kind)
	}
	l.check(!c.head || !c.froze || c.hasKind("frozen", "unfrozen", "config_applied"), Events, "the gate of pool %q moved without an event", c.name)
	switch {
	case l.nextFormat < l.format:
		// That is how a test gets a store of an older format. It is refused once there has been a lease.
	case c.configured && l.upgradedAt == l.revision:
		l.check(c.hasKind("upgraded"), Events, "the format changed without an event")
	default:
		l.check(!c.configured || c.hasKind("config_applied"), Events, "the config changed without an event")
	}
	for _, id := range slices.Sorted(maps.Keys(c.putWorkers)) {
		old, next := c.workers[id], c.putWorkers[id]
		if (old == nil) != (next == nil) {
			l.check(c.has(func(e event) bool { return e.Worker == id }), Events, "worker %s came or went without an event", id)
		}
		l.useIf(old != nil && next != nil && !old.Draining && next.Draining, WorkerDrained)
		c.workers[id] = next
	}
}
