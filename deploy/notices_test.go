package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheImageHasTheNoticesOfWhatIsLinked(t *testing.T) {
	t.Parallel()
	out, dockerfile := t.TempDir(), read(t, "docker/Dockerfile")
	require.Contains(t, dockerfile, "COPY --from=build /out/ /\n")
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(find(t, dockerfile, `RUN (.*/release .*)`), "/out/", `"$OUT"/`))
	cmd.Dir, cmd.Env = "..", append(os.Environ(), "OUT="+out, "TARGETOS="+runtime.GOOS, "TARGETARCH="+runtime.GOARCH)
	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	notices := read(t, filepath.Join(out, "THIRD_PARTY_NOTICES"))
	find(t, notices, `go\.etcd\.io/etcd/server/v3 (\S+): LICENSE`)
	find(t, notices, `github\.com/aws/aws-sdk-go-v2 (\S+): NOTICE\.txt`)
	require.False(t, strings.Contains(notices, "github.com/stretchr/testify"), "only tests use it")
}
