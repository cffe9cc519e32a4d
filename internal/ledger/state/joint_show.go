package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// namingPool returns a verdict on a joint claim with a message that says which pool it is about.
func namingPool(v schedule.JointVerdict, caller lease.Caller) schedule.Verdict {
	switch {
	case v.About == nil:
	case caller.ReachesPool(v.About.Pool):
		v.Message = fmt.Sprintf("in pool %s, %s", v.About.Pool, v.Message)
	default:
		v.Message, v.Quota = "in another pool, "+v.Reason.Message(), nil
	}
	return v.Verdict
}

// explainJoint returns why a lease of a joint claim waits, which is the same for all of them. It names the pool in the info.
func (s *State) explainJoint(l *Lease, info *lease.Info, caller lease.Caller, now time.Time) schedule.Verdict {
	claim := s.claimOf(l)
	first := claim[0]
	isWhole := first.IsFirst() && len(claim) == len(first.Members)+1
	if !isWhole || slices.ContainsFunc(claim, func(part *Lease) bool { return part.State != lease.StateQueued }) {
		return schedule.Verdict{Reason: lease.ReasonMemberLost, Message: lease.ReasonMemberLost.Message()}
	}
	verdict := s.board.ExplainJoint(&first.demand, now)
	if verdict.About != nil && caller.ReachesPool(verdict.About.Pool) {
		info.WaitsFor = verdict.About.Pool
	}
	return namingPool(verdict, caller)
}

// ShowMembers fills in the members of a lease's With that are live. The lease itself may have ended.
func (s *State) ShowMembers(info *lease.Info, now time.Time) {
	for i := range info.With {
		l := s.Lease(info.With[i].ID)
		if l == nil {
			continue
		}
		member := l.MemberInfo(l.ID())
		member.WorkerState = cmp.Or(member.WorkerState, s.WorkerState(l))
		if l.InGrace() {
			member.Stop.In = s.poolOf(l).graceLeft(l, now)
		}
		if l.State == lease.StateQueued {
			member.Reason, member.Message, member.WaitsFor = info.Reason, info.Message, info.WaitsFor
			member.Position = s.board.Position(&l.demand)
		}
		info.With[i] = member
	}
}

// showMembersNotice shows the most urgent notice of a claim as its first lease's. They differ only if the replica that stopped
// a member did not serve the first lease's pool.
func (s *State) showMembersNotice(first *Lease, info *lease.Info, now time.Time) {
	for _, member := range s.membersOf(&first.Lease) {
		if member.Stop == nil {
			continue
		}
		notice := member.ShowStop()
		notice.In = s.poolOf(member).graceLeft(member, now)
		if info.Stop == nil || notice.In < info.Stop.In {
			info.Stop = notice
		}
	}
}

// showMembers is [State.ShowMembers] for an answer. It also knows the members that this decision has ended.
func (tx *Tx) showMembers(info *lease.Info) {
	for i := range info.With {
		id := info.With[i].ID
		ended := tx.endedMembers[id]
		if ended != nil {
			info.With[i] = ended.MemberInfo(id)
		}
	}
	tx.state.ShowMembers(info, tx.in.Now)
}

// noteEndedMember keeps a member that has just ended, for the answer about its first lease.
func (tx *Tx) noteEndedMember(id lease.ID, r *record.Lease) {
	if tx.endedMembers == nil {
		tx.endedMembers = map[lease.ID]*record.Lease{}
	}
	tx.endedMembers[id] = r
	tx.onRollback(func() { delete(tx.endedMembers, id) })
}

// Claim returns a live lease, and with it the other live leases of its joint claim if it is the first of one.
func (s *State) Claim(l *Lease) []*Lease {
	if l.IsFirst() {
		return s.claimOf(l)
	}
	return []*Lease{l}
}

// MayHaveLostMember reports whether a member of a first lease has failed, changed hands or ended since the last renewal.
func (s *State) MayHaveLostMember(first *Lease) bool {
	return first.IsFirst() && slices.ContainsFunc(first.Members, func(m record.Member) bool {
		member := s.Lease(m.ID)
		return !m.GivenBack && (member == nil || member.Recovered || member.State == lease.StateFailed)
	})
}
