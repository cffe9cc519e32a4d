package judge

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

func (t *trial) checkNothingLeft() {
	for _, left := range slices.Concat(t.ledger.Leftovers(), t.Leftovers) {
		t.check(false, Drained, "%s", left)
	}
}

func (t *trial) checkUses() {
	t.Summary.Uses = t.ledger.Uses()
	for _, feature := range t.Setup.Unused(t.ledger) {
		t.check(false, Used, "%s %d times, of %d", feature, t.Summary.Uses[feature], t.Setup.MinUses)
	}
}

// Unused returns the features that a run has yet to use often enough.
func (s Setup) Unused(ledger *audit.Ledger) []audit.Feature {
	uses := ledger.Uses()
	return slices.DeleteFunc(slices.Clone(s.Features), func(f audit.Feature) bool { return uses[f] >= s.MinUses })
}
