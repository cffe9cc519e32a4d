package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestOnlyAJobThatRanToItsOwnEndCanExitWithZero(t *testing.T) {
	codeOf := func(l lease.Info) int {
		err := exitAsJob(l)
		if err == nil {
			return 0
		}
		return exitCode(err)
	}
	for status, want := range map[int]int{0: 0, 3: 3, 64: 64, 143: 143, 256: 1, -1: 1} {
		assert.Equal(t, want, codeOf(lease.Info{Ending: lease.Ending{Cause: lease.CauseExited, ExitStatus: &status}}), status)
	}
	for _, cause := range lease.Causes() {
		for _, status := range []*int{nil, new(0)} {
			l := lease.Info{Ending: lease.Ending{Cause: cause, ExitStatus: status}}
			if cause == lease.CauseExited {
				assert.Zero(t, codeOf(l))
			} else {
				assert.Equal(t, exitLost, codeOf(l), cause)
				assert.ErrorContains(t, exitAsJob(l), string(cause))
			}
		}
	}
	for name, c := range map[string]struct {
		lease lease.Info
		want  int
	}{
		"success":           {lease.Info{Provisioned: true, Worker: "w", Reason: lease.ReasonRetired, Outcome: lease.Success}, 0},
		"no status":         {lease.Info{Provisioned: true, Worker: "w", Reason: lease.ReasonRetired}, 0},
		"failure":           {lease.Info{Provisioned: true, Worker: "w", Reason: lease.ReasonRetired, Outcome: lease.Failure}, exitFailure},
		"never launched":    {lease.Info{Provisioned: true, Reason: lease.ReasonRetired, Outcome: lease.Failure}, exitLost},
		"attested":          {lease.Info{Provisioned: true, Worker: "w", Reason: lease.ReasonAttested}, exitLost},
		"a holder released": {lease.Info{Reason: lease.ReasonReleased}, 0},
		"a holder vanished": {lease.Info{Reason: lease.ReasonExpired}, exitLost},
	} {
		assert.Equal(t, c.want, codeOf(c.lease), name)
	}
}

func TestARunnerExitsByItsCISystemsResult(t *testing.T) {
	ended := func(job *lease.RunnerJob, status int) error {
		return exitAsJob(lease.Info{Provisioned: true, Runner: &lease.Runner{Job: job}, Ending: lease.Ending{Cause: lease.CauseExited, ExitStatus: &status}})
	}
	assert.NoError(t, ended(&lease.RunnerJob{Result: lease.JobSucceeded}, 1))
	assert.Equal(t, exitLost, exitCode(ended(nil, 0)))
	for result, want := range map[lease.JobResult]int{lease.JobFailed: exitFailure, lease.JobCancelled: exitLost, "": exitLost} {
		assert.Equal(t, want, exitCode(ended(&lease.RunnerJob{Result: result}, 0)), result)
	}
	failed := ended(&lease.RunnerJob{Repository: "acme/site", Name: "build", URL: "https://git.example/runs/1", Result: lease.JobFailed}, 0)
	assert.EqualError(t, failed, "the runner took the job build of acme/site, which failed")
	assert.Contains(t, advice(failed, ""), "https://git.example/runs/1")
}

func TestAJobThatWasStoppedIsNotSaidToBeCancelled(t *testing.T) {
	l := lease.Info{Job: "a", Attempt: 1, Ending: lease.Ending{Cause: lease.CauseCancelled}, Stop: &lease.Stop{Reason: lease.ReasonPreempted}}
	assert.EqualError(t, exitAsJob(l), "the lease was preempted (preempted)")
	assert.Equal(t, exitLost, exitCode(exitAsJob(l)))
	assert.Contains(t, advice(exitAsJob(l), ""), "--job a --attempt 2")
}
