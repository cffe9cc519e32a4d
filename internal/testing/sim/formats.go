package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/upgrade"
	"github.com/leasehold-dev/leasehold/lease"
)

// formats is the format that a schedule's store starts in, and the one that it ends in.
type formats struct{ first, last record.Format }

func (s *schedule) drawFormats() formats {
	return pick(s.scheduler, []formats{{record.Format1, record.Format1}, {record.Format2, record.Format2}, {record.Format1, record.Format2}})
}

// installIn calls install, which stores the first config, so that the store has a given format. put writes a key directly.
func installIn(format record.Format, put func(keys.Key, []byte), install func()) {
	if format != record.Newest {
		// A store without a config takes its format from its heads.
		put(keys.Head("older"), record.Encode(&record.Head{Format: format}))
		defer put(keys.Head("older"), nil)
	}
	install()
}

// upgrade raises the store's format at some moment of the fault phase. It sends the command until that is
// acknowledged, through any replica, so the command meets the same faults as all others.
func (c *client) upgrade() {
	c.sleep(c.between(0, faultPhase))
	for {
		_, err := c.send(upgrade.Command{By: operatorName})
		if err == nil {
			return
		}
		c.sleep(100 * time.Millisecond)
	}
}

func (r *replica) judgeUpgrade(q *request) {
	if q.Err == nil && r.ledger.format != record.Format2 {
		r.failf("an upgrade was acknowledged, and is not stored")
	}
	r.reachIf(q.Result.Repeated, UpgradeRepeated)
}

// applyFormat takes the format from a new version key. Only an upgrade may change it, and the rest of that commit is
// still in the old format.
func (l *ledger) applyFormat(c *change) {
	was, next := l.format, c.format
	if next == 0 || next == was {
		return
	}
	l.format = next
	if next < was || !c.hasEvent("", lease.EventUpgraded) {
		l.s.failf("the store went from format %d to %d, which was no upgrade", was, next)
	}
	s := l.s
	s.reachIf(len(l.in(lease.StateHeld)) > 0 && len(l.in(lease.StateQueued)) > 0, UpgradeUnderLoad)
	for _, r := range s.replicas {
		s.reachIf(len(r.pending) > 0 && r.mirror.Revision() < c.revision-1, UpgradeBesideStaleReplica)
		s.reachIf(slices.ContainsFunc(r.pending, isSweep), UpgradeDuringSweep)
	}
}

func isSweep(q *request) bool {
	_, sweeps := q.Command.(*state.Sweep)
	return sweeps
}

// homeOf returns the one key that may hold a lease as it now stands. A lease keeps the format that it was asked for in.
func homeOf(l *life) keys.Key {
	prefix := keys.Pool(l.id.Pool())
	switch {
	case l.format == record.Format2 && l.State == lease.StateEnded && l.usedUp():
		return prefix + keys.Key(fmt.Sprintf("attempts/%s#%d/%s/%s", l.Job, l.Attempt, l.Tenant, l.Workspace))
	case l.format == record.Format2 && l.State == lease.StateEnded:
		return prefix + keys.Key(fmt.Sprintf("ended/jobs/%s#%d/%s/%s/%s", l.Job, l.Attempt, l.Tenant, l.Workspace, l.id))
	case l.State == lease.StateEnded:
		return prefix + "ended/" + keys.Key(l.id)
	case l.format == record.Format2 && holds(l):
		return prefix + keys.Key(fmt.Sprint("slots/", l.Claim.Slot))
	default:
		return prefix + "leases/" + keys.Key(l.id)
	}
}

// checkStoredOnce checks that a lease which a commit wrote is in the key where it belongs, and left no live copy behind.
func (l *ledger) checkStoredOnce(written *life, in keys.Key) {
	if in != homeOf(written) {
		l.s.failf("lease %s of format %d is %s, and was stored in %s", written.id, written.format, written.State, in)
	}
	own := keys.Lease(written.id.Pool(), written.id)
	if in != own && l.s.memory.Entry(own).Exists() {
		l.s.failf("lease %s moved to %s, and kept its own key", written.id, in)
	}
}

// checkHead checks a head's format, and that it keeps asks looking for format 1's replay records while one may refuse them.
func (l *ledger) checkHead(c *change, pool lease.PoolName) {
	was, head := l.heads[pool], c.heads[pool]
	if head.Format != l.format {
		l.s.failf("pool %q has a head of format %d in a store of format %d", pool, head.Format, l.format)
	}
	if head.Format == record.Format1 || head.Format1Until != 0 {
		return
	}
	at := slices.IndexFunc(l.retained, func(ended *life) bool {
		return ended.id.Pool() == pool && ended.format == record.Format1 && ended.held != 0
	})
	if at >= 0 {
		l.s.failf("pool %s has no format1_until, though lease %s of format 1 ended within the retention window", pool, l.retained[at].id)
	}
	l.s.reachIf(was.Format1Until != 0, Format1Forgotten)
}
