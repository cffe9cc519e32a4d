package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/upgrade"
	"github.com/leasehold-dev/leasehold/lease"
)

// request is a call, and what was true while it waited for its answer.
type request struct {
	*commit.Call
	// sent, step and revision say when it was made.
	sent     time.Duration
	step     int
	revision int64
	// format and sweptThrough are what the model had then for the store and for the command's pool.
	format       record.Format
	sweptThrough int64
	// validReasons are the reasons for refusing an ask that were true at some moment since.
	validReasons map[lease.Reason]bool
	judged       bool
}

func (r *replica) submit(command state.Command) *request {
	q := &request{Call: commit.NewCall(command), sent: r.now, step: r.step, revision: r.memory.Revision(), validReasons: map[lease.Reason]bool{}}
	q.format, q.sweptThrough = r.ledger.format, r.ledger.sweptThrough[command.Pool()]
	r.ledger.noteValidReasons(q, &change{})
	r.pending, r.backlog, r.woken = append(r.pending, q), append(r.backlog, q.Call), true
	if r.options.Trace != nil {
		r.logf("%s is sent %T%+v", r.name, command, summary(command))
	}
	return q
}

// summary leaves out pointers, which differ from run to run.
func summary(command state.Command) []string {
	switch c := command.(type) {
	case *state.Ask:
		return []string{string(c.ID), c.Request.Job, c.Request.Plan}
	case state.Renew:
		return []string{string(c.ID)}
	case state.Release:
		return []string{string(c.ID)}
	default:
		return []string{string(c.Pool())}
	}
}

func (l *ledger) noteValidReasons(q *request, c *change) {
	ask, ok := q.Command.(*state.Ask)
	if !ok {
		return
	}
	for _, part := range partsOf(ask.Request) {
		l.noteValidReasonsFor(q, c, part, max(1, ask.Request.Units)+len(ask.Request.With))
	}
}

// noteValidReasonsFor notes those of one lease that an ask would make. units is what all of them need together.
func (l *ledger) noteValidReasonsFor(q *request, c *change, part lease.Request, units int) {
	// A proof slot stays closed for the rest of the commit that reopens it.
	pool, reopened := part.Pool, 0
	for id, slot := range c.slots {
		if id.pool == pool && needsProof(pool) && slot.Holder == nil {
			reopened++
		}
	}
	// Quota is kept for a waiter of several units or pools, for a bound one, and for one whose pool the replica may not write.
	counts := func(other *life) bool {
		return holds(other) || other.Units > 1 || other.Joint() || isBound(other) || l.s.faults[RefusedPool]
	}
	note := func(reason lease.Reason, holds bool) { q.validReasons[reason] = q.validReasons[reason] || holds }
	note(lease.ReasonPoolFull, l.taken(pool)+reopened+l.boundIn(pool)+l.jointWaitersIn(pool) >= l.size(pool))
	lacksDevice := l.lacksDevice(pool, part.Labels, part.Resource)
	note(lease.ReasonPoolFull, lacksDevice)
	note(lease.ReasonNoResource, lacksDevice)
	waitsOutFreeze := l.queuesWhenFrozen(pool) && part.Queues()
	note(lease.ReasonPoolFrozen, (l.frozen(pool) || l.drifted(pool)) && !waitsOutFreeze)
	asked := lifeOf(part)
	over := l.over(asked, units, counts)
	// A slot written by hand may have no lease, and then counts against whatever its pool does.
	for _, reason := range []lease.Reason{lease.ReasonPlatformQuota, lease.ReasonPoolQuota, lease.ReasonProviderCap} {
		note(reason, slices.Contains(over, reason) || len(l.edited) > 0)
	}
	for _, reason := range []lease.Reason{lease.ReasonTenantQuota, lease.ReasonClassQuota, lease.ReasonKeyQuota} {
		note(reason, slices.Contains(over, reason))
	}
	// A replica that has loaded, or whose watch lagged, counts an admission for longer than its window.
	note(lease.ReasonRateLimit, l.overRate(asked, units, recoveryTimeout, func(other *life) bool { return counts(other) && other.held == 0 }))
}

