package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/printable"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// checkTimeout bounds the checks of all sets, and maxChecks is how many run at once.
	checkTimeout = 20 * time.Second
	maxChecks    = 32
	// setUpWait is how long a check waits for a new set's listener to set it up.
	setUpWait = 5 * time.Second
)

// Check registers one runner for each set of the config that a caller may see, and removes it again. No worker is launched.
func (m *Manager) Check(ctx context.Context, caller lease.Caller) ([]lease.RunnerCheck, error) {
	if err := m.engine.Sync(ctx); err != nil {
		return nil, err
	}
	sets := slices.DeleteFunc(slices.Clone(m.engine.Settings().Runners), func(set config.RunnerSet) bool { return !reaches(caller, set) })
	slices.SortFunc(sets, func(a, b config.RunnerSet) int { return cmp.Compare(a.Name, b.Name) })
	// A caller that goes away must not leave a registration behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	checks := make([]lease.RunnerCheck, len(sets))
	return checks, inParallel(maxChecks, len(sets), func(i int) error {
		step, err := m.check(ctx, sets[i])
		checks[i] = lease.RunnerCheck{Name: sets[i].Name, OK: err == nil}
		if err != nil && caller.Scoped() {
			checks[i].Error = step + ": " + forTenant(err)
		} else if err != nil {
			checks[i].Error = step + ": " + printable.Escape(err.Error())
		}
		return nil
	})
}

// check returns the step that failed, with its error.
func (m *Manager) check(ctx context.Context, set config.RunnerSet) (step string, err error) {
	if !m.engine.Serves(set.Pool) {
		return "finding a replica", fmt.Errorf("this one does not serve pool %s; ask one that does", set.Pool)
	}
	from, runner := m.sourceOf(set), source.Runner{Name: newRunnerName(set.Name), WorkerGone: true}
	if err := from.SignIn(ctx); err != nil {
		return "registering a runner", err
	}
	runner.ID, _, err = from.Register(ctx, runner.Name)
	giveUp := time.Now().Add(setUpWait)
	for errors.Is(err, source.ErrNotSetUp) && time.Now().Before(giveUp) && sleep.For(ctx, electionEvery/2) {
		runner.ID, _, err = from.Register(ctx, runner.Name)
	}
	// A registration whose answer was lost is removed too.
	_, removeErr := from.Remove(ctx, runner)
	if err != nil {
		return "registering a runner", err
	}
	return "removing the runner " + string(runner.Name), removeErr
}
