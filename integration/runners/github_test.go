package runners

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/githubtest"
	"github.com/leasehold-dev/leasehold/internal/testing/runnertest"
	"github.com/leasehold-dev/leasehold/lease"
)

func gitHubScript(t *testing.T) string {
	path, err := filepath.Abs("../../deploy/runners/github.sh")
	require.NoError(t, err)
	return path
}

func gitHubCredential(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "credential")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func gitHubSetByToken(t *testing.T, name string, account *githubtest.Account, idle int) string {
	return fmt.Sprintf("{name: %s, pool: runners, labels: [linux], idle: %d, github: {url: %q, token_file: %q}}",
		name, idle, account.URL, gitHubCredential(t, []byte(account.Token)))
}

func gitHubSetByApp(t *testing.T, name string, account *githubtest.Account) string {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(githubtest.AppKey())})
	return fmt.Sprintf("{name: %s, pool: runners, labels: [linux], github: {url: %q, app: {client_id: %s, installation: %d, key_file: %q}}}",
		name, account.URL, githubtest.ClientID, account.Installation, gitHubCredential(t, key))
}

func gitHubJob(owner, name, script string) githubtest.Job {
	return githubtest.Job{Repository: owner + "/site", Name: name, RunsOn: []string{"linux"}, Script: script}
}

func awaitGitHubResults(t *testing.T, account *githubtest.Account) {
	t.Helper()
	for i, job := range account.Jobs() {
		clitest.Until(t, "the job "+job.Name+" has ended", func() bool { return account.Jobs()[i].Result != "" })
	}
}

// checkGitHubJobs checks that each job has a lease, which shows it and its outcome. Only the job "broken" fails.
func checkGitHubJobs(t *testing.T, github *githubtest.Server, account *githubtest.Account, ended []lease.Info) {
	t.Helper()
	for _, job := range account.Jobs() {
		result, outcome := lease.JobSucceeded, lease.Success
		if job.Name == "broken" {
			result, outcome = lease.JobFailed, lease.Failure
		}
		assert.EqualValues(t, result, job.Result, job.Name)
		i := slices.IndexFunc(ended, func(l lease.Info) bool { return l.Job == job.Runner })
		require.GreaterOrEqual(t, i, 0, "the lease of the runner %s", job.Runner)
		url := fmt.Sprintf("%s/%s/actions/runs/%d", github.URL, job.Repository, job.Run)
		assert.Equal(t, &lease.RunnerJob{Repository: job.Repository, Name: job.Name, URL: url, Result: result}, ended[i].Runner.Job)
		assert.Equal(t, outcome, ended[i].Outcome, job.Name)
	}
}

// One organisation is on github.com with a token, and the other on Enterprise Server with an App.
func TestTwoOrganisationsShareThreeSlotsOnAnAwkwardGitHub(t *testing.T) {
	t.Parallel()
	options := githubtest.Options{Awkward: true, PollFor: time.Second, TokenLife: 4 * time.Second}
	cloud := githubtest.Start(t, options)
	options.EnterpriseServer = true
	server := githubtest.Start(t, options)
	acme, globex := cloud.Add("acme"), server.Add("globex")
	acmeSet, globexSet := gitHubSetByToken(t, "acme", acme, 1), gitHubSetByApp(t, "globex", globex)
	site := runnertest.Start(t, runnertest.Options{
		Replicas: 3, Slots: 3, Command: []string{gitHubScript(t)}, Sets: []string{acmeSet, globexSet},
		Env: map[string]string{"RUNNER_DIR": githubtest.InstallStandIn(t), "RUNNER_ALLOW_RUNASROOT": "1"},
	})

	// The spare runner gets a job just as it is being removed, and keeps its worker.
	clitest.Until(t, "the spare runner has connected", func() bool { return len(acme.IdleRunners()) == 1 })
	site.AllowJobs(0)
	acme.PushDuringRemoval(gitHubJob("acme", "late", "true"))
	site.Apply(strings.Replace(acmeSet, "idle: 1", "idle: 0", 1), globexSet)
	clitest.Until(t, "the stop notice is withdrawn", func() bool { return strings.Contains(site.Run("events", "--all"), "notice is withdrawn") })

	clitest.Until(t, "both sets listen", func() bool { return server.Calls(githubtest.Poll) > 0 })
	for i := range 10 {
		acme.Push(gitHubJob("acme", fmt.Sprint("build-", i), "true"))
		globex.Push(gitHubJob("globex", fmt.Sprint("build-", i), "true"))
	}
	globex.Push(gitHubJob("globex", "broken", "exit 3"))
	turns := site.Turns(map[lease.Tenant]int{"acme": 11, "globex": 11})
	turns.AllowJobs(6)

	// The listener dies while every slot runs a job, and leaves its session behind.
	site.AwaitCount(runnertest.TookJob, 9)
	stale := acme.ScaleSets()[0].Session
	site.KillListener("acme")
	clitest.Until(t, "another replica has a session", func() bool { return !slices.Contains([]string{"", stale}, acme.ScaleSets()[0].Session) })
	site.Listener("globex")
	turns.AllowJobs(12)

	// An outage and a rate limit come while every slot runs a job.
	site.AwaitCount(runnertest.TookJob, 15)
	clitest.Until(t, "the results so far are stored", func() bool {
		return len(slices.DeleteFunc(site.EndedLeases(), func(l lease.Info) bool { return l.Runner.Job == nil })) == 12
	})
	cloud.SetDown(true)
	clitest.Until(t, "the outage is shown", func() bool { return strings.Contains(site.Run("runners"), "503 Service Unavailable") })
	cloud.SetDown(false)
	clitest.Until(t, "a rate limit is shown", func() bool {
		server.RateLimit(time.Second)
		return strings.Contains(site.Run("runners"), "429 Too Many Requests")
	})
	clitest.Until(t, "both are over", func() bool { return !strings.Contains(site.Run("runners"), string(lease.RunnerSetFailing)) })
	turns.AllowJobs(22)

	awaitGitHubResults(t, acme)
	awaitGitHubResults(t, globex)
	site.AwaitNothingLeft()
	assert.Equal(t, 22, site.Count(runnertest.TookJob))
	assert.Equal(t, 3, site.MostAtOnce())
	site.CheckProgress(6)
	for github, account := range map[*githubtest.Server]*githubtest.Account{cloud: acme, server: globex} {
		checkGitHubJobs(t, github, account, site.EndedLeases())
		assert.Empty(t, account.Runners())
	}
	for _, habit := range []githubtest.Habit{githubtest.ZeroedMessage, githubtest.ZeroedReading, githubtest.Redelivery, githubtest.LostMessage} {
		assert.Positive(t, cloud.Shown(habit)+server.Shown(habit), habit)
	}
	for _, call := range []githubtest.Call{githubtest.Poll, githubtest.Acknowledge, githubtest.Acquire, githubtest.Register, githubtest.RemoveRunner} {
		assert.Positive(t, cloud.Lost(call)+server.Lost(call), "the lost answers to %s", call)
	}
	assert.Positive(t, cloud.Calls(githubtest.RefreshSession), "a queue's token has expired")

	site.Apply()
	site.AwaitWoundDown()
	assert.Empty(t, slices.Concat(acme.ScaleSets(), globex.ScaleSets()))
}

