package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file is the simulation's part for joint claims.

// drawHoldAfter may let waiters starve soon enough for the fault phase to meet their reservations.
func (s *schedule) drawHoldAfter(cfg *config.Config) {
	if s.ledger.format >= record.Format2 && s.oneIn(2) {
		cfg.HoldAfter = lease.Duration(ttl / 8)
	}
}

// jointWaitersIn counts a pool's waiters for which a slot may be kept.
func (l *ledger) jointWaitersIn(pool lease.PoolName) int {
	return l.units(func(other *life) bool { return other.id.Pool() == pool && other.Joint() && !holds(other) })
}

// drawMembers may have a request name some of the other pools, in any order.
func (c *client) drawMembers(request *lease.Request) {
	if c.ledger.format == record.Format1 || !c.oneIn(3) {
		return
	}
	pools := c.holderPools()
	for _, i := range c.Perm(len(pools)) {
		if pools[i].Name != request.Pool && (request.With == nil || c.oneIn(2)) {
			request.With = append(request.With, lease.Member{Pool: pools[i].Name})
		}
	}
}

// freezeUnderOffer may freeze one pool of a joint claim that is on offer. By chance that would seldom be met.
func (c *client) freezeUnderOffer(id lease.ID) {
	life := c.ledger.lives[id]
	if life.Joint() && life.State == lease.StateOffered && c.injecting && c.oneIn(2) {
		pool := pick(c.scheduler, c.ledger.claimOf(life)).id.Pool()
		c.ledger.allowFreeze(pool, freeze.Operator)
		_, _ = c.send(&state.Freeze{PoolName: pool, Cause: freeze.Cause{Reason: freeze.Operator, Note: fmt.Sprint("note ", c.serial())}})
	}
}

// lastJointJobs asks for two pools in both orders, if they could ever be had together. Both claims have to get through.
func (s *schedule) lastJointJobs() {
	tooSmall := s.ledger.size(proofPool) == 0 || s.ledger.size(releasePool) == 0
	for _, quota := range s.config.Quotas {
		tooSmall = tooSmall || (quota.Active != nil && *quota.Active < 2)
	}
	if s.ledger.format == record.Format1 || tooSmall {
		return
	}
	s.work(func(c *client) { c.plainJob(proofPool, lease.Member{Pool: releasePool}) })
	s.work(func(c *client) { c.plainJob(releasePool, lease.Member{Pool: proofPool}) })
}

// retireMembers retires the held members that need evidence.
func (c *client) retireMembers(info lease.Info, holder state.Holder) (err error) {
	for _, member := range info.MembersToRetire() {
		if !member.State.Waits() {
			holder.ID = member.ID
			err = cmp.Or(err, c.giveBack(member, holder))
		}
	}
	return err
}

// partsOf returns a request for each lease that an ask would make.
func partsOf(request lease.Request) []lease.Request {
	parts := []lease.Request{request}
	for _, m := range request.With {
		parts = append(parts, state.MemberRequest(request, m))
	}
	return parts
}

// claimOf returns all the leases of the joint claim that a lease was asked for in, or only that lease.
func (l *ledger) claimOf(of *life) []*life {
	first := l.lives[cmp.Or(of.MemberOf, of.id)]
	if first == nil {
		l.s.failf("member %s was stored without its first lease", of.id)
		return nil
	}
	claim := []*life{first}
	for _, m := range first.Members {
		if l.lives[m.ID] == nil {
			l.s.failf("lease %s was stored without its member %s", first.id, m.ID)
			return nil
		}
		claim = append(claim, l.lives[m.ID])
	}
	return claim
}

// checkJoint checks that the commit in which one lease of a claim is asked for, gets a slot or becomes held does that to all.
func (l *ledger) checkJoint(c *change) {
	for _, written := range c.leases {
		life := l.lives[written.id]
		if !life.Joint() || c.repaired != "" {
			continue
		}
		offered, returned := c.hasEvent(life.id, lease.EventOffered), c.hasEvent(life.id, lease.EventOfferReturned)
		for _, other := range l.claimOf(life) {
			switch {
			case other.born != life.born || other.held != life.held:
				l.s.failf("leases %s and %s of one claim were not asked for and admitted together", life.id, other.id)
			case offered && !c.hasEvent(other.id, lease.EventOffered):
				l.s.failf("lease %s was offered a slot, and %s of its claim was not", life.id, other.id)
			case returned && other.State == lease.StateOffered && life.State == lease.StateQueued && !l.slotWasEdited:
				l.s.failf("lease %s waits again, and %s of its claim keeps its slot", life.id, other.id)
			}
		}
		l.s.reachIf(life.held == c.revision && life.born < c.revision, JointWaiterGranted)
		l.s.reachIf(returned, JointOffersReturned)
	}
}

// judgeMembers checks that an answer about a first lease holds for its members too.
func (r *replica) judgeMembers(q *request, info *lease.Info) {
	if info.State == lease.StateEnded || len(info.With) == 0 || r.ledger.lives[info.ID].Recovered {
		return
	}
	for i := range info.With {
		member := &info.With[i]
		life := r.ledger.lives[member.ID]
		switch {
		case member.State == lease.StateEnded && (life.held == 0 || life.takenFromHolder()):
			r.failf("lease %s was renewed, and has lost its member %s", info.ID, member.ID)
		case member.State == lease.StateEnded:
		case member.State != info.State:
			r.failf("lease %s was answered as %s, and its member %s as %s", info.ID, info.State, member.ID, member.State)
		default:
			r.judgeLease(q, member)
		}
	}
}

// judgeMemberLost reports whether a renewal was rightly refused for a member's sake.
func (r *replica) judgeMemberLost(member *life) bool {
	lost := member != nil && (member.ended != 0 || member.Recovered || member.State == lease.StateFailed || r.ledger.slotWasEdited)
	r.reachIf(lost, JointMemberLost)
	return lost
}

// stoppedWithItsClaim reports whether a commit gave a lease its notice only because another of its claim was evicted.
func (l *ledger) stoppedWithItsClaim(c *change, stopped *life) bool {
	isVictim := func(other *life) bool {
		return other != stopped && other.Stop != nil && other.Stop.For != "" && c.hasEvent(other.id, lease.EventStopping)
	}
	withItsClaim := stopped.Joint() && slices.ContainsFunc(l.claimOf(stopped), isVictim)
	l.s.reachIf(withItsClaim, JointClaimEvicted)
	return withItsClaim
}
