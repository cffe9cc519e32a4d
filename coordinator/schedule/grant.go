package schedule

import (
	"iter"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Grant names a waiter that fits, and its worker in a pool that places leases on workers.
type Grant struct {
	ID     lease.ID
	Worker lease.WorkerID
}

// Grants yields the waiters that fit, best first, across all pools. Each is chosen from the board as
// it then stands: before taking the next, the caller must remove the waiter, and record what it now holds.
func (b *Board) Grants(now time.Time) iter.Seq[Grant] {
	return func(yield func(Grant) bool) {
		for {
			c := b.next(now)
			if c.waiter == nil || !yield(Grant{ID: c.waiter.ID, Worker: c.worker}) {
				return
			}
		}
	}
}

// choice is a waiter that fits. The zero choice is none.
type choice struct {
	rank
	worker lease.WorkerID
}

func (b *Board) next(now time.Time) choice {
	fair := b.best(nil)
	if fair.waiter == nil {
		return fair
	}
	starving := b.starving(now)
	if len(starving) == 0 {
		return fair
	}
	ahead := slices.DeleteFunc(slices.Clone(starving), func(s hold) bool { return s.givesWay(fair) })
	if c := b.firstFit(ahead); c.waiter != nil {
		return c
	}
	d := fair.waiter
	if worker, ok := b.fit(d, b.tenants[d.Tenant], b.pools[d.Pool], ahead); ok {
		return choice{fair.rank, worker}
	}
	// The fair choice is held back, so nobody has cause to give way to it.
	if c := b.firstFit(starving); c.waiter != nil {
		return c
	}
	return b.best(starving)
}

// best finds the first waiter in the order that fits beside what is held.
func (b *Board) best(held holds) choice {
	var best choice
	for _, p := range b.live {
		if !b.canServe(p, held) {
			continue
		}
		for l := range p.ranked.Scan {
			if l.blocked || best.waiter != nil && !l.rank.before(best.rank) {
				break
			}
			if best.waiter != nil && best.waiter.Tenant == l.tenant.name {
				continue
			}
			if c := b.offer(l.tenant, held); c.waiter != nil && (best.waiter == nil || c.before(best.rank)) {
				best = c
			}
		}
	}
	return best
}

// offer finds a tenant's first waiter that fits, in any pool.
func (b *Board) offer(t *tenant, held holds) choice {
	var first choice
	for _, l := range t.lines {
		if l.blocked || l.pool.liveAt == 0 {
			continue
		}
		for d := range l.heads.Scan {
			if first.waiter != nil && byPriority(first.waiter, d) {
				break
			}
			if worker, ok := b.fit(d, t, l.pool, held); ok {
				first = choice{t.rank(d), worker}
				break
			}
		}
	}
	return first
}

// canServe is false only if no waiter of the pool fits. It spares a walk over every tenant when
// what they all lack is a shared quota or a worker.
func (b *Board) canServe(p *pool, held holds) bool {
	if first, _ := p.ranked.Min(); first.blocked || b.platform.active >= b.policy.platform.active {
		return false
	}
	waits := func(name lease.Tenant) bool {
		l := b.tenants[name].line(p.name)
		return l != nil && !l.blocked
	}
	for _, n := range p.needs {
		if b.within(sharedLevels, &n.example, nil, held) && (!p.placed || p.fleet.hasRoom(&n.example, held, waits)) {
			return true
		}
	}
	return false
}
