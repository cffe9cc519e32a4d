package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// layout is which keys a lease is stored in. Each format has one, and a lease keeps its layout for life.
// All else in this package is the same for every format.
type layout interface {
	// inSlot reports whether a live lease is stored in its slot's key, and so has no key of its own.
	inSlot(r *record.Lease) bool
	// claimed runs when a lease gets a slot, or a new fence on it, just before the lease is stored.
	claimed(tx *Tx, pool *PoolTx, id lease.ID, r *record.Lease)
	// admitted runs when a lease has used up its plan and its job attempt.
	admitted(tx *Tx, l *Lease)
	// ended stores a lease that has ended. held says whether it had used them up.
	ended(tx *Tx, pool *PoolTx, id lease.ID, r *record.Lease, held bool)
	// historyKeys returns the keys that ended and admitted wrote for a lease, given the event of its ending.
	historyKeys(pool lease.PoolName, ending *lease.Event) []keys.Key
}

func layoutOf(id lease.ID) layout {
	if record.FormatOf(id) == record.Format1 {
		return format1{}
	}
	return format2{}
}

// HistoryKeys returns the keys that are deleted together with the event of a lease's ending.
func HistoryKeys(pool lease.PoolName, ending *lease.Event) []keys.Key {
	return layoutOf(ending.Lease).historyKeys(pool, ending)
}

// Format returns the store's format, which its config's version key names. If that is missing, the heads
// remember the format, and a store that has none of those either is new.
func (s *State) Format() record.Format {
	format := s.settings.Version.Format
	if format != 0 {
		return format
	}
	for _, p := range s.pools {
		format = max(format, p.head.Format)
	}
	if format == 0 {
		return record.Newest
	}
	return min(format, record.Newest)
}

// format returns the format in which the pool's next commit is written. It never goes down.
func (p *Pool) format() record.Format { return max(p.head.Format, p.state.Format()) }

// newID returns the id for a lease that this commit creates, given a random one.
func (tx *Tx) newID(pool *PoolTx, random lease.ID) lease.ID {
	if pool.format() == record.Format1 {
		return random
	}
	return record.Format2ID(random, pool.head.Events+1, tx.arrivals)
}

// replayRecords returns the keys that exist if a lease's plan or job attempt was used up by one that has ended.
func (pool *PoolTx) replayRecords(w *record.Work) []keys.Key {
	var records []keys.Key
	if pool.format() >= record.Format2 {
		records = keys.Attempts(pool.name, w.Scope, w.Plan, w.Job, w.Attempt)
	}
	if pool.hasFormat1History() {
		records = append(records, keys.Replays(pool.name, w.Scope, w.Plan, w.Job, w.Attempt)...)
	}
	return records
}

// format2 stores a waiter in a key of its own, and a holder in its slot. When a holder ends, it moves to the key
// of its job attempt. So a lease that is admitted at once costs one write to begin, and two to end, of which the
// slot's is often shared with its next holder.
//
// While a lease is live, the state itself knows that its attempt is in use. So nothing else is written at admission.
type format2 struct{}

func (format2) inSlot(r *record.Lease) bool                   { return r.Claim != nil }
func (format2) claimed(*Tx, *PoolTx, lease.ID, *record.Lease) {}
func (format2) admitted(*Tx, *Lease)                          {}

func (format2) ended(tx *Tx, pool *PoolTx, id lease.ID, r *record.Lease, held bool) {
	if !held {
		tx.putEnded(keys.Withdrawn(pool.name, r.Scope, r.Job, r.Attempt, id), record.Encode(r), r)
		return
	}
	used := keys.Attempts(pool.name, r.Scope, r.Plan, r.Job, r.Attempt)
	// A lease that a repair rebuilt may have no time of admission. It is read back with that of its ask.
	attempt := &record.Attempt{ID: id, Lease: *r}
	attempt.AdmittedAt = cmp.Or(r.AdmittedAt, r.AskedAt)
	tx.putEnded(used[0], record.Encode(attempt), &attempt.Lease)
	for _, plan := range used[1:] {
		tx.Put(plan, record.Encode(&record.Replay{Lease: id}))
	}
}

func (format2) historyKeys(pool lease.PoolName, ending *lease.Event) []keys.Key {
	carried := keys.Carried(pool, ending.Lease)
	if !ending.Kind.EndsHold() {
		return []keys.Key{record.EndedKey(pool, ending), carried}
	}
	return append(keys.Attempts(pool, ending.Scope, ending.Plan, ending.Job, ending.Attempt), carried)
}
