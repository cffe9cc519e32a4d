package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// rollUpEvery is the time between two roll-ups of a replica.
	rollUpEvery = 10 * time.Second
	// commitsPerBatch is how many commits a roll-up counts at once, if it has to read them.
	commitsPerBatch = 1024
	// fullGrace is how long etcd has to be too full for a roll-up, before the sweep stops waiting for that.
	fullGrace = time.Minute
)

// poolMeter is what a sweeper knows of the counting of one pool's usage.
type poolMeter struct {
	// metered is what [state.Pool.Metered] says, and watched is the pool's journal when its log's end was taken.
	metered bool
	watched []usage.Commit
	// countedEnd is the log's end when all of it was last found counted.
	countedEnd int64
	// fullSince is when etcd first had no room for a roll-up, since then. It is zero if it always had.
	fullSince time.Time

	// The rest belongs to one pass. batch is nil unless one is being written.
	cursor       usage.Cursor
	batch        *batch
	countFailure error
}

// batch is usage on its way into a pool's totals. That can take several commits.
type batch struct {
	// pieces is what is left to write.
	pieces []usage.Piece
	// counted has the first and the last events key that it counts. It is empty for what was [usage.Unsaved].
	counted []store.Entry
}

// RollUp counts the new commits of each pool into its totals, adds what is unsaved, and deletes the totals that have expired.
// Every replica may do so at once.
func (s *Sweeper) RollUp(ctx context.Context) error {
	metered := s.meteredPools()
	err := s.expireTotals(ctx, metered)
	due := only(metered, func(pool *poolSweeper) bool { return pool.countedEnd != pool.end || s.unsaved.Has(pool.pool) })
	if err := s.readCursors(ctx, due); err != nil {
		return err
	}
	err = errors.Join(err, s.count(ctx, due), s.saveUnsaved(ctx, due))
	for _, pool := range due {
		err = errors.Join(err, pool.noteFailure(pool.countFailure))
	}
	return err
}

// meteredPools returns the pools that this replica counts, with the ends of their logs up to date.
func (s *Sweeper) meteredPools() (pools []*poolSweeper) {
	s.ledger.View(func(st *state.State) {
		for p := range s.writablePools(st) {
			if p.Metered() {
				pool := s.sweeperOf(p)
				pool.update(p)
				pools = append(pools, pool)
			}
		}
	})
	return pools
}

// readCursors begins a pass of counting in some pools.
func (s *Sweeper) readCursors(ctx context.Context, pools []*poolSweeper) error {
	names := make([]lease.PoolName, len(pools))
	for i, pool := range pools {
		names[i] = pool.pool
	}
	cursors, err := usage.ReadCursors(ctx, s.ledger, names)
	for i, cursor := range cursors {
		pools[i].cursor, pools[i].batch, pools[i].countFailure = cursor, nil, nil
	}
	return err
}

// count moves the cursors of some pools up to the ends of their logs. The pools share their reads, so it stops if one
// fails. A write that fails stops only its pool.
func (s *Sweeper) count(ctx context.Context, pools []*poolSweeper) error {
	for queue := only(pools, (*poolSweeper).isBehind); len(queue) > 0; {
		round := queue[:min(len(queue), poolsPerRound)]
		if err := s.readBatches(ctx, only(round, func(pool *poolSweeper) bool { return pool.batch == nil })); err != nil {
			return err
		}
		if err := s.writeBatches(ctx, round); err != nil {
			return err
		}
		queue = append(queue[len(round):], only(round, (*poolSweeper).isBehind)...)
	}
	for _, pool := range pools {
		if pool.countFailure == nil {
			pool.countedEnd, pool.fullSince = pool.end, time.Time{}
		} else if pool.foundFull() {
			pool.fullSince = cmp.Or(pool.fullSince, s.now())
		}
	}
	return nil
}

func (s *poolSweeper) isBehind() bool { return s.countFailure == nil && s.cursor.Through+1 < s.end }

func (s *poolSweeper) foundFull() bool {
	return lease.ReasonOf(s.countFailure) == lease.ReasonStoreFull
}

