package commit

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// realEnvironment is the [Environment] that an engine gives its committer.
type realEnvironment struct{ *Engine }

func (realEnvironment) Now() time.Time                                  { return time.Now() }
func (realEnvironment) Pause(ctx context.Context, d time.Duration) bool { return sleep.For(ctx, d) }
func (realEnvironment) CommitID() record.CommitID                       { return record.NewCommitID() }
func (e realEnvironment) Reload(ctx context.Context) error              { return e.follower.Reload(ctx) }

func (e realEnvironment) Reach(ctx context.Context, revision int64) error {
	return e.awaitRevision(ctx, revision)
}

// Report logs a decision's alarming events, and passes the decision on to the observers.
func (e realEnvironment) Report(report Report) {
	if report.Outcome == Committed {
		e.logAlarmingEvents(report)
		e.countRefusals(report)
	}
	// While a write was being settled, no renewal could be committed.
	if report.Settled && report.Duration >= outageAfter {
		e.health.noteInterruption(time.Now().Add(-report.Duration))
	}
	observers := e.observers.Load()
	if observers != nil {
		for _, observe := range *observers {
			observe(report)
		}
	}
	// A commit in doubt may have left a freeze owed, which an idle commit loop has to store.
	if report.Outcome == Unsettled || report.Outcome == Contradicted {
		e.backlog.wake()
	}
}

// logAlarmingEvents logs the events that an operator may have to act on. The others are only stored.
func (e realEnvironment) logAlarmingEvents(report Report) {
	for _, pool := range report.Pools {
		for i := range pool.Events {
			event := &pool.Events[i]
			failed := event.Kind == lease.EventFailed || event.Kind == lease.EventQuarantined
			if event.Kind == lease.EventFrozen || event.Kind == lease.EventLapsed || failed {
				e.options.Logger.Warn(string(event.Kind), zap.String("pool", string(pool.Name)), zap.String("lease", string(event.Lease)),
					zap.String("reason", string(event.Reason)), zap.String("note", event.Note))
			}
		}
	}
}
