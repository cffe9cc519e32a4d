package manual

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/clitest"
	"github.com/leasehold-dev/leasehold/internal/doctest"
)

func TestThePagesCommandsRun(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/guides/tenants.md", "docs/concepts/leases.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			user := clitest.NewUser(t)
			// This is what a user with no variables finds, and it stays open once there are identities.
			socket := user.Serve().EtcdSocket
			doctest.RunAs(t, user.With("ETCDCTL_ENDPOINTS", socket), filepath.Join(root, page))
		})
	}
}

func TestTheLibraryLinksNeitherTheEtcdServerNorTheAWSSDK(t *testing.T) {
	t.Parallel()
	linked := func(pkg string) string {
		cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg)
		cmd.Dir = root
		out, err := cmd.Output()
		require.NoError(t, err, pkg)
		return string(out)
	}
	program, libraries := linked("./cmd/leasehold"), []string{linked("./coordinator"), linked("./coordinator/client")}
	for _, kept := range []string{"go.etcd.io/etcd/server/", "github.com/aws/", "leasehold/operator\n", "leasehold/freeze/unfreeze\n"} {
		require.Contains(t, program, kept, "the program links it, so this is how it would show")
		for _, library := range libraries {
			assert.NotContains(t, library, kept)
		}
	}
}
