package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// A commit that changes a pool writes the pool's head, and one key with all its events there. Those two
// values are complete only when the decision ends, so their size is counted as their parts are added.

// headGrowth is the most that a head can grow after it was measured, apart from the entries of its
// lists: its numbers can get longer, and members that were empty can appear.
const headGrowth = 184

// writesHead reports whether the commit writes the pool's head.
func (c *poolChanges) writesHead() bool { return c.headBytes > 0 }

// touchHead makes the commit write a pool's head.
func (tx *Tx) touchHead(pool *PoolTx) {
	if !pool.writesHead() {
		tx.countHead(pool)
	}
}

// countHead makes the commit write a pool's head, and measures it. Renewals and heartbeats are counted one by one.
func (tx *Tx) countHead(pool *PoolTx) {
	if !pool.writesHead() {
		tx.finalWrites++
	}
	size := store.Write{Key: keys.Head(pool.name), Value: record.Encode(tx.nextHead(pool))}.Bytes() + headGrowth
	tx.writeBytes += size - pool.headBytes
	pool.headBytes = size
}

// encodeLastEvent adds the event that was just emitted to the pool's events key, and counts its bytes.
func (tx *Tx) encodeLastEvent(pool *PoolTx) {
	events, before := pool.proposal.Events, pool.events.Bytes()
	if len(events) == 1 {
		tx.finalWrites++
		tx.writeBytes += store.Write{Key: keys.Events(pool.name, pool.head.Events+1)}.Bytes()
		pool.events = record.NewEventList(tx.eventsHeader(pool))
	}
	pool.events = pool.events.Append(&events[len(events)-1])
	tx.writeBytes += pool.events.Bytes() - before
}

func (tx *Tx) eventsHeader(pool *PoolTx) record.Events {
	header := record.Events{Commit: tx.in.Commit, At: tx.wall}
	if pool.format() >= record.Format2 {
		header.Format, header.Platform, header.By = pool.format(), tx.state.settings.Platform, tx.in.Replica
	}
	return header
}

// noteRenewal lists a lease in the pool's head, which makes every replica restart its ttl.
func (tx *Tx) noteRenewal(pool *PoolTx, id lease.ID) {
	if tx.restartTimer(pool, ttlOf(id)) {
		pool.renewals = append(pool.renewals, id)
		tx.countHeadEntry(pool, string(id))
	}
}

// noteHeartbeat lists a worker in the pool's head, which makes every replica restart its heartbeat timer.
func (tx *Tx) noteHeartbeat(pool *PoolTx, id lease.WorkerID) {
	if tx.restartTimer(pool, heartbeatOf(id)) {
		pool.heartbeats = append(pool.heartbeats, id)
		tx.countHeadEntry(pool, string(id))
	}
}

func (tx *Tx) countHeadEntry(pool *PoolTx, entry string) {
	tx.touchHead(pool)
	tx.writeBytes += record.TextBytes(entry) + len(",")
}

// restartTimer keeps a timer from firing in this decision. It returns false if that was done already.
// The timer itself restarts when the commit is applied to the state.
func (tx *Tx) restartTimer(pool *PoolTx, id timerID) bool {
	if pool.restarted[id] {
		return false
	}
	pool.restarted[id] = true
	tx.onRollback(func() { delete(pool.restarted, id) })
	return true
}

// nextHead returns the pool's new head, without the commit's events, renewals, heartbeats and checksum.
func (tx *Tx) nextHead(pool *PoolTx) *record.Head {
	head := &record.Head{
		Format: pool.format(), Commit: tx.in.Commit, By: tx.in.Replica, Events: pool.head.Events, Format1Until: pool.nextFormat1Until(),
		Slots: max(pool.head.Slots, len(pool.slots)), Checksum: pool.head.Checksum, Rated: tx.nextRateSpans(pool),
		Doubted: max(pool.head.Doubted, pool.doubted),
	}
	if pool.repaired {
		// A repair accepts the live keys as they are, so it starts from their checksum and not the old head's.
		head.Repaired, head.Checksum, head.Drift = true, pool.drift.checksum, pool.unrepaired
	} else {
		head.Drift = pool.suspects()
	}
	return head
}

// writeHeadAndEvents ends the decision for one pool. checksumChange is what the commit's writes do to its checksum.
func (tx *Tx) writeHeadAndEvents(pool *PoolTx, checksumChange uint64) {
	head := tx.nextHead(pool)
	head.Checksum ^= checksumChange
	head.Renewed, head.Heartbeats, head.Cleaners = pool.renewals, pool.heartbeats, pool.cleaners
	if pool.emptied {
		// Repaired tells the replicas that watch that the slots were deleted on purpose.
		head.Repaired, head.Slots, head.Checksum = true, 0, 0
	}
	if len(pool.proposal.Events) > 0 {
		head.Events++
		key := keys.Events(pool.name, head.Events)
		tx.Put(key, pool.events.Encode())
		tx.proposal.EventsKey = cmp.Or(tx.proposal.EventsKey, key)
	}
	tx.write(nil, keys.Head(pool.name), record.Encode(head), value{head: head})
	tx.proposal.Pools = append(tx.proposal.Pools, pool.proposal)
}
