// Package doctest runs the commands that a Markdown page shows, against the real program.
//
// The page's sh blocks run in order in one bash, so variables and background jobs carry over, and
// the first command that fails fails the test. A comment on the line above a block changes that:
//
//	<!-- doctest: skip -->       the block is not run; one that starts a serve needs this
//	<!-- doctest: exit 75 -->    the block must fail with that status; it runs in a subshell
//	<!-- doctest: file NAME -->  the block, in any language, is written to that file
//	<!-- doctest: output -->     the block's lines must be among what the last sh block printed, in
//	                             order; spacing does not count, and … stands for any text
package doctest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/clitest"
)

// Run runs a whole page as a new user, who has etcdctl and a serve with the default config.
func Run(tb testing.TB, page string) {
	tb.Helper()
	user := clitest.NewUser(tb)
	user.AddEtcdctl()
	user.Serve()
	RunAs(tb, user, page)
}

// RunAs runs a page as a user whom the test has prepared. If headings are given, only the blocks
// under those run.
func RunAs(tb testing.TB, user *clitest.User, page string, headings ...string) {
	tb.Helper()
	require.NoError(tb, run(user, tb.TempDir(), page, headings))
}

func run(user *clitest.User, records, page string, headings []string) error {
	steps, err := load(page, headings)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(records, "script"), []byte(script(steps, records)), 0o600); err != nil {
		return err
	}
	shell := user.Launch(user.Command("bash", filepath.Join(records, "script")))
	result := shell.Wait()
	_ = syscall.Kill(-shell.Pid(), syscall.SIGKILL) // The page may have left background jobs.
	printed := ""
	for _, s := range steps {
		if s.kind == checkOutput {
			if line := missingLine(s.text, printed); line != "" {
				return fmt.Errorf("%s:%d: the output lacks %q:\n%s", page, s.line, line, printed)
			}
			continue
		}
		output, _ := os.ReadFile(s.record(records, "output"))
		status, _ := os.ReadFile(s.record(records, "status"))
		if got := cmp.Or(string(status), fmt.Sprint(result.Code)); len(status) == 0 || got != fmt.Sprint(s.exit) {
			return fmt.Errorf("%s:%d: the block stopped with status %s, and should finish with %d:\n%s%s%s", page, s.line, got, s.exit, s.text, output, result.Stderr)
		}
		printed = string(output)
	}
	return nil
}

func load(page string, headings []string) ([]step, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return nil, err
	}
	steps, err := parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", page, err)
	}
	for _, heading := range headings {
		if !slices.ContainsFunc(steps, func(s step) bool { return s.under(heading) }) {
			return nil, fmt.Errorf("%s has nothing to run under the heading %q", page, heading)
		}
	}
	steps = slices.DeleteFunc(steps, func(s step) bool { return len(headings) > 0 && !slices.ContainsFunc(headings, s.under) })
	if len(steps) == 0 {
		return nil, errors.New(page + " has nothing to run")
	}
	return steps, nil
}

func (s step) under(heading string) bool { return slices.Contains(s.headings, heading) }

func (s step) record(dir, what string) string {
	return filepath.Join(dir, fmt.Sprintf("%d.%s", s.line, what))
}

// script leaves a file with each step's output, and one with its status if it got to its end.
func script(steps []step, records string) string {
	var out strings.Builder
	out.WriteString("set -euo pipefail\n")
	for _, s := range steps {
		output, status := quote(s.record(records, "output")), quote(s.record(records, "status"))
		switch {
		case s.kind == writeFile:
			fmt.Fprintf(&out, "mkdir -p %s\nprintf %%s %s >%s\nprintf 0 >%s\n", quote(filepath.Dir(s.file)), quote(s.text), quote(s.file), status)
		case s.kind == runCommands && s.exit != 0:
			fmt.Fprintf(&out, "set +e\n(set -e\n%s) >>%s 2>&1\nprintf $? >%s\nset -e\n", s.text, output, status)
		case s.kind == runCommands:
			fmt.Fprintf(&out, "{\n%s} >>%s 2>&1\nprintf $? >%s\n", s.text, output, status)
		}
	}
	return out.String()
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
