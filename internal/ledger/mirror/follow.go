package mirror

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

const (
	retryPause = 100 * time.Millisecond

	// While someone waits for a revision, progress requests are sent at intervals that double from the first
	// of these to the second.
	minProgressInterval = 4 * time.Millisecond
	maxProgressInterval = 128 * time.Millisecond
	// proxiedProgressInterval replaces those where the requests seem to be dropped. A proxy logs an error for each.
	proxiedProgressInterval = 5 * time.Second

	// compareAfter is how long the mirror may stand still, while someone waits, before etcd is asked to compare its keys.
	compareAfter   = 250 * time.Millisecond
	compareTimeout = 5 * time.Second
	// restartWatchAfter is how long it may stand still before the watch is restarted.
	restartWatchAfter = 500 * time.Millisecond
	// A new watch may have much to catch up on, which etcd sends in one message, so it is left alone for a while.
	// That time doubles from the first of these to the second for as long as watches are ended before they bring anything.
	minWatchAge = 1500 * time.Millisecond
	maxWatchAge = 24 * time.Second
)

// Follower feeds a mirror from etcd, through compactions, lost connections and members that hang.
//
// A watch says nothing about revisions that change only other programs' keys. To get past those, the follower
// sends a progress request, which asks etcd how far the watch has come. etcd's gRPC proxy drops such requests,
// so where they go unanswered the follower has etcd compare the mirror's keys instead, which costs more.
type Follower struct {
	mirror *Mirror
	etcd   *store.Etcd
	log    *zap.Logger
	// A value in progressWanted causes a progress request, and one in compareWanted a call of Mirror.Advance.
	progressWanted, compareWanted chan struct{}
	// proxied is set when a compare has moved the mirror, and cleared when a progress request is answered.
	proxied atomic.Bool
	// stale is set when the mirror has to be loaded again, and loads counts the times that it was.
	stale atomic.Bool
	loads atomic.Int64

	// mu guards the function that ends the current watch, and the time until which that watch is left alone.
	mu          sync.Mutex
	endWatch    context.CancelFunc
	sparedUntil time.Time
}

// NewFollower returns a follower that does nothing until it is started.
func NewFollower(m *Mirror, etcd *store.Etcd, log *zap.Logger) *Follower {
	return &Follower{
		mirror: m, etcd: etcd, log: log,
		progressWanted: make(chan struct{}, 1), compareWanted: make(chan struct{}, 1), endWatch: func() {},
	}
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
	var readers sync.WaitGroup
	defer readers.Wait()
	readers.Go(func() { serve(ctx, f.compareWanted, func() { f.compare(ctx) }) })
	readers.Go(func() { serve(ctx, f.mirror.spendingWanted, func() { f.loadSpending(ctx) }) })
	spareFor := minWatchAge
	for ctx.Err() == nil {
		if f.stale.Load() {
			f.reload(ctx)
			continue
		}
		before := f.mirror.Revision()
		err := f.watch(ctx, spareFor)
		f.log.Debug("the watch ended", zap.Error(err))
		if f.mirror.Revision() > before {
			spareFor = minWatchAge
		} else if errors.Is(err, context.Canceled) {
			spareFor = min(2*spareFor, maxWatchAge)
		}
		if errors.Is(err, store.ErrCompacted) {
			f.stale.Store(true)
		} else if !errors.Is(err, context.Canceled) {
			sleep.For(ctx, retryPause)
		}
	}
}

// serve calls do for each request, until ctx ends.
func serve(ctx context.Context, requests <-chan struct{}, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-requests:
			do()
		}
	}
}

// request leaves a request for [serve], unless one is already waiting.
func request(requests chan<- struct{}) {
	select {
	case requests <- struct{}{}:
	default:
	}
}

// compare tries to move the mirror on without the watch. If etcd has compacted the mirror's revision, and the
// watch has not moved it either, only a load can.
func (f *Follower) compare(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	before := f.mirror.Revision()
	advanced, err := f.mirror.Advance(ctx, f.etcd)
	switch {
	case advanced:
		f.proxied.Store(true)
	case errors.Is(err, store.ErrCompacted) && f.mirror.Revision() == before:
		f.markStale()
	case err != nil:
		f.log.Debug("cannot compare the mirror with etcd", zap.Error(err))
	}
}

// reload loads a stale mirror, and wakes the callers of [Follower.Reload].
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

// watch applies revisions to the mirror until the watch fails or is ended. For spareFor, only a load ends it.
func (f *Follower) watch(ctx context.Context, spareFor time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	var requester sync.WaitGroup
	defer requester.Wait()
	defer cancel()
	f.mu.Lock()
	f.endWatch, f.sparedUntil = cancel, time.Now().Add(spareFor)
	f.mu.Unlock()
	// A Reload that came just before this point has ended the previous watch, and not this one.
	if f.stale.Load() {
		return context.Canceled
	}
	watch, err := f.etcd.Watch(ctx, f.mirror.Revision())
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	requester.Go(func() {
		serve(ctx, f.progressWanted, func() {
			watch.AskProgress()
			if f.proxied.Load() {
				sleep.For(ctx, proxiedProgressInterval)
			}
		})
	})
	for {
		revisions, err := watch.Next()
		if err != nil {
			return errors.Join(err, ctx.Err())
		}
		for _, revision := range revisions {
			if len(revision.Changes) == 0 {
				f.proxied.Store(false)
			}
			f.mirror.Apply(revision)
		}
	}
}

// restartWatch ends the watch, unless it is still too young. [Follower.Run] then starts a new one.
func (f *Follower) restartWatch() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().After(f.sparedUntil) {
		f.endWatch()
	}
}

// markStale ends the watch, and has [Follower.Run] load the mirror again.
func (f *Follower) markStale() {
	f.stale.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endWatch()
}

// Reload has the mirror loaded again, and waits for that.
func (f *Follower) Reload(ctx context.Context) error {
	loads := f.loads.Load()
	f.markStale()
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

// Reach waits until the mirror has caught up with a revision.
func (f *Follower) Reach(ctx context.Context, revision int64) error {
	if f.mirror.Revision() >= revision {
		return nil
	}
	wait, moved := minProgressInterval, time.Now()
	timer := time.NewTimer(wait)
	defer timer.Stop()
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
		case <-timer.C:
			f.hurry(time.Since(moved))
			wait = min(2*wait, maxProgressInterval)
			timer.Reset(wait)
		}
	}
}

// hurry tries to move a mirror that someone waits for, by stronger means the longer it has stood still.
func (f *Follower) hurry(stillFor time.Duration) {
	if stillFor >= restartWatchAfter {
		f.restartWatch()
	}
	if stillFor >= compareAfter || f.proxied.Load() {
		request(f.compareWanted)
	}
	request(f.progressWanted)
}
