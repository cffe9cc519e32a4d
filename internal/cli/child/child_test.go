package child_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/cli/child"
)

// stubborn leaves a process in the group that ignores SIGTERM.
const stubborn = `sh -c 'trap "" TERM; echo "straggler $$."; : >ready; exec sleep 300' & until [ -e ready ]; do sleep 0.02; done; `

// startStoppable runs a script under the runner, and returns a way to call Stop there.
func startStoppable(t *testing.T, script string) (stop func(within string), out *transcript) {
	t.Helper()
	stops, control, err := os.Pipe()
	require.NoError(t, err)
	defer stops.Close()
	t.Cleanup(func() { control.Close() })
	cmd := withRunner(t, `CHILD_TEST_STOPS=1 exec "$RUN" sh -c "$1"`, script)
	cmd.ExtraFiles = []*os.File{stops}
	return func(within string) { fmt.Fprintln(control, within) }, launch(t, cmd)
}

func TestExitCodesAreAShells(t *testing.T) {
	t.Parallel()
	for text, code := range map[string]string{"true": "0", "exit 3": "3", "exit 255": "255", "kill -TERM $$": "143", "kill -KILL $$": "137"} {
		_, out := startRunner(t, `exec "$RUN" sh -c "$1"`, text)
		require.Equal(t, code, out.expect(`runner exits (\d+)\n`), text)
	}
}

func TestArgumentsInputAndVariablesArriveUntouched(t *testing.T) {
	t.Parallel()
	_, out := startRunner(t, `echo typed | "$RUN" "$@"`,
		"sh", "-c", `read line; echo "$(printf '[%s]' "$line" "$HOME" "$@")"`, "sh", "$HOME; *", "", "a b")
	require.Equal(t, "[typed][overridden][$HOME; *][][a b]", out.expect(`(\[.*)\n`))
}

func TestCheckRefusesWhatCannotStart(t *testing.T) {
	// This is not parallel: a fork elsewhere would hold the new files open, which makes them busy.
	dir := t.TempDir()
	file := func(name, text string, mode os.FileMode) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), mode))
		return filepath.Join(dir, name)
	}
	type refusal struct {
		code    int
		message string
	}
	cases := map[string]refusal{
		"":              {127, "not found"},
		"echo hello":    {127, `cannot run "echo hello": executable file not found`},
		dir + "/absent": {127, `absent": no such file`},
		dir:             {126, "is a directory"},

		file("plain", "#!/bin/sh\n", 0o600):              {126, "permission denied"},
		file("orphan", "#! /absent/sh -e\n", 0o700):      {127, `interpreter is missing: "/absent/sh"`},
		file("windows", "#!/bin/sh\r\n", 0o700):          {127, `interpreter is missing: "/bin/sh\r"`},
		file("pathless", "#!sh\n", 0o700):                {127, `interpreter is missing: "sh"`},
		file("by-env", "#!/usr/bin/env absent\n", 0o700): {127, `interpreter is missing: "absent"`},
		file("second-hand", "#!"+dir+"/orphan\n", 0o700): {127, `interpreter is missing: "/absent/sh"`},
		file("denied", "#!"+dir+"/plain\n", 0o700):       {126, `plain": permission denied`},
		file("circular", "#!"+dir+"/circular\n", 0o700):  {126, "too many levels"},
	}
	if runtime.GOOS == "linux" {
		cases[file("damaged", "\x7fELF\x00 cut short", 0o700)] = refusal{126, "not a program for this machine"}
	}
	for program, want := range cases {
		var failure *child.StartError
		require.ErrorAs(t, child.Check([]string{program}), &failure, program)
		require.ErrorContains(t, failure, want.message)
		require.Equal(t, want.code, failure.Code, want.message)
	}
	for _, program := range []string{
		"sh", file("bare", "echo hello\n", 0o700), file("empty", "", 0o700), file("script", "#!/bin/sh -e\n", 0o700),
		file("on-path", "#!/usr/bin/env sh\n", 0o700), file("split", "#!/usr/bin/env -S sh -e\n", 0o700),
	} {
		require.NoError(t, child.Check([]string{program}))
	}
}

func TestWaitOutlastsStragglers(t *testing.T) {
	t.Parallel()
	polite := `sh -c 'trap "echo cleaned up; exit" TERM; : >polite; while :; do sleep 0.05; done' & until [ -e polite ]; do sleep 0.02; done; `
	stop, out := startStoppable(t, stubborn+polite+"exit 7")
	straggler := out.pid(`straggler (\d+)\.`)
	out.expect("cleaned up")
	require.NotContains(t, out.String(), "runner exits")
	stop("0s")
	out.expect("runner exits 7")
	require.True(t, dead(straggler))
}

// That a straggler is dead afterwards does not show that Wait waited, since Linux kills the group when Wait returns.
func TestAStragglerGetsTheTimeThatItsCleanUpTakes(t *testing.T) {
	t.Parallel()
	slow := `sh -c 'trap "sleep 1; echo cleaned up; exit" TERM; : >ready; while :; do sleep 0.05; done' & until [ -e ready ]; do sleep 0.02; done; `
	_, out := startRunner(t, `exec "$RUN" sh -c "$1"`, slow+"exit 7")
	out.expect("runner exits 7")
	require.Regexp(t, `(?s)cleaned up.*runner exits 7`, out.String())
}

func TestAStragglerIsKilledAfterTheGrace(t *testing.T) {
	t.Parallel()
	_, out := startRunner(t, `CHILD_TEST_GRACE=100ms exec "$RUN" sh -c "$1"`, stubborn+"exit 7")
	out.expect("runner exits 7")
	require.True(t, dead(out.pid(`straggler (\d+)\.`)))
}

func TestStopLetsEvenAStoppedCommandCleanUp(t *testing.T) {
	t.Parallel()
	stop, out := startStoppable(t, `trap 'exit 9' TERM; kill -STOP $$; while :; do sleep 0.05; done`)
	awaitStopped(t, out.pid(`started (\d+)\.`))
	stop("1h")
	out.expect("runner exits 9")
}

func TestStopSendsSIGTERMAlsoAfterAHangup(t *testing.T) {
	t.Parallel()
	stop, out := startStoppable(t, `trap 'echo reloaded' HUP; trap 'exit 9' TERM; echo looping; while :; do sleep 0.05; done`)
	out.expect("looping")
	require.NoError(t, syscall.Kill(out.pid(`runner (\d+) started`), syscall.SIGHUP))
	out.expect("reloaded")
	stop("1h")
	out.expect("runner exits 9")
}

func TestStopKillsAtTheEarliestTimeGiven(t *testing.T) {
	t.Parallel()
	stop, out := startStoppable(t, `trap 'echo refused' TERM; `+stubborn+`echo looping; while :; do sleep 0.05; done`)
	straggler := out.pid(`straggler (\d+)\.`)
	out.expect("looping")
	stop("1h")
	out.expect("refused")
	stop("500ms")
	stop("1h")
	out.expect("runner exits 137")
	require.True(t, dead(straggler))
}
