package state

import (
	"cmp"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A joint claim is one ordinary lease in each of several pools. The first lists the members, and each member names the first.
//
// Whatever brings them nearer to being held is done for all in one step, or for none: queueing, granting, offering and
// collecting. That takes a replica which may write all their pools.
//
// Ending needs no such replica. A renewal of the first renews all, and is refused if one is lost. So the holder stops, and
// the others run out by their own ttls, in their own pools. Where it may, a replica spares them that wait: it withdraws
// waiters together, and passes a stop notice on.

// claimOf returns the live leases of a lease's joint claim, with the first of them first. A member whose first lease has
// ended is alone.
func (s *State) claimOf(l *Lease) []*Lease {
	first := s.Lease(cmp.Or(l.MemberOf, l.ID()))
	if !l.Joint() || first == nil || !first.IsFirst() {
		return []*Lease{l}
	}
	return append([]*Lease{first}, s.membersOf(&first.Lease)...)
}

// membersOf returns the live members that are still part of a first lease's claim.
func (s *State) membersOf(first *record.Lease) (members []*Lease) {
	for _, m := range first.Members {
		member := s.Lease(m.ID)
		if member != nil && member.Joint() {
			members = append(members, member)
		}
	}
	return members
}

// useJointly is [Tx.Use] for a step that spans pools.
func (tx *Tx) useJointly(p *Pool) *PoolTx {
	tx.proposal.Joint = true
	return tx.Use(p)
}

// mayWriteAll reports whether this decision may change each of some leases without a command.
func (tx *Tx) mayWriteAll(leases []*Lease) bool {
	return !slices.ContainsFunc(leases, func(l *Lease) bool { return !tx.mayWrite(tx.state.poolOf(l)) })
}

// checkMemberPool returns an error unless a caller's command may go on from its own pool to a member's.
func (tx *Tx) checkMemberPool(name lease.PoolName, caller lease.Caller) error {
	p := tx.state.byName[name]
	switch {
	case !caller.ReachesPool(name):
		return refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may not use every pool of the joint claim")
	case p != nil && p.Newer():
		return newerFormat(tx.Use(p).head.Format)
	case !tx.in.Writable(name):
		return cmp.Or(tx.in.WhyUnwritable(name), errNextCommit)
	case tx.behind[name]:
		return errNextCommit // A freeze of that pool may have been left out.
	}
	return nil
}

// useMembers makes the commit depend on the pools of a first lease's members, or says why a caller's command cannot.
func (tx *Tx) useMembers(first *record.Lease, caller lease.Caller) error {
	for _, m := range first.Members {
		if m.GivenBack {
			continue
		}
		if err := tx.checkMemberPool(m.ID.Pool(), caller); err != nil {
			return err
		}
		p := tx.state.byName[m.ID.Pool()]
		if p != nil {
			tx.useJointly(p)
		}
	}
	return nil
}

// renewJoint is [Tx.renew] for a lease of a joint claim. A member that is held is renewed alone.
func (tx *Tx) renewJoint(pool *PoolTx, l *Lease, caller lease.Caller) (Result, error) {
	if !l.IsFirst() {
		if l.State.Waits() {
			return Result{}, WrongState(l.ID(), &l.Lease, "it is a member of a joint claim, so renew the first lease of that")
		}
		return tx.answer(tx.renewAlone(pool, l, caller), caller), nil
	}
	if err := tx.useMembers(&l.Lease, caller); err != nil {
		return Result{}, err
	}
	l, err := tx.checkMembers(pool, l)
	if err != nil {
		return Result{}, err
	}
	claim := tx.state.claimOf(l)
	allAdmit := !slices.ContainsFunc(claim, func(part *Lease) bool { return !tx.state.poolOf(part).admits() })
	uncollectable := l.State == lease.StateOffered && !allAdmit
	if uncollectable {
		tx.returnOffers(tx.state.offersOf(l))
	}
	for _, part := range claim {
		own := tx.Use(tx.state.poolOf(part))
		if uncollectable {
			tx.noteRenewal(own, part.ID())
		} else {
			tx.renewAlone(own, part, caller)
		}
	}
	return tx.answer(pool.leases[l.ID()], caller), nil
}

// checkMembers refuses to renew the first lease of a joint claim if one of its members is lost. A member that its holder
// gave back is not lost. Finding that out takes a read from etcd, so it is stored with the first lease, which is returned
// as it then is.
func (tx *Tx) checkMembers(pool *PoolTx, first *Lease) (*Lease, error) {
	for i, m := range first.Members {
		if m.GivenBack {
			continue
		}
		member := tx.state.Lease(m.ID)
		if member != nil {
			if err := checkMember(first, member); err != nil {
				return nil, err
			}
			continue
		}
		found, err := tx.Find(Target{ID: m.ID})
		switch {
		case err != nil:
			return nil, memberLost(first, m.ID, lease.StateEnded, "it has ended")
		case first.State.Waits() || !found.WasGivenBack():
			return nil, memberLost(first, m.ID, lease.StateEnded, found.CurrentReason().Message())
		}
		r := first.Lease
		r.Members = slices.Clone(r.Members)
		r.Members[i].GivenBack = true
		if !pool.sound(first) {
			continue // Its slot has drifted, so only an operator may write it.
		}
		first = tx.PutLease(pool, first.ID(), r)
		tx.EmitLease(pool, first.ID(), &first.Lease, lease.Event{Kind: lease.EventProgress, Note: "a member was given back, and the others go on"})
	}
	return first, nil
}

// checkMember refuses a first lease whose holder can no longer count on a live member.
func checkMember(first, member *Lease) error {
	outOfStep := (first.State.Waits() || member.State.Waits()) && member.State != first.State
	switch {
	case member.Recovered:
		return memberLost(first, member.ID(), member.State, "it was recovered under another secret")
	case member.State == lease.StateFailed || outOfStep:
		return memberLost(first, member.ID(), member.State, "it is "+string(member.State))
	}
	return checkRenewable(member)
}

// memberLost is the refusal of a renewal for a member's sake. Its kind is that of a lease which has ended, because every
// client takes that for a loss.
func memberLost(first *Lease, member lease.ID, state lease.State, why string) error {
	refusal := refuse(lease.ErrEnded, lease.ReasonMemberLost, "lease %s has lost its member %s: %s", first.ID(), member, why)
	return withLeaseState(refusal, member, state)
}

// offersOf returns the offers that have to go back together with a lease's, which is one of them.
func (s *State) offersOf(l *Lease) []*Lease {
	return slices.DeleteFunc(s.claimOf(l), func(part *Lease) bool {
		return part.State != lease.StateOffered || !s.poolOf(part).sound(part)
	})
}

func (tx *Tx) returnOffers(offers []*Lease) {
	tx.proposal.Joint = tx.proposal.Joint || len(offers) > 1
	for _, l := range offers {
		tx.returnOffer(tx.Use(tx.state.poolOf(l)), l)
	}
}

// withdrawRest ends the waiters that are left of a claim, in the way that one of them has ended.
func (tx *Tx) withdrawRest(claim []*Lease, stop *record.Stop, how Ending) {
	for _, was := range claim {
		p := tx.state.poolOf(was)
		l := p.leases[was.ID()]
		if l != nil && l.State.Waits() && tx.mayWrite(p) && p.sound(l) {
			r := l.Lease
			r.Stop = stop
			tx.End(tx.useJointly(p), newLease(p.name, l.ID(), r), how)
		}
	}
}

// stopRest gives a holder's notice to the other leases of its claim. Their room is bound to no waiter.
func (tx *Tx) stopRest(stopped *Lease, notice record.Stop, by lease.Actor) {
	notice.For = ""
	for _, l := range tx.state.claimOf(stopped) {
		p := tx.state.poolOf(l)
		if l.ID() != stopped.ID() && tx.mayWrite(p) && p.Stoppable(l, notice) {
			tx.stopAlone(tx.useJointly(p), l, notice, by)
		}
	}
}

// callOffUnrenewed has the worker of a provisioned lease stopped, because nobody renews its joint claim any more.
func (tx *Tx) callOffUnrenewed(pool *PoolTx, l *Lease) {
	notice := record.Stop{Reason: lease.ReasonExpired}
	if l.Stop != nil {
		notice.Reason = l.Stop.Reason
	}
	tx.stopAlone(pool, l, notice, "")
}

// giveBack runs the step by which a holder gives a lease back. If that is the first of a joint claim, it also releases or
// cancels the members. One that needs evidence stays as it is.
func (h Holder) giveBack(tx *Tx, found Found, outcome lease.Outcome, step func() (Result, error)) (Result, error) {
	if !found.IsFirst() {
		return step()
	}
	if err := tx.useMembers(found.Lease, h.Caller); err != nil {
		return Result{}, err
	}
	// The job of a provisioned lease can be over before the holder has given the members back.
	jobIsOver := found.Provisioned && !found.AdmittedAt.IsZero() && (found.Live == nil || found.Live.beingRetired())
	result := found.repeated(h.Target)
	if !jobIsOver {
		var err error
		result, err = step()
		if err != nil {
			return Result{}, err
		}
	}
	for _, l := range tx.state.membersOf(found.Lease) {
		pool := tx.Use(tx.state.poolOf(l))
		sagaIsInCharge := l.Provisioned && (l.State == lease.StateHeld || l.sagaStillTries())
		endsAlready := l.Cancelled || l.beingRetired()
		switch {
		case !pool.sound(l): // Its slot has drifted, so only an operator may end it.
		case sagaIsInCharge && !endsAlready:
			tx.callOff(pool, l, h.Caller.Name)
		case l.State == lease.StateHeld && l.Reopen == lease.ReopenRelease:
			tx.End(pool, l, Ending{Kind: lease.EventReleased, Reason: lease.ReasonReleased, By: h.Caller.Name, Outcome: outcome})
		}
	}
	return result, nil
}
