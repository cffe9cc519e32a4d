package history

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// chunkSize is how many commits of one log are read at once, unless more are known to be needed.
// etcd walks every key of a range even if the read has a limit, so each range is kept this narrow instead.
const chunkSize = 32

// eventLog is one pool's stored events: a key for each commit that had any, numbered from 1. The sweep
// deletes from its start, so the first numbers may be missing.
type eventLog struct {
	store store.Lister
	pool  lease.PoolName
	// skipped is how many commits at the start are of no interest, and are not read.
	skipped int64
	// end is one past the number of the latest commit.
	end int64
	// headRevision is the revision of the pool's head. No commit in the log is later.
	headRevision int64
	// format1Until is the number of the latest commit in which a lease of format 1 may have ended, or 0.
	format1Until int64
}

// start returns the number of the first commit to read.
func (l *eventLog) start() int64 { return min(l.skipped+1, l.end) }

// skipStored leaves only the commits that are still to come.
func (l *eventLog) skipStored() { l.skipped = l.end - 1 }

// storedCommit is the events of one commit in one pool.
type storedCommit struct {
	pool     lease.PoolName
	key      keys.Key
	number   int64
	revision int64
	// bytes is the size of its value. That and the fields below are zero if only its key was read.
	bytes  int
	id     record.CommitID
	at     time.Time
	events []lease.Event
}

// position returns that of the commit's first event.
func (c *storedCommit) position() position { return position{revision: c.revision, pool: c.pool} }

// decode gives the commit its value. One that does not parse has no events.
func (c *storedCommit) decode(value []byte) {
	c.bytes = len(value)
	if c.bytes == 0 {
		return
	}
	parsed, err := record.Decode[record.Events](value)
	if err == nil {
		c.id, c.at, c.events = parsed.Commit, parsed.At, parsed.Events
	}
}

// updateEnd takes the log's end from the pool's head. A pool that is nil has no events.
func (l *eventLog) updateEnd(p *state.Pool) {
	if p == nil {
		l.end = 1
		return
	}
	head, revision := p.Head()
	l.end, l.headRevision, l.format1Until = head.Events+1, revision, p.Format1Until()
}

func (l *eventLog) keyRange(from, to int64) keys.Range {
	return keys.Range{From: keys.Events(l.pool, from), To: keys.Events(l.pool, to)}
}

// parse returns the commits that some entries of the log hold.
func (l *eventLog) parse(entries []store.Entry) []storedCommit {
	commits := make([]storedCommit, len(entries))
	for i, entry := range entries {
		commits[i] = storedCommit{pool: l.pool, key: entry.Key, number: keys.Parse(entry.Key).Sequence(), revision: entry.Revision}
		commits[i].decode(entry.Value)
	}
	return commits
}

// read returns the commits from one number up to, and not including, another.
func (l *eventLog) read(ctx context.Context, from, to int64) ([]storedCommit, error) {
	replies, err := l.store.List(ctx, store.Query{Range: l.keyRange(from, to)})
	if err != nil {
		return nil, err
	}
	return l.parse(replies[0].Entries), nil
}

// seek is [seekAll] for one log.
func (l *eventLog) seek(ctx context.Context, revision int64) (int64, error) {
	numbers, err := seekAll(ctx, l.store, []*eventLog{l}, revision)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// seekAll returns for each log the number of the first commit that is still stored and is not earlier than
// a revision, or the log's end if there is none. The logs are searched side by side, with one call for each step.
func seekAll(ctx context.Context, from store.Lister, logs []*eventLog, revision int64) ([]int64, error) {
	numbers := make([]int64, len(logs))
	for start := 0; start < len(logs); start += store.MaxRanges {
		searches := make([]*search, min(len(logs)-start, store.MaxRanges))
		for i := range searches {
			searches[i] = newSearch(logs[start+i], revision)
		}
		if err := runSearches(ctx, from, searches); err != nil {
			return nil, err
		}
		for i, s := range searches {
			numbers[start+i] = s.high
		}
	}
	return numbers, nil
}

func runSearches(ctx context.Context, from store.Lister, searches []*search) error {
	for open := slices.Clone(searches); ; {
		open = slices.DeleteFunc(open, (*search).done)
		if len(open) == 0 {
			return nil
		}
		queries := make([]store.Query, len(open))
		for i, s := range open {
			queries[i] = store.Query{Range: s.log.keyRange(s.chunk()), KeysOnly: true}
		}
		replies, err := from.List(ctx, queries...)
		if err != nil {
			return err
		}
		for i, s := range open {
			s.narrow(replies[i].Entries)
		}
	}
}

// search is a binary search of one log for a revision, which reads a chunk of keys at each step. Most readers want
// recent events, so the first steps stay near the end, and go back four times as far each time until they reach the middle.
type search struct {
	log      *eventLog
	revision int64
	// The answer lies between low and high, both included.
	low, high int64
	// step is how far before high the next chunk starts, at most.
	step int64
}

func newSearch(log *eventLog, revision int64) *search {
	s := &search{log: log, revision: revision, low: log.start(), high: log.end, step: chunkSize}
	allEarlier := log.headRevision != 0 && log.headRevision < revision
	if allEarlier {
		s.low = s.high
	}
	return s
}

func (s *search) done() bool { return s.low >= s.high }

// chunk returns the numbers whose keys the next step reads.
func (s *search) chunk() (from, to int64) {
	middle := s.low + (s.high-s.low-chunkSize)/2
	from = max(s.high-s.step, middle, s.low)
	return from, min(from+chunkSize, s.high)
}

// narrow ends a step, given the keys of its chunk.
func (s *search) narrow(entries []store.Entry) {
	from, to := s.chunk()
	first := firstNotBefore(entries, s.revision)
	switch {
	case first == 0: // The whole chunk is earlier, or was swept.
		s.low = to
	case first > from:
		s.low, s.high = first, first
	default: // The chunk's first commit will do, but one before the chunk may too.
		s.high = from
	}
	s.step = 4 * min(s.step, s.log.end) // The bound keeps it from overflowing.
}

// firstNotBefore returns the number of the first events key that is not earlier than a revision, or 0.
func firstNotBefore(entries []store.Entry, revision int64) int64 {
	for _, entry := range entries {
		if entry.Revision >= revision {
			return keys.Parse(entry.Key).Sequence()
		}
	}
	return 0
}
