package history

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/state"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// skew is how far apart clocks may be before a stored time ends the retention window early.
	skew = time.Hour
	// marks is how many times in a window a replica notes how far a pool's events have come.
	marks = 16
)

// sweeper deletes one pool's oldest commits. A commit is old once this replica has itself seen a
// whole window pass since, or its stored time is a window and the skew ago.
type sweeper struct {
	trail
	// first is the oldest commit that may be left, and firstAt its time if that is known.
	first   int64
	firstAt time.Time
	marks   []mark
	// aged is one past the commits that are known to be a window old.
	aged int64
}

type mark struct {
	at  time.Time
	end int64
}

// Sweep deletes what is older than the retention window, until ctx ends. Every replica may do so at once.
func (h History) Sweep(ctx context.Context) {
	clock, sweepers := h.engine.Clock(), map[lease.PoolName]*sweeper{}
	for {
		configured, settings := h.engine.Mirror().Configured(), h.engine.Mirror().Settings()
		window := settings.Retention.Std()
		for _, s := range h.sweepers(sweepers) {
			if err := s.sweep(ctx, clock.Now(), window); err != nil {
				s.first = 0
				h.engine.Logger().Debug("cannot delete old history", zap.String("pool", string(s.pool)), zap.Error(err))
			}
		}
		timer := clock.NewTimer(min(max(window/marks, 100*time.Millisecond), time.Minute))
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-configured:
			timer.Stop()
		case <-timer.Chan():
		}
	}
}

func (h History) sweepers(known map[lease.PoolName]*sweeper) (due []*sweeper) {
	h.engine.View(func(s *state.State) {
		for p := range s.Pools() {
			name := p.Name()
			if !h.engine.Serves(name) || s.Settings().Err != nil || s.Settings().Revision == 0 || p.Newer() {
				continue
			}
			if head, _ := p.Head(); known[name] == nil || known[name].end > head.Events+1 {
				known[name] = &sweeper{trail: trail{engine: h.engine, pool: name}}
			}
			known[name].extend(p)
			due = append(due, known[name])
		}
	})
	return due
}

func (s *sweeper) note(now time.Time, window time.Duration) {
	if n := len(s.marks); n == 0 || now.Sub(s.marks[n-1].at) >= window/marks {
		s.marks = append(s.marks, mark{now, s.end})
	}
	for len(s.marks) > 0 && now.Sub(s.marks[0].at) >= window {
		s.aged, s.marks = s.marks[0].end, s.marks[1:]
	}
}

func (s *sweeper) sweep(ctx context.Context, now time.Time, window time.Duration) (err error) {
	s.note(now, window)
	old := func(number int64, at time.Time) bool { return number < s.aged || now.Sub(at) >= window+skew }
	for s.first < s.end && old(s.first, s.firstAt) {
		size := int64(chunk)
		if s.first == 0 {
			size = 1 // As a rule even the oldest is too young.
			if s.first, err = s.seek(ctx, 1); err != nil || s.first == s.end {
				return err
			}
		}
		to := min(s.first+size, s.end)
		commits, err := s.read(ctx, s.first, to)
		if err != nil {
			return err
		}
		s.first, s.firstAt = to, time.Time{}
		if young := slices.IndexFunc(commits, func(c stored) bool { return !old(c.number, c.at) }); young >= 0 {
			s.first, s.firstAt, commits = commits[young].number, commits[young].at, commits[:young]
		}
		if done, err := s.delete(ctx, commits); !done {
			// Unless etcd failed, another writer came first. The next pass finds out what is left.
			s.first, s.firstAt, s.end = 0, time.Time{}, 0
			return err
		}
	}
	return nil
}
