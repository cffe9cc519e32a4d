// Package testenv finds the outside programs that some tests need, and fits tests to the machine.
package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// All reports whether LEASEHOLD_TEST_ALL is set, which asks tests to leave nothing out.
func All() bool { return os.Getenv("LEASEHOLD_TEST_ALL") != "" }

// Program returns the path of the first of names that is on PATH. Where none is, it skips the
// test, or fails it if LEASEHOLD_TEST_ALL is set, as it is in CI.
func Program(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err == nil {
			return path
		}
	}
	Missing(tb, strings.Join(names, " or "))
	return ""
}

// Missing skips or fails the test as [Program] does, for a program that is there but will not do.
func Missing(tb testing.TB, program string) {
	tb.Helper()
	Lacks(tb, program+" on PATH")
}

// Lacks skips or fails the test as [Program] does, for anything else that has to be installed.
func Lacks(tb testing.TB, what string) {
	tb.Helper()
	missing := "this test needs " + what
	if All() {
		tb.Fatal(missing)
	}
	tb.Skip(missing)
}
