package usage

import (
	"context"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Commit is what the leases that ended in one commit of a pool had used.
type Commit struct {
	// Number and Revision are those of its events key.
	Number, Revision int64
	Pieces           []Piece
}

// Backlog is some of the commits after a cursor.
type Backlog struct {
	Cursor
	// End is one past the number of the last commit that is wanted, or 0 if all are.
	End int64
	// Watched has what a [Journal] knows of them, which need not be read. It may be empty.
	Watched []Commit
}

// split returns the range of the events keys that have to be read, and the watched commits that follow those.
func (b Backlog) split() (unread keys.Range, watched []Commit) {
	unread = keys.Range{From: keys.Events(b.Pool, b.Through+1), To: keys.AllEvents(b.Pool).To}
	watched = between(b.Watched, b.Through+1, b.End)
	// Another replica may have begun to count commits that this one has yet to see.
	if len(watched) > 0 && watched[len(watched)-1].Number+1 < b.End {
		watched = nil
	}
	if len(watched) > 0 {
		unread.To = keys.Events(b.Pool, watched[0].Number)
	} else if b.End > 0 {
		unread.To = keys.Events(b.Pool, b.End)
	}
	return unread, watched
}

// ReadCommits passes the commits of some backlogs to take, each with the index of its backlog. Those of one backlog
// come in order. The backlogs share their reads.
func ReadCommits(ctx context.Context, from store.Lister, backlogs []Backlog, take func(int, Commit)) error {
	var ranges []keys.Range
	var indexes []int
	for i, backlog := range backlogs {
		unread, _ := backlog.split()
		if unread.From < unread.To {
			ranges, indexes = append(ranges, unread), append(indexes, i)
		}
	}
	for scan := store.NewScan(from, ranges...); !scan.Done(); {
		parts, err := scan.Next(ctx)
		if err != nil {
			return err
		}
		var page []*listedCommit
		for _, part := range parts {
			for _, entry := range part.Entries {
				index := indexes[part.Index]
				page = append(page, &listedCommit{Entry: entry, backlog: index, cursor: &backlogs[index].Cursor, used: Tally{}})
			}
		}
		if err := readEndings(ctx, from, page); err != nil {
			return err
		}
		for _, c := range page {
			take(c.backlog, Commit{keys.Parse(c.Key).Sequence(), c.Revision, slices.Collect(c.used.Pieces())})
		}
	}
	for i, backlog := range backlogs {
		_, watched := backlog.split()
		for _, commit := range watched {
			take(i, commit)
		}
	}
	return nil
}

// listedCommit is an events key, and what has been read of the leases that it ended.
type listedCommit struct {
	store.Entry
	backlog int
	cursor  *Cursor
	used    Tally
}

// ending is a lease that a commit ended.
type ending struct {
	id     lease.ID
	key    keys.Key
	commit *listedCommit
}

// endings returns the leases that the commit ended. One that does not parse has none.
func (c *listedCommit) endings() (endings []ending) {
	stored, err := record.Decode[record.Events](c.Value)
	if err != nil {
		return nil
	}
	for i := range stored.Events {
		event := &stored.Events[i]
		if event.State == lease.StateEnded {
			endings = append(endings, ending{event.Lease, record.EndedKey(c.cursor.Pool, event), c})
		}
	}
	return endings
}

// readEndings reads the leases that some commits ended, and adds each to its commit. The events alone would not do:
// they lack a lease's times, and in format 1 its units.
func readEndings(ctx context.Context, from store.Lister, commits []*listedCommit) error {
	var endings []ending
	for _, commit := range commits {
		endings = append(endings, commit.endings()...)
	}
	for some := range slices.Chunk(endings, store.MaxRanges) {
		wanted := make([]keys.Key, len(some))
		for i := range some {
			wanted[i] = some[i].key
		}
		entries, err := get(ctx, from, wanted)
		if err != nil {
			return err
		}
		for i, entry := range entries {
			id, ended := record.DecodeEnded(entry.Key, entry.Value)
			// An events key that was edited looks new. The lease's own key shows whether it was counted before.
			if id == some[i].id && entry.Revision > some[i].commit.cursor.Revision {
				some[i].commit.used.AddEnded(ended)
			}
		}
	}
	return nil
}
