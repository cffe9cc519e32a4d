// Package testenv finds the outside programs that some tests need.
package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Program returns the path of the first of names that is on PATH. Where none is, it skips the
// test, or fails it if LEASEHOLD_TEST_ALL is set, as it is in CI.
func Program(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing := "this test needs " + strings.Join(names, " or ") + " on PATH"
	if os.Getenv("LEASEHOLD_TEST_ALL") != "" {
		tb.Fatal(missing)
	}
	tb.Skip(missing)
	return ""
}
