package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/storable"
	"github.com/leasehold-dev/leasehold/lease"
)

// format1 is the layout that the first release reads and writes. A live lease has a key of its own, and its slot a
// summary. Admitting it writes its replay records, and ending it moves it to a key among the ended leases.
type format1 struct{}

func (format1) inSlot(*record.Lease) bool { return false }

func (format1) claimed(tx *Tx, pool *PoolTx, id lease.ID, r *record.Lease) {
	tx.putSlot(pool, r.Claim.Slot, claimedBy(id, record.Lease{Work: r.Work}, r.Claim.Generation))
}

func (format1) admitted(tx *Tx, l *Lease) {
	used := record.Encode(&record.Replay{Lease: l.ID()})
	for _, key := range keys.Replays(l.demand.Pool, l.Scope, l.Plan, l.Job, l.Attempt) {
		tx.Put(key, used)
	}
}

func (format1) ended(tx *Tx, pool *PoolTx, id lease.ID, r *record.Lease, held bool) {
	if held {
		// Readers take an ended lease with no time of admission for a waiter. One that a repair rebuilt may have none.
		r.AdmittedAt = cmp.Or(r.AdmittedAt, r.AskedAt)
	}
	tx.putEnded(keys.Ended(pool.name, id), record.Encode(r), r)
	pool.endedFormat1 = true
}

func (format1) historyKeys(pool lease.PoolName, ending *lease.Event) []keys.Key {
	ended := []keys.Key{keys.Ended(pool, ending.Lease)}
	if !ending.Kind.EndsHold() {
		return ended
	}
	return append(ended, keys.Replays(pool, ending.Scope, ending.Plan, ending.Job, ending.Attempt)...)
}

// checkStorableRequest refuses a request that the pool's format cannot store.
func (p *Pool) checkStorableRequest(request *lease.Request) error {
	if p.format() == record.Format1 {
		return storable.CheckRequest(request)
	}
	return nil
}

// checkStorableWorker refuses a worker that the pool's format cannot store.
func (p *Pool) checkStorableWorker(worker *lease.Worker) error {
	if p.format() == record.Format1 {
		return storable.CheckWorker(worker)
	}
	return nil
}

// After an upgrade, the replay records of format 1 go on refusing their attempts until they are swept. Comparing
// them costs each ask a second guard, so the head says for how long that is needed: see [record.Head.Format1Until].

// hasFormat1History reports whether a replay record of format 1 may exist for a lease that has ended.
func (pool *PoolTx) hasFormat1History() bool {
	return pool.format() == record.Format1 || pool.endedFormat1 || pool.Format1Until() > 0
}

// Format1Until returns the number of the latest commit in which a lease of format 1 may have ended, or 0.
func (p *Pool) Format1Until() int64 {
	if p.head.Format < record.Format2 {
		return p.head.Events
	}
	return p.head.Format1Until
}

// nextFormat1Until returns [record.Head.Format1Until] for the head that this commit writes.
func (pool *PoolTx) nextFormat1Until() int64 {
	switch {
	case pool.format() == record.Format1 || pool.name == keys.All:
		return 0
	case pool.endedFormat1:
		return pool.head.Events + 1
	case pool.sweptFormat1:
		return 0
	default:
		return pool.Format1Until()
	}
}

// noteSwept has the head forget format 1's history, if a sweep up to this commit deletes the last of it.
func (tx *Tx) noteSwept(p *Pool, lastCommit int64) {
	until := p.head.Format1Until
	if until > 0 && lastCommit >= until {
		pool := tx.Use(p)
		pool.sweptFormat1 = true
		tx.touchHead(pool)
	}
}
