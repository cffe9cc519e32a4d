package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

const (
	// watchAfter is how long a lease is held before its holder starts to wait for a stop notice. So work that is
	// over sooner costs no extra request.
	watchAfter = 250 * time.Millisecond
	// watchPause is the least time from one wait for a notice to the next.
	watchPause = 500 * time.Millisecond
	// graceSlack is how much sooner a second notice has to end the grace to cut a wait short. Without it, the time
	// that calls take would make the first notice look like a second.
	graceSlack = 500 * time.Millisecond
	// refusedWatchPause follows a wait that was refused for good, as by a server of the first release.
	refusedWatchPause = 10 * time.Second
	// pollPause is the least time before a poll for a notice. It is the Retry-After that a server sends with a 429.
	pollPause = time.Second
	// longestPollPause is how far polls slow down while the identity is at its rate.
	longestPollPause = 10 * time.Second
	// mostPolls is how many polls may be answered before a wait is tried again.
	mostPolls = 10
)

// Stopping returns a channel that is closed when the lease is told to stop, as when it is revoked. The work should
// then wind up, and give the lease back. [Held.Context] ends when the grace does, and [Held.Info] has the notice.
func (h *Held) Stopping() <-chan struct{} { return h.stopping }

// watchForStop asks the desk for a stop notice again and again, until the lease's context ends. It goes on
// during a grace, because a second notice can shorten that.
func (h *Held) watchForStop(watcher StopWatcher) {
	firstPace := pollPace{pause: pollPause, polls: 1}
	pace := firstPace
	for h.ctx.Err() == nil {
		began := time.Now()
		err := h.awaitStop(watcher, longestWait, h.shorterGrace())
		switch {
		case ReasonOf(err) == ReasonRateLimited:
			pace = h.pollForStop(watcher, pace)
		case err == nil, errors.Is(err, ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
			pace = firstPace
			sleep.For(h.ctx, watchPause-time.Since(began))
		default:
			sleep.For(h.ctx, refusedWatchPause)
		}
	}
}

// pollPace is how a holder polls after a wait has met a limit.
type pollPace struct {
	// pause comes before each poll, and polls is how many have to be answered before the next wait.
	pause time.Duration
	polls int
}

// pollForStop is for an identity that has as many requests waiting as it may. It asks for a notice in calls that do not
// wait, and so do not count against that limit. They do count against the identity's requests a second, which the
// renewals need more. So it slows down when a poll is refused, and sends none while the renewals are being refused.
//
// It returns when a wait is worth another try. The result is the pace to poll at if that wait is refused too.
func (h *Held) pollForStop(watcher StopWatcher, pace pollPace) pollPace {
	for answered := 0; answered < pace.polls && sleep.For(h.ctx, pace.pause); {
		renewalIsLimited := ReasonOf(h.lastRenewalError()) == ReasonRateLimited
		if renewalIsLimited || ReasonOf(h.awaitStop(watcher, 0, 0)) == ReasonRateLimited {
			pace.pause = min(2*pace.pause, longestPollPause)
		} else {
			pace.pause = max(pace.pause-pollPause/2, pollPause)
			answered++
		}
	}
	pace.polls = min(2*pace.polls, mostPolls)
	return pace
}

// shorterGrace returns how soon a further notice has to end the grace to tell the holder anything new. It is 0 while the
// holder has no notice, which to [StopWatcher.AwaitStop] means any notice.
func (h *Held) shorterGrace() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.grace == nil {
		return 0
	}
	return max(time.Millisecond, (time.Until(h.graceEnd) - graceSlack).Truncate(time.Millisecond))
}

// awaitStop waits once for a notice, and takes in the answer.
func (h *Held) awaitStop(watcher StopWatcher, wait, within time.Duration) error {
	ctx, cancel := context.WithTimeout(h.ctx, wait+stepTimeout)
	defer cancel()
	known := h.Info()
	info, err := h.askWatcher(ctx, watcher, known, wait, within)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if info.State != StateEnded {
		h.noteStopLocked(info.Stop)
		h.noteWorkerLocked(known.WorkerState, info.WorkerState)
	}
	sameMembers := slices.EqualFunc(info.With, h.info.With, func(now, was Info) bool { return now.State == was.State && now.Fence == was.Fence })
	if (info.State == StateEnded || !sameMembers) && h.ctx.Err() == nil {
		h.renewal.Reset(0) // If the renewal is refused, the holder learns of its loss now.
	}
	return nil
}

// fetchMissedStop asks for the notice if a renewal was refused because of one. A grace can be too short for the
// holder to hear of it before that.
func (h *Held) fetchMissedStop(renewalErr error) {
	watcher, canWatch := h.desk.(StopWatcher)
	refusal, refused := errors.AsType[*Error](renewalErr)
	graceIsOver := refused && refusal.Kind == ErrEnded && refusal.State != "" && refusal.State.Occupies()
	if canWatch && graceIsOver {
		_ = h.awaitStop(watcher, 0, 0) // Without the notice the lease is lost all the same.
	}
}

// noteStopLocked takes in the notice of an answer, if that has one. It can bring the end of the grace forward, but
// not put it off, although a replica that restarts counts the grace from its own start.
func (h *Held) noteStopLocked(notice *Stop) {
	if notice == nil || h.ctx.Err() != nil {
		return
	}
	end := time.Now().Add(notice.In.Std())
	switch {
	case h.grace == nil:
		close(h.stopping)
	case end.Before(h.graceEnd):
		h.grace.Stop()
	default:
		return
	}
	h.info.Stop, h.graceEnd = notice, end
	h.grace = time.AfterFunc(notice.In.Std(), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.endGraceLocked()
	})
	if notice.In <= 0 {
		h.endGraceLocked()
	}
}

func (h *Held) endGraceLocked() {
	notice := h.info.Stop
	h.stopLocked(&Error{
		Kind: ErrLost, Reason: notice.Reason, Lease: h.info.ID,
		Message: fmt.Sprintf("the grace of lease %s is over: %s", h.info.ID, notice.Message()),
	})
}
