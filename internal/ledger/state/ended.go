package state

import (
	"context"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// An ended lease of format 1 is stored under its id, and one of format 2 under the name of its job attempt. Any of
// its events names that attempt. The id says which commit has its first event, and when that commit is swept
// before the lease's ending is, the sweep carries an event over into a key of its own.

// ReadKeys returns one entry for each key, all as of the same moment.
type ReadKeys func(wanted ...keys.Key) ([]store.Entry, error)

// ReadWith returns the [ReadKeys] that calls an engine's Get.
func ReadWith(ctx context.Context, get func(context.Context, ...keys.Key) (store.Reply, error)) ReadKeys {
	return func(wanted ...keys.Key) ([]store.Entry, error) {
		reply, err := get(ctx, wanted...)
		return reply.Entries, err
	}
}

// FindEnded returns an ended lease and the revision at which it ended, or [NoLease]. It reads twice at most.
func FindEnded(id lease.ID, read ReadKeys) (*record.Lease, int64, error) {
	pool := id.Pool()
	if pool == "" {
		return nil, 0, NoLease(id)
	}
	wanted := []keys.Key{keys.Ended(pool, id)}
	if record.FormatOf(id) == record.Format2 {
		commits, err := read(keys.Events(pool, record.FirstCommit(id)), keys.Carried(pool, id))
		if err != nil {
			return nil, 0, err
		}
		e := eventAbout(id, commits)
		if e == nil {
			return nil, 0, NoLease(id)
		}
		wanted = []keys.Key{keys.Attempt(pool, e.Scope, e.Job, e.Attempt), keys.Withdrawn(pool, e.Scope, e.Job, e.Attempt, id)}
	}
	entries, err := read(wanted...)
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		ended := DecodeEnded(id, entry)
		if ended != nil {
			return ended, entry.Revision, nil
		}
	}
	return nil, 0, NoLease(id)
}

// eventAbout returns an event about a lease from some keys that hold events, or nil.
func eventAbout(id lease.ID, entries []store.Entry) *lease.Event {
	for _, entry := range entries {
		commit, err := record.Decode[record.Events](entry.Value)
		if err != nil {
			continue
		}
		for i := range commit.Events {
			if commit.Events[i].Lease == id && commit.Events[i].State != "" {
				return &commit.Events[i]
			}
		}
	}
	return nil
}

// DecodeEnded returns the ended lease in an entry, or nil if the entry does not hold that lease.
func DecodeEnded(id lease.ID, entry store.Entry) *record.Lease {
	found, ended := record.DecodeEnded(entry.Key, entry.Value)
	if ended == nil || found != id {
		return nil
	}
	return new(ended.At(entry.Revision))
}

// putEnded stores an ended lease. It keeps the parsed form, so that this replica can count its usage without decoding it.
func (tx *Tx) putEnded(key keys.Key, data []byte, r *record.Lease) {
	tx.write(nil, key, data, value{ended: r})
}

// findEnded is [FindEnded] within a decision, which guards the keys that it reads.
func (tx *Tx) findEnded(pool *PoolTx, id lease.ID) (*record.Lease, int64, error) {
	// The guard of the pool's head is enough to show that a later commit does not exist.
	if record.FirstCommit(id) > pool.head.Events {
		return nil, 0, NoLease(id)
	}
	return FindEnded(id, func(wanted ...keys.Key) ([]store.Entry, error) {
		entries := make([]store.Entry, len(wanted))
		for i, key := range wanted {
			entries[i] = tx.Lookup(key)
		}
		return entries, nil
	})
}
