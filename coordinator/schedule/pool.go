package schedule

import (
	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/lease"
)

// pool is the slots, waiters and workers of one pool.
type pool struct {
	poolPolicy
	name   lease.PoolName
	taken  int
	open   bool
	queued int
	// lines and ranked both have a line for each tenant that waits: by name, and best first.
	lines, ranked *btree.BTreeG[*line]
	// needs is what the waiters ask for, whoever they are. When none can be met, no line is looked at.
	needs map[need]*needed
	fleet fleet
	// liveAt is the pool's place in [Board.live], from 1, or 0.
	liveAt int
}

// needed counts the lanes that have a need. Its example names no tenant.
type needed struct {
	lanes   int
	example Demand
}

func (p *pool) isOpen() bool { return p != nil && p.open && p.configured }

func (p *pool) hasSlot() bool { return p.taken < p.slots }

func (p *pool) countNeed(n need, d *Demand, lanes int) {
	entry := p.needs[n]
	if entry == nil {
		entry = &needed{example: Demand{
			Pool: d.Pool, Class: d.Class, Units: d.Units, Provider: d.Provider, Runtime: d.Runtime, Residency: d.Residency,
		}}
		p.needs[n] = entry
	}
	if entry.lanes += lanes; entry.lanes == 0 {
		delete(p.needs, n)
	}
}

func (b *Board) ensurePool(name lease.PoolName) *pool {
	p := b.pools[name]
	if p == nil {
		p = &pool{
			poolPolicy: b.policy.pools[name],
			name:       name,
			lines:      newTree(func(a, b *line) bool { return a.tenant.name < b.tenant.name }),
			ranked:     newTree(byRank),
			needs:      map[need]*needed{},
			fleet:      newFleet(),
		}
		b.pools[name] = p
	}
	return p
}

// settlePool follows every change to a pool. It keeps the live list, and forgets an empty pool.
func (b *Board) settlePool(p *pool) {
	switch live := p.queued > 0 && p.isOpen() && p.hasSlot(); {
	case live && p.liveAt == 0:
		b.live = append(b.live, p)
		p.liveAt = len(b.live)
	case !live && p.liveAt != 0:
		last := b.live[len(b.live)-1]
		b.live[p.liveAt-1], last.liveAt = last, p.liveAt
		b.live, p.liveAt = b.live[:len(b.live)-1], 0
	}
	if !p.open && p.taken == 0 && p.queued == 0 && len(p.fleet.members) == 0 {
		delete(b.pools, p.name)
	}
}
