package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/child"
	"github.com/leasehold-dev/leasehold/lease"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Wait for a slot, run a command, and give the slot back",
		Long: `Wait for a slot, run a command, and give the slot back. run exits as the command did.

No shell reads the command. It gets stdin, the terminal and signals, and the variables
LEASEHOLD_LEASE, LEASEHOLD_POOL, LEASEHOLD_SLOT, LEASEHOLD_GENERATION and LEASEHOLD_FENCE. Its whole
process group is gone before the slot can be granted again. If the lease is lost, run stops the
command in time and exits with 125.

A proof pool needs --receipt-key and --witness-key. There the command gets a scratch directory, in
LEASEHOLD_SCRATCH and TMPDIR. run removes it, and signs only what it saw.`,
		Example: `  leasehold run -- make test
  leasehold run --pool ci --job build-41 --timeout 10m -- ./build.sh
  leasehold run --pool workers --receipt-key receipt.key --witness-key witness.key -- ./job.sh`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("the command to run is missing")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // The flags after the command's name are the command's.
	asking, proving, server := addRequestFlags(cmd), addProverFlags(cmd), addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := asking.request(cmd, filepath.Base(args[0]))
		if err != nil {
			return err
		}
		prover, err := proving.load()
		if err != nil {
			return err
		}
		if request.GivesBack = []lease.Reopen{lease.ReopenRelease}; prover != nil {
			request.GivesBack = append(request.GivesBack, lease.ReopenProof)
			request.ReceiptKey, request.WitnessKey = prover.receipt.Public().ID(), prover.witness.Public().ID()
		}
		// A misspelt command must neither wait in line nor use up its job's one attempt.
		if err := (child.Command{Args: args}).Check(); err != nil {
			return err
		}
		api, err := server.connect(cmd)
		if err != nil {
			return err
		}
		held, err := asking.acquire(cmd, api, request)
		if err != nil {
			return adviseOnPool(err)
		}
		return (&job{cmd: cmd, held: held, args: args}).run(prover)
	}
	return cmd
}

func adviseOnPool(err error) error {
	switch lease.ReasonOf(err) {
	case lease.ReasonCannotGiveBack:
		return withAdvice(err, "Give --receipt-key and --witness-key: the private halves of keys that the pool pins.")
	case lease.ReasonKeyNotPinned:
		return badFile(withAdvice(err, "Check that --receipt-key and --witness-key are this pool's, and are not swapped."))
	case lease.ReasonPoolProvisioned:
		return withAdvice(err, "Ask that pool for a worker with 'leasehold acquire --detach'.")
	}
	return err
}

// job is a command, and the lease that it runs under.
type job struct {
	cmd  *cobra.Command
	held *lease.Held
	args []string
	// signals has the first that came since the slot was granted.
	signals chan os.Signal
}

// run returns the error that makes run exit as the command did, or the one that matters more.
func (j *job) run(prover *prover) error {
	// From here on no signal but SIGKILL may keep the slot from being given back.
	j.signals = make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
		if !signal.Ignored(sig) {
			signal.Notify(j.signals, sig)
		}
	}
	defer signal.Stop(j.signals)
	ctx := context.WithoutCancel(j.cmd.Context())
	if j.held.Info().Reopen == lease.ReopenProof {
		if prover == nil {
			return fmt.Errorf("the server granted the proof slot of lease %s, though there are no keys to retire it", j.held.ID())
		}
		return prover.run(ctx, j)
	}
	_, result := j.execute()
	if errors.Is(result, lease.ErrLost) {
		return result // No replica answers, or the lease is over. Either way it needs no release.
	}
	err := j.held.Finish(ctx, j.outcome(result))
	if errors.Is(err, lease.ErrEnded) && time.Now().Before(j.held.Deadline()) {
		return err // It was taken away since its last renewal, so the command may have overlapped another.
	} else if err != nil {
		progressf(j.cmd, "the slot was not released, so it is left to expire: %v", err)
	}
	return result
}

// outcome does not count an interruption against the worker.
func (j *job) outcome(result error) lease.Outcome {
	switch {
	case result == nil:
		return lease.Success
	case j.cmd.Context().Err() != nil:
		return ""
	}
	return lease.Failure
}

// execute returns once the command's process group is gone.
func (j *job) execute(env ...string) (started bool, result error) {
	if err := errors.Join(context.Cause(j.cmd.Context()), j.loss()); err != nil {
		return false, err
	}
	var overslept atomic.Bool
	mayResume := func() bool {
		overslept.Store(j.loss() != nil)
		return !overslept.Load()
	}
	process, err := child.Start(child.Command{Args: j.args, Env: append(j.variables(), env...), MayResume: mayResume})
	if err != nil {
		return false, err
	}
	j.passOnEarlySignal(process)
	select {
	case <-process.Done():
	case <-j.held.Context().Done():
		process.Stop(j.killAt())
	}
	code := process.Wait()
	if loss := j.loss(); loss != nil {
		return true, loss
	}
	if overslept.Load() {
		return true, j.overdue()
	}
	if code != 0 {
		return true, exitQuietly(code)
	}
	return true, nil
}

// passOnEarlySignal delivers a signal that came while there was no command yet to pass it on to.
func (j *job) passOnEarlySignal(process *child.Process) {
	select {
	case sig := <-j.signals:
		_ = syscall.Kill(-process.PID(), sig.(syscall.Signal))
	default:
	}
}

// loss also looks at the clock, because a process that was suspended wakes before its timers fire.
func (j *job) loss() error {
	if err := context.Cause(j.held.Context()); err != nil {
		return err
	}
	if time.Now().After(j.held.Deadline()) {
		return j.overdue()
	}
	return nil
}

func (j *job) overdue() error {
	return failuref(lease.ErrLost, "lease %s is lost: it was not renewed within its ttl", j.held.ID())
}

// killAt leaves the command half of the time that remains when renewals go unanswered. A renewal
// that was refused leaves none, since the slot may be another's already.
func (j *job) killAt() time.Time {
	if lease.ReasonOf(context.Cause(j.held.Context())) != lease.ReasonUnreachable {
		return time.Now()
	}
	return j.held.Deadline().Add(-j.held.Info().TTL.Std() / 10)
}

func (j *job) variables() []string {
	info := j.held.Info()
	return []string{
		"LEASEHOLD_LEASE=" + string(info.ID),
		"LEASEHOLD_POOL=" + string(info.Pool),
		"LEASEHOLD_SLOT=" + number(info.Slot),
		"LEASEHOLD_GENERATION=" + number(info.Generation),
		"LEASEHOLD_FENCE=" + number(&info.Fence),
		"LEASEHOLD_WORKER=" + string(info.Worker),
	}
}
