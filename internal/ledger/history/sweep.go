package history

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// A pass reads up to commitsPerRead commits in one call, and deletes in up to poolsPerRound pools at a time.
const commitsPerRead, poolsPerRound = 256, 32

// Ledger is what a [Sweeper] needs of its replica. It deletes by sending commands, like any other writer.
type Ledger interface {
	store.Lister
	Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error)
	View(read func(*state.State))
	Serves(pool lease.PoolName) bool
	Do(ctx context.Context, command state.Command) (state.Result, error)
}

// Sweeper counts history into the totals of usage, and deletes it when it is old. Without [Sweeper.InParallel] it
// starts no goroutine, so a simulation can drive it.
type Sweeper struct {
	ledger   Ledger
	parallel bool
	now      func() time.Time
	pools    map[lease.PoolName]*poolSweeper
	unsaved  *usage.Unsaved
	// totalsKeptFrom is the hour before which all totals were last found deleted.
	totalsKeptFrom usage.Hour
}

// NewSweeper returns a sweeper that measures the retention window on now.
func NewSweeper(ledger Ledger, now func() time.Time) *Sweeper {
	return &Sweeper{ledger: ledger, now: now, pools: map[lease.PoolName]*poolSweeper{}, unsaved: &usage.Unsaved{}}
}

// Saving makes a new sweeper share what is unsaved with the rest of its replica.
func (s *Sweeper) Saving(unsaved *usage.Unsaved) *Sweeper {
	s.unsaved = unsaved
	return s
}

// InParallel makes a new sweeper send the commands of several pools at once, so that they can share a commit.
func (s *Sweeper) InParallel() *Sweeper {
	s.ledger, s.parallel = sharingLedger{s.ledger, semaphore.NewWeighted(state.SweepKeys)}, true
	return s
}

// sharingLedger lets the commands of several pools be under way at once, in no more room than one sweep may take.
// Sweeps come early in a commit, so without that bound they would crowd out other calls.
type sharingLedger struct {
	Ledger
	room *semaphore.Weighted
}

func (l sharingLedger) Do(ctx context.Context, command state.Command) (state.Result, error) {
	// Room is counted in keys. A guard counts as its share of the guards that one sweep may have.
	const guard = state.SweepKeys / state.SweepRuns
	needed := 4 * guard
	switch c := command.(type) {
	case *state.Sweep:
		needed = min(max(len(c.Keys)+len(c.Carried), guard*(2+len(c.Runs))), state.SweepKeys)
	case *state.RollUp:
		needed = max(1+len(c.Totals), guard*(1+len(c.Counted)))
	}
	if err := l.room.Acquire(ctx, int64(needed)); err != nil {
		return state.Result{}, err
	}
	defer l.room.Release(int64(needed))
	return l.Ledger.Do(ctx, command)
}

// Pass sweeps once each pool that is due, and says how long to pause before the next pass.
func (s *Sweeper) Pass(ctx context.Context) (pause time.Duration, err error) {
	due, pause := s.poolsToSweep()
	for _, pool := range due {
		pool.beginPass(s.now())
	}
	err = s.sweep(ctx, due)
	for _, pool := range due {
		err = errors.Join(err, pool.noteFailure(pool.failure))
		if pool.failure != nil {
			// Either etcd failed or another replica swept first. The next pass looks for the oldest commit again.
			pool.oldest = storedCommit{}
		}
	}
	return pause, err
}

// pauseFor returns the time between two passes over a pool with a given retention window.
func pauseFor(window time.Duration) time.Duration {
	return min(max(window/checkpointsPerWindow, 100*time.Millisecond), time.Minute)
}

// sweep deletes commits from the start of each log, up to the first that has to be retained. The pools share
// their reads, so it stops if one fails. A deletion that fails stops only its pool.
func (s *Sweeper) sweep(ctx context.Context, pools []*poolSweeper) error {
	if err := s.findOldest(ctx, pools); err != nil {
		return err
	}
	// Most often even the oldest commit is retained, so only that is read at first.
	for some := range slices.Chunk(only(pools, (*poolSweeper).oldestIsUnread), commitsPerRead) {
		if err := s.readOldest(ctx, some, 1); err != nil {
			return err
		}
		for _, pool := range some {
			pool.noteOldest(pool.unswept)
		}
	}
	queue := only(pools, (*poolSweeper).hasExpired)
	if err := s.readCursors(ctx, only(queue, func(pool *poolSweeper) bool { return pool.metered })); err != nil {
		return err
	}
	for len(queue) > 0 {
		round := queue[:min(len(queue), poolsPerRound)]
		if err := s.readOldest(ctx, round, min(chunkSize, commitsPerRead/len(round))); err != nil {
			return err
		}
		if err := s.count(ctx, only(round, (*poolSweeper).waitsForCount)); err != nil {
			return err
		}
		s.each(round, func(pool *poolSweeper) error { return s.deleteExpired(ctx, pool) })
		queue = append(queue[len(round):], only(round, (*poolSweeper).hasExpired)...)
	}
	s.each(pools, func(pool *poolSweeper) error { return pool.deleteLeftovers(ctx) })
	return nil
}

