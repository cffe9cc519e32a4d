package child_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/child"
)

// stubborn leaves a process in the group that ignores SIGTERM.
const stubborn = `sh -c 'trap "" TERM; echo "straggler $$."; : >ready; exec sleep 300' & until [ -e ready ]; do sleep 0.02; done; `

func start(t *testing.T, c child.Command) (*child.Process, *transcript) {
	t.Helper()
	w, out := pipe(t)
	c.Stdout, c.Stderr, c.Dir = w, w, t.TempDir()
	process, err := child.Start(c)
	require.NoError(t, err)
	t.Cleanup(func() { process.Stop(time.Now()) })
	return process, out
}

func script(text string) child.Command { return child.Command{Args: []string{"sh", "-c", text}} }

func wait(t *testing.T, process *child.Process) int {
	t.Helper()
	select {
	case <-process.Done():
	case <-time.After(patience):
		t.Fatal("the group did not end")
	}
	return process.Wait()
}

func TestExitCodesAreAShells(t *testing.T) {
	t.Parallel()
	for text, code := range map[string]int{"true": 0, "exit 3": 3, "exit 255": 255, "kill -TERM $$": 143, "kill -KILL $$": 137} {
		process, _ := start(t, script(text))
		require.Equal(t, code, wait(t, process), text)
		process.Stop(time.Now())
	}
}

func TestArgumentsInputAndVariablesArriveUntouched(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.WriteString("typed\n")
	require.NoError(t, err)
	w.Close()
	_, out := start(t, child.Command{
		Args: []string{"sh", "-c", `read line; printf '[%s]' "$line" "$HOME" "$@" >&2; echo`, "sh", "$HOME; *", "", "a b"},
		Env:  []string{"HOME=overridden"}, Stdin: r,
	})
	require.Equal(t, "[typed][overridden][$HOME; *][][a b]", out.expect(`(.*)\n`))
}

func TestStartErrors(t *testing.T) {
	// This is not parallel: a fork elsewhere would hold the new files open, which makes them busy.
	dir := t.TempDir()
	file := func(name, text string, mode os.FileMode) []string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), mode))
		return []string{filepath.Join(dir, name)}
	}
	for _, c := range []struct {
		command child.Command
		code    int
		message string
	}{
		{child.Command{}, 127, "not found"},
		{child.Command{Args: []string{"echo hello"}}, 127, `cannot run "echo hello": executable file not found`},
		{child.Command{Args: []string{dir + "/absent"}}, 127, `absent": no such file`},
		{child.Command{Args: file("orphan", "#!/absent/sh\n", 0o700)}, 127, "interpreter is missing"},
		{child.Command{Args: []string{dir}}, 126, "is a directory"},
		{child.Command{Args: file("plain", "#!/bin/sh\n", 0o600)}, 126, "permission denied"},
		{child.Command{Args: file("bare", "echo hello\n", 0o700)}, 126, "needs a #! line"},
		{child.Command{Args: []string{"true"}, Dir: dir + "/absent"}, 126, "working directory"},
	} {
		_, err := child.Start(c.command)
		var failure *child.StartError
		require.ErrorAs(t, err, &failure)
		require.ErrorContains(t, err, c.message)
		require.Equal(t, c.code, failure.Code, c.message)
	}
}

func TestWaitOutlastsStragglers(t *testing.T) {
	t.Parallel()
	polite := `sh -c 'trap "echo cleaned up; exit" TERM; : >polite; while :; do sleep 0.05; done' & until [ -e polite ]; do sleep 0.02; done; `
	process, out := start(t, script(stubborn+polite+"exit 7"))
	straggler := out.pid(`straggler (\d+)\.`)
	require.Equal(t, 7, wait(t, process))
	require.True(t, dead(straggler))
	out.expect("cleaned up")
}

func TestStopLetsEvenAStoppedCommandCleanUp(t *testing.T) {
	t.Parallel()
	process, _ := start(t, script(`trap 'exit 9' TERM; kill -STOP $$; while :; do sleep 0.05; done`))
	awaitStopped(t, process.PID())
	process.Stop(time.Now().Add(time.Hour))
	require.Equal(t, 9, wait(t, process))
}

func TestStopKillsAtTheEarliestTimeGiven(t *testing.T) {
	t.Parallel()
	process, out := start(t, script(`trap 'echo refused' TERM; `+stubborn+`echo looping; while :; do sleep 0.05; done`))
	straggler := out.pid(`straggler (\d+)\.`)
	out.expect("looping")
	process.Stop(time.Now().Add(time.Hour))
	out.expect("refused")
	process.Stop(time.Now().Add(500 * time.Millisecond))
	process.Stop(time.Now().Add(time.Hour))
	require.Equal(t, 128+int(syscall.SIGKILL), wait(t, process))
	require.True(t, dead(straggler))
}
