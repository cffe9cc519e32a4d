package schedule

import (
	"encoding/binary"

	"github.com/tidwall/btree"
)

// usage is units held and leases waiting.
type usage struct {
	active, queued int
	// stuck is the part of active that stuck holders have.
	stuck int
	// queuedUnits is what the waiting leases ask for.
	queuedUnits int
	// meters is 1 in a bucket that has a meter, which keeps the bucket while nothing else counts against it.
	meters int
}

func (u usage) plus(v usage) usage {
	return usage{
		active: u.active + v.active, queued: u.queued + v.queued, stuck: u.stuck + v.stuck, queuedUnits: u.queuedUnits + v.queuedUnits,
		meters: u.meters + v.meters,
	}
}

// quota is a limit and what counts against it.
type quota struct {
	usage
	handover
	limit *limit
}

// room is the units that are left, and not kept for a bound waiter. It is negative if the limit was lowered below what is in use.
func (q quota) room() int { return q.limit.active - q.active - q.kept() }

// bucket is the quota of one selector that has no wildcard. It exists while anything counts against it.
type bucket struct {
	quota
	level *level
	name  selector
	// waiting has the subqueues that count against the bucket, by their units. It is kept only for a
	// tenant's own quotas that limit units, and may be nil.
	waiting *btree.BTreeG[*subqueue]
	// window has the admissions that count against a rate, in the order in which they leave. It may be nil.
	window *btree.BTreeG[windowEntry]
	// meter is set for a budget of which something is spent, or is about to be.
	meter *meter
}

// appendBucketKey appends the key that a selector's bucket at the level has in [Board.buckets].
func (at *level) appendBucketKey(key []byte, name *selector) []byte {
	key = binary.LittleEndian.AppendUint32(key, uint32(at.index))
	if at.fields == 0 {
		return key
	}
	return name.appendMapKey(key, at.fields, 0)
}

// quota returns a demand's quota at a level that covers its pool.
func (b *Board) quota(at *level, d *Demand) quota {
	b.step()
	name := b.policy.selectorOf(d)
	if !at.appliesTo(&name) {
		return quota{limit: noLimit}
	}
	return b.quotaNamed(at, &name)
}

func (b *Board) quotaNamed(at *level, name *selector) quota {
	k := b.bucketNamed(at, name)
	if k == nil {
		return quota{limit: at.match(name)}
	}
	return k.quota
}

func (b *Board) bucketNamed(at *level, name *selector) *bucket {
	var buffer [mapKeyBytes]byte
	return b.buckets[string(at.appendBucketKey(buffer[:0], name))]
}

// bucketOf returns a demand's bucket at a level, or nil if it has no quota there or nothing counts against that.
func (b *Board) bucketOf(at *level, d *Demand) *bucket {
	name := b.policy.selectorOf(d)
	return b.bucketNamed(at, &name)
}

// count adds a change to a demand's bucket at a level, and returns the bucket. It returns nil if the demand
// has no quota there.
func (b *Board) count(at *level, d *Demand, change usage) *bucket {
	name := b.policy.selectorOf(d)
	if !at.appliesTo(&name) {
		return nil
	}
	var buffer [mapKeyBytes]byte
	key := at.appendBucketKey(buffer[:0], &name)
	k := b.buckets[string(key)]
	if k == nil {
		k = &bucket{quota: quota{limit: at.match(&name)}, level: at, name: name.only(at.fields)}
		b.buckets[string(key)] = k
		if k.isListed() {
			b.listed.Set(listingOf(at, &k.name))
		}
	}
	k.usage = k.usage.plus(change)
	if k.usage == (usage{}) {
		delete(b.buckets, string(key))
		b.listed.Delete(listingOf(at, &k.name))
	}
	return k
}

// countUnits is [Board.count] for a change in active units.
func (b *Board) countUnits(at *level, d *Demand, change usage) *bucket {
	k := b.count(at, d, change)
	if k != nil {
		b.roomChanged(k, d, change.active)
	}
	return k
}

// roomChanged updates the queues that begin or cease to fit a demand's bucket, after some of its room was taken. A change
// at the tenant's own level is left to [Board.shareChanged].
func (b *Board) roomChanged(k *bucket, d *Demand, taken int) {
	switch at := k.level; {
	case k.waiting == nil || at == b.policy.tenantLevel:
	case !at.coversWholeQueues():
		k.affectedBy(taken, func(sub *subqueue) bool {
			b.updateEligible(sub)
			b.rerank(sub.queue)
			return true
		})
	case k.affectsAny(taken):
		for _, in := range b.tiers {
			b.rerankCovered(in.tenants[d.Tenant], at)
		}
	}
}

// listInBuckets lists a subqueue in the buckets of its tenant's own quotas. d is any of its waiters.
func (b *Board) listInBuckets(sub *subqueue, d *Demand) {
	for _, at := range b.levelsOf(d).own {
		k := b.bucketOf(at, d)
		if k == nil || k.limit.active == unlimited {
			continue
		}
		if k.waiting == nil {
			k.waiting = newTree(byUnits)
		}
		k.waiting.Set(sub)
	}
}

// unlistFromBuckets undoes listInBuckets.
func (b *Board) unlistFromBuckets(sub *subqueue, d *Demand) {
	for _, at := range b.levelsOf(d).own {
		k := b.bucketOf(at, d)
		if k != nil && k.waiting != nil {
			k.waiting.Delete(sub)
		}
	}
}

// affectsAny reports whether [bucket.affectedBy] would visit a subqueue.
func (k *bucket) affectsAny(added int) (found bool) {
	k.affectedBy(added, func(*subqueue) bool {
		found = true
		return false
	})
	return found
}

// affectedBy visits the subqueues that began or ceased to fit the bucket when some units, which may be
// negative, were added to it. It stops if visit returns false.
func (k *bucket) affectedBy(added int, visit func(*subqueue) bool) {
	if k.waiting == nil {
		return
	}
	before, after := k.room()+added, k.room()
	k.waiting.Ascend(&subqueue{units: min(before, after) + 1}, func(sub *subqueue) bool {
		return sub.units <= max(before, after) && visit(sub)
	})
}

func byUnits(a, b *subqueue) bool {
	if a.units != b.units {
		return a.units < b.units
	}
	return a.serial < b.serial
}
