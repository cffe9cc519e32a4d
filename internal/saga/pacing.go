package saga

import (
	"context"
	"errors"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
)

// The ledger refuses to store a launch that is over its pool's rate. So that hundreds of leases do not all try at each
// opening, they wait in two queues on each replica, and only the first few of each try. Leases that are part of the way
// through a rotation have a queue of their own. Otherwise a fallback would be asked only after every lease of a burst had
// been refused by the first provisioner.
const (
	maxFirstLaunches = 12
	maxLaterLaunches = 8
)

// launchQueue returns the semaphore that the lease's next step has to wait for, or nil if that step is not paced.
func (s *leaseSaga) launchQueue() *tenantSemaphore {
	launch := s.launch()
	_, limited := s.clients.pool.LaunchRate()
	maySend := timedStepOf(launch).step == record.StepSending || launch.Step == record.StepDue
	switch {
	case !maySend || !s.admits || s.canCancelNow():
		return nil
	case s.needsSecretsMade():
		return s.makingSecrets
	case !limited:
		return nil
	case launch.SagaRule().NoLiveRun && len(launch.Tried) == 0:
		return s.firstLaunches
	default:
		return s.laterLaunches
	}
}

// storeLaunch stores a draft that is about to be sent, as soon as the pool's rate allows. It returns the time from which
// the send's call timeout counts, which is before the write.
func (s *leaseSaga) storeLaunch(ctx context.Context, d *draft) (began time.Time, err error) {
	for {
		if !s.awaitLaunchRate(ctx) {
			s.next = s.clock.Now()
			return time.Time{}, errLeaseChanged
		}
		began = s.clock.Now()
		err = s.store(ctx, d)
		if !errors.Is(err, state.ErrLaunchRate) {
			return began, err
		}
	}
}

// awaitLaunchRate waits until the pool's rate allows a launch. It returns false if the lease or its pool changes first.
func (s *leaseSaga) awaitLaunchRate(ctx context.Context) bool {
	now := s.clock.Now()
	next := now
	s.engine.View(func(st *state.State) {
		p := st.Pool(s.name)
		if p != nil {
			next = p.NextLaunch(now)
		}
	})
	return !next.After(now) || s.sleep(ctx, next, s.wake)
}
