package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestTheCommandsFindAJobByAnyName(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	api := apiAt(t, u.Serve())
	ran := func(job string, attempt int, outcome lease.Outcome) lease.ID {
		secret := lease.NewSecret()
		info, err := api.Ask(t.Context(), lease.Request{Pool: "default", Job: job, Attempt: attempt}, secret, 0)
		require.NoError(t, err)
		_, err = api.Release(t.Context(), info.ID, secret, outcome)
		require.NoError(t, err)
		return info.ID
	}
	const awkward, likeAnID = "a+b &c=%2F/é#1*", "deploy-0123456789abcdef"
	first, retry, longer := ran("build-4", 9, lease.Failure), ran("build-4", 10, lease.Success), ran("build-41", 1, lease.Failure)
	odd, idLike := ran(awkward, 1, ""), ran(likeAnID, 1, "")
	listed := func(flags ...string) (ids []lease.ID) {
		for _, l := range printedAs[lease.LeasePage](t, u.Run(append([]string{"leases", "-o", "json"}, flags...)...)).Leases {
			ids = append(ids, l.ID)
		}
		return ids
	}
	assert.Equal(t, []lease.ID{retry, first, longer}, listed("--job", "build"))
	assert.Equal(t, []lease.ID{retry, first}, listed("--job", "build-4", "--exact", "--since", "1h"))
	assert.Equal(t, []lease.ID{odd}, listed("--job", awkward, "--exact"))
	assert.Equal(t, []lease.ID{longer, first}, listed("--outcome", "failure", "--reverse"))
	assert.Empty(t, listed("--job", "build", "--until", "2001-01-01"))
	assert.Contains(t, u.Try("leases", "--since", "1h").Stderr, "add --state ended")
	assert.Empty(t, u.Try("leases", "--since", "1h", "--state", "ended").Stderr)

	for text, want := range map[string]lease.ID{"build-4": retry, string(first): first, "a+": odd, likeAnID: idLike} {
		assert.Equal(t, want, printedAs[explanation](t, u.Run("why", text, "-o", "json")).Lease.ID, text)
	}
	for says, args := range map[string][]string{
		`such as "build-4", "build-41"`:  {"why", "build"},
		"no job's name starts that way":  {"why", "absent"},
		"neither a lease's id nor a job": {"why", "a\nb"},
		"is not a time":                  {"leases", "--since", "tuesday"},
		"is not before until":            {"events", "--since", "1h", "--until", "2h"},
		"exact needs a job":              {"leases", "--exact"},
		"reverse needs state ended":      {"leases", "--reverse"},
		"does not go with state held":    {"leases", "--outcome", "failure", "--state", "held"},
		"not the cursor of a search":     {"leases", "--job", "a", "--after", "n.?"},
	} {
		result := u.Try(args...)
		assert.NotZero(t, result.Code, args)
		assert.Contains(t, result.Stderr, says)
	}
}

func TestFailureLooksLikeFailureInAList(t *testing.T) {
	at := time.Now()
	for want, l := range map[string]lease.Info{
		"success":        {Reason: lease.ReasonReleased, AdmittedAt: at, Outcome: lease.Success},
		"FAILURE":        {Reason: lease.ReasonRetired, AdmittedAt: at, Outcome: lease.Failure, Provisioned: true, Worker: "w"},
		"NEVER_LAUNCHED": {Reason: lease.ReasonRetired, AdmittedAt: at, Outcome: lease.Failure, Provisioned: true},
		"EXPIRED":        {Reason: lease.ReasonExpired, AdmittedAt: at},
		"LOST":           {Reason: lease.ReasonAttested, AdmittedAt: at},
		"never_ran":      {Reason: lease.ReasonCancelled},
		"stopped":        {Reason: lease.ReasonPreempted, AdmittedAt: at, Stop: &lease.Stop{Reason: lease.ReasonPreempted}},
		"-":              {Reason: lease.ReasonReleased, AdmittedAt: at},
	} {
		var page render.Page
		l.State, l.Job = lease.StateEnded, "the-job"
		render.LeaseTable(&page, []lease.Info{l}, at)
		assert.Regexp(t, `OUTCOME +JOB\n.* `+want+` +the-job\n`, page.String())
	}
}

func TestWhyNamesMinRunOnlyWhileAWaiterEvictsNobody(t *testing.T) {
	describe := func(l lease.Info, minRun time.Duration) string {
		var page render.Page
		describeExplanation(&page, explanation{Lease: l, Pool: &lease.PoolInfo{MinRun: lease.Duration(minRun)}})
		return page.String()
	}
	waiter := lease.Info{State: lease.StateQueued, Reason: lease.ReasonPoolFull}
	assert.Contains(t, describe(waiter, time.Minute), "min_run of 1m0s")
	assert.NotContains(t, describe(waiter, 0), "min_run")
	waiter.Evicting = &lease.Eviction{}
	assert.NotContains(t, describe(waiter, time.Minute), "min_run")
}

func TestWhyAdmitsThatSomethingIsFree(t *testing.T) {
	next := func(pool lease.PoolInfo, resources ...lease.ResourceInfo) string {
		return explanation{Lease: lease.Info{State: lease.StateQueued, Reason: lease.ReasonPoolFull}, Pool: &pool, Resources: resources}.nextStepInPool()
	}
	const notYet = "What is free is not for it yet"
	assert.Contains(t, next(lease.PoolInfo{Slots: 1}), notYet)
	assert.NotContains(t, next(lease.PoolInfo{Slots: 1, Held: 1}), notYet)
	lab := lease.PoolInfo{Slots: 3, Held: 2, Resources: &lease.ResourceCounts{}}
	assert.Contains(t, next(lab, lease.ResourceInfo{State: lease.ResourceFree}), notYet)
	assert.Equal(t, nextResource, next(lab, lease.ResourceInfo{State: lease.ResourceHeld}))
}
