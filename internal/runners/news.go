package runners

import (
	"context"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/clip"
	"github.com/leasehold-dev/leasehold/internal/util/printable"
	"github.com/leasehold-dev/leasehold/lease"
)

// takeIn stores a source's news.
func (l *listener) takeIn(ctx context.Context, n news) error {
	switch {
	case n.failure != nil:
		l.health.noteListenError(n.failure, l.clock.Now())
	case n.bookmark != nil:
		l.record.Bookmark = *n.bookmark
	default:
		if err := l.takeInReport(ctx, *n.report); err != nil {
			return err
		}
	}
	return l.store(ctx, "")
}

func (l *listener) takeInReport(ctx context.Context, report source.Report) error {
	if _, err := l.look(); err != nil {
		return err
	}
	var notes []state.Command
	var atWork []source.RunnerName
	for name, job := range report.Jobs {
		if job.Result == "" {
			atWork = append(atWork, name)
		}
		runner := l.runners[name]
		job.Repository, job.Name, job.URL = asText(job.Repository), asText(job.Name), asText(job.URL)
		storedAlready := runner != nil && runner.Runner.Job != nil && *runner.Runner.Job == job
		if runner == nil || storedAlready {
			continue
		}
		if runner.Runner.Job == nil {
			l.record.Failures = 0
		}
		notes = append(notes, state.NoteRunner{Listener: l.fence, Runner: runner.ID(), Job: &job})
	}
	if err := l.send(ctx, notes); err != nil {
		return err
	}
	for _, name := range report.Missing {
		if l.runners[name] != nil {
			l.watch(name).missing.set(true, l.clock.Now())
		}
	}
	l.record.Heard, l.record.Demand, l.atWork = true, max(report.Demand, 0), atWork
	l.health.noteHeard()
	_, err := l.look() // The source must not be given a runner whose result it has just reported.
	return err
}

// asText makes a CI system's words fit to store and to show.
func asText(words string) string {
	return clip.Text(printable.Escape(clip.Text(words, lease.MaxTextBytes)), lease.MaxTextBytes)
}
