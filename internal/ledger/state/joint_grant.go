package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxJointBytes bounds the leases of a joint claim, so that each later step for all of them fits one Txn too.
const maxJointBytes = store.MaxBytes / 2

// newPart is one lease of a joint claim that is being asked for.
type newPart struct {
	ask  *Ask
	pool *PoolTx
	id   lease.ID
	record.Lease
}

// demandsOfMembers returns the members of a first lease that waits, as the scheduler sees them.
func demandsOfMembers(r *record.Lease) (members []schedule.Demand) {
	if r.State != lease.StateQueued {
		return nil
	}
	for i, m := range r.Members {
		member, asked := *r, r.With[i]
		member.Members, member.MemberOf = nil, m.ID
		member.Units, member.Labels, member.AskedResource = asked.Units, asked.Labels, asked.Resource
		members = append(members, demandOf(asked.Pool, m.ID, &member))
	}
	return members
}

// newMember checks one member of an ask as if it were an ask of its own, except that no earlier lease makes it a resend.
func (c *Ask) newMember(tx *Tx, m lease.Member, scope lease.Scope) (newPart, error) {
	own := *c
	own.Request = MemberRequest(c.Request, m)
	own.ID = lease.ID(string(m.Pool) + strings.TrimPrefix(string(c.ID), string(c.Pool())))
	pool, err := tx.Configured(m.Pool, c.Caller)
	if err != nil {
		return newPart{}, err
	}
	if pool.config.Provisioned() {
		// Giving the first lease back calls it off, and the pool signs for it.
		own.Request.GivesBack, own.Request.ReceiptKey, own.Request.WitnessKey = nil, "", ""
	}
	if err := cmp.Or(tx.checkMemberPool(m.Pool, c.Caller), pool.checkStorableRequest(&c.Request), own.checkGivesBack(pool.config)); err != nil {
		return newPart{}, err
	}
	part := newPart{ask: &own, pool: tx.useJointly(pool.Pool), Lease: own.newLease(tx, pool.config, scope)}
	earlier := pool.liveWithPlan(&part.Work)
	if earlier != nil {
		return newPart{}, replay(earlier.ID(), earlier.State)
	}
	err = own.checkNew(tx, pool, &part.Lease)
	return part, err
}

// newClaim returns the leases that a joint ask would create, given the first. They have the same arrival, and the same ttl.
func (c *Ask) newClaim(tx *Tx, pool *PoolTx, r record.Lease) ([]newPart, error) {
	parts := []newPart{{ask: c, pool: pool, Lease: r}}
	for _, m := range c.Request.With {
		part, err := c.newMember(tx, m, r.Scope)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
		r.TTL = min(r.TTL, part.TTL)
	}
	first, size := &parts[0], 0
	for i := range parts {
		part := &parts[i]
		part.id, part.TTL, part.Arrival = tx.newID(part.pool, part.ask.ID), r.TTL, tx.nextArrival()
		if part != first {
			part.MemberOf = first.id
			first.Members = append(first.Members, record.Member{ID: part.id, Reopen: part.Reopen})
		}
		size += len(record.Encode(&part.Lease))
	}
	tx.arrivals++
	if size > maxJointBytes {
		return nil, lease.Invalid("with makes %d leases of %d KiB together, and the limit is %d KiB; each has the hints and params", len(parts), size>>10, maxJointBytes>>10)
	}
	return parts, nil
}

// scheduleJoint is [Ask.schedule] for an ask with members.
func (c *Ask) scheduleJoint(tx *Tx, pool *PoolTx, r record.Lease) (Result, error) {
	parts, err := c.newClaim(tx, pool, r)
	if err != nil {
		return Result{}, err
	}
	board := tx.state.board
	if board.Shared() {
		tx.GuardAllPools()
	}
	demands := make([]schedule.Demand, len(parts))
	var frozen []lease.PoolName
	for i := range parts {
		part := &parts[i]
		demands[i] = demandOf(part.pool.name, part.id, &part.Lease)
		if err := board.CheckSpelling(&demands[i]); err != nil {
			return Result{}, err
		}
		if c.waitsOutFreeze(part.pool) {
			frozen = append(frozen, part.pool.name)
		}
	}
	verdict := board.DecideJoint(&demands[0], c.Request.Queues(), frozen, tx.wall)
	verdict.Verdict, err = tx.keepOrder(verdict.Verdict, &demands[0], c.Request.Queues())
	switch {
	case err != nil:
		return Result{}, err
	case verdict.Decision == lease.DecisionAdmitted:
		for i, place := range verdict.Places {
			tx.claim(parts[i].pool, parts[i].id, parts[i].Lease, place.Worker, place.Resource, lease.StateHeld, r.Holder)
		}
	case verdict.Decision == lease.DecisionQueued:
		tx.queueJoint(parts, demands, verdict.Reason)
	default:
		return Result{}, c.noRoom(tx, &demands[0], cmp.Or(verdict.About, &demands[0]), namingPool(verdict, c.Caller))
	}
	return tx.answer(pool.leases[parts[0].id], c.Caller), nil
}

func (tx *Tx) queueJoint(parts []newPart, demands []schedule.Demand, reason lease.Reason) {
	for i := range parts {
		parts[i].FairTag = tx.state.board.NextFairTag(&demands[i])
	}
	for i := range parts {
		part := &parts[i]
		l := tx.PutLease(part.pool, part.id, part.Lease)
		tx.EmitLease(part.pool, part.id, &l.Lease, lease.Event{Kind: lease.EventQueued, By: l.Holder, Reason: reason})
	}
}

// claimAll gives a waiter and its members their slots. If one of them has to collect its slot, they are all only offered
// theirs, so that none is held unless all are.
func (tx *Tx) claimAll(waiter *Lease, grant schedule.Grant) {
	claim, state := tx.state.claimOf(waiter), lease.StateHeld
	if slices.ContainsFunc(claim, (*Lease).collectsOffer) {
		state = lease.StateOffered
	}
	for i, place := range append([]schedule.Grant{grant}, grant.With...) {
		l := claim[i]
		tx.claim(tx.useJointly(tx.state.poolOf(l)), l.ID(), l.Lease, place.Worker, place.Resource, state, "")
	}
}

// leaveClaimToOtherReplica is [Tx.leaveToOtherReplica] for a joint claim. It closes no pool, since this replica may write some.
func (tx *Tx) leaveClaimToOtherReplica(first *Lease, grant schedule.Grant) {
	tx.onRollback(tx.state.board.SetAside(&first.demand, grant, !tx.unserved(&first.demand)))
}

// MemberRequest returns the request that one member of a joint claim stands for. It shares its lists and maps with r and m.
func MemberRequest(r lease.Request, m lease.Member) lease.Request {
	r.Pool, r.Labels, r.Resource, r.Units, r.With = m.Pool, m.Labels, m.Resource, m.Units, nil
	return r
}
