package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Snapshot returns what a caller may see of the whole state. Each of its lists ends at the filter's limit.
func Snapshot(s *state.State, caller lease.Caller, filter lease.Filter, now time.Time) lease.Snapshot {
	// A caller who filters by tenant or workspace sees what a caller confined to that scope would see.
	caller.Tenant, caller.Workspace = cmp.Or(caller.Tenant, filter.Tenant), cmp.Or(caller.Workspace, filter.Workspace)
	b := &snapshotBuilder{state: s, caller: caller, filter: filter, now: now, Snapshot: lease.Snapshot{
		Scope:    lease.Scope{Platform: s.Settings().Platform, Tenant: caller.Tenant, Workspace: caller.Workspace},
		Revision: s.Revision(), At: now.UTC(), Format: int(s.Settings().Version.Format),
		Quotas: []lease.QuotaUse{}, Slots: []lease.SlotInfo{}, Workers: []lease.WorkerInfo{},
	}}
	pools := VisiblePools(s, caller, filter.Pool)
	b.Leases = make([]lease.Info, 0, min(countLeases(pools), PageSize(filter)))
	b.Pools = Pools(s, pools, caller)
	// The holders of all pools come before any waiter, so that a long queue cannot push one off the list.
	for _, p := range pools {
		b.addSlotsAndHolders(p)
		b.addWorkers(p)
	}
	for _, p := range pools {
		b.addWaiters(p)
	}
	b.addQuotas()
	return b.Snapshot
}

func countLeases(pools []*state.Pool) (n int) {
	for _, p := range pools {
		n += p.LeaseCount()
	}
	return n
}

type snapshotBuilder struct {
	lease.Snapshot
	state  *state.State
	caller lease.Caller
	filter lease.Filter
	now    time.Time
	// budget counts the hints and lists of the leases and workers that have more than smallBytes of them.
	budget Budget
}

// smallBytes is what any lease or worker may add to a snapshot without being counted, so that one
// tenant's large ones cannot crowd out the others'. The filter's limit bounds the sum of the small ones.
const smallBytes = 1 << 10

// takeBytes reports whether the snapshot has room for hints and lists of this size, and if so counts them.
func (b *snapshotBuilder) takeBytes(size int) bool { return size <= smallBytes || b.budget.take(size) }

// mayGrow reports whether a list of this length may take one more entry. If not, it marks the snapshot as truncated.
func (b *snapshotBuilder) mayGrow(length int) bool {
	if length >= PageSize(b.filter) {
		b.Truncated = true
		return false
	}
	return true
}

// addLease leaves out a lease's hints and lists if the snapshot has no room for them.
func (b *snapshotBuilder) addLease(p *state.Pool, l *state.Lease) {
	if !listed(p, l, b.caller, b.filter) || !b.mayGrow(len(b.Leases)) {
		return
	}
	shown := l.Lease
	if !b.takeBytes(truncatableBytes(&shown)) {
		shown.Truncate(0, 0)
	}
	info := ShortenMembers(b.state.Explain(l, shown.InfoFor(l.ID(), b.caller), b.caller, b.now))
	if len(info.With) > 0 && !b.takeBytes(len(info.With)*memberBytes) {
		info.With, info.Truncated = nil, append(info.Truncated, lease.FieldWith)
	}
	b.Leases = append(b.Leases, info)
}

// addSlotsAndHolders shows every slot, but says who holds it only if the caller may see that lease.
func (b *snapshotBuilder) addSlotsAndHolders(p *state.Pool) {
	for n, slot := range p.Slots() {
		if !b.mayGrow(len(b.Slots)) {
			b.addHoldersFrom(p, n)
			return
		}
		info := lease.SlotInfo{Pool: p.Name(), Slot: n, Generation: slot.Generation, Open: slot.Open()}
		if slot.Resource != nil {
			r := p.Resource(slot.Resource.Name, b.caller)
			if !r.Removed || !slot.Open() {
				info.Resource, info.ResourceState = r.Name, r.State
			}
		}
		l := p.HolderOf(n)
		if l != nil && b.caller.Reaches(p.Name(), l.Scope) {
			info.Lease, info.State, info.Reason = l.ID(), l.State, l.CurrentReason()
			info.Tenant, info.Job, info.Holder, info.Since = l.Tenant, l.Job, l.Holder, l.AdmittedAt
			b.addLease(p, l)
		}
		b.Slots = append(b.Slots, info)
	}
}

