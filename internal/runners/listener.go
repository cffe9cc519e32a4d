package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/etcd/election"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// passEvery is the time between two comparisons of a set's demand with its leases.
	passEvery = 200 * time.Millisecond
	// maxCommands is how many commands a listener has under way at once, and maxAsks how many runners it asks for in a pass.
	maxCommands = 64
	maxAsks     = 256
	// askAgainAfter is the pause after an ask was refused.
	askAgainAfter = time.Second
	// handOverAfter is how long a listener fails to hear from the CI system before it lets another replica try.
	handOverAfter = time.Minute
)

// listener runs one set, for as long as this replica holds the set's election key.
type listener struct {
	*Manager
	fence  state.Listener
	log    *zap.Logger
	clock  clockwork.Clock
	source source.Source
	sink   *sink

	// record is the set as it stands, and stored what etcd has of it.
	record, stored record.RunnerSet
	// settings are those that the last pass saw. windingDown says that the set is not among them.
	settings    *state.Settings
	windingDown bool
	policy      config.Launch
	// runners are the set's live leases, by name, as of the last look at the mirror.
	runners map[source.RunnerName]*state.Lease
	// atWork are the runners whose jobs the last report called running, and so counted.
	atWork  []source.RunnerName
	roster  roster
	health  health
	watched map[source.RunnerName]*watchedRunner
	// nextAsk is the earliest time for an ask, after one was refused.
	nextAsk time.Time
}

func newListener(m *Manager, fence state.Listener, stored record.RunnerSet, log *zap.Logger) *listener {
	l := &listener{
		Manager: m, fence: fence, log: log, clock: m.engine.Clock(), record: stored, stored: stored,
		watched: map[source.RunnerName]*watchedRunner{},
	}
	l.health.lastFailure = l.clock.Now()
	set, configured := m.configOf(fence.RunnerSet)
	if configured {
		l.record.Config = set
	}
	l.source, l.sink = m.sourceOf(l.record.Config), newSink(stored.Bookmark)
	return l
}

// run listens until this replica no longer should, and says why.
func (l *listener) run(ctx context.Context) error {
	if _, err := l.look(); err != nil {
		return err
	}
	if err := l.store(ctx, fmt.Sprintf("replica %s listens for runner set %s", l.engine.Name(), l.record.Config.Name)); err != nil {
		return err
	}
	err := l.follow(ctx)
	if errors.Is(err, errWoundDown) {
		return l.dispose(ctx)
	}
	return err
}

// follow runs the source, and makes a pass whenever that has news or some time has passed.
func (l *listener) follow(ctx context.Context) error {
	var listening sync.WaitGroup
	defer listening.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	newPoolListens := l.movedToAnotherPool() && l.source.Exclusive()
	if !newPoolListens {
		listening.Go(func() { l.sink.listen(ctx, l.source) })
	}
	passes, elections := time.NewTicker(passEvery), time.NewTicker(electionEvery)
	defer passes.Stop()
	defer elections.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-elections.C:
			err = l.checkElected(ctx)
		case news := <-l.sink.news:
			err = l.takeIn(ctx, news)
			news.stored <- err
		case <-passes.C:
			err = l.pass(ctx)
		}
		// Any other error is etcd's, and the next pass tries again.
		for _, final := range []error{state.ErrNotListener, errReconfigured, errWoundDown, errHandOver} {
			if errors.Is(err, final) {
				return err
			}
		}
	}
}

func (l *listener) checkElected(ctx context.Context) error {
	leader, term, err := l.engine.Candidate().Term(ctx, l.fence.ElectionKey())
	if err == nil && (leader != election.Self || term != l.fence.Term) {
		return state.ErrNotListener
	}
	if l.health.deafFor(l.clock.Now()) >= handOverAfter && !l.windingDown {
		return errHandOver
	}
	return err
}

// look reads the set and its leases from the mirror, and returns its target.
func (l *listener) look() (t target, err error) {
	l.engine.View(func(s *state.State) {
		if err = l.reconfigure(s.Settings()); err != nil {
			return
		}
		set := l.record.Config
		t.runners = slices.Collect(s.Runners(l.fence.RunnerSet))
		pool := s.Pool(set.Pool)
		if pool != nil && pool.Config() != nil {
			l.policy = pool.Config().Launch
			if !l.windingDown {
				t.spares, t.limit = set.Idle, set.MaxIn(pool.Config().Slots)
				t.queueBeyond = cmp.Or(set.Max, 2*t.limit) - t.limit
			}
		}
		t.room, t.roomAtMost = s.RoomForRunners(set)
		if t.spares > 0 {
			t.othersWaiting = s.JobsKeptWaitingBy(set)
		}
	})
	if err != nil {
		return target{}, err
	}
	l.runners = make(map[source.RunnerName]*state.Lease, len(t.runners))
	for _, runner := range t.runners {
		l.runners[nameOf(runner)] = runner
	}
	t.jobs, t.onTrial = max(l.record.Demand-l.abandonedJobs(), 0), backsOff(l.record)
	l.sink.publish(t.capacity(), t.runners)
	return t, nil
}

// abandonedJobs counts the jobs of the last report whose runners have died or been revoked. No other runner can take them.
func (l *listener) abandonedJobs() (jobs int) {
	for _, name := range l.atWork {
		runner := l.runners[name]
		if runner == nil || !countsForJob(runner) {
			jobs++
		}
	}
	return jobs
}

// reconfigure takes in the config, if that has changed.
func (l *listener) reconfigure(settings *state.Settings) error {
	if settings == l.settings {
		return nil
	}
	first := l.settings == nil
	wasMoved := !first && l.movedToAnotherPool()
	l.settings = settings
	set, found := settings.RunnerSet(l.fence.ID)
	l.windingDown = !found || l.movedToAnotherPool()
	needsNewSource := !l.windingDown && !sameSource(set, l.record.Config)
	movedAwayOrBack := !first && wasMoved != l.movedToAnotherPool()
	if needsNewSource || movedAwayOrBack {
		return errReconfigured
	}
	if !l.windingDown {
		l.record.Config = set
	}
	if !first {
		l.health.lastFailure = time.Time{} // The change may be the cure, so the next runner need not wait.
	}
	return nil
}

// pass brings the set one step nearer to its target.
func (l *listener) pass(ctx context.Context) error {
	if err := l.loadRoster(ctx); err != nil {
		return err
	}
	t, err := l.look()
	if err != nil {
		return err
	}
	if err := l.noteEnded(ctx); err != nil {
		return err
	}
	t.onTrial = backsOff(l.record)
	err = errors.Join(l.stopTroubled(ctx, t), l.reachTarget(ctx, t), l.removeRegistrations(ctx), l.store(ctx, ""))
	if err != nil || !l.windingDown {
		return err
	}
	return l.checkWoundDown(ctx)
}

func nameOf(l *state.Lease) source.RunnerName { return source.RunnerName(l.Job) }

func (l *listener) stopCommand(runner *state.Lease, reason lease.Reason, note string) state.Command {
	return state.StopRunner{Listener: l.fence, Runner: runner.ID(), Notice: record.Stop{Reason: reason, Note: note}}
}

// send has some commands committed. One whose lease has ended meanwhile has nothing left to do.
func (l *listener) send(ctx context.Context, commands []state.Command) error {
	return inParallel(maxCommands, len(commands), func(i int) error {
		_, err := l.engine.Do(ctx, commands[i])
		if errors.Is(err, lease.ErrNotFound) {
			return nil
		}
		return err
	})
}

// inParallel calls work for each index below n, for some at a time, and returns the first error once all have returned.
func inParallel(atOnce, n int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