func TestGitHubJobsThatEndWhileNobodyListensKeepTheirOutcomes(t *testing.T) {
	t.Parallel()
	github := githubtest.Start(t, githubtest.Options{})
	acme := github.Add("acme")
	site := runnertest.Start(t, runnertest.Options{
		Replicas: 1, Slots: 3, Command: []string{gitHubScript(t)}, Sets: []string{gitHubSetByToken(t, "acme", acme, 1)},
		Env: map[string]string{"RUNNER_DIR": githubtest.InstallStandIn(t), "RUNNER_ALLOW_RUNASROOT": "1"},
	})
	site.AllowJobs(0)
	acme.Push(gitHubJob("acme", "broken", "exit 3"))
	clitest.Until(t, "one runner is busy, and one is spare", func() bool {
		return len(acme.IdleRunners()) == 1 && slices.ContainsFunc(site.LiveLeases(), func(l lease.Info) bool { return l.Runner.Job != nil })
	})

	// The listener has heard of the first job's start. Of the second it hears nothing at all.
	clitest.Until(t, "there is room for a second job", func() bool { return acme.ScaleSets()[0].Capacity > 1 })
	site.KillListener("acme")
	acme.Push(gitHubJob("acme", "build", "true"))
	site.AllowAllJobs()
	awaitGitHubResults(t, acme)
	site.AwaitCount(runnertest.Stopped, 2)
	site.AwaitNoListener("acme")
	require.NotEmpty(t, acme.ScaleSets()[0].Session, "the dead listener's session")

	site.AddReplica("successor")
	clitest.Until(t, "both leases have ended", func() bool { return len(site.EndedLeases()) >= 2 })
	checkGitHubJobs(t, github, acme, site.EndedLeases())
	site.Apply()
	site.AwaitNothingLeft()
	assert.Empty(t, acme.Runners())
}

func TestGitHubsOwnRunnerRunsAShellStep(t *testing.T) {
	t.Parallel()
	env := githubtest.RealRunner(t)
	github := githubtest.Start(t, githubtest.Options{})
	acme := github.Add("acme")
	site := runnertest.Start(t, runnertest.Options{
		Replicas: 1, Slots: 1, Command: []string{gitHubScript(t)}, Env: env, Sets: []string{gitHubSetByToken(t, "acme", acme, 0)},
	})
	acme.Push(gitHubJob("acme", "build", "env >'"+site.Path("environment")+"'"), gitHubJob("acme", "broken", "exit 3"))
	awaitGitHubResults(t, acme)
	site.AwaitNothingLeft()

	ended := site.EndedLeases()
	checkGitHubJobs(t, github, acme, ended)
	assert.Empty(t, acme.Runners())
	environment := site.Read("environment")
	assert.Contains(t, environment, "RUNNER_NAME="+acme.Jobs()[0].Runner+"\n")
	assert.Contains(t, environment, "GITHUB_WORKSPACE="+site.Path("workers"))
	assert.NotContains(t, environment, "JITCONFIG")
	assert.NoFileExists(t, filepath.Join(env["RUNNER_DIR"], ".runner"), "the installation is shared, and stays as it is")
	i := slices.IndexFunc(ended, func(l lease.Info) bool { return l.Job == acme.Jobs()[0].Runner })
	assert.Contains(t, site.Run("logs", string(ended[i].ID)), "Job build completed with result: Succeeded")
}
