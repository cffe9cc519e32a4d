package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// JointVerdict is the answer to a joint claim.
type JointVerdict struct {
	Verdict
	// About is the part that the claim waits for or is refused for. It has the units of all the parts that share the quota
	// which binds. It is nil if the verdict is about the claim as a whole.
	About *Demand
	// Places has those of the first and of each member, if the claim is admitted.
	Places []Grant
}

// DecideJoint is [Board.Decide] for a demand with members. Any of them can refuse the claim, and otherwise it waits for the
// first that does not fit. In the pools that frozen lists, it is [Board.DecideFrozen].
func (b *Board) DecideJoint(claim *Demand, willingToWait bool, frozen []lease.PoolName, now time.Time) JointVerdict {
	v := b.checkJoint(claim, frozen, now, func(rejects bool) bool { return rejects || !willingToWait })
	if v.Decision == lease.DecisionQueued && !b.canQueueJoint(claim) {
		return JointVerdict{Verdict: verdict(lease.DecisionRejected, lease.ReasonQueueFull)}
	}
	return v
}

// ExplainJoint is [Board.Explain] for a waiter with members.
func (b *Board) ExplainJoint(claim *Demand, now time.Time) JointVerdict {
	v := b.checkJoint(claim, nil, now, func(bool) bool { return false })
	if v.Decision == lease.DecisionAdmitted {
		return JointVerdict{Verdict: verdict(lease.DecisionQueued, lease.ReasonNextInLine)}
	}
	return v
}

// checkJoint returns the gravest of the verdicts on each part alone, and on the quotas that parts share.
func (b *Board) checkJoint(claim *Demand, frozen []lease.PoolName, now time.Time, refuses func(rejects bool) bool) JointVerdict {
	reserved := b.reservedAgainst(claim, now)
	var gravest JointVerdict
	consider := func(v Verdict, about *Demand) {
		if gravest.Decision == "" || v.gravity() > gravest.gravity() {
			gravest = JointVerdict{Verdict: v, About: new(*about)}
			gravest.About.With = nil
		}
	}
	var places []Grant
	for part := range claim.parts {
		p := b.pools[part.Pool]
		if slices.Contains(frozen, part.Pool) {
			p = b.asIfOpen(part.Pool)
			consider(verdict(lease.DecisionQueued, lease.ReasonPoolFrozen), part)
		}
		v, refused := b.refuseOutright(part, p)
		if !refused {
			v = b.check(part, p, reserved, refuses)
		}
		consider(v, part)
		places = append(places, Grant{ID: part.ID, Worker: v.Worker, Resource: v.Resource})
	}
	for at, sum := range b.jointQuotas(claim) {
		v, binds := b.checkTogether(at, sum, reserved, refuses)
		if binds {
			consider(v, sum)
		}
	}
	if gravest.Decision == lease.DecisionAdmitted {
		gravest.About, gravest.Places = nil, places
	}
	return gravest
}

// checkTogether returns the verdict of one quota on the sum of a claim's parts, and reports false if they fit it.
func (b *Board) checkTogether(at *level, sum *Demand, reserved reservations, refuses func(rejects bool) bool) (Verdict, bool) {
	limit := b.quota(at, sum).limit
	switch {
	case sum.Units > limit.active:
		message := fmt.Sprintf("the leases need %d units together, which is more than %s allows at all", sum.Units, at.name)
		return Verdict{Decision: lease.DecisionRejected, Reason: at.reason, Message: message, Never: true, Quota: limit.entry}, true
	case !b.isShort(at, sum, reserved):
		return Verdict{}, false
	case refuses(limit.rejects):
		return b.overQuota(lease.DecisionRejected, at, sum), true
	}
	return b.overQuota(lease.DecisionQueued, at, sum), true
}

// gravity orders the verdicts on the parts of a claim. That a claim can never fit is said before all else, and
// a spent budget before any other shortage.
func (v Verdict) gravity() int {
	refused, forBudget := v.Decision != lease.DecisionQueued, v.Reason == lease.ReasonBudgetSpent
	switch {
	case v.Never:
		return 6
	case v.Decision == lease.DecisionAdmitted:
		return 0
	case refused && forBudget:
		return 5
	case refused:
		return 4
	case v.Reason == lease.ReasonPoolFrozen:
		return 3
	case forBudget:
		return 2
	}
	return 1
}

// canQueueJoint is [Board.canQueue] for all the parts of a claim, each of which is a waiter.
func (b *Board) canQueueJoint(claim *Demand) bool {
	for part := range claim.parts {
		for _, at := range b.levelsOf(part).limited {
			q := b.quota(at, part)
			parts, _ := b.together(claim, at, part)
			if parts > q.limit.queued-q.queued {
				return false
			}
		}
		if b.Queued(part.Pool, "", "") >= lease.MaxWaiters {
			return false
		}
	}
	return true
}
