package mirror

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/sleep"
	"github.com/leasehold-dev/leasehold/internal/store"
)

const (
	retryPause = 100 * time.Millisecond
	// firstNudge is how long a revision is waited for before etcd is asked how far the watch has come.
	firstNudge = 4 * time.Millisecond
	lastNudge  = 128 * time.Millisecond
	// stalled is how long a watch may stay behind without moving before it is made anew.
	stalled = 1500 * time.Millisecond
)

// Follower feeds a mirror from etcd, through compactions, lost connections and members that hang.
type Follower struct {
	mirror *Mirror
	etcd   *store.Etcd
	log    *zap.Logger
	nudges chan struct{}
	// stale is set when the mirror has to be loaded again, and loads counts the times that it was.
	stale atomic.Bool
	loads atomic.Int64

	mu        sync.Mutex
	hangUp    context.CancelFunc
	watchedAt time.Time
}

// NewFollower returns a follower that does nothing until it is started.
func NewFollower(m *Mirror, etcd *store.Etcd, log *zap.Logger) *Follower {
	return &Follower{mirror: m, etcd: etcd, log: log, nudges: make(chan struct{}, 1), hangUp: func() {}}
}

// Load loads the mirror, and keeps trying until ctx ends or etcd refuses.
func (f *Follower) Load(ctx context.Context) error {
	for {
		err := f.mirror.Load(ctx, f.etcd)
		if err == nil || errors.Is(err, store.ErrRefused) || !sleep.For(ctx, retryPause) {
			return err
		}
	}
}

// Run follows etcd until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if f.stale.Load() {
			f.reload(ctx)
			continue
		}
		err := f.watch(ctx)
		f.log.Debug("the watch ended", zap.Error(err))
		if errors.Is(err, store.ErrCompacted) {
			f.stale.Store(true)
		} else if !errors.Is(err, context.Canceled) {
			sleep.For(ctx, retryPause)
		}
	}
}

func (f *Follower) reload(ctx context.Context) {
	if err := f.Load(ctx); err != nil {
		if sleep.For(ctx, time.Second) {
			f.log.Warn("cannot read the ledger", zap.Error(err))
		}
		return
	}
	f.stale.Store(false)
	f.loads.Add(1)
	f.mirror.changed.fire()
}

func (f *Follower) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var nudger sync.WaitGroup
	defer nudger.Wait()
	defer cancel()
	f.mu.Lock()
	f.hangUp, f.watchedAt = cancel, time.Now()
	f.mu.Unlock()
	if f.stale.Load() {
		return context.Canceled
	}
	watch := f.etcd.Watch(ctx, f.mirror.Revision())
	nudger.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-f.nudges:
				watch.AskProgress()
			}
		}
	})
	for {
		revisions, err := watch.Next()
		if err != nil {
			return errors.Join(err, ctx.Err())
		}
		for _, revision := range revisions {
			f.mirror.Apply(revision)
		}
	}
}

// rewatch ends the watch, unless it is younger than age.
func (f *Follower) rewatch(age time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.watchedAt) >= age {
		f.hangUp()
	}
}

// Reload has the mirror loaded again, and waits for that.
func (f *Follower) Reload(ctx context.Context) error {
	loads := f.loads.Load()
	f.stale.Store(true)
	f.rewatch(0)
	for {
		changed := f.mirror.Changed()
		if f.loads.Load() != loads {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// Reach waits until the mirror has a revision.
func (f *Follower) Reach(ctx context.Context, revision int64) error {
	if f.mirror.Revision() >= revision {
		return nil
	}
	wait, moved := firstNudge, time.Now()
	nudge := time.NewTimer(wait)
	defer nudge.Stop()
	for {
		changed := f.mirror.Changed()
		if f.mirror.Revision() >= revision {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
			moved = time.Now()
		case <-nudge.C:
			f.nudge(time.Since(moved))
			wait = min(2*wait, lastNudge)
			nudge.Reset(wait)
		}
	}
}

func (f *Follower) nudge(stillFor time.Duration) {
	if stillFor >= stalled {
		f.rewatch(stalled)
	}
	select {
	case f.nudges <- struct{}{}:
	default:
	}
}
