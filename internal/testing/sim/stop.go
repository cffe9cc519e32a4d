package sim

import (
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// stopHistory is what has become of a lease's stop notices.
type stopHistory struct {
	// graceUntil is the earliest time at which a notice lets the grace end. It means nothing before the first.
	graceUntil time.Duration
	// graceOver is the revision that ended the grace, or 0.
	graceOver int64
}

// revoke is an admin who revokes leases all through the fault phase, one at a time or a whole pool's.
func (c *client) revoke() {
	for c.sleep(c.between(0, 600*time.Millisecond)); c.injecting; c.sleep(c.between(0, 600*time.Millisecond)) {
		if len(c.ledger.live) == 0 {
			continue
		}
		chosen := pick(c.scheduler, c.ledger.live).id
		grace := pick(c.scheduler, []time.Duration{0, ttl / 10, ttl / 2, 3 * ttl / 2})
		notice := record.Stop{Reason: lease.ReasonRevoked, Note: fmt.Sprint("note ", c.serial()), Grace: lease.Duration(grace)}
		if !c.oneIn(4) {
			_, _ = c.send(state.Revoke{Target: state.Target{ID: chosen}, Notice: notice})
			continue
		}
		many := &state.RevokeMany{PoolName: chosen.Pool(), Notice: notice}
		for _, other := range c.ledger.live {
			if other.id.Pool() == many.PoolName {
				many.IDs = append(many.IDs, other.id)
			}
		}
		_, _ = c.send(many)
	}
}

// ignoreNotice is a client of the first release, which renews for as long as it is let. If no replica ever ended
// the grace, it would never finish.
func (c *client) ignoreNotice(holder state.Holder) {
	for {
		c.sleep(c.between(0, ttl/3))
		if _, err := c.send(state.Renew{Holder: holder}); err != nil {
			return
		}
	}
}

// checkStop checks that a notice comes with its event, is never lost or put off, and that its grace is not cut short.
func (l *ledger) checkStop(c *change, was record.Lease, now *life) {
	if was.Stop == nil && now.Stop == nil {
		return
	}
	putOff := was.Stop != nil && now.Stop != nil && now.Stop.Grace > was.Stop.Grace && !revokedBeforeRemoval(was, now)
	switch {
	case l.format == record.Format1:
		l.s.failf("lease %s has a stop notice in a store of format 1", now.id)
	case now.Stop == nil, putOff:
		l.s.failf("the stop notice of lease %s was lost or put off", now.id)
	case c.hasEvent(now.id, lease.EventStopping):
		l.noteNotice(c, was, now)
	case was.Stop == nil && !c.hasEvent(now.id, lease.EventWithdrawn):
		l.s.failf("lease %s got a stop notice without an event", now.id)
	}
	if c.hasEvent(now.id, lease.EventGraceEnded) && l.s.now < now.graceUntil {
		l.s.failf("the grace of lease %s was ended, though it runs until %s", now.id, now.graceUntil)
	}
	if now.PastGrace() && now.graceOver == 0 {
		now.graceOver = c.revision
	}
	l.s.reachIf(was.Stop != nil && was.HolderHash != now.HolderHash, StoppedLeaseRecovered)
	l.s.reachIf(now.graceOver != 0 && now.held != 0 && now.Reason == lease.ReasonExpired, StoppedHolderExpired)
}

// revokedBeforeRemoval reports whether a revocation has replaced a runner's notice that waited for its CI system. That notice
// had no deadline, so any grace is sooner.
func revokedBeforeRemoval(was record.Lease, now *life) bool {
	return was.AwaitsRemoval() && now.Stop.Reason == lease.ReasonRevoked
}

// noteNotice takes in a commit that gives a holder a notice. If it also ends a grace, that was an earlier notice's.
func (l *ledger) noteNotice(c *change, was record.Lease, now *life) {
	until := l.s.now + now.Stop.Grace.Std()
	if was.Stop == nil || revokedBeforeRemoval(was, now) || (until < now.graceUntil && !c.hasEvent(now.id, lease.EventGraceEnded)) {
		now.graceUntil = until
	}
	l.s.reachIf(was.Stop != nil, GraceShortened)
	l.s.reachIf(l.frozen(now.id.Pool()), StopInFrozenPool)
	l.s.reachIf(now.format == record.Format1, StopAcrossUpgrade)
}

// takenFromHolder reports whether a lease was timed out, or lost its slot in any other way than by its holder's or
// an operator's word. Neither may happen while the holder may count on the lease.
func (l *life) takenFromHolder() bool {
	givenUp := l.Reason == lease.ReasonReleased || l.Reason == lease.ReasonRetired || l.Reason == lease.ReasonAttested
	retiredBySaga := l.Provisioned && l.Evidence != nil
	lostItsSlot := l.State == lease.StateEnded && l.held != 0 && !givenUp && !retiredBySaga
	return l.State == lease.StateLapsed || l.Reason == lease.ReasonExpired || lostItsSlot
}

func (r *replica) judgeRevoke(q *request, info *lease.Info) {
	life := r.ledger.lives[info.ID]
	if info.State == lease.StateEnded {
		r.judgeLease(q, info)
	}
	// A repair rebuilds a lease from what its events say, which is without the notice.
	if info.Stop == nil || (life.Stop == nil && !r.ledger.slotWasEdited) {
		r.failf("the revocation of lease %s was acknowledged, and is not stored", info.ID)
	}
}

func (r *replica) judgeRevokeMany(command *state.RevokeMany, progress *state.Revoked) {
	if progress.Done == 0 {
		r.failf("a revocation in pool %s got nowhere", command.PoolName)
	}
	for _, id := range command.IDs[:progress.Done] {
		life := r.ledger.lives[id]
		beingRetired := life.Provisioned && life.Launched().SagaRule().OnCancel == record.CancelTooLate
		canBeStopped := life.ended == 0 && life.State != lease.StateFailed && !beingRetired && !r.ledger.slotWasEdited
		if canBeStopped && life.Stop == nil {
			r.failf("lease %s was acknowledged as dealt with, and has no stop notice", id)
		}
	}
}

// judgeRenewalInGrace checks that no renewal or resent ask succeeds after the grace. Recovering is neither.
func (r *replica) judgeRenewalInGrace(q *request, life *life) {
	_, recovers := q.Command.(state.Recover)
	if !recovers && life.graceOver != 0 && life.graceOver < q.Result.Revision {
		r.failf("lease %s was renewed after its grace", life.id)
	}
	r.reachIf(!recovers && life.InGrace(), RenewedInGrace)
}
