package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// mutation removes one safety check from the source.
type mutation struct {
	name string
	edit edit
	// judges are asked in turn, until one notices.
	judges []judge
}

// edit replaces text that occurs exactly once in a file. The path is relative to the module's root.
type edit struct{ path, from, to string }

// judge is the tests that have to notice.
type judge struct{ pkg, run string }

// The simulation judges all that it can, so that this also shows that its checks can fail. It is
// given evidence that has been verified, so signatures are left to the conformance cases. Any change
// to the code changes what each seed does, so scripted races stand behind it for the narrowest guards.
var (
	simulation  = []judge{{"./internal/sim", "^TestSchedules$"}, {"./internal/state", "^TestAStaleReplica"}}
	conformance = []judge{{"./lease", "^TestConformance$"}}
)

var mutations = []mutation{
	{"head guard", edit{"internal/state/tx.go", "tx.Guard(keys.Head(p.name), p.headRevision)", ""}, simulation},
	{"slot compare", edit{"internal/state/tx.go", "tx.Guard(key, b.drift.stamps[key].revision)", ""}, simulation},
	{"freeze compare", edit{"internal/state/tx.go", "tx.Guard(keys.Freeze(p.name), p.gate.Revision)", ""}, simulation},
	{"replay check", edit{"internal/state/ask.go", "used.Exists() || used.Value != nil {", "false {"}, simulation},
	{"live replay check", edit{"internal/state/ask.go", "b.replays[key]; live {", "b.replays[key]; live && false {"}, simulation},
	{"settling step", edit{"internal/commit/settle.go", "return c.settle(ctx, a, s.err)", "s.outcome = Unsettled"}, simulation},
	{"signature check", edit{
		"verify/token.go", "if content, err := signed.Verify(native); err == nil {", "if content := signed.UnsafePayloadWithoutVerification(); native != nil {",
	}, conformance},
	{"range guard", edit{"internal/state/plan.go", "if tx.shared {", "if false {"}, simulation},
	{"config guard", edit{"internal/state/tx.go", "tx.Guard(keys.ConfigVersion, s.settings.Revision)", ""}, simulation},
	{"readback comparison", edit{
		"internal/commit/confirm.go", "return nil, fmt.Errorf(\"%w: %s at revision %d\", errContradicted, write.Key, l.sent.revision)", "continue",
	}, simulation},
	{"owed freeze", edit{"internal/commit/owed.go", "o.list = append(o.list, &Call{Command: command})", ""}, simulation},
}

// apply returns the file's changed text.
func (e edit) apply(root string) (string, error) {
	text, err := os.ReadFile(filepath.Join(root, e.path))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(text), e.from); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, and the mutation needs it once", e.path, e.from, n)
	}
	return strings.Replace(string(text), e.from, e.to, 1), nil
}