// judge checks an answer against the model, at the moment that the replica gives it.
func (r *replica) judge(q *request) {
	r.stats.Answers++
	r.stats.noteAnswer(q.Call)
	if r.options.Trace != nil {
		r.logf("%s answers %T%+v: revision %d, %v", r.name, q.Command, summary(q.Command), q.Result.Revision, q.Err)
	}
	_, freezes := q.Command.(*state.Freeze)
	_, upgrades := q.Command.(upgrade.Command)
	report, fails := q.Command.(*state.Fail)
	_, revokes := q.Command.(state.Revoke)
	many, revokesMany := q.Command.(*state.RevokeMany)
	cancel, cancels := q.Command.(state.Cancel)
	_, ofSaga := q.Command.(sagaStep)
	refusal, refused := errors.AsType[*lease.Error](q.Err)
	switch {
	case r.ledger.restored, isAboutResource(q.Command), ofSaga:
	case errors.Is(q.Err, state.ErrNotListener):
		r.reachIf(true, StaleListenerRefused)
	case upgrades:
		r.judgeUpgrade(q)
	case refused && freezes:
		r.owe(r, q.Command.Pool(), q.step, "a caller asked for it")
	case refused && fails && refusal.Code == lease.CodeFreezeProof:
		// In a proof pool the lease may have been recovered by now, which voids the report's secret.
		life := r.ledger.lives[report.ID]
		if life.Reopen == lease.ReopenRelease && life.Reason != lease.ReasonAttested {
			r.owe(r, report.Pool(), q.step, "a holder reported an unsafe failure")
			r.owedFreezes[len(r.owedFreezes)-1].about = report.ID
		}
	case refused:
		r.stats.Refusals[refusal.Reason]++
		r.judgeRefusal(q, refusal)
	case q.Err != nil:
		r.failf("%T failed with an error that has no reason: %v", q.Command, q.Err)
	case fails && q.Result.Lease.Reason == lease.ReasonQuarantined:
		r.judgeQuarantine(q)
	case freezes, fails:
		notStored := r.stillOwed(owedFreeze{pool: q.Command.Pool(), since: q.step})
		notReadBack := !q.Result.Repeated && !r.readBack[q.Result.Revision]
		if notStored || notReadBack {
			r.failf("a freeze of %q was acknowledged before it was stored and read back", q.Command.Pool())
		}
	case cancels:
		r.judgeCancel(cancel.ID)
	case revokes:
		r.judgeRevoke(q, q.Result.Lease)
	case revokesMany:
		r.judgeRevokeMany(many, q.Result.Revoked)
	case isRunStep(q.Command):
		r.judgeRunStep(q.Result.Lease)
	case q.Result.Lease != nil:
		r.judgeLease(q, q.Result.Lease)
		r.judgeMembers(q, q.Result.Lease)
	}
}

func (r *replica) judgeRefusal(q *request, refusal *lease.Error) {
	ask, asks := q.Command.(*state.Ask)
	named, sound := r.ledger.lives[refusal.Lease], true
	switch held, judged := q.validReasons[refusal.Reason]; {
	case refusal.Kind == lease.ErrUnavailable:
	case refusal.Reason == lease.ReasonPoolFrozen && isRunStep(q.Command):
		sound = r.ledger.slotWasEdited || r.ledger.wasFrozenSince(q.Command.Pool(), q.step)
	case judged:
		sound = held
		forQuota := refusal.Reason == lease.ReasonTenantQuota || refusal.Reason == lease.ReasonPlatformQuota
		r.reachIf(forQuota && r.ledger.onlyLostHoldersFill(ask), LostHolderFillsQuota)
	case refusal.Reason == lease.ReasonReplay && named == nil:
		sound = false
	case refusal.Reason == lease.ReasonReplay:
		samePlan := named.Plan != "" && named.Plan == ask.Request.Plan
		heldOrLive := named.usedUp() || named.ended == 0 || named.ended > q.revision
		sound = (named.Job == ask.Request.Job || samePlan) && heldOrLive
		wasOver := named.ended != 0 && named.ended <= q.revision
		r.reachIf(wasOver && named.format == record.Format2, ReplayOfFormat2)
		r.reachIf(wasOver && named.format == record.Format1 && q.format == record.Format2, ReplayAcrossUpgrade)
	case refusal.Reason == lease.ReasonMemberLost:
		sound = r.judgeMemberLost(named)
	case refusal.Reason == lease.ReasonUpgradeRequired:
		sound = q.format == record.Format1
	case refusal.Reason == lease.ReasonLeaseEnded && refusal.State != lease.StateEnded:
		sound = named != nil && named.graceOver != 0
		r.reachIf(sound, RefusedAfterGrace)
	case refusal.Reason == lease.ReasonLeaseEnded:
		sound = named != nil && named.ended != 0
		r.reachIf(sound && named.usedUp() && q.sweptThrough >= named.born && named.format == record.Format2, AnsweredAfterFirstEvents)
	case refusal.Kind == lease.ErrNotFound:
		sound = r.mayNotFind(q.Command)
	case refusal.Kind == lease.ErrFrozen && !asks:
		sound = r.ledger.slotWasEdited
	}
	if !sound {
		r.failf("%T was refused on grounds that never held while it waited: %v", q.Command, refusal)
	}
}

