package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/githubtest"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestTheCommandsFollowARunnerWhoseJobFails(t *testing.T) {
	u := newUser(t)
	account := githubtest.Start(t, githubtest.Options{}).Add("acme")
	u.Shell("leasehold keygen receipt; leasehold keygen seal --seal; touch running")
	serveConfig(u, fmt.Sprintf(`  - {name: ci, slots: 1, receipt_keys: [receipt.pub], signer: {key_file: receipt.key}, seal_key_file: seal.key, launch: {poll: 100ms},
     provisioners: [{type: process, dir: workers, command: [sh, -c, 'while [ -e "$0" ]; do sleep 0.1; done', %q]}]}
`, u.Path("running")))
	assert.Contains(t, u.Run("runners"), "There are no runner sets")
	assert.JSONEq(t, `{"runners": []}`, u.Run("runners", "--output=json"))
	unchecked := u.Try("runners", "--check", "--output=json")
	assert.JSONEq(t, `{"checks": []}`, unchecked.Stdout)
	assert.Equal(t, 1, unchecked.Code)

	u.Write("set.yaml", fmt.Sprintf("runners: [{name: web, pool: ci, github: {url: %q, token_file: token}}]", account.URL))
	assert.Contains(t, u.Try("apply", "--merge", "-f", "set.yaml").Stderr, "could not be read from here")
	assert.Contains(t, u.Try("doctor").Stdout, "the token or key of runner set web cannot be read from here")
	u.Write("token", account.Token+"\r\n")
	await := func(what string, holds func(lease.RunnerSetInfo) bool) {
		clitest.Until(t, what, func() bool { return holds(jsonOf[wire.RunnerSets](t, u, "runners").Runners[0]) })
	}
	await("the set listens", func(set lease.RunnerSetInfo) bool { return set.State == lease.RunnerSetListening })
	assert.Regexp(t, `web +ok`, u.Run("runners", "--check"))
	assert.Empty(t, account.Runners())

	const name = "build\x1b[2J\nby=root"
	account.Push(githubtest.Job{Repository: "acme/site", Name: name, RunsOn: []string{"web"}})
	await("a runner is up", func(set lease.RunnerSetInfo) bool { return set.Runners.Idle == 1 })
	held := leasesIn(t, u, lease.StateHeld)[0]
	account.Connect(held.Job)
	await("it has the job", func(set lease.RunnerSetInfo) bool { return set.Runners.Busy == 1 })
	assert.Regexp(t, `(?m)^web +listening +ci +1 +0 +0 +0 +1 +0 +1 `, u.Run("runners"))
	assert.Regexp(t, `web +busy +acme/site:"build`, u.Run("leases"))

	account.End(name, "failed")
	await("its job is over", func(set lease.RunnerSetInfo) bool { return set.Runners.Busy == 0 })
	require.NoError(t, os.Remove(u.Path("running")))
	waited := u.Try("wait", string(held.ID))
	refused(t, waited, 1, "of acme/site, which failed")
	why, ended, events := u.Run("why", string(held.ID)), u.Run("leases", "--state=ended"), u.Run("events")
	assert.Regexp(t, `(?s)runner set: +web\n.*repository: +acme/site\n.*CI job's result: +failed\n`, why)
	assert.Contains(t, ended, "done:failed")
	assert.Regexp(t, `by=runners:web note="the runner took the job build.* of acme/site, which failed"`, events)
	for _, output := range []string{waited.Stderr, why, ended, events} {
		assert.NotRegexp(t, "\x1b|\nby=root", output)
	}

	assert.NotContains(t, u.Run("runners"), "budget")
	u.Write("budget.yaml", "quotas: [{tenant: '*', budget: {unit_hours: 0.0001, per: month}}]")
	u.Run("apply", "--merge", "-f", "budget.yaml")
	u.Write("running", "")
	account.Push(githubtest.Job{Repository: "acme/site", Name: "spender", RunsOn: []string{"web"}})
	await("its budget is spent", func(set lease.RunnerSetInfo) bool { return !set.BudgetSpentUntil.IsZero() })
	assert.Regexp(t, `Set web launches no runners until \S+-01T00:00:00Z, because its budget is spent`, u.Run("runners"))
	require.NoError(t, os.Remove(u.Path("running")))

	assert.NotContains(t, u.Run("runners"), "frozen")
	u.Run("freeze", "ci", "--reason=operator")
	assert.Regexp(t, `(?s)Set web launches no runners while its pool ci is frozen.*leasehold unfreeze ci`, u.Run("runners"))
}
