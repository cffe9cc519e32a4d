package history

import (
	"context"
	"slices"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// A batch is the commits that a merge holds with their events. The first has chunkSize of them. Each later one has
	// up to batchGrowth times as many as the one before, as far as the size of those lets it stay within batchBytes.
	batchGrowth, maxBatch = 8, 1024
	batchBytes            = 4 << 20
	// firstListed is how many keys of each log are listed at first. Among many logs, a page seldom needs more of any.
	firstListed = 4
)

// merge reads the commits of many logs in one order, forwards or backwards.
//
// A commit's place in that order is known from its key and revision. So a merge lists some keys of every log in one
// call, and then reads the values of only the next batch. What it holds in bytes does not grow with the logs.
type merge struct {
	store    store.Lister
	backward bool
	logs     map[lease.PoolName]*logCursor
	// batch has the next commits, in order, and batchSize is how many the following one may have.
	batch     []storedCommit
	batchSize int
	// listAhead is how many keys of a log are listed at once, at least.
	listAhead int
}

// logCursor is a merge's progress in one pool's log.
type logCursor struct {
	eventLog
	// next is the number at which the next listing starts, or 0 until it has been looked for. When reading
	// backwards, it is the number at which the next listing ends.
	next int64
	// listed are the commits that have been listed and are in no batch yet, in the merge's order.
	listed []storedCommit
}

func newMerge(from store.Lister) *merge {
	m := &merge{store: from, logs: map[lease.PoolName]*logCursor{}}
	m.restart()
	return m
}

// restart forgets all progress, and makes the merge read forwards.
func (m *merge) restart() {
	m.backward, m.batch, m.batchSize, m.listAhead = false, nil, chunkSize, firstListed
	for _, log := range m.logs {
		log.next, log.listed = 0, nil
	}
}

// seek puts each log that has no position yet just before its first commit that is not earlier than a revision.
func (m *merge) seek(ctx context.Context, revision int64) error {
	var cursors []*logCursor
	var logs []*eventLog
	for _, log := range m.logs {
		if log.next == 0 {
			cursors, logs = append(cursors, log), append(logs, &log.eventLog)
		}
	}
	numbers, err := seekAll(ctx, m.store, logs, revision)
	for i, number := range numbers {
		cursors[i].next = number
	}
	return err
}

// jump moves the merge to a revision. The next commit is the first that is not earlier, or, when reading backwards, the
// last that is not later.
func (m *merge) jump(ctx context.Context, revision int64) error {
	backward := m.backward
	m.restart()
	if backward {
		m.backward, revision = true, revision+1
	}
	return m.seek(ctx, revision)
}

// seekToEnds puts each log after its last commit.
func (m *merge) seekToEnds() {
	for _, log := range m.logs {
		log.next = log.end
	}
}

// peek returns the next commit, or nil when all logs have been read to their ends. Each log must have a position.
func (m *merge) peek(ctx context.Context) (*storedCommit, error) {
	for len(m.batch) == 0 {
		picked, err := m.pick(ctx)
		if err != nil || len(picked) == 0 {
			return nil, err
		}
		m.batch, err = m.readValues(ctx, picked)
		if err != nil {
			return nil, err
		}
		m.resize()
	}
	return &m.batch[0], nil
}

// skip passes the commit that peek has returned.
func (m *merge) skip() {
	m.batch[0] = storedCommit{} // This frees its events, while a follower waits for more.
	m.batch = m.batch[1:]
}

// resize sets the size of the next batch from that of the present one.
func (m *merge) resize() {
	count, bytes := len(m.batch), 0
	for i := range m.batch {
		bytes += m.batch[i].bytes
	}
	m.batchSize = min(max(chunkSize, batchGrowth*count), maxBatch)
	if bytes > 0 {
		m.batchSize = min(m.batchSize, max(1, batchBytes*count/bytes))
	}
}

// unlisted returns how many numbers of a log lie ahead of those that were listed.
func (m *merge) unlisted(log *logCursor) int64 {
	if m.backward {
		return log.next - log.start()
	}
	return log.end - log.next
}

// goesFirst reports whether the first listed commit of one log comes before that of another.
func (m *merge) goesFirst(a, b *logCursor) bool {
	order := a.listed[0].position().compare(b.listed[0].position())
	if m.backward {
		return order > 0
	}
	return order < 0
}

