package runners

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

// reachTarget stops the runners that are too many, and asks for those that are lacking. Until the CI system has been heard,
// or has failed to answer, the stored demand may be too old to act on. While it fails, nothing is asked for.
func (l *listener) reachTarget(ctx context.Context, t target) error {
	if !l.health.hearing && l.health.listenError == nil && !l.windingDown {
		return nil
	}
	to, note := t.change(), ""
	switch {
	case l.windingDown:
		note = "its set is no longer in the config"
	case t.othersWaiting > 0:
		note = "another set has a job waiting for its room"
	}
	var stops []state.Command
	for _, runner := range to.surplus {
		stops = append(stops, l.stopCommand(runner, lease.ReasonScaledDown, note))
	}
	if err := l.send(ctx, stops); err != nil {
		return err
	}
	now := l.clock.Now()
	if to.forJobs+to.spares == 0 {
		l.health.askError = nil
	}
	poolAdmits := t.roomAtMost > 0
	pausing := now.Before(l.nextAsk) || now.Before(l.backoffEnds())
	tooManyLeftovers := l.roster.overflows(len(l.runners))
	if !poolAdmits || !l.health.hearing || pausing || tooManyLeftovers {
		return nil
	}
	return errors.Join(l.ask(ctx, to.forJobs, true), l.ask(ctx, to.spares, false))
}

// ask asks for some runners. Nobody keeps their leases' secrets, since the saga holds such a lease.
func (l *listener) ask(ctx context.Context, runners int, queue bool) error {
	if runners == 0 {
		return nil
	}
	set := l.record.Config
	asks := make([]*state.Ask, min(runners, maxAsks))
	for i := range asks {
		asks[i] = &state.Ask{
			ID: lease.NewID(set.Pool), Secret: lease.NewSecret().Digest(), Caller: lease.Caller{Name: l.fence.Actor()}, Listener: &l.fence,
			Request: lease.Request{Pool: set.Pool, Job: string(newRunnerName(set.Name)), Tenant: set.Tenant, Workspace: set.Workspace, Queue: &queue},
		}
	}
	answers := make([]*lease.Info, len(asks))
	err := inParallel(maxCommands, len(asks), func(i int) error {
		result, err := l.engine.Do(ctx, asks[i])
		answers[i] = result.Lease
		return err
	})
	for _, granted := range answers {
		if granted != nil {
			l.roster.add(source.RunnerName(granted.Job), granted.ID)
		}
	}
	l.health.askError = nil
	if err == nil || errors.Is(err, state.ErrNotListener) {
		return err
	}
	// An ask that got no answer may have applied.
	l.roster.loadedAt, l.nextAsk = time.Time{}, l.clock.Now().Add(askAgainAfter)
	if !errors.Is(err, lease.ErrNoCapacity) && !errors.Is(err, lease.ErrFrozen) {
		l.health.askError = fmt.Errorf("asking for a runner: %w", err)
	}
	return nil
}

func newRunnerName(set lease.RunnerSetName) source.RunnerName {
	return source.RunnerName(fmt.Sprintf("%s-%.12s", set, strings.ToLower(rand.Text())))
}
