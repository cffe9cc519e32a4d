package runbook

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "copy the runbook from docs")

func TestTheCopyIsThePageOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/operations/runbook.md")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("runbook.txt", page, 0o600))
		return
	}
	require.Equal(t, string(page), Markdown(), "run go test ./internal/runbook -update")
}
