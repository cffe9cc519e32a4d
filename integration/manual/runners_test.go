package manual

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/giteatest"
	"github.com/leasehold-dev/leasehold/internal/testing/githubtest"
	"github.com/leasehold-dev/leasehold/internal/testing/mototest"
	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

// runnersGuide is run once for each CI system, before a page that carries on from it.
const runnersGuide = "docs/guides/runners.md"

var workflow = regexp.MustCompile(`jobs:\n +(\S+):\n +runs-on: (\S+)\n +steps:\n +- run: (.+)`)

// afterTheGuideOnGitea uses a real Gitea, which reads the workflow that the guide pushes, and an AWS account in moto.
func afterTheGuideOnGitea(t *testing.T, u *clitest.User) stage {
	org := giteatest.Shared(t).NewOrg(t, "acme")
	moto := mototest.Start(t)
	useAWS(t, u, moto, moto)
	addGit(t, u)
	u.Env["PATH"] = giteatest.InstallStandIn(t, u.Env["PATH"])
	require.NoError(t, os.Symlink(org.TokenFile, u.Path("gitea.token")))
	return stage{
		after: without(t, fileOfTheCheckout(t, runnersGuide), "Connect GitHub"),
		edits: []string{
			"~/leasehold", quotedCheckout(t),
			"https://git.example/acme/site.git", org.NewRepository("site"),
			"https://git.example", org.Config().URL,
			"org: acme", "org: " + org.Name,
			"acme/site", org.Name + "/site",
			"eu-west-1", mototest.Region,
			"ci-runner", mototest.Template{UserData: fileOfTheCheckout(t, "deploy/runners/gitea.sh")}.Create(t, moto),
		},
		last: `leasehold leases --state ended -o json | grep '"result": *"succeeded"'`,
	}
}

// afterTheGuideOnGitHub uses the fake of GitHub. That hosts no repository, so the guide pushes to a local one,
// and the test queues the job of the guide's workflow.
func afterTheGuideOnGitHub(t *testing.T, u *clitest.User) stage {
	addGit(t, u)
	guide := without(t, fileOfTheCheckout(t, runnersGuide), "Connect Gitea")
	github := githubtest.Start(t, githubtest.Options{})
	acme := github.Add("acme")
	job := workflow.FindStringSubmatch(guide)
	require.NotNil(t, job)
	acme.Push(githubtest.Job{Repository: "acme/site", Name: job[1], RunsOn: []string{job[2]}, Script: job[3]})
	t.Cleanup(func() { assert.Positive(t, github.Calls(githubtest.InstallationToken), "the App has signed in") })

	u.Write("github.token", acme.Token+"\n")
	u.Write("app.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(githubtest.AppKey())})))
	return stage{
		first: "git init --quiet --bare site.git",
		after: guide,
		edits: []string{
			"~/leasehold", quotedCheckout(t),
			"https://github.com/acme/site.git", "site.git",
			"https://github.com", github.URL,
			"dir: workers", "dir: workers, env: {RUNNER_ALLOW_RUNASROOT: '1', RUNNER_DIR: " + strconv.Quote(githubtest.InstallStandIn(t)) + "}",
			"Iv23liExample", githubtest.ClientID,
			"12345678", strconv.Itoa(acme.Installation),
		},
	}
}

func addGit(t *testing.T, u *clitest.User) {
	testenv.Program(t, "git")
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		u.Env["GIT_"+role+"_NAME"], u.Env["GIT_"+role+"_EMAIL"] = "A Reader", "reader@example.com"
	}
}

// quotedCheckout returns the checkout's absolute path, as a word for the shell.
func quotedCheckout(t *testing.T) string {
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	return "'" + checkout + "'"
}

// without returns a page without one of its sections, which another has to follow.
func without(t *testing.T, page, heading string) string {
	section := regexp.MustCompile(`(?s)\n## ` + regexp.QuoteMeta(heading) + `\n.*?\n## `)
	require.Regexp(t, section, page)
	return section.ReplaceAllLiteralString(page, "\n## ")
}
