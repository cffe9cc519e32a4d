package runners

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/giteatest"
	"github.com/leasehold-dev/leasehold/internal/testing/runnertest"
	"github.com/leasehold-dev/leasehold/lease"
)

func giteaScript(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("../../deploy/runners/gitea.sh")
	require.NoError(t, err)
	return path
}

func giteaSet(name string, where config.Gitea, idle int) string {
	return fmt.Sprintf("{name: %s, pool: %s, labels: ['linux:host'], idle: %d, gitea: {url: %q, org: %s, token_file: %q}}",
		name, runnertest.Pool, idle, where.URL, where.Org, where.TokenFile)
}

// startGiteaSite starts replicas whose workers are the shipped script, with the stand-in as its runner.
func startGiteaSite(t *testing.T, replicas, slots int, sets ...string) *runnertest.Site {
	t.Helper()
	return runnertest.Start(t, runnertest.Options{
		Replicas: replicas, Slots: slots, Sets: sets,
		Command: []string{giteaScript(t)}, Env: map[string]string{"PATH": giteatest.InstallStandIn(t, os.Getenv("PATH"))},
	})
}

func awaitGiteaJobs(t *testing.T, org *giteatest.Org, n int) {
	t.Helper()
	clitest.Until(t, fmt.Sprintf("%d jobs of %s have ended", n, org.Name), func() bool { return len(org.Jobs("completed")) >= n })
}

// giteaJobsOf returns the outcome of each ended lease whose runner took a job, by that job.
func giteaJobsOf(t *testing.T, site *runnertest.Site) map[lease.RunnerJob]lease.Outcome {
	t.Helper()
	outcomes := map[lease.RunnerJob]lease.Outcome{}
	for _, l := range site.EndedLeases() {
		if job := l.Runner.Job; job != nil {
			assert.NotContains(t, outcomes, *job)
			outcomes[*job] = l.Outcome
		}
	}
	return outcomes
}

func TestTwoGiteaOrganisationsShareThreeSlots(t *testing.T) {
	const slots, jobsEach, beforeTheKill = 3, 10, 6
	gitea := giteatest.Shared(t)
	t.Parallel()
	orgs := []*giteatest.Org{gitea.NewOrg(t, "acme"), gitea.NewOrg(t, "bolt")}
	for _, org := range orgs {
		org.Push("site", giteatest.Steps(jobsEach, "linux")...)
	}
	site := startGiteaSite(t, 3, slots)
	site.AllowJobs(0)
	site.Apply(giteaSet("acme", orgs[0].Config(), 0), giteaSet("bolt", orgs[1].Config(), 0))
	turns := site.Turns(map[lease.Tenant]int{"acme": jobsEach, "bolt": jobsEach})

	turns.AllowJobs(beforeTheKill)
	site.AwaitCount(runnertest.TookJob, beforeTheKill+1)
	site.KillListener("acme")
	site.AllowJobs(beforeTheKill + 2) // These end while nobody listens.
	site.Listener("acme")
	site.Listener("bolt")
	turns.AllowJobs(2 * jobsEach)
	for _, org := range orgs {
		awaitGiteaJobs(t, org, jobsEach)
	}
	site.AwaitNothingLeft()

	assert.Equal(t, slots, site.MostAtOnce())
	assert.Equal(t, 2*jobsEach, site.Count(runnertest.TookJob))
	site.CheckProgress(2 * slots)
	want := map[lease.RunnerJob]lease.Outcome{}
	for _, org := range orgs {
		assert.Empty(t, org.Registrations())
		for _, job := range org.Jobs("success") {
			want[lease.RunnerJob{Repository: org.Name + "/site", Name: job.Name, URL: job.Page, Result: lease.JobSucceeded}] = lease.Success
		}
	}
	assert.Len(t, want, 2*jobsEach, "the jobs that passed")
	assert.Equal(t, want, giteaJobsOf(t, site))
}

