package manual

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
)

// Whole configs are applied by the tests that run their pages.
func TestEveryConfigFragmentIsValid(t *testing.T) {
	t.Parallel()
	const pool = "pools:\n  - name: ci\n    slots: 1\n    receipt_keys: [kms-receipt.pub]\n"
	fragments := 0
	for page, text := range filesEndingIn(t, ".md") {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			fragment, whole := block[2], ""
			switch key, _, _ := strings.Cut(fragment, ":"); key {
			case "readiness":
				whole = "pools: [{name: ci, slots: 1, reopen: release}]\n" + fragment
			case "provisioners":
				fragment += "signer: {kms_key: alias/receipts, region: eu-west-1}\n"
				whole = pool + "    " + strings.ReplaceAll(fragment, "\n", "\n    ")
			default:
				continue
			}
			fragments++
			_, err := config.Parse([]byte(whole), page, filepath.Join(root, "fixtures/keys"))
			assert.NoError(t, err, whole)
		}
	}
	assert.NotZero(t, fragments)
}