// nextBacklog returns the commits of the pool's next batch. One that is counted in part has to be finished as it is.
func (s *poolSweeper) nextBacklog() usage.Backlog {
	backlog := usage.Backlog{Cursor: s.cursor, End: s.end, Watched: s.watched}
	allWatched := len(s.watched) > 0 && s.watched[0].Number <= s.cursor.Through+1
	if s.cursor.Partial != nil {
		backlog.End = s.cursor.Partial.Through + 1
	} else if !allWatched {
		backlog.End = min(s.end, s.cursor.Through+1+commitsPerBatch)
	}
	return backlog
}

// readBatches gives each pool its next batch, unless the commits for that are gone.
func (s *Sweeper) readBatches(ctx context.Context, pools []*poolSweeper) error {
	backlogs := make([]usage.Backlog, len(pools))
	for i, pool := range pools {
		backlogs[i] = pool.nextBacklog()
	}
	batches, err := s.read(ctx, backlogs)
	if err != nil {
		return err
	}
	var swept []*poolSweeper
	for i, pool := range pools {
		pool.batch = batches[i]
		if pool.batch == nil {
			pool.cursor.Through, pool.cursor.Partial = backlogs[i].End-1, nil
			swept = append(swept, pool)
		}
	}
	return s.skipSwept(ctx, only(swept, (*poolSweeper).isBehind))
}

// read returns what the totals lack of each backlog, or nil for one that has no commit.
func (s *Sweeper) read(ctx context.Context, backlogs []usage.Backlog) ([]*batch, error) {
	batches, tallies := make([]*batch, len(backlogs)), make([]usage.Tally, len(backlogs))
	err := usage.ReadCommits(ctx, s.ledger, backlogs, func(i int, commit usage.Commit) {
		events := store.Entry{Key: keys.Events(backlogs[i].Pool, commit.Number), Revision: commit.Revision}
		if batches[i] == nil {
			batches[i], tallies[i] = &batch{counted: []store.Entry{events, events}}, usage.Tally{}
		}
		batches[i].counted[1] = events
		for piece := range backlogs[i].Uncounted(commit) {
			tallies[i].Add(piece)
		}
	})
	for i, b := range batches {
		if b != nil {
			b.pieces = slices.Collect(tallies[i].Pieces())
		}
	}
	return batches, err
}

// skipSwept moves cursors, in memory, past the commits that were swept before any was counted, as in format 1.
func (s *Sweeper) skipSwept(ctx context.Context, pools []*poolSweeper) error {
	if len(pools) == 0 {
		return nil
	}
	queries := make([]store.Query, len(pools))
	for i, pool := range pools {
		queries[i] = store.Query{Range: pool.keyRange(pool.cursor.Through+1, pool.end), Limit: 1, KeysOnly: true}
	}
	replies, err := s.ledger.List(ctx, queries...)
	for i, reply := range replies {
		next := pools[i].end
		if len(reply.Entries) > 0 {
			next = keys.Parse(reply.Entries[0].Key).Sequence()
		}
		pools[i].cursor.Through = max(pools[i].cursor.Through, next-1)
	}
	return err
}

// writeBatches commits as much of each pool's batch as fits one roll-up.
func (s *Sweeper) writeBatches(ctx context.Context, pools []*poolSweeper) error {
	pools = only(pools, func(pool *poolSweeper) bool { return pool.batch != nil })
	retained := usage.Place{Hour: usage.FirstRetained(s.now())}
	updates := make([]usage.Update, len(pools))
	for i, pool := range pools {
		updates[i] = usage.Update{Pool: pool.pool, Pieces: retained.Cut(pool.batch.pieces)}
	}
	steps, err := usage.FirstSteps(ctx, s.ledger, updates)
	if err != nil {
		return err
	}
	s.forEach(len(pools), func(i int) { pools[i].countFailure = pools[i].writeStep(ctx, steps[i]) })
	return nil
}

