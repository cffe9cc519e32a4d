package usage

import (
	"context"
	"iter"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Cursor is how far a pool's commits have been counted.
type Cursor struct {
	record.UsageCursor
	Pool lease.PoolName
	// Stored is the cursor's key as it was read, for a write to compare.
	Stored store.Entry
}

// ParseCursor returns the cursor that an entry holds. One that is missing has counted nothing. One that does not
// parse is taken to have counted all that is older than itself, which cannot count anything twice.
func ParseCursor(pool lease.PoolName, stored store.Entry) Cursor {
	cursor := Cursor{Pool: pool, Stored: stored}
	parsed, err := record.Decode[record.UsageCursor](stored.Value)
	if err == nil {
		cursor.UsageCursor = *parsed
	} else {
		cursor.Revision = stored.Revision
	}
	return cursor
}

// ReadCursors returns the cursor of each pool. It makes two calls at most.
func ReadCursors(ctx context.Context, from store.Lister, pools []lease.PoolName) ([]Cursor, error) {
	var wanted []keys.Key
	for _, pool := range pools {
		wanted = append(wanted, keys.UsageCursor(pool), keys.Head(pool))
	}
	entries, err := get(ctx, from, wanted)
	if err != nil {
		return nil, err
	}
	cursors := make([]Cursor, len(pools))
	for i, pool := range pools {
		cursors[i] = ParseCursor(pool, entries[2*i])
		head, err := record.Decode[record.Head](entries[2*i+1].Value)
		if err == nil && head.Events < cursors[i].Through {
			cursors[i].rewind()
		}
	}
	return cursors, rewindRenumbered(ctx, from, cursors)
}

// rewindRenumbered rewinds each cursor whose number now belongs to a later commit than the one that it counted.
func rewindRenumbered(ctx context.Context, from store.Lister, cursors []Cursor) error {
	var begun []*Cursor
	var queries []store.Query
	for i := range cursors {
		c := &cursors[i]
		if c.Through > 0 {
			begun, queries = append(begun, c), append(queries, store.Query{Range: keys.Only(keys.Events(c.Pool, c.Through)), KeysOnly: true})
		}
	}
	replies, err := list(ctx, from, queries)
	for i, reply := range replies {
		if len(reply.Entries) > 0 && reply.Entries[0].Revision > begun[i].Revision {
			begun[i].rewind()
		}
	}
	return err
}

// rewind goes back to the first commit, in a pool whose commits are numbered anew. The cursor's revision stays, and
// keeps what was counted from being counted again.
func (c *Cursor) rewind() { c.Through, c.Partial = 0, nil }

// Uncounted returns the part of a commit that the totals lack.
func (c Cursor) Uncounted(commit Commit) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		if commit.Number <= c.Through || commit.Revision <= c.Revision {
			return
		}
		for _, piece := range commit.Pieces {
			if c.Partial != nil && commit.Number <= c.Partial.Through {
				piece = Place{HourOf(c.Partial.Hour), c.Partial.Tenant}.cut(piece)
			}
			if piece.Hours() > 0 && !yield(piece) {
				return
			}
		}
	}
}

// get reads keys, and returns an entry for each.
func get(ctx context.Context, from store.Lister, wanted []keys.Key) ([]store.Entry, error) {
	queries := make([]store.Query, len(wanted))
	for i, key := range wanted {
		queries[i].Range = keys.Only(key)
	}
	replies, err := list(ctx, from, queries)
	entries := make([]store.Entry, len(replies))
	for i, reply := range replies {
		entries[i] = entryIn(reply, wanted[i])
	}
	return entries, err
}

// entryIn returns the entry in the reply to a query for one key.
func entryIn(reply store.Reply, key keys.Key) store.Entry {
	if len(reply.Entries) == 0 {
		return store.Entry{Key: key}
	}
	return reply.Entries[0]
}

// list makes no call if there is nothing to ask.
func list(ctx context.Context, from store.Lister, queries []store.Query) ([]store.Reply, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	return from.List(ctx, queries...)
}
