package manual

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
	for _, kept := range []string{"go.etcd.io/etcd/server/", "github.com/aws/", "leasehold/operator\n", "/unfreeze\n"} {
		require.Contains(t, program, kept, "the program links it, so this is how it would show")
		for _, library := range libraries {
			assert.NotContains(t, library, kept)
		}
	}
}