func TestAGiteaJobGivesItsLeaseItsOutcome(t *testing.T) {
	gitea := giteatest.Shared(t)
	t.Parallel()
	org := gitea.NewOrg(t, "acme")
	site := startGiteaSite(t, 1, 1, giteaSet("acme", org.Config(), 0))
	org.Push("site", giteatest.Step{Job: "fails", RunsOn: []string{"linux"}, Run: `cat .runner "$LEASEHOLD_SECRETS"/*; env; echo "home is $HOME"; exit 3`})
	awaitGiteaJobs(t, org, 1)
	site.AwaitNothingLeft()

	ended := site.EndedLeases()
	i := slices.IndexFunc(ended, func(l lease.Info) bool { return l.Runner.Job != nil })
	require.NotEqual(t, -1, i, "no lease shows the job")
	l := ended[i]
	assert.Equal(t, lease.RunnerJob{Repository: org.Name + "/site", Name: "fails", URL: org.Jobs("failure")[0].Page, Result: lease.JobFailed}, *l.Runner.Job)
	assert.Equal(t, lease.Failure, l.Outcome)
	assert.Equal(t, new(0), l.ExitStatus, "the runner's own")
	assert.Contains(t, site.Run("logs", string(l.ID)), "home is "+site.Path("workers"))

	outputs, err := filepath.Glob(site.Path("workers/*/*/runs/*/output.log"))
	require.NoError(t, err)
	require.NotEmpty(t, outputs)
	token, err := os.ReadFile(org.TokenFile)
	require.NoError(t, err)
	for _, output := range outputs {
		unfiltered, err := os.ReadFile(output)
		require.NoError(t, err)
		assert.NotContains(t, string(unfiltered), org.RegistrationToken())
		assert.NotContains(t, string(unfiltered), strings.TrimSpace(string(token)))
	}
}

func TestIdleGiteaRunnersAreKeptReadyUntilTheirSetIsRemoved(t *testing.T) {
	gitea := giteatest.Shared(t)
	t.Parallel()
	org := gitea.NewOrg(t, "acme")
	site := startGiteaSite(t, 1, 3, giteaSet("acme", org.Config(), 2))
	awaitConnected := func(n int, without giteatest.Registration) (runners []giteatest.Registration) {
		clitest.Until(t, fmt.Sprintf("%d runners have connected", n), func() bool {
			runners = slices.DeleteFunc(org.Registrations(), func(r giteatest.Registration) bool { return r.Status == "offline" || r.ID == without.ID })
			return len(runners) == n
		})
		return runners
	}
	dropped := awaitConnected(2, giteatest.Registration{})[0]
	org.DeleteRunner(dropped.ID)
	spares := awaitConnected(2, dropped)
	clitest.Until(t, "the dropped runner's lease has ended", func() bool { return len(site.EndedLeases()) > 0 })
	assert.Equal(t, lease.ReasonRunnerDropped, site.EndedLeases()[0].Reason)

	site.AllowJobs(0)
	org.Push("site", giteatest.Steps(1, "linux")...)
	site.AwaitCount(runnertest.TookJob, 1)
	atWork := org.Jobs("in_progress")[0].RunnerID
	assert.True(t, slices.ContainsFunc(spares, func(r giteatest.Registration) bool { return r.ID == atWork }), "a spare took the job")
	awaitConnected(3, dropped)

	site.Apply()
	clitest.Until(t, "only the runner with the job is left", func() bool { return len(site.LiveLeases()) == 1 })
	require.Len(t, org.Registrations(), 1)
	site.AllowAllJobs()
	site.AwaitWoundDown()
	site.AwaitNothingLeft()
	assert.Len(t, org.Jobs("success"), 1)
	assert.Empty(t, org.Registrations())
}

func TestAGiteaSetWaitsOutLostRepliesAnOutageAndARevokedToken(t *testing.T) {
	gitea := giteatest.Shared(t)
	t.Parallel()
	org, proxy := gitea.NewOrg(t, "acme"), gitea.NewProxy(t)
	where := org.Config()
	where.URL = proxy.URL
	site := startGiteaSite(t, 1, 1, giteaSet("acme", where, 0))
	awaitShown := func(text string) {
		clitest.Until(t, "leasehold runners shows "+text, func() bool { return strings.Contains(site.Run("runners"), text) })
	}
	awaitShown("listening")
	proxy.SetDown(true)
	awaitShown("502 Bad Gateway")
	org.RevokeToken()
	proxy.SetDown(false)
	awaitShown("has not been deleted")
	check := site.Try("runners", "--check")
	assert.NotZero(t, check.Code)
	assert.Contains(t, check.Stdout, "gitea.token_file")

	proxy.LoseReply("RunnerService/Register")
	org.ReplaceToken("write:organization", "read:repository")
	org.Push("site", giteatest.Steps(1, "linux")...)
	awaitGiteaJobs(t, org, 1)
	site.AwaitNothingLeft()
	awaitShown("listening")
	assert.Len(t, org.Jobs("success"), 1)
	assert.Empty(t, org.Registrations())
}
