package usage

import (
	"context"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Query asks what the ended leases of some pools used.
type Query struct {
	// Revision is the one that everything is read at.
	Revision int64
	Pools    []lease.PoolName
	Period
	// Tenant, if it is set, leaves out the others.
	Tenant lease.Tenant
	// Watched may have what each pool's [Journal] held at the revision, which saves reading that.
	Watched map[lease.PoolName][]Commit
}

// ReadEnded passes to take all that was used within a period by the leases that had ended at a revision, whether or not
// it has been rolled up. Each piece lies within the period. Totals that do not parse count as empty.
//
// The pools share their reads. So there are five calls, and more only for more to read.
func ReadEnded(ctx context.Context, from store.Lister, query Query, take func(lease.PoolName, Piece)) error {
	if query.Hours() == 0 {
		return nil
	}
	from = atRevision{from, query.Revision}
	takeIfWanted := func(pool lease.PoolName, piece Piece) {
		piece.Period = piece.Within(query.Period)
		if piece.Hours() > 0 && query.wants(piece.Tenant) {
			take(pool, piece)
		}
	}
	if err := readUncounted(ctx, from, query, takeIfWanted); err != nil {
		return err
	}
	return readTotals(ctx, from, query, takeIfWanted)
}

func (q Query) wants(tenant lease.Tenant) bool { return q.Tenant == "" || q.Tenant == tenant }

func readUncounted(ctx context.Context, from store.Lister, query Query, take func(lease.PoolName, Piece)) error {
	cursors, err := ReadCursors(ctx, from, query.Pools)
	if err != nil {
		return err
	}
	backlogs := make([]Backlog, len(cursors))
	for i, cursor := range cursors {
		backlogs[i] = Backlog{Cursor: cursor, Watched: query.Watched[cursor.Pool]}
	}
	return ReadCommits(ctx, from, backlogs, func(i int, commit Commit) {
		for piece := range cursors[i].Uncounted(commit) {
			take(query.Pools[i], piece)
		}
	})
}

func readTotals(ctx context.Context, from store.Lister, query Query, take func(lease.PoolName, Piece)) error {
	ranges := make([]keys.Range, len(query.Pools))
	for i, pool := range query.Pools {
		ranges[i] = keys.TotalsBetween(pool, query.From.Start(), query.To.Start())
	}
	for scan := store.NewScan(from, ranges...); !scan.Done(); {
		parts, err := scan.Next(ctx)
		if err != nil {
			return err
		}
		for _, part := range parts {
			pool := query.Pools[part.Index]
			for _, entry := range part.Entries {
				hour, tenant, ok := keys.ParseTotals(pool, entry.Key)
				if !ok || !query.wants(tenant) {
					continue
				}
				for _, row := range decodeTotals(entry.Value).Rows {
					take(pool, Piece{Account{tenant, row.Workspace, row.Provisioner}, hourAt(hour), row.Amounts})
				}
			}
		}
	}
	return nil
}

// atRevision is a lister that makes every read at one revision.
type atRevision struct {
	store.Lister
	revision int64
}

func (a atRevision) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	queries = slices.Clone(queries)
	for i := range queries {
		queries[i].Revision = a.revision
	}
	return a.Lister.List(ctx, queries...)
}
