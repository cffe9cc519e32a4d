package cleaner

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/clip"
	"github.com/leasehold-dev/leasehold/internal/util/environ"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// The wait before a try doubles with each that has failed.
	firstBackoff, maxBackoff = 500 * time.Millisecond, 30 * time.Second
	// resendAfter is the pause before a command that got no answer is sent again.
	resendAfter = 200 * time.Millisecond
	// handOverWithin is how long a replica that is closing tries to store the outcome.
	handOverWithin = 2 * time.Second
	// maxCauseBytes leaves most of a note to the command's output.
	maxCauseBytes = lease.MaxNoteBytes - maxOutputBytes - len(": ")
)

// try is one run of the clean command.
type try struct {
	engine Engine
	log    *zap.Logger
	target state.CleanerTarget
	task   *state.CleanTask
}

func newTry(engine Engine, log *zap.Logger, resource state.ResourceTarget) *try {
	return &try{
		engine: engine, target: state.CleanerTarget{ResourceTarget: resource, ID: record.NewCleanerID()},
		log: log.With(zap.String("pool", string(resource.PoolName)), zap.String("resource", string(resource.Name))),
	}
}

func (t *try) run(ctx context.Context, failures int) {
	if failures > 0 && !sleep.For(ctx, min(firstBackoff<<min(failures-1, 16), maxBackoff)) {
		return
	}
	sent, started, err := t.send(ctx, state.StartClean{CleanerTarget: t.target, Failures: failures})
	finish := state.FinishClean{CleanerTarget: t.target, Outcome: state.CleanInterrupted, Note: replicaStopped}
	switch {
	case err == nil:
		t.task = started.Clean
		finish.Outcome, finish.Note = t.clean(ctx, sent, lease.Fence(started.Revision))
	case ctx.Err() == nil:
		// Another replica came first, or the pool has frozen. The mirror may not show that yet.
		sleep.For(ctx, resendAfter)
		return
	}
	if finish.Outcome != state.CleanSucceeded && t.task != nil {
		t.log.Warn("the resource was not cleaned", zap.String("why", finish.Note))
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(handOverWithin, cancel) })()
	// If this is refused the cleaner was dropped already, and if it is never stored the cleaner will be.
	_, _, _ = t.send(lingering, finish)
}

// send sends a command until it is answered or ctx ends. It returns when the last send began.
func (t *try) send(ctx context.Context, command state.Command) (time.Time, state.Result, error) {
	for {
		sent := time.Now()
		result, err := t.engine.Do(ctx, command)
		if !errors.Is(err, lease.ErrUnavailable) || !sleep.For(ctx, resendAfter) {
			return sent, result, err
		}
	}
}

// deadline returns when the command has to be killed, given when its last acknowledged renewal was sent. The rest of
// the ttl is for the killing.
func (t *try) deadline(sent time.Time) time.Time { return sent.Add(t.task.TTL.Std() * 3 / 4) }

const (
	replicaStopped = "its replica was stopped"
	notRenewed     = "its replica could not renew it in time, and killed it"
)

// clean runs the command, and returns once that and all that it started are gone.
func (t *try) clean(ctx context.Context, sent time.Time, fence lease.Fence) (state.CleanOutcome, string) {
	env := environ.OfResource("LEASEHOLD_", t.task.Resource)
	env["LEASEHOLD_POOL"], env["LEASEHOLD_FENCE"] = string(t.target.PoolName), strconv.FormatInt(int64(fence), 10)
	p, err := startProcess(t.task.Command, environ.With(env), string(t.target.ID), t.deadline(sent))
	switch {
	case errors.Is(err, errTooLate):
		return state.CleanInterrupted, notRenewed
	case err != nil:
		return state.CleanFailed, clip.Text("clean could not be started: "+err.Error(), lease.MaxNoteBytes)
	}
	outcome, cause := t.supervise(ctx, p)
	output, err := p.kill()
	if err != nil {
		outcome, cause = state.CleanFailed, err.Error()
	}
	if outcome == state.CleanFailed && output != "" {
		return outcome, clip.Text(cause, maxCauseBytes) + ": " + strings.ToValidUTF8(output, "")
	}
	return outcome, clip.Text(cause, maxCauseBytes)
}

// supervise renews the cleaner until the command has exited or has to be killed, and says which it was.
func (t *try) supervise(ctx context.Context, p *process) (state.CleanOutcome, string) {
	renewing, stopRenewing := context.WithCancel(ctx)
	renewed, stopped := make(chan time.Time), make(chan struct{})
	go func() {
		defer close(stopped)
		t.renew(renewing, renewed)
	}()
	defer func() {
		stopRenewing()
		<-stopped
	}()
	timeout := time.After(t.task.Timeout.Std())
	for {
		select {
		case sent := <-renewed:
			// If the watchdog is gone, so is the rest of its group, and the command's exit will say why.
			if errors.Is(p.extend(t.deadline(sent)), errTooLate) {
				return state.CleanInterrupted, notRenewed
			}
		case <-p.exited:
			return outcomeOf(p)
		case <-timeout:
			return state.CleanFailed, fmt.Sprintf("clean did not finish within %s", t.task.Timeout)
		case <-time.After(time.Until(p.deadline)):
			return state.CleanInterrupted, notRenewed
		case <-stopped:
			if ctx.Err() != nil {
				return state.CleanInterrupted, replicaStopped
			}
			return state.CleanInterrupted, "its renewal was refused, so its replica killed it"
		}
	}
}

func outcomeOf(p *process) (state.CleanOutcome, string) {
	switch {
	case p.mayHaveRunOut():
		// A script whose child the watchdog has killed can still exit with 0.
		return state.CleanInterrupted, notRenewed
	case p.exitErr != nil:
		return state.CleanFailed, "clean ended with " + p.exitErr.Error()
	}
	return state.CleanSucceeded, ""
}

// renew passes on when each acknowledged renewal was sent. It returns when one is refused, or ctx ends.
func (t *try) renew(ctx context.Context, renewed chan<- time.Time) {
	for sleep.For(ctx, t.task.TTL.Std()/5) {
		sent, _, err := t.send(ctx, state.RenewClean{CleanerTarget: t.target})
		if err != nil {
			return
		}
		select {
		case renewed <- sent:
		case <-ctx.Done():
		}
	}
}
