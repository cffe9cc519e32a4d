package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A lease is stored in the format that the store had when it was asked for.
//
//	           format 1                              format 2
//	waiter     leases/ID                             leases/ID
//	holder     leases/ID, and replay/SCOPE/NAME      slots/N
//	ended      ended/ID                              attempts/NAME/SCOPE, or ended/jobs/NAME/SCOPE/ID if it was never held
//
// This file turns format 2's keys into the same changes as format 1's, so that one set of rules judges both.

// The folders that hold leases.
const (
	inLeases   = "leases"
	inEnded    = "ended"
	inJobs     = "ended/jobs"
	inSlots    = "slots"
	inAttempts = "attempts"
)

// addSlot takes a slot, and the lease in it. Of a lease of format 1 a slot has only a summary, which has no state.
func (c *commit) addSlot(n int, s slot) {
	c.putSlots[n] = s
	if s.Holder.State != "" {
		s.Holder.folder = inSlots
		c.putLeases[s.Holder.Lease] = s.Holder.leaseValue
	}
}

// addEnded takes a key under ended/, which ends with a lease's id.
func (l *Ledger) addEnded(c *commit, path string, change Change) {
	name, id := cutLast(path, "/")
	if change.Deleted {
		c.sweptLeases = append(c.sweptLeases, id)
		return
	}
	v := l.decodeLease(inEnded, change)
	if name != "" {
		v.folder = inJobs
		l.check(name == fmt.Sprintf("jobs/%s#%d/%s/%s", v.Job, v.Attempt, v.Tenant, v.Workspace), Format, "%s is not named after its lease's job", change.Key)
	}
	c.putEnded[id] = v
}

// addAttempt takes a key under attempts/. Each is a replay record, and that of a job attempt is the ended lease too.
func (l *Ledger) addAttempt(c *commit, path string, change Change) {
	rest, workspace := cutLast(path, "/")
	name, tenant := cutLast(rest, "/")
	c.putReplays[tenant+"/"+workspace+"/"+name] = !change.Deleted
	if change.Deleted {
		id, heldLease := c.attempts[path]
		if heldLease {
			c.sweptLeases = append(c.sweptLeases, id)
		}
		delete(c.attempts, path)
		return
	}
	v := decode[namedLease](l, change)
	if v.Reason == "" {
		return
	}
	job, number := cutLast(name, "#")
	attempt, err := strconv.Atoi(number)
	l.check(err == nil, Format, "%s names no job attempt", change.Key)
	v.State, v.Tenant, v.Workspace, v.Job, v.Attempt, v.folder = ended, tenant, workspace, job, attempt, inAttempts
	c.putEnded[v.Lease], c.attempts[path] = v.leaseValue, v.Lease
}

func cutLast(text, separator string) (before, after string) {
	at := strings.LastIndex(text, separator)
	return text[:max(at, 0)], text[at+1:]
}

// addEvents takes the events of a commit. Format 2 leaves out the commit's own actor, and the usual state of two kinds.
func (c *commit) addEvents(stored storedEvents) {
	c.at = stored.At
	for _, e := range stored.Events {
		if stored.Format >= 2 {
			e.By = cmp.Or(e.By, stored.By)
			e.State = cmp.Or(e.State, map[string]string{"admitted": held, "released": ended}[e.Kind])
		}
		if stored.Format >= 2 && e.Kind == "admitted" {
			e.Class, e.Workspace = cmp.Or(e.Class, "workflow_phase"), cmp.Or(e.Workspace, "local-workspace")
			c.admitted = append(c.admitted, admission{c.name, stored.By, e.names, cmp.Or(e.Units, 1), stored.At})
		}
		c.events = append(c.events, e)
	}
}

// checkLayout checks that a lease was written where its format keeps it, and that it left no live copy behind.
func (l *Ledger) checkLayout(c *commit, id string, facts *LeaseFacts, old, next leaseValue) {
	want := inLeases
	switch {
	case facts.Format >= 2 && next.State == ended && (facts.HeldAt != 0 || next.Reason == "attested"):
		want = inAttempts
	case facts.Format >= 2 && next.State == ended:
		want = inJobs
	case next.State == ended:
		want = inEnded
	case facts.Format >= 2 && next.Claim != nil:
		want = inSlots
	}
	l.check(next.folder == want, Format, "lease %s of format %d is %s, and is stored under %s/", id, facts.Format, next.State, next.folder)
	leavesOwnKey := old.folder == inLeases && next.folder != inLeases
	l.check(!leavesOwnKey || slices.Contains(c.deletedLeases, id), Ownership, "lease %s moved to %s/, and kept its own key", id, next.folder)
	if next.folder != inAttempts {
		return
	}
	for _, key := range old.replayNames() {
		l.check(c.putReplays[key], Replays, "lease %s ended without a replay record for %q", id, key)
	}
}

// checkCarried lets an event be carried over only by a sweep, for a lease of format 2 whose ending is not yet swept.
// It notes the leases for which none was.
func (l *Ledger) checkCarried(c *commit) {
	for _, id := range c.putCarried {
		facts := l.facts[id]
		needed := facts != nil && facts.Format >= 2 && facts.SweptAt == 0
		l.check(needed && (c.head || len(c.sweptEvents) > 0), Sweeps, "an event of lease %s was carried over needlessly, or outside a sweep", id)
		c.carried[id] = true
	}
	for _, id := range c.sweptCarried {
		l.check(slices.Contains(c.sweptLeases, id), Sweeps, "the carried event of lease %s was deleted before the lease", id)
		delete(c.carried, id)
	}
	for _, id := range c.sweptLeases {
		l.check(!c.carried[id], Sweeps, "lease %s was swept, and its carried event was left behind", id)
	}
	for _, n := range c.sweptEvents {
		for _, id := range c.arrivals[n] {
			if l.facts[id].SweptAt == 0 && !c.carried[id] {
				l.facts[id].UntracedAt = l.revision
			}
		}
		delete(c.arrivals, n)
	}
	l.swept.Carried += len(c.sweptCarried)
}
