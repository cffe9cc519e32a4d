package manual

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/clitest"
)

// inTheClone is a user who has Go and no leasehold yet.
func inTheClone(t *testing.T, u *clitest.User) stage {
	u.Dir = addGo(t, u)
	return stage{last: "leasehold run -- true"}
}

// inAnotherModule has the test that the library guide shows, in a module of the user's own.
func inAnotherModule(t *testing.T, u *clitest.User) stage {
	clone := addGo(t, u)
	u.Write("controller_test.go", fileOfTheCheckout(t, "integration/example_test.go"))
	return stage{
		// With -e, tidy does without the modules that only the tests of dependencies need, which may not be cached.
		edits: []string{"=../leasehold", "='" + clone + "'", "go mod tidy", "go mod tidy -e"},
		first: "go mod init example.com/controller",
		last:  "go test -vet=off -count=1 -v . | grep -e '--- PASS: TestTwoReplicasShareOneSlot'",
	}
}

// addGo gives the user this machine's Go with its caches, no network and a GOPATH of their own, and
// takes every leasehold off their PATH. It returns the checkout's path, on which the build cache depends.
func addGo(t *testing.T, u *clitest.User) (clone string) {
	cmd := exec.CommandContext(t.Context(), "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOENV", "GOFLAGS", "GOROOT", "GOMOD", "CGO_ENABLED")
	out, err := cmd.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &u.Env))
	u.Env["GOPATH"], u.Env["GOPROXY"], u.Env["GOSUMDB"], u.Env["GOTOOLCHAIN"] = t.TempDir(), "off", "off", "local"
	// In a new home, go would start a process for its telemetry that outlives the test.
	u.Env["XDG_CONFIG_HOME"], _ = os.UserConfigDir()

	path := slices.DeleteFunc(filepath.SplitList(u.Env["PATH"]), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "leasehold"))
		return err == nil
	})
	u.Env["PATH"] = strings.Join(append([]string{filepath.Join(u.Env["GOROOT"], "bin")}, path...), string(os.PathListSeparator))
	return filepath.Dir(u.Env["GOMOD"])
}