func only(pools []*poolSweeper, wanted func(*poolSweeper) bool) []*poolSweeper {
	return slices.DeleteFunc(slices.Clone(pools), func(pool *poolSweeper) bool { return !wanted(pool) })
}

// each runs a step for each pool that has not failed in this pass.
func (s *Sweeper) each(pools []*poolSweeper, step func(*poolSweeper) error) {
	pools = only(pools, func(pool *poolSweeper) bool { return pool.failure == nil })
	s.forEach(len(pools), func(i int) { pools[i].failure = step(pools[i]) })
}

// forEach calls run with each index of n pools, for a round of them at a time.
func (s *Sweeper) forEach(n int, run func(i int)) {
	for start := 0; start < n; start += poolsPerRound {
		var runs sync.WaitGroup
		for i := start; i < min(start+poolsPerRound, n); i++ {
			if s.parallel {
				runs.Go(func() { run(i) })
			} else {
				run(i)
			}
		}
		runs.Wait()
	}
}

// findOldest looks for the number of the oldest commit of each pool where that is not known.
func (s *Sweeper) findOldest(ctx context.Context, pools []*poolSweeper) error {
	pools = only(pools, func(pool *poolSweeper) bool { return pool.oldest.number == 0 })
	logs := make([]*eventLog, len(pools))
	for i, pool := range pools {
		logs[i] = &pool.eventLog
	}
	numbers, err := seekAll(ctx, s.ledger, logs, 1)
	for i, number := range numbers {
		pools[i].oldest.number = number
	}
	return err
}

// readOldest reads up to count of the oldest commits of each pool.
func (s *Sweeper) readOldest(ctx context.Context, pools []*poolSweeper, count int) error {
	queries := make([]store.Query, len(pools))
	for i, pool := range pools {
		pool.unsweptEnd = min(pool.oldest.number+int64(count), pool.end)
		queries[i].Range = pool.keyRange(pool.oldest.number, pool.unsweptEnd)
	}
	replies, err := s.ledger.List(ctx, queries...)
	for i, reply := range replies {
		pools[i].unswept = pools[i].parse(reply.Entries)
	}
	return err
}

// poolsToSweep returns the pools for this pass, with their windows and the ends of their logs up to date, and the pause
// after it. The shortest window sets the pause. A pool with a longer one sits out the passes that it does not need.
func (s *Sweeper) poolsToSweep() (due []*poolSweeper, pause time.Duration) {
	now := s.now()
	s.ledger.View(func(st *state.State) {
		settings := st.Settings()
		pause = pauseFor(settings.Retention.Std())
		if settings.Err != nil || settings.Revision == 0 {
			return
		}
		for p := range st.Pools() {
			pause = min(pause, pauseFor(st.Retention(p.Name())))
		}
		for p := range s.writablePools(st) {
			pool := s.sweeperOf(p)
			pool.window = st.Retention(p.Name())
			ownPause := pauseFor(pool.window)
			sitsOut := ownPause > pause && now.Sub(pool.passedAt) < ownPause
			if sitsOut {
				continue
			}
			pool.update(p)
			pool.firstRated = p.FirstRatedCommit(now)
			due = append(due, pool)
		}
	})
	return due, pause
}

// writablePools returns the pools whose history this replica may count and delete.
func (s *Sweeper) writablePools(st *state.State) iter.Seq[*state.Pool] {
	return func(yield func(*state.Pool) bool) {
		if st.Settings().Err != nil || st.Settings().Revision == 0 {
			return
		}
		for p := range st.Pools() {
			if !s.ledger.Serves(p.Name()) || p.Newer() {
				continue
			}
			// Once a pool is removed from the config, the replica's etcd role may no longer let it write there.
			// It does not keep trying, because each refusal would raise an alert.
			removed := p.Config() == nil && p.Name() != keys.All
			if removed && s.sweeperOf(p).forbidden {
				continue
			}
			if !yield(p) {
				return
			}
		}
	}
}

// sweeperOf returns a pool's sweeper. That starts afresh if the pool's history has become shorter, as it does when a backup is restored.
func (s *Sweeper) sweeperOf(p *state.Pool) *poolSweeper {
	head, _ := p.Head()
	pool := s.pools[p.Name()]
	if pool == nil || pool.end > head.Events+1 {
		pool = &poolSweeper{eventLog: eventLog{store: s.ledger, pool: p.Name()}, ledger: s.ledger}
		s.pools[p.Name()] = pool
	}
	return pool
}

// deleteExpired deletes a pool's expired commits, as far as they are counted. It goes on only if etcd stays too full to count more.
func (s *Sweeper) deleteExpired(ctx context.Context, pool *poolSweeper) error {
	expired := pool.expired()
	counted := upTo(expired, pool.uncounted)
	pool.noteOldest(pool.unswept[len(expired):])
	if err := pool.deleteCommits(ctx, counted); err != nil || len(counted) == len(expired) {
		return err
	}
	if !pool.foundFull() || s.now().Sub(pool.fullSince) < fullGrace {
		return pool.countFailure
	}
	return s.deleteUncounted(ctx, pool, expired[len(counted):])
}
