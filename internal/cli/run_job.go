package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/cli/child"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

// job is a command, and the lease that it runs under.
type job struct {
	grant
	cmd     *cobra.Command
	command child.Command
	// interrupted says that somebody asked the job to end.
	interrupted bool
	// stopped says that a stop notice came before the command had ended.
	stopped bool
	// messages waits for what is being written to stderr.
	messages sync.WaitGroup
}

// run runs the command and gives the slot back. Its error makes this program exit as the command did, unless
// the lease was lost or the slot stays closed, which is reported instead.
func (j *job) run(prover *prover) error {
	ctx := context.WithoutCancel(j.cmd.Context())
	defer j.messages.Wait()
	var result error
	switch {
	case !needsProof(j.held.Info()):
		_, result = j.execute()
		result = j.release(ctx, result)
	case prover != nil:
		result = prover.run(ctx, j)
	default:
		return fmt.Errorf("the server granted the proof slot of lease %s, though there are no keys to retire it", j.held.ID())
	}
	// A Ctrl-C while the slot was being given back must stop a script too.
	lateInterrupt := !j.interrupted && slices.Contains(j.command.Signals.Drain(), syscall.SIGINT)
	nothingToReport := result == nil || result.Error() == ""
	if lateInterrupt && nothingToReport {
		return signalError{signal: syscall.SIGINT, quiet: true}
	}
	return result
}

// release gives back a slot of a release pool. result is the command's error, or nil. It returns that result, unless the
// release shows that the lease had been lost while the command ran.
func (j *job) release(ctx context.Context, result error) error {
	stoppedWithItsSlot := j.stopped && j.loss() == nil
	lostOnlyMember := lease.ReasonOf(result) == lease.ReasonMemberLost
	if errors.Is(result, lease.ErrLost) && !stoppedWithItsSlot && !lostOnlyMember {
		return result // No replica answers, or the lease is over. Either way it needs no release.
	}
	err := j.held.Finish(ctx, j.outcome(result))
	endedBeforeItsDeadline := errors.Is(err, lease.ErrEnded) && time.Now().Before(j.held.Deadline())
	if endedBeforeItsDeadline && !j.stopped {
		// The lease was taken away after its last renewal, so another holder may have run at the same time.
		return err
	}
	if err != nil {
		progressf(j.cmd, "the slot was not released, so it is left to expire: %v", err)
	}
	return result
}

// outcome is what the release reports to the worker's circuit breaker. It is empty for a command that failed
// because it was interrupted or stopped, since that is no fault of the worker.
func (j *job) outcome(result error) lease.Outcome {
	switch {
	case result == nil:
		return lease.Success
	case j.interrupted, j.stopped, errors.Is(result, lease.ErrLost):
		return ""
	}
	return lease.Failure
}

// execute returns once the command and what it started are gone.
func (j *job) execute(env ...string) (started bool, result error) {
	j.interrupted = j.interruption != nil
	if err := errors.Join(j.interruption, j.loss()); err != nil {
		return false, err
	}
	if j.notice() != nil {
		j.stopped = true
		return false, j.stoppedError("was not started")
	}
	var lostWhileSuspended atomic.Bool
	command := j.command
	command.Env = append(j.variables(), env...)
	command.MayResume = func() bool {
		lostWhileSuspended.Store(j.loss() != nil)
		return !lostWhileSuspended.Load() && !j.graceIsOver()
	}
	process, err := child.Start(command)
	if err != nil {
		return false, err
	}
	ending := j.await(process)
	j.interrupted = ending.Interrupted || ending.Signal != 0
	loss := j.loss()
	switch {
	case loss != nil:
		return true, loss
	case lostWhileSuspended.Load():
		return true, j.notRenewedError()
	case j.stopped:
		return true, j.stoppedError(j.describeFate(ending))
	case ending.Signal != 0:
		return true, signalError{signal: ending.Signal, quiet: true}
	case ending.Code != 0:
		return true, exitQuietly(ending.Code)
	}
	return true, nil
}

// await waits until the command and its descendants are gone.
func (j *job) await(process *child.Process) child.Result {
	var supervising sync.WaitGroup
	supervising.Go(func() { j.superviseLease(process) })
	defer supervising.Wait()
	j.messages.Go(func() { j.reportWorker(process) })
	<-process.Exited()
	defer showProgress(j.cmd, "waiting for the processes that the command left running")()
	return process.Wait()
}

// loss returns why the lease is lost, or nil. It also checks the deadline itself, because a process that was
// suspended may get here before the timer that ends the lease's context has fired. The end of a grace is no loss,
// since the lease keeps its slot until that deadline.
func (j *job) loss() error {
	if err := context.Cause(j.held.Context()); err != nil && !j.graceIsOver() {
		return err
	}
	if time.Now().After(j.held.Deadline()) {
		return j.notRenewedError()
	}
	return nil
}

func (j *job) notRenewedError() error {
	return failuref(lease.ErrLost, "lease %s is lost: it was not renewed within its ttl", j.held.ID())
}

// killAt is when the command must be dead after the lease is lost. If renewals went unanswered, the holder
// gives up with a fifth of the ttl left, and the command gets half of that. If a renewal was refused, it gets
// no time, because another lease may have the slot already. Nor does it at the end of a grace.
func (j *job) killAt() time.Time {
	if lease.ReasonOf(context.Cause(j.held.Context())) != lease.ReasonUnreachable {
		return time.Now()
	}
	return j.held.Deadline().Add(-j.held.Info().TTL.Std() / 10)
}

func (j *job) variables() []string {
	info := j.held.Info()
	return slices.Concat(leaseVariables("LEASEHOLD_", info), memberVariables(info), []string{outerLeasesVariable()})
}

// leaseVariables returns what the command is told of one lease, under names that begin with a prefix.
func leaseVariables(prefix string, info lease.Info) []string {
	return append([]string{
		prefix + "LEASE=" + string(info.ID),
		prefix + "POOL=" + string(info.Pool),
		prefix + "SLOT=" + render.Number(info.Slot),
		prefix + "GENERATION=" + render.Number(info.Generation),
		prefix + "FENCE=" + render.Number(&info.Fence),
		prefix + "WORKER=" + string(info.Worker),
	}, resourceVariables(prefix, info.Resource)...)
}
