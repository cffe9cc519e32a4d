package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// maxClockSkew is added to the retention window when a commit's age is judged by its stored time, which
	// another replica's clock gave it. History is deleted early only if clocks differ by more.
	maxClockSkew = time.Hour
	// checkpointsPerWindow is how many times in a retention window a replica notes where a pool's events end.
	checkpointsPerWindow = 16
)

// poolSweeper deletes one pool's oldest commits. A commit is old enough in either of two cases: this
// replica has seen a whole retention window pass on its own clock since the commit existed, or the commit's
// stored time is a window and [maxClockSkew] ago. The second lets replicas sweep that restart often.
type poolSweeper struct {
	eventLog
	poolMeter
	ledger Ledger
	// window is the pool's retention window, and passedAt when its last pass began.
	window   time.Duration
	passedAt time.Time
	// oldest is the first commit that may still be stored. Its number is 0 until it has been looked for, and its
	// time and revision are zero until it has been read.
	oldest storedCommit
	// checkpoints are those of the last window, oldest first.
	checkpoints []checkpoint
	// expiredEnd is one past the commits that this replica has itself seen to be a window old.
	expiredEnd int64
	// firstRated is the first commit that a quota's rate may still count. It is retained whatever its age.
	firstRated int64
	// forbidden is set if etcd did not permit the last sweep or roll-up.
	forbidden bool

	// The rest belongs to one pass. A commit whose stored time is not after expiredAt is old enough.
	expiredAt time.Time
	// unswept are the commits that were last read, from oldest up to the number unsweptEnd.
	unswept    []storedCommit
	unsweptEnd int64
	failure    error
}

// checkpoint says that the commits numbered below end existed at a time on this replica's clock.
type checkpoint struct {
	at  time.Time
	end int64
}

// advanceCheckpoints adds a checkpoint if one is due, and moves expiredEnd on to the latest that is a window old.
func (s *poolSweeper) advanceCheckpoints(now time.Time, window time.Duration) {
	n := len(s.checkpoints)
	if n == 0 || now.Sub(s.checkpoints[n-1].at) >= window/checkpointsPerWindow {
		s.checkpoints = append(s.checkpoints, checkpoint{now, s.end})
	}
	for len(s.checkpoints) > 0 && now.Sub(s.checkpoints[0].at) >= window {
		s.expiredEnd = s.checkpoints[0].end
		s.checkpoints = s.checkpoints[1:]
	}
}

// update takes the end of the pool's log, and what was watched of it, from the mirror.
func (s *poolSweeper) update(p *state.Pool) {
	s.updateEnd(p)
	s.metered, s.watched = p.Metered(), p.Journal().Commits()
}

func (s *poolSweeper) beginPass(now time.Time) {
	s.advanceCheckpoints(now, s.window)
	s.passedAt, s.expiredAt, s.failure = now, now.Add(-s.window-maxClockSkew), nil
}

func (s *poolSweeper) retained(commit storedCommit) bool {
	expiredByOwnClock := commit.number < s.expiredEnd
	expiredByStoredTime := !commit.at.After(s.expiredAt)
	expired := expiredByOwnClock || expiredByStoredTime
	return !expired || commit.number >= s.firstRated
}

func (s *poolSweeper) oldestIsUnread() bool { return s.oldest.number < s.end && s.oldest.revision == 0 }

// hasExpired reports whether this pass may have more to delete. A commit that is unread counts as expired.
func (s *poolSweeper) hasExpired() bool {
	return s.failure == nil && s.oldest.number < s.end && !s.retained(s.oldest)
}

// noteOldest moves oldest on to the first of the unswept commits that stay, and forgets what was read.
func (s *poolSweeper) noteOldest(staying []storedCommit) {
	s.oldest = storedCommit{number: s.unsweptEnd}
	if len(staying) > 0 {
		s.oldest = staying[0]
		s.oldest.events = nil
	}
	s.unswept = nil
}

// expired returns the unswept commits up to the first that has to be retained.
func (s *poolSweeper) expired() []storedCommit { return upTo(s.unswept, s.retained) }

// upTo returns the commits up to the first that meets a condition.
func upTo(commits []storedCommit, condition func(storedCommit) bool) []storedCommit {
	at := slices.IndexFunc(commits, condition)
	if at < 0 {
		return commits
	}
	return commits[:at]
}

func (s *poolSweeper) uncounted(commit storedCommit) bool {
	return s.metered && commit.number > s.cursor.Through
}

func (s *poolSweeper) waitsForCount() bool { return slices.ContainsFunc(s.expired(), s.uncounted) }

// noteFailure notes how the pool's writes went, and returns the failure, if any, with the pool's name.
func (s *poolSweeper) noteFailure(failure error) error {
	s.forbidden = lease.ReasonOf(failure) == lease.ReasonStoreRefused
	if failure == nil {
		return nil
	}
	return fmt.Errorf("pool %q: %w", s.pool, failure)
}
