package runners

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// The pause before a source listens again doubles from the first of these to the second.
const (
	minListenPause = 500 * time.Millisecond
	maxListenPause = 15 * time.Second
)

// news is one thing that a source has to tell. Exactly one of the first three fields is set.
type news struct {
	report   *source.Report
	bookmark *record.Bookmark
	failure  error
	// stored takes the listener's answer, and never blocks.
	stored chan error
}

// sink stands between a source's goroutine and its listener's.
type sink struct {
	news chan news

	mu              sync.Mutex
	capacity        int
	capacityChanged chan struct{}
	runners         []source.Runner
	bookmark        record.Bookmark
}

var _ source.Sink = (*sink)(nil)

func newSink(bookmark record.Bookmark) *sink {
	return &sink{news: make(chan news), capacityChanged: make(chan struct{}), bookmark: bookmark}
}

// listen keeps a source listening until ctx ends.
func (s *sink) listen(ctx context.Context, from source.Source) {
	for pause := minListenPause; ; pause = min(2*pause, maxListenPause) {
		began := time.Now()
		failure := from.Listen(ctx, s)
		if time.Since(began) > maxListenPause {
			pause = minListenPause
		}
		if ctx.Err() == nil {
			_ = s.tell(ctx, news{failure: failure}) // If it cannot be stored now, a later pass stores it.
		}
		if !sleep.For(ctx, pause-rand.N(pause/4)) {
			return
		}
	}
}

func (s *sink) tell(ctx context.Context, n news) error {
	n.stored = make(chan error, 1)
	select {
	case s.news <- n:
		return <-n.stored
	case <-ctx.Done():
		return ctx.Err()
	}
}

// publish sets what the source is told of the set's leases.
func (s *sink) publish(capacity int, leases []*state.Lease) {
	var runners []source.Runner
	for _, l := range leases {
		if l.Registered() && !l.Runner.HasResult() && l.Runner.Removal != record.Removed {
			runners = append(runners, runnerOf(&l.Lease))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runners = runners
	if capacity != s.capacity {
		close(s.capacityChanged)
		s.capacity, s.capacityChanged = capacity, make(chan struct{})
	}
}

func runnerOf(l *record.Lease) source.Runner {
	launch := l.Launched()
	ranAndDied := launch.Started && launch.Dead
	return source.Runner{Name: source.RunnerName(l.Job), ID: launch.RunnerID, WorkerGone: l.State == lease.StateEnded || ranAndDied}
}

// Capacity implements [source.Sink].
func (s *sink) Capacity() (int, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.capacity, s.capacityChanged
}

// Runners implements [source.Sink].
func (s *sink) Runners() []source.Runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners
}

// Bookmark implements [source.Sink].
func (s *sink) Bookmark() record.Bookmark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bookmark
}

// Save implements [source.Sink].
func (s *sink) Save(ctx context.Context, bookmark record.Bookmark) error {
	s.mu.Lock()
	s.bookmark = bookmark
	s.mu.Unlock()
	return s.tell(ctx, news{bookmark: &bookmark})
}

// Report implements [source.Sink].
func (s *sink) Report(ctx context.Context, report source.Report) error {
	return s.tell(ctx, news{report: &report})
}
