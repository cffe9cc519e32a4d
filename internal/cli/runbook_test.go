package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/runbook"
)

func TestTheRunbookIsInTheProgram(t *testing.T) {
	t.Parallel()
	printed := func(args ...string) (string, int) {
		var out strings.Builder
		root := newRootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		code := execute(t.Context(), root, append([]string{"runbook"}, args...))
		return out.String(), code
	}
	whole, code := printed()
	assert.Zero(t, code)
	assert.Equal(t, runbook.Markdown(), whole)

	reasons, _ := printed("Freeze reasons")
	for _, reason := range freeze.Reasons() {
		section, _ := printed(string(reason))
		assert.True(t, strings.HasPrefix(section, "### "+string(reason)+"\n"), section)
		assert.NotContains(t, section, "\n#")
		assert.Contains(t, reasons, section)
	}
	linked, _ := printed("#open-the-pool")
	assert.Contains(t, linked, `leasehold unfreeze "$pool"`)

	refusal, code := printed("nonsense")
	assert.Equal(t, exitUsage, code)
	assert.Contains(t, refusal, `no section "nonsense"`)
}