// pick takes the commits of the next batch off the logs' lists. Some may have no values yet.
func (m *merge) pick(ctx context.Context) (picked []storedCommit, err error) {
	for len(picked) < m.batchSize {
		if err := m.fillLists(ctx); err != nil {
			return nil, err
		}
		waiting := btree.NewBTreeGOptions(m.goesFirst, btree.Options{NoLocks: true})
		for _, log := range m.logs {
			if len(log.listed) > 0 {
				waiting.Set(log)
			}
		}
		for len(picked) < m.batchSize {
			log, ok := waiting.PopMin()
			if !ok {
				return picked, nil
			}
			picked = append(picked, log.takeListed())
			if len(log.listed) > 0 {
				waiting.Set(log)
			} else if m.unlisted(log) > 0 {
				break // This log's next commit may come before any that is listed.
			}
		}
	}
	return picked, nil
}

// takeListed removes the first listed commit, and leaves no copy that would keep its events in memory.
func (l *logCursor) takeListed() storedCommit {
	commit := l.listed[0]
	l.listed[0] = storedCommit{}
	l.listed = l.listed[1:]
	return commit
}

// fillLists returns once every log has a listed commit, or has no more. If it has to ask etcd for one log,
// it also lists more of those that would soon need that.
func (m *merge) fillLists(ctx context.Context) error {
	for {
		var low []*logCursor
		var unfinished int
		var unlisted int64
		anyEmpty := false
		for _, log := range m.logs {
			left := m.unlisted(log)
			if left > 0 || len(log.listed) > 0 {
				unfinished, unlisted = unfinished+1, unlisted+left+int64(len(log.listed))
			}
			if left > 0 && len(log.listed) < m.listAhead/2 {
				low, anyEmpty = append(low, log), anyEmpty || len(log.listed) == 0
			}
		}
		if !anyEmpty {
			return nil
		}
		// In these two cases all that is listed is needed next, so reading its values at once saves a round trip.
		withValues := unfinished == 1 || unlisted <= int64(m.batchSize)
		count := max(m.listAhead, m.batchSize/len(low))
		if withValues {
			count = m.batchSize
		}
		if err := m.list(ctx, low, int64(count), withValues); err != nil {
			return err
		}
		m.listAhead = chunkSize
	}
}

// list adds up to count commits to the list of each log.
func (m *merge) list(ctx context.Context, logs []*logCursor, count int64, withValues bool) error {
	queries := make([]store.Query, len(logs))
	for i, log := range logs {
		from, to := log.next, min(log.next+count, log.end)
		if m.backward {
			from, to = max(log.start(), log.next-count), log.next
		}
		queries[i] = store.Query{Range: log.keyRange(from, to), KeysOnly: !withValues}
	}
	replies, err := m.store.List(ctx, queries...)
	if err != nil {
		return err
	}
	for i, log := range logs {
		commits := log.parse(replies[i].Entries)
		switch {
		case !m.backward:
			log.next = min(log.next+count, log.end)
		case len(commits) == 0:
			// All of these have been swept, so everything before them has been too.
			log.next = log.start()
		default:
			log.next = max(log.start(), log.next-count)
			slices.Reverse(commits)
		}
		log.listed = append(log.listed, commits...)
	}
	return nil
}

// readValues returns the commits with their events. It leaves out those that were swept after they were listed.
func (m *merge) readValues(ctx context.Context, commits []storedCommit) ([]storedCommit, error) {
	// A batch's commits of one log follow each other, so one range holds them.
	ranges := map[lease.PoolName]keys.Range{}
	for _, commit := range commits {
		if commit.bytes > 0 {
			continue
		}
		r, begun := ranges[commit.pool]
		if !begun {
			r.From = commit.key
		}
		ranges[commit.pool] = keys.Range{From: min(r.From, commit.key), To: max(r.To, commit.key+"\x00")}
	}
	if len(ranges) == 0 {
		return commits, nil
	}
	var queries []store.Query
	for _, r := range ranges {
		queries = append(queries, store.Query{Range: r})
	}
	replies, err := m.store.List(ctx, queries...)
	if err != nil {
		return nil, err
	}
	stored := map[keys.Key]store.Entry{}
	for _, reply := range replies {
		for _, entry := range reply.Entries {
			stored[entry.Key] = entry
		}
	}
	kept := commits[:0]
	for _, commit := range commits {
		entry, found := stored[commit.key]
		if found {
			commit.decode(entry.Value)
		}
		if found || commit.bytes > 0 {
			kept = append(kept, commit)
		}
	}
	return kept, nil
}
