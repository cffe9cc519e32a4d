package process

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

const countedJob = `echo "$LEASEHOLD_RUN" >>"$OUT/starts"`

// open returns a provisioner whose workers run a script, with dir in $OUT.
func open(dir, script string) (*Provisioner, error) {
	return New(config.Provisioner{Dir: dir, Command: []string{"sh", "-c", script}, Env: map[string]string{"OUT": dir}})
}

type fixture struct {
	*Provisioner
	launch provision.Launch
	run    run
}

func setUp(t *testing.T, script string) fixture {
	t.Helper()
	p, err := open(t.TempDir(), script)
	require.NoError(t, err)
	launch := launchtest.NewLaunch()
	t.Cleanup(func() { launchtest.Retire(t, p, launch.Ref()) })
	return fixture{p, launch, run{p.home(launch.Owner), launch.Run}}
}

func (f fixture) start(t *testing.T) {
	t.Helper()
	_, err := f.Launch(t.Context(), f.launch)
	require.NoError(t, err)
}

// read waits for the worker to write a line to a file.
func (f fixture) read(t *testing.T, name string) (text string) {
	t.Helper()
	launchtest.Until(t, name, func() bool {
		text, _ = readIfExists(filepath.Join(f.dir, name))
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

func alive(t *testing.T, pid string) bool {
	t.Helper()
	id, err := strconv.Atoi(pid)
	require.NoError(t, err)
	p, found, err := findProc(id)
	require.NoError(t, err)
	return found && !p.dead
}

func TestLife(t *testing.T) {
	t.Parallel()
	f := setUp(t, "exec sleep 120")
	other, err := open(f.dir, "exec sleep 120")
	require.NoError(t, err)
	launchtest.Life(t, f, other, launchtest.NewLaunch())
}

func TestWorkerGetsDataAndNoCredentials(t *testing.T) {
	t.Setenv("LEASEHOLD_TOKEN", "replica-credential")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "replica-credential")
	f := setUp(t, `env; cat "$LEASEHOLD_HINTS" "$LEASEHOLD_PARAMS" "$LEASEHOLD_SECRETS/key"; ls -l "$LEASEHOLD_SECRETS"; mkdir -p a/b; chmod 0 a; exit 7`)
	f.launch.Params = lease.TextValues(map[string]string{"git-ref": "$(echo no); `x` '", "nul": "a\x00b", "a.b": "1", "a_b": "2"})
	f.launch.Units, f.launch.Class, f.launch.Runtime = 8, lease.ClassInteractive, "wasm"
	f.launch.Hints = lease.TextValues(map[string]string{"gpu": "yes"})
	f.grace = launchtest.Timeout
	f.launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	f.start(t)
	require.Equal(t, new(7), launchtest.Await(t, f, f.launch.Ref(), provision.Finished).ExitStatus)
	require.Equal(t, new(7), launchtest.Retire(t, f, f.launch.Ref()).ExitStatus)
	require.NoDirExists(t, f.run.scratch())

	output, err := readIfExists(f.run.file(logFile))
	require.NoError(t, err)
	for _, want := range []string{
		"LEASEHOLD_PARAM_GIT_REF=$(echo no); `x` '\n", "LEASEHOLD_JOB=build #7\n", "LEASEHOLD_SLOT=3\n", "LEASEHOLD_GENERATION=4\n",
		"LEASEHOLD_FENCE=55\n", "LEASEHOLD_LEASE=" + string(f.launch.Lease), `"nul":"a\u0000b"}hunter2`, "-rw-------",
		"LEASEHOLD_UNITS=8\n", "LEASEHOLD_CLASS=interactive\n", "LEASEHOLD_RUNTIME=wasm\n", "LEASEHOLD_HINT_GPU=yes\n", `{"gpu":"yes"}`,
	} {
		require.Contains(t, output, want)
	}
	for _, unwanted := range []string{"replica-credential", "LEASEHOLD_PARAM_NUL", "LEASEHOLD_PARAM_A_B"} {
		require.NotContains(t, output, unwanted)
	}
}

func TestTerminateEndsStubbornChildrenInOtherGroups(t *testing.T) {
	t.Parallel()
	f := setUp(t, `exec bash -c 'set -m; trap "" TERM; env -i sleep 120 & echo $! >"$OUT/child"; echo $$ >"$OUT/job"; wait'`)
	f.grace = 50 * time.Millisecond
	f.start(t)
	child, job := f.read(t, "child"), f.read(t, "job")
	require.True(t, alive(t, child))
	require.NoError(t, f.Terminate(t.Context(), f.launch.Ref()))
	require.False(t, alive(t, child))
	require.False(t, alive(t, job))
}

func TestTerminateLetsTheJobCleanUp(t *testing.T) {
	t.Parallel()
	f := setUp(t, `trap 'exit 9' TERM; echo >"$OUT/ready"; while :; do sleep 0.1; done`)
	f.grace = time.Minute
	f.start(t)
	f.read(t, "ready")
	require.Equal(t, new(9), launchtest.Retire(t, f, f.launch.Ref()).ExitStatus)
}

func TestAClosedTokenNeverLaunches(t *testing.T) {
	t.Parallel()
	terminated, refused := setUp(t, countedJob), setUp(t, countedJob)
	require.NoError(t, terminated.Terminate(t.Context(), terminated.launch.Ref()))
	broken, err := New(config.Provisioner{Dir: refused.dir, Command: []string{filepath.Join(refused.dir, "absent")}})
	require.NoError(t, err)
	_, err = broken.Launch(t.Context(), refused.launch)
	require.ErrorIs(t, err, provision.ErrRefused)
	require.ErrorContains(t, err, "absent")

	for _, f := range []fixture{terminated, refused} {
		_, err := f.Launch(t.Context(), f.launch)
		require.ErrorIs(t, err, provision.ErrRefused)
		require.Empty(t, launchtest.Await(t, f, f.launch.Ref(), provision.NeverCreated).Remaining())
	}
}

func TestAWipedDirectoryIsAnotherLocation(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	before, errBefore := f.Location(t.Context())
	require.NoError(t, os.RemoveAll(f.dir))
	after, errAfter := f.Location(t.Context())
	require.NoError(t, errors.Join(errBefore, errAfter))
	require.NotEqual(t, before, after)
}

func TestOnlyOldRecordsOfEndedRunsArePruned(t *testing.T) {
	t.Parallel()
	f := setUp(t, "exec sleep 120")
	f.start(t)
	old, recent := run{f.run.home, "old"}, run{f.run.home, "recent"}
	for _, r := range []run{old, recent} {
		launchtest.Retire(t, f, provision.Ref{Owner: f.launch.Owner, Run: r.id})
	}
	longAgo := time.Now().Add(-retention - time.Hour)
	require.NoError(t, errors.Join(os.Chtimes(old.file(""), longAgo, longAgo), os.Chtimes(f.run.file(""), longAgo, longAgo)))
	_, err := f.List(t.Context(), f.launch.Owner)
	require.NoError(t, err)
	require.NoDirExists(t, old.file(""))
	require.DirExists(t, recent.file(""))
	require.DirExists(t, f.run.file(""))
}