// writeStep commits one step of the pool's batch.
func (s *poolSweeper) writeStep(ctx context.Context, step usage.Step) error {
	to := s.batch.cursorAfter(s.cursor.UsageCursor, step.Next)
	result, err := s.ledger.Do(ctx, &state.RollUp{PoolName: s.pool, From: s.cursor.Stored, To: to, Counted: s.batch.counted, Totals: step.Writes})
	if err != nil {
		return err
	}
	s.cursor.UsageCursor = to
	s.cursor.Stored = store.Entry{Key: s.cursor.Stored.Key, Value: record.Encode(&to), Revision: result.Revision}
	if step.Next == nil {
		s.batch = nil
	} else {
		s.batch.pieces = step.Next.Cut(s.batch.pieces)
	}
	return nil
}

// cursorAfter returns where a cursor stands once the batch is written up to a place, or to its end if that is nil.
func (b *batch) cursorAfter(cursor record.UsageCursor, next *usage.Place) record.UsageCursor {
	if len(b.counted) == 0 {
		return cursor
	}
	last := b.counted[1]
	through := keys.Parse(last.Key).Sequence()
	if next != nil {
		cursor.Partial = &record.PartialCount{Through: through, Hour: next.Hour.Start(), Tenant: next.Tenant}
		return cursor
	}
	return record.UsageCursor{Through: through, Revision: max(cursor.Revision, last.Revision)}
}

// saveUnsaved adds what is unsaved to the totals of some pools. No cursor keeps that from being added twice, so it
// drops what may have been written.
func (s *Sweeper) saveUnsaved(ctx context.Context, pools []*poolSweeper) (err error) {
	pools = only(pools, func(pool *poolSweeper) bool {
		return pool.countFailure == nil && pool.batch == nil && s.unsaved.Has(pool.pool)
	})
	for round := range slices.Chunk(pools, poolsPerRound) {
		for _, pool := range round {
			pool.batch = &batch{pieces: s.unsaved.Take(pool.pool)}
		}
		for left := round; len(left) > 0 && err == nil; {
			err = s.writeBatches(ctx, left)
			left = only(left, func(pool *poolSweeper) bool { return pool.batch != nil && pool.countFailure == nil })
		}
		for _, pool := range round {
			if pool.batch != nil && !mayHaveApplied(pool.countFailure) {
				s.unsaved.Add(pool.pool, pool.batch.pieces...)
			}
		}
	}
	return err
}

func mayHaveApplied(failure error) bool {
	reason := lease.ReasonOf(failure)
	return reason == lease.ReasonUnreachable || reason == lease.ReasonUnsettled
}

// expireTotals deletes the totals that have become too old. It looks for them once in each hour.
func (s *Sweeper) expireTotals(ctx context.Context, pools []*poolSweeper) error {
	before := usage.FirstRetained(s.now())
	if before == s.totalsKeptFrom || len(pools) == 0 {
		return nil
	}
	commands, queries := make([]state.ExpireTotals, len(pools)), make([]store.Query, len(pools))
	for i, pool := range pools {
		commands[i] = state.ExpireTotals{PoolName: pool.pool, Before: before}
		queries[i] = store.Query{Range: commands[i].Range(), Limit: 1, KeysOnly: true}
	}
	replies, err := s.ledger.List(ctx, queries...)
	if err != nil {
		return err
	}
	failures := make([]error, len(pools))
	s.forEach(len(pools), func(i int) {
		if len(replies[i].Entries) > 0 {
			_, err := s.ledger.Do(ctx, commands[i])
			failures[i] = pools[i].noteFailure(err)
		}
	})
	err = errors.Join(failures...)
	if err == nil {
		s.totalsKeptFrom = before
	}
	return err
}

// deleteUncounted deletes expired commits whose usage a full etcd has no room for. If they stayed, it might never
// have room again. This replica keeps their usage as unsaved.
func (s *Sweeper) deleteUncounted(ctx context.Context, pool *poolSweeper, commits []storedCommit) error {
	for len(commits) > 0 {
		n := pool.countForOneSweep(commits)
		batches, err := s.read(ctx, []usage.Backlog{{Cursor: pool.cursor, End: commits[n-1].number + 1}})
		if err != nil {
			return err
		}
		if err := pool.deleteInOneSweep(ctx, commits[:n], true); err != nil {
			return err
		}
		if batches[0] != nil {
			s.unsaved.Add(pool.pool, batches[0].pieces...)
		}
		commits = commits[n:]
	}
	return nil
}