// addHoldersFrom adds the holders of a slot and of those after it, in order of arrival.
func (b *snapshotBuilder) addHoldersFrom(p *state.Pool, firstSlot int) {
	for l := range selectLeases(b.caller, b.filter, holderStates).byArrival([]*state.Pool{p}, state.Place{}) {
		if b.leasesCutOff() {
			return
		}
		if l.Claim != nil && l.Claim.Slot >= firstSlot && p.HolderOf(l.Claim.Slot) == l {
			b.addLease(p, l)
		}
	}
}

// leasesCutOff reports whether no further lease could change the snapshot.
func (b *snapshotBuilder) leasesCutOff() bool {
	return b.Truncated && len(b.Leases) == PageSize(b.filter)
}

// addWaiters adds waiters in the order of classes and then by tenant, and each tenant's in the order in which they would be granted.
func (b *snapshotBuilder) addWaiters(p *state.Pool) {
	selected := selectLeases(b.caller, b.filter, queuedStates)
	if len(selected.states) == 0 {
		return
	}
	waiters := p.Waiters(selected.Tenant)
	if selected.Workspace != "" || selected.Worker != "" {
		waiters = slices.Values(b.oldestWaiters(p, selected))
	}
	for l := range waiters {
		if b.leasesCutOff() {
			return
		}
		b.addLease(p, l)
	}
}

// oldestWaiters is for a selection that may be a small part of a long queue. It returns the oldest of its
// waiters, as many as the snapshot has room for, in the order of [state.Pool.Waiters].
func (b *snapshotBuilder) oldestWaiters(p *state.Pool, selected selection) (oldest []*state.Lease) {
	for l := range selected.byArrival([]*state.Pool{p}, state.Place{}) {
		if !b.mayGrow(len(b.Leases) + len(oldest)) {
			break
		}
		oldest = append(oldest, l)
	}
	tier := b.state.Tier
	slices.SortStableFunc(oldest, func(a, b *state.Lease) int {
		return cmp.Or(cmp.Compare(tier(a.Class), tier(b.Class)), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(b.Priority, a.Priority))
	})
	return oldest
}

// addWorkers shows a tenant no workers, because most serve other tenants too.
func (b *snapshotBuilder) addWorkers(p *state.Pool) {
	if b.caller.Scoped() {
		return
	}
	ids := p.WorkerIDs()
	if b.filter.Worker != "" {
		ids = slices.Values([]lease.WorkerID{b.filter.Worker})
	}
	for id := range ids {
		w := p.Worker(id)
		if w == nil || !b.mayGrow(len(b.Workers)) {
			return
		}
		// A worker is shown whole or not at all: an empty list of regions, say, means that it allows any region.
		if b.takeBytes(workerBytes(w)) {
			b.Workers = append(b.Workers, w.Info(p.Name(), id, p.UnitsOn(id), b.caller))
		} else {
			b.Truncated = true
		}
	}
}

// addQuotas shows a tenant only its own quotas, because the platform's use would reveal what other tenants use.
// Quotas span pools, so a caller that is confined to some pools, and not to a tenant, sees none. One that is
// confined to both is not told the names of other pools.
func (b *snapshotBuilder) addQuotas() {
	if len(b.caller.Pools) > 0 && !b.caller.Scoped() {
		return
	}
	for use := range b.state.Quotas(b.caller.Tenant, b.caller.Workspace, b.now) {
		if len(use.Pools) > 0 {
			use.Entry = schedule.VisibleSelector(use.Entry, b.caller)
			use.Pools = slices.Clone(use.Entry.Pools)
			if len(use.Pools) == 0 {
				continue
			}
		}
		if !b.mayGrow(len(b.Quotas)) {
			return
		}
		b.Quotas = append(b.Quotas, use)
	}
}
