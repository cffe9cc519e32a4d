package state

import (
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// explainWaiter fills in why a queued lease waits, its place, and for how long a rate will hold it back.
func (s *State) explainWaiter(l *Lease, info *lease.Info, caller lease.Caller, now time.Time) {
	var verdict schedule.Verdict
	if l.Joint() {
		verdict = s.explainJoint(l, info, caller, now)
	} else {
		verdict = s.board.Explain(&l.demand, now)
	}
	info.Reason, info.Message, info.Quota = verdict.Reason, messageFor(verdict, caller), schedule.VisibleSelector(verdict.Quota, caller)
	info.Position = s.board.Position(&l.demand)
	info.RateWait = roundUp(s.board.RateWait(&l.demand, now), time.Millisecond)
	if info.RateWait > 0 {
		info.Message += fmt.Sprintf("; a rate lets it in after %s at the earliest", roundUp(info.RateWait.Std(), time.Second))
	}
	s.explainEviction(l, info, caller, now)
}

// messageFor words a verdict, with the quota that binds. The platform's has no selector, and its reason names it.
func messageFor(verdict schedule.Verdict, caller lease.Caller) string {
	if verdict.Quota == nil || verdict.Reason == lease.ReasonPlatformQuota {
		return verdict.Message
	}
	return fmt.Sprintf("%s (quota for %s)", verdict.Message, schedule.VisibleSelector(verdict.Quota, caller))
}

// noRoom is the refusal of an ask that the scheduler neither admits nor queues. d is the part of its claim that the verdict is about.
func (c *Ask) noRoom(tx *Tx, claim, d *schedule.Demand, verdict schedule.Verdict) error {
	refusal := &lease.Error{Kind: lease.ErrNoCapacity, Reason: verdict.Reason, Message: messageFor(verdict, c.Caller), Decision: verdict.Decision}
	switch {
	case verdict.Never:
		refusal.Kind = lease.ErrInvalid
	case verdict.Reason == lease.ReasonBudgetSpent:
		wait := max(tx.state.board.BudgetSpentUntil(claim).Sub(tx.in.Now), tx.state.board.RetryAfter(d, tx.in.Now))
		refusal.RetryAfter = roundUp(wait, time.Millisecond).Std()
	case verdict.Reason != lease.ReasonQueueFull:
		refusal.RetryAfter = roundUp(tx.state.board.RetryAfter(d, tx.in.Now), time.Millisecond).Std()
	}
	if refusal.RetryAfter > 0 {
		refusal.Message += fmt.Sprintf("; ask again in %s", roundUp(refusal.RetryAfter, time.Second))
	}
	if verdict.Reason == lease.ReasonPoolFull {
		refusal.Code = lease.CodeAcquireProof
	}
	return refusal
}

func roundUp(d, unit time.Duration) lease.Duration {
	return lease.Duration((d + unit - 1).Truncate(unit))
}
