package manual

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/doctest"
	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

// stage is how a page's run differs from what a reader types.
type stage struct {
	// edits are pairs of a text of the page and what stands in for it.
	edits []string
	// first and last are commands that run in the page's shell, before and after its own.
	first, last string
	// after is the text of a page that this one carries on from. It runs after first, and gets the edits too.
	after string
}

// setUp gives the user what the page expects its reader to have.
type setUp func(*testing.T, *clitest.User) stage

// pages are run from top to bottom. The operations pages are run beside the code that they are about.
var pages = map[string]setUp{
	"README.md":                   inTheClone("go run ./cmd/leasehold", "leasehold", "go install ./cmd/leasehold", "true"),
	"docs/guides/install.md":      inTheClone("go install ./cmd/leasehold", "true"),
	"docs/guides/library.md":      inAnotherModule,
	"docs/guides/shell.md":        withOpenSSL,
	"docs/guides/tenants.md":      inAnEmptyDirectory,
	"docs/guides/locks.md":        withAServer,
	"docs/guides/proof.md":        withAServer,
	"docs/guides/guarantee.md":    withAServer,
	"docs/guides/llm.md":          withAServer,
	"docs/guides/config.md":       withAServer,
	"docs/guides/secrets.md":      withAServer,
	"docs/guides/devices.md":      inAnEmptyDirectory,
	"docs/guides/find.md":         withAServer,
	"docs/guides/stop.md":         withAServer,
	"docs/guides/usage.md":        withAServer,
	"docs/guides/workers.md":      withAServerAndCurl,
	oidcGuide:                     withAServerAndOpenSSL,
	"docs/guides/ec2.md":          withAWS,
	"docs/guides/runners-ec2.md":  afterTheGuideOnGitea,
	"docs/concepts/github.md":     afterTheGuideOnGitHub,
	"docs/concepts/run.md":        withAServer,
	"docs/guides/production.md":   withAnExternalEtcd,
	"docs/guides/upgrade.md":      withAStoreOfTheFirstRelease,
	"docs/concepts/leases.md":     withAServer,
	"docs/concepts/failures.md":   inAnEmptyDirectory,
	"docs/concepts/scheduling.md": callingTheAPIWith("curl"),
	"docs/concepts/launching.md":  withTheSampleConfig,
	"docs/reference/api.md":       callingTheAPIWith("curl", "jq", "openssl"),
}

func TestThePagesCommandsRun(t *testing.T) {
	t.Parallel()
	for page, prepare := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			user := clitest.NewUser(t)
			s := prepare(t, user)
			joined := filepath.Join(t.TempDir(), path.Base(page))
			require.NoError(t, os.WriteFile(joined, []byte(s.after+fileOfTheCheckout(t, page)), 0o600))
			staged := doctest.Rewrite(t, joined, s.edits...)
			text, err := os.ReadFile(staged)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(staged, []byte(block(s.first)+string(text)+block(s.last)), 0o600))
			doctest.RunAs(t, user, staged)
		})
	}
}

func TestEveryBlockOfAGuideIsRunOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	for page := range filesEndingIn(t, ".md") {
		if slices.Contains([]string{".", "docs/guides", "docs/concepts"}, path.Dir(page)) {
			lines, err := doctest.Untested(filepath.Join(root, page), pages[page] != nil || page == runnersGuide)
			assert.NoError(t, err)
			assert.Empty(t, lines, "no test runs the blocks at these lines of %s: see pages, and go doc ./internal/testing/doctest", page)
		}
	}
}

func block(commands string) string {
	if commands == "" {
		return ""
	}
	return "```sh\n" + commands + "\n```\n"
}

// inAnEmptyDirectory is for a page that starts its own server, and needs nothing else.
func inAnEmptyDirectory(*testing.T, *clitest.User) stage { return stage{} }

func withAServer(_ *testing.T, u *clitest.User) stage {
	// This is what a user with no variables finds, and it stays open once there are identities.
	u.Env["ETCDCTL_ENDPOINTS"] = u.Serve().EtcdSocket
	return stage{}
}

func withAStoreOfTheFirstRelease(t *testing.T, u *clitest.User) stage {
	u.OnFirstRelease().Serve().Stop()
	return withAServer(t, u)
}

func callingTheAPIWith(programs ...string) setUp {
	return func(t *testing.T, u *clitest.User) stage {
		requireCurl(t, u, programs...)
		return stage{edits: []string{"http://127.0.0.1:7480", u.Serve().URL}}
	}
}

func withAServerAndCurl(t *testing.T, u *clitest.User) stage {
	requireCurl(t, u, "curl", "jq")
	server := u.Serve()
	u.Env["ETCDCTL_ENDPOINTS"] = server.EtcdSocket
	return stage{edits: []string{"http://127.0.0.1:7480", server.URL}}
}

// requireCurl needs some programs, among which is a curl that has --json.
func requireCurl(t *testing.T, u *clitest.User, programs ...string) {
	for _, program := range programs {
		testenv.Program(t, program)
	}
	if u.Launch(u.Command("curl", "--json", "{}", "--version")).Wait().Code != 0 {
		testenv.Missing(t, "curl 7.82 or later")
	}
}

func withOpenSSL(t *testing.T, _ *clitest.User) stage {
	testenv.Program(t, "openssl")
	// A reader types slowly enough for all five jobs to have asked.
	const look = "Two start, and three wait:\n"
	return stage{edits: []string{
		look, look + block(`until leasehold status | grep '2 of 2  *3 '; do sleep 0.1; done`),
		"https://leasehold.example:7480", "$LEASEHOLD_SERVER",
	}}
}

func withTheSampleConfig(t *testing.T, u *clitest.User) stage {
	u.Write("leasehold.yaml", fileOfTheCheckout(t, "fixtures/process/leasehold.yaml"))
	return stage{last: `test "$(cat workers/*/jobs/runs/*/output.log | wc -l)" -eq 20`}
}

func fileOfTheCheckout(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(text)
}
