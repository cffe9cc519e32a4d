package github

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

// closeTimeout is how long a listener that has to stop spends on its session.
const closeTimeout = 1500 * time.Millisecond

// listening is one call of [Source.Listen], from when it has a session.
type listening struct {
	*Source
	sink     source.Sink
	bookmark record.Bookmark
	session  session
	// lastMessage is the id of the message that was acknowledged last.
	lastMessage int64
	demand      demand
	// offers are the jobs that can be acquired, oldest first.
	offers []entry
	// latest is the last reading of the statistics. readAt is when they were last fetched, and surveyedAt when that was part of a survey.
	latest             statistics
	readAt, surveyedAt time.Time
	// lookedAt is when each runner's registration was last looked for.
	lookedAt map[source.RunnerName]time.Time
}

// Listen implements [source.Source].
func (s *Source) Listen(ctx context.Context, sink source.Sink) error {
	bookmark, err := s.setUp(ctx, sink)
	if err != nil {
		return err
	}
	if err := s.deleteSession(ctx, bookmark); err != nil {
		return err
	}
	outlasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeTimeout, cancel) })()
	opened, err := s.openSession(ctx, outlasting, bookmark.ScaleSet)
	if err != nil {
		return err
	}
	bookmark.Session = opened.ID
	defer func() {
		defer time.AfterFunc(closeTimeout, cancel).Stop()
		_ = s.deleteSession(outlasting, bookmark) // Otherwise the next listener deletes it.
	}()
	if err := sink.Save(ctx, bookmark); err != nil {
		return err
	}
	l := &listening{Source: s, sink: sink, bookmark: bookmark, session: opened}
	if err := l.begin(ctx); err != nil {
		return err
	}
	for {
		if err := l.next(ctx); err != nil {
			return err
		}
	}
}

// begin makes the first report.
func (l *listening) begin(ctx context.Context) error {
	if l.session.Statistics != nil {
		l.latest = *l.session.Statistics
	}
	if l.latest.zeroed() {
		if err := l.fetchStatistics(ctx); err != nil {
			return err
		}
	}
	if l.latest.zeroed() {
		// If the set has runners, these statistics are wrong. Until there are better ones, each is taken to have a job.
		l.demand.jobs = len(l.liveRunners())
	}
	l.demand.read(l.latest, time.Now())
	l.surveyedAt = time.Now()
	if err := l.findOffers(ctx); err != nil {
		return err
	}
	return l.report(ctx, source.Report{})
}

// next waits for a message, and deals with it.
func (l *listening) next(ctx context.Context) error {
	began := time.Now()
	var m message
	err := l.withQueueToken(ctx, func() (err error) {
		m, err = l.poll(ctx)
		return err
	})
	isNew := m.ID > l.lastMessage
	switch {
	case errors.Is(err, errOutdated):
		return nil
	case err == nil && m == message{}:
		err = l.survey(ctx)
	case err == nil:
		err = l.takeIn(ctx, m, isNew)
	}
	if err == nil && !isNew && !sleep.For(ctx, l.pace.poll-time.Since(began)) {
		return ctx.Err()
	}
	return err
}

// errOutdated ends a poll that has advertised a capacity which the set no longer has.
var errOutdated = errors.New("the capacity has changed")

// poll makes one long poll. Meanwhile it does what cannot wait for that. A message that is on its way when the poll is
// given up has not been acknowledged, so it comes again.
func (l *listening) poll(ctx context.Context) (message, error) {
	advertised, changed := l.sink.Capacity()
	if err := l.acquire(ctx); err != nil {
		return message{}, err
	}
	var m message
	var pollErr error
	request, began, answered := l.session.pollRequest(l.lastMessage, advertised), time.Now(), make(chan struct{})
	polling, cancel := context.WithCancel(ctx)
	defer func() { cancel(); <-answered }()
	go func() {
		defer close(answered)
		m, pollErr = exchange[message](polling, l.Source, request, isTransient)
	}()
	var mayRestart, recheck <-chan time.Time
	for {
		recheck = nil
		if l.demand.inDoubt() {
			recheck = time.After(l.pace.recheck - time.Since(l.readAt))
		}
		var err error
		select {
		case <-answered:
			return m, pollErr
		case <-changed:
			changed, mayRestart = nil, time.After(l.pace.poll-time.Since(began))
		case <-mayRestart:
			var capacity int
			capacity, changed = l.sink.Capacity()
			if capacity != advertised {
				err = errOutdated
			}
		case <-recheck:
			err = l.recheck(ctx)
		case <-time.After(l.pace.survey - time.Since(l.surveyedAt)):
			err = l.survey(ctx)
		}
		if err != nil {
			return message{}, err
		}
	}
}

// takeIn stores a message's news, acquires the jobs that it offers, and only then acknowledges it. The statistics of a
// message that has come before are out of date.
func (l *listening) takeIn(ctx context.Context, m message, isNew bool) error {
	entries, unreadable := m.entries()
	if isNew {
		l.demand.note(entries)
	}
	usable := isNew && !m.Statistics.zeroed()
	if usable {
		l.latest = m.Statistics
		l.demand.read(l.latest, time.Now())
	}
	if !usable || l.demand.inDoubt() {
		if err := l.fetchStatistics(ctx); err != nil {
			return err
		}
		l.demand.read(l.latest, time.Now())
	}
	if err := l.report(ctx, source.Report{Jobs: l.site.jobsIn(entries)}); err != nil {
		return err
	}
	if err := l.takeOffers(ctx, entries); err != nil {
		return err
	}
	if err := l.acknowledge(ctx, m.ID); err != nil {
		return err
	}
	l.lastMessage = m.ID
	if unreadable == nil && time.Since(l.surveyedAt) >= l.pace.survey {
		return l.survey(ctx)
	}
	return unreadable
}

func (l *listening) report(ctx context.Context, news source.Report) error {
	news.Demand = l.demand.jobs
	return l.sink.Report(ctx, news)
}

// fetchStatistics gets the scale set's. A GitHub that gives none there gives them with the session.
func (l *listening) fetchStatistics(ctx context.Context) error {
	set, err := send[scaleSet](ctx, l.Source, call{method: http.MethodGet, path: scaleSetPath(l.bookmark.ScaleSet)})
	if err == nil && set.Statistics == nil {
		err = l.refreshSession(ctx)
		set.Statistics = l.session.Statistics
	}
	if err != nil {
		return err
	}
	if set.Statistics == nil {
		return errors.New("GitHub gives no statistics for the scale set")
	}
	l.latest, l.readAt = *set.Statistics, time.Now()
	return nil
}

// recheck reads the demand afresh.
func (l *listening) recheck(ctx context.Context) error {
	if err := l.fetchStatistics(ctx); err != nil {
		return err
	}
	l.demand.read(l.latest, time.Now())
	if err := l.report(ctx, source.Report{}); err != nil {
		return err
	}
	return l.acquire(ctx)
}

// survey finds out what no message has told: the demand, jobs on offer, and runners that GitHub has dropped.
func (l *listening) survey(ctx context.Context) error {
	l.surveyedAt = time.Now()
	if err := l.recheck(ctx); err != nil {
		return err
	}
	if err := l.findOffers(ctx); err != nil {
		return err
	}
	if err := l.acquire(ctx); err != nil {
		return err
	}
	missing, err := l.findMissing(ctx)
	if err != nil || len(missing) == 0 {
		return err
	}
	return l.report(ctx, source.Report{Missing: missing})
}
