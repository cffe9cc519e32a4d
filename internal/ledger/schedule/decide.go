package schedule

import (
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Verdict is the answer to a new request.
type Verdict struct {
	Decision lease.Decision
	Reason   lease.Reason
	// Message is safe to show a tenant.
	Message string
	// Worker is set on an admission to a pool that places leases on workers.
	Worker lease.WorkerID
	// Resource is set on an admission to a pool with resources.
	Resource lease.ResourceName
	// Never is set when the request is larger than one of its quotas or matches no resource, so that asking again cannot help.
	Never bool
	// Quota is the selector of the config's entry that binds, or nil if none does. It must not be changed.
	Quota *lease.Selector
}

func verdict(decision lease.Decision, reason lease.Reason) Verdict {
	return Verdict{Decision: decision, Reason: reason, Message: reason.Message()}
}

// Decide answers a new request, and changes nothing. The caller must have made all of [Board.Grants]
// first, or check with [Board.LeavesEnough]. Otherwise the request could overtake a waiter that fits.
func (b *Board) Decide(d *Demand, willingToWait bool, now time.Time) Verdict {
	return b.decideIn(b.pools[d.Pool], d, willingToWait, now)
}

func (b *Board) decideIn(p *pool, d *Demand, willingToWait bool, now time.Time) Verdict {
	v, refused := b.refuseOutright(d, p)
	if refused {
		return v
	}
	v = b.check(d, p, b.reservedAgainst(d, now), func(rejects bool) bool { return rejects || !willingToWait })
	if v.Decision == lease.DecisionQueued && !b.canQueue(d, p) {
		return verdict(lease.DecisionRejected, lease.ReasonQueueFull)
	}
	return v
}

// Explain says why a waiter still waits, in words that are safe to show its tenant.
func (b *Board) Explain(d *Demand, now time.Time) Verdict {
	p := b.pools[d.Pool]
	v, refused := b.refuseOutright(d, p)
	if !refused {
		bound := b.bindingOf(d.ID)
		if bound != nil {
			return b.explainBound(bound, now)
		}
		v = b.check(d, p, b.reservedAgainst(d, now), func(bool) bool { return false })
	}
	if v.Decision == lease.DecisionAdmitted {
		return verdict(lease.DecisionQueued, lease.ReasonNextInLine)
	}
	return v
}

// refuseOutright refuses a demand that would not fit however many holders ended: its pool is not open, no
// resource matches it, or it is larger than one of its quotas. It reports false for any other.
func (b *Board) refuseOutright(d *Demand, p *pool) (Verdict, bool) {
	if !p.isOpen() {
		return verdict(lease.DecisionRejected, lease.ReasonPoolFrozen), true
	}
	v, unmatched := p.refuseUnmatched(d)
	if unmatched {
		return v, true
	}
	at := b.quotaSmallerThan(d)
	if at == nil {
		return Verdict{}, false
	}
	message := fmt.Sprintf("units is %d, which is more than %s allows at all", d.Units, at.name)
	return Verdict{Decision: lease.DecisionRejected, Reason: at.reason, Message: message, Never: true, Quota: b.quota(at, d).limit.entry}, true
}

// check tests a demand against its quotas, and then against its pool's slots and workers. For each thing
// that is short, refuses is told whether its config says to reject when full, and answers whether to refuse
// the demand. The first refusal is the verdict. With none, the demand waits for the first thing that is short.
func (b *Board) check(d *Demand, p *pool, reserved reservations, refuses func(rejects bool) bool) Verdict {
	var wait Verdict
	for _, at := range b.levelsOf(d).limited {
		if !b.isShort(at, d, reserved) {
			continue
		}
		if refuses(b.quota(at, d).limit.rejects) {
			return b.overQuota(lease.DecisionRejected, at, d)
		}
		if wait.Decision == "" {
			wait = b.overQuota(lease.DecisionQueued, at, d)
		}
	}
	waitsForQuota := wait.Decision != ""
	if waitsForQuota && !refuses(p.rejects) {
		return wait
	}
	v := p.check(d, reserved)
	if v.Decision == lease.DecisionQueued && refuses(p.rejects) {
		v.Decision = lease.DecisionDeferred
	} else if waitsForQuota {
		return wait
	}
	return v
}

// overQuota words the verdict on a demand for which a quota is short.
func (b *Board) overQuota(decision lease.Decision, at *level, d *Demand) Verdict {
	v := verdict(decision, at.reason)
	q := b.quota(at, d)
	v.Quota = q.limit.entry
	if at.kind == ofBudgets {
		v.Message = b.bucketOf(at, d).spentMessage()
	} else if d.Units <= q.room() {
		v.Message = "what is left of " + at.name + " is held for a large request"
	}
	return v
}

// check admits a demand for which the pool has a slot and a worker, and has any other wait.
func (p *pool) check(d *Demand, reserved reservations) Verdict {
	if p.needsResource(d) {
		return p.checkResources(d, reserved)
	}
	if !p.hasSlotBeside(reserved) {
		v := verdict(lease.DecisionQueued, lease.ReasonPoolFull)
		if p.hasSlot() {
			v.Message = "each free slot of the pool is kept for a joint claim that has waited longer"
		} else if p.taken < p.slots {
			v.Message = "each free slot of the pool is bound to another waiter"
		}
		return v
	}
	at, ok := p.place(d, reserved)
	if !ok {
		v := verdict(lease.DecisionQueued, lease.ReasonNoWorker)
		v.Message = p.whyNoWorker(d)
		return v
	}
	v := verdict(lease.DecisionAdmitted, lease.ReasonAdmitted)
	v.Worker = at.worker
	return v
}

// whyNoWorker words the verdict on a demand that no worker takes now.
func (p *pool) whyNoWorker(d *Demand) string {
	_, fitsReservedWorker := p.place(d, nil)
	if fitsReservedWorker {
		return "each eligible worker that has room is held for a large request"
	}
	barredToTenant := p.fleet.hasBarredRoom(d)
	switch {
	case p.fleet.hasRoomBarredToAll(d), barredToTenant && d.Tenant == lease.LocalTenant:
		return "each eligible worker that has room has its circuit open or on trial, after failures"
	case barredToTenant:
		return "each eligible worker that has room has its circuit open or on trial for this tenant, after failures"
	case !p.fleet.couldEverTake(d):
		return "no registered worker could take it, even when idle" + p.whatNoWorkerHas(d)
	}
	return lease.ReasonNoWorker.Message()
}

// whatNoWorkerHas names the constraint without which some registered worker could take a demand, if there is one.
func (p *pool) whatNoWorkerHas(d *Demand) string {
	unlabelled, anywhere := *d, *d
	unlabelled.Labels, anywhere.Residency = nil, nil
	switch {
	case len(d.Labels) > 0 && p.fleet.couldEverTake(&unlabelled):
		return ": none that suits it has all of its labels"
	case p.requiresRegion && len(d.Residency) > 0 && p.fleet.couldEverTake(&anywhere):
		return ": none that suits it names a region of its residency"
	}
	return ""
}

// canQueue reports whether every limit on the number of waiters has room for one more.
func (b *Board) canQueue(d *Demand, p *pool) bool {
	for _, at := range b.levelsOf(d).limited {
		q := b.quota(at, d)
		if q.queued >= q.limit.queued {
			return false
		}
	}
	return p.queued < lease.MaxWaiters
}
