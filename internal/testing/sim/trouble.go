package sim

import (
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file is the simulation's part for on_failure: quarantine and when_frozen: queue.

// drawTroubleSettings draws each pool's on_failure and when_frozen, unless the store's format cannot hold them.
func (s *schedule) drawTroubleSettings(pools []config.Pool) {
	if s.ledger.format == record.Format1 {
		return
	}
	for i := range pools {
		pools[i].OnFailure = pick(s.scheduler, []config.OnFailure{config.FreezeOnFailure, config.QuarantineOnFailure})
		pools[i].WhenFrozen = pick(s.scheduler, []config.WhenFrozen{config.RejectWhenFrozen, config.QueueWhenFrozen})
	}
}

func (s *schedule) redrawTroubleSettings() {
	if s.ledger.format == record.Format1 || s.memory.Full {
		return
	}
	next := s.config
	next.Pools = slices.Clone(next.Pools)
	s.drawTroubleSettings(next.Pools)
	s.configure(next)
}

func (l *ledger) quarantines(pool lease.PoolName) bool {
	configured, _ := l.s.config.Pool(pool)
	return configured.OnFailure == config.QuarantineOnFailure
}

func (l *ledger) queuesWhenFrozen(pool lease.PoolName) bool {
	configured, _ := l.s.config.Pool(pool)
	return configured.WhenFrozen == config.QueueWhenFrozen
}

// endsInFailure draws whether a holder reports a failure instead of giving its slot back. Few holders have a stop notice
// or have lived through the upgrade, so those may do it in any schedule. So may those of a pool that quarantines.
func (c *client) endsInFailure(info lease.Info) bool {
	seldomMet := info.Stop != nil || c.ledger.lives[info.ID].format < c.ledger.format
	unprompted := (seldomMet && c.oneIn(4)) || (c.ledger.quarantines(info.Pool) && c.oneIn(6))
	return c.strikes(AskedFreeze, 4) || (unprompted && c.injecting)
}

// reportFailure reports that a holder cannot account for its worker. It may then report that again, or try to give
// the slot back after all. An operator often changes the settings just before a report, or that would seldom be met.
func (c *client) reportFailure(info lease.Info, holder state.Holder) {
	c.ledger.allowFreeze(info.Pool, freeze.LifecycleFailure)
	for again := true; again; again = c.oneIn(2) {
		if c.oneIn(2) {
			c.redrawTroubleSettings()
		}
		_, err := c.send(&state.Fail{Holder: holder, Reason: freeze.LifecycleFailure})
		if err != nil {
			return
		}
		c.sleep(c.between(0, ttl/4))
	}
	if c.oneIn(2) {
		_ = c.giveBack(info, holder)
	}
}

// clearQuarantined has an operator vouch for the workers of a pool's quarantined leases.
func (s *schedule) clearQuarantined(pool lease.PoolName) {
	found := slices.ContainsFunc(s.ledger.live, func(l *life) bool { return l.id.Pool() == pool && l.QuarantinedFor != "" })
	if found && !s.ledger.drifted(pool) {
		s.must("clearing quarantined leases", s.operator().attestFailed(pool, lease.ReasonQuarantined))
	}
}

// noteReports marks the leases whose holders' reports a commit stores without a freeze.
func (l *ledger) noteReports(c *change) {
	for _, event := range c.events {
		cameTooLate := event.Kind == lease.EventProgress && event.Reason == lease.Reason(freeze.LifecycleFailure)
		if event.Kind != lease.EventQuarantined && !cameTooLate {
			continue
		}
		if !l.quarantines(event.Pool) {
			l.s.failf("missed freeze: pool %s does not quarantine, and stayed open when lease %s failed", event.Pool, event.Lease)
		}
		l.lives[event.Lease].reportStored = true
	}
}

// checkFailed checks what becomes of a failed lease. Unless the saga finds its worker again, it only ever ends, and
// on its holder's word it never does.
func (l *ledger) checkFailed(c *change, was record.Lease, now *life) {
	l.s.reachIf(now.QuarantinedFor != "" && now.format == record.Format1, QuarantineOfFormat1)
	l.s.reachIf(now.QuarantinedFor != "" && now.Stop != nil, QuarantineInGrace)
	if was.State != lease.StateFailed {
		return
	}
	wasQuarantined, attested := was.QuarantinedFor != "", c.hasEvent(now.id, lease.EventAttested)
	retired := wasQuarantined && c.hasEvent(now.id, lease.EventRetired)
	sagaResumed := wasQuarantined && now.Provisioned && c.hasEvent(now.id, lease.EventResumed)
	switch {
	case now.State != lease.StateFailed && !attested && !retired && !sagaResumed:
		l.s.failf("lease %s had failed, and became %s on nobody's proof", now.id, now.State)
	case now.QuarantinedFor != "" && !wasQuarantined:
		l.s.failf("lease %s had frozen its pool, and became only quarantined", now.id)
	}
	l.s.reachIf(retired, QuarantineRetired)
	l.s.reachIf(wasQuarantined && attested && !l.frozen(now.id.Pool()), QuarantineCleared)
	l.s.reachIf(wasQuarantined && now.State == lease.StateFailed && now.QuarantinedFor == "", QuarantineEscalated)
}

// checkFailuresContained checks that a holder's report does not freeze a pool that quarantines, and that only
// quarantined leases are failed in a pool which is open.
func (l *ledger) checkFailuresContained(c *change) {
	for _, event := range c.events {
		frozeOnReport := event.Kind == lease.EventFrozen && event.Reason == lease.Reason(freeze.LifecycleFailure)
		countInDoubt := l.closedAt(event.Pool, c.revision-1) || l.drifted(event.Pool)
		if frozeOnReport && l.quarantines(event.Pool) && !countInDoubt {
			l.s.failf("needless freeze: pool %s quarantines, and froze on a holder's report", event.Pool)
		}
	}
	for _, failed := range l.live {
		pool := failed.id.Pool()
		if failed.State != lease.StateFailed || l.closed(pool) {
			continue
		}
		if failed.QuarantinedFor == "" {
			l.s.failf("missed freeze: pool %s is open, and its lease %s has failed", pool, failed.id)
		}
		l.s.reachIf(l.closedAt(pool, c.revision-1), UnfrozenAroundQuarantine)
	}
}

// checkAskedWhileFrozen checks that a frozen pool takes a new lease only if it is set to.
func (l *ledger) checkAskedWhileFrozen(c *change, current *life) {
	pool := current.id.Pool()
	if current.born == c.revision && l.frozen(pool) {
		current.askedWhileFrozen = true
		if !l.queuesWhenFrozen(pool) {
			l.s.failf("lease %s was queued in a frozen pool that rejects", current.id)
		}
	}
	l.s.reachIf(current.askedWhileFrozen && current.State == lease.StateHeld, GrantAfterWaitingOutFreeze)
	l.s.reachIf(current.askedWhileFrozen && current.held == 0 && current.Reason == lease.ReasonRevoked, RevokedWaitingOutFreeze)
}

// judgeQuarantine checks the answer to a report which says that the lease is quarantined.
func (r *replica) judgeQuarantine(q *request) {
	life := r.ledger.lives[q.Result.Lease.ID]
	if !life.reportStored || (!q.Result.Repeated && !r.confirmed(life, q.Result.Revision)) {
		r.failf("the quarantine of lease %s was acknowledged before it was stored and read back", life.id)
	}
}