// mayNotFind reports whether "not found" can be a right answer. Clients name only leases that they were told of,
// so such a lease must have been swept. A worker's registration may have been lost, and another replica may have
// swept or rolled up first.
func (r *replica) mayNotFind(command state.Command) bool {
	switch c := command.(type) {
	case state.Beat, state.Drain, state.Deregister, *state.Sweep, *state.RollUp:
		return true
	case state.StopRunner:
		return r.ledger.lives[c.Runner].ended != 0 || r.ledger.slotWasEdited
	case state.NoteRunner:
		return r.ledger.lives[c.Runner].ended != 0 || r.ledger.slotWasEdited
	case interface{ Lease() lease.ID }:
		return r.ledger.mayBeUnknown(c.Lease())
	default:
		return false
	}
}

func isRunStep(command state.Command) bool {
	switch command.(type) {
	case state.Deployed, state.Take:
		return true
	default:
		return false
	}
}

func (r *replica) judgeLease(q *request, info *lease.Info) {
	life, revision := r.ledger.lives[info.ID], q.Result.Revision
	switch {
	case life == nil || life.born > revision || revision > r.memory.Revision():
		r.failf("lease %s was acknowledged, and is not stored", info.ID)
	case info.State == lease.StateEnded:
		needsReadback := info.Slot != nil && !q.Result.Repeated
		if life.ended == 0 || (needsReadback && !r.confirmed(life, life.ended)) {
			r.failf("the end of lease %s was acknowledged before it was stored and read back", info.ID)
		}
	case revision <= q.revision && !life.isHeldBySaga() || life.ended != 0 && life.ended < revision:
		r.failf("lease %s was answered as %s with no renewal stored", info.ID, info.State)
	default:
		r.judgePromise(q, life)
		r.judgeRenewalInGrace(q, life)
		if info.State == lease.StateHeld {
			r.judgeGrant(life, info, revision)
		}
	}
}

// isHeldBySaga reports whether a lease needs no renewals, so that a resend of its ask stores nothing.
func (l *life) isHeldBySaga() bool { return l.Provisioned && !l.Joint() }

func (r *replica) judgeGrant(life *life, info *lease.Info, revision int64) {
	claim := record.Claim{Slot: *info.Slot, Generation: *info.Generation, Fence: info.Fence}
	if life.held == 0 || life.held > revision || !slices.Contains(life.claims, claim) {
		r.failf("lease %s was answered as holding %+v, which is not stored", info.ID, claim)
	}
	if (life.held == revision || int64(claim.Fence) == revision) && !r.confirmed(life, revision) {
		r.failf("the grant of lease %s was answered before a readback showed it", info.ID)
	}
}

// confirmed reports whether the replica has read back a revision that changed a lease's slot. In a release pool its
// watch may stand in for that read.
func (r *replica) confirmed(of *life, revision int64) bool {
	byWatch := !r.readBack[revision] && of.Reopen == lease.ReopenRelease && r.watched[revision]
	r.reachIf(byWatch, ConfirmedByWatch)
	return r.readBack[revision] || byWatch
}

// judgePromise checks that a lease is not timed out before a whole ttl has passed since its holder sent the
// request.
func (r *replica) judgePromise(q *request, life *life) {
	until := q.sent + life.TTL.Std()
	life.promised = max(life.promised, until)
	if slices.ContainsFunc(life.silences, func(s silence) bool { return s.revision >= q.Result.Revision && s.at < until }) {
		r.failf("lease %s was timed out, though its holder may count on it until %s", life.id, until)
	}
}
