package saga

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// errTwoWorkers is the one doubt about a lease that is also doubt about the count: its slot covers only one of them.
var errTwoWorkers = errors.New("has two workers")

// fail marks the lease as failed. That freezes its pool, unless the pool quarantines and the doubt is about one
// worker. If that has been done already, it returns the doubt as the step's error, so that the saga backs off.
func (s *leaseSaga) fail(ctx context.Context, reason freeze.Reason, why error) error {
	aboutOneWorker := !errors.Is(why, errTwoWorkers)
	frozeAlready := s.failed && !s.quarantined
	if frozeAlready || (s.quarantined && aboutOneWorker) {
		return why
	}
	return s.traced(ctx, "saga.fail", func(ctx context.Context) error {
		result, err := s.engine.Do(ctx, Fail(s.expectedStep(), freeze.Cause{Reason: reason, Note: scrubbed(why)}, aboutOneWorker))
		if err != nil || result.Repeated {
			return err
		}
		message := "froze the pool"
		if result.Lease.Reason == lease.ReasonQuarantined {
			message = "quarantined the lease"
		}
		s.log.Error(message, zap.String("lease", string(s.id)), zap.String("reason", string(reason)), zap.String("error", scrubbed(why)))
		return nil
	})
}

// liftsQuarantine reports whether storing a step makes a quarantined lease held again. The saga reaches these steps
// only on an answer from the provisioner: it has seen the worker, or the run was refused or is gone. A lease that is
// heading for its end stays quarantined until it is retired.
func liftsQuarantine(step record.Step) bool {
	return step == record.StepStarting || step == record.StepRunning || step == record.StepDue
}
