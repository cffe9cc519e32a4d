package process

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

const replicaVariable = "PROCESS_TEST_REPLICA_DIR"

// TestMain doubles as a replica that launches what it reads, and then waits to be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(replicaVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	var launch provision.Launch
	p, err := open(dir, countedJob)
	if errors.Join(err, json.NewDecoder(os.Stdin).Decode(&launch)) != nil {
		os.Exit(1)
	}
	fmt.Println("launching")
	_, err = p.Launch(context.Background(), launch)
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startReplica returns as the replica begins to launch.
func startReplica(t *testing.T, dir string, launch provision.Launch) (output *bufio.Scanner, kill func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), replicaVariable+"="+dir)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	require.NoError(t, errors.Join(inErr, outErr, cmd.Start(), json.NewEncoder(stdin).Encode(launch)))
	output = bufio.NewScanner(stdout)
	require.True(t, output.Scan())
	return output, func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
}

func TestAReplicaKilledWhileLaunchingLeavesExactlyOneWorker(t *testing.T) {
	t.Parallel()
	f := setUp(t, countedJob)
	// One whole launch shows over how much time to spread the kills.
	output, kill := startReplica(t, f.dir, f.launch)
	began := time.Now()
	require.True(t, output.Scan())
	took := time.Since(began)
	require.Equal(t, "<nil>", output.Text())
	kill()
	launchtest.Await(t, f, f.launch.Ref(), provision.Finished)

	const kills = 30
	want := []string{string(f.launch.Run)}
	for i := range kills {
		launch := f.launch
		launch.Run = lease.RunID("run-" + strconv.Itoa(i))
		_, kill := startReplica(t, f.dir, launch)
		time.Sleep(min(took, 200*time.Millisecond) * time.Duration(i) / kills)
		kill()
		_, err := f.Launch(t.Context(), launch)
		require.NoError(t, err)
		launchtest.Await(t, f, launch.Ref(), provision.Finished)
		launchtest.Retire(t, f, launch.Ref())
		want = append(want, string(launch.Run))
	}
	require.Equal(t, want, strings.Fields(f.read(t, "starts")))
}

func TestAWorkerWhoseSupervisorWasKilledIsStillFound(t *testing.T) {
	t.Parallel()
	f := setUp(t, `echo $$ >"$OUT/job"; exec sleep 120`)
	f.start(t)
	job := f.read(t, "job")
	_, l, err := f.run.load()
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(l.PID, syscall.SIGKILL))
	launchtest.Until(t, "the supervisor to be reaped", func() bool { _, found, _ := findProc(l.PID); return !found })
	launchtest.Await(t, f, f.launch.Ref(), provision.Running)
	launchtest.Retire(t, f, f.launch.Ref())
	require.False(t, alive(t, job))
}

// bystander starts a session that is no worker, and stores it as the leader of the fixture's run.
func (f fixture) bystander(t *testing.T, script, claim string, edit func(*leader)) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.SysProcAttr = f.dir, &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	l, err := identify(cmd.Process.Pid)
	require.NoError(t, err)
	edit(&l)
	record, err := json.Marshal(l)
	require.NoError(t, errors.Join(err, os.MkdirAll(f.run.file(""), 0o700),
		os.WriteFile(f.run.file(leaderFile), record, 0o600), os.WriteFile(f.run.file(claimFile), []byte(claim), 0o600)))
	return cmd
}

func TestAReusedProcessIDIsNotTheWorker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		claim string
		edit  func(*leader)
	}{
		"later process":              {"started\n", func(l *leader) { l.Start = "1" }},
		"reboot":                     {"started\n", func(l *leader) { l.Boot = "earlier" }},
		"reboot that lost the claim": {"", func(l *leader) { l.Boot = "earlier" }},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, "exec sleep 120")
			bystander := f.bystander(t, "exec sleep 120", c.claim, c.edit)
			seen, err := f.Launch(t.Context(), f.launch)
			require.NoError(t, err)
			require.Equal(t, provision.Terminated, seen.State)
			require.Equal(t, provision.Interrupted, seen.Cause)
			launchtest.Retire(t, f, f.launch.Ref())
			require.True(t, alive(t, strconv.Itoa(bystander.Process.Pid)))
		})
	}
}

func TestAZombieIsGone(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.bystander(t, "exit", "started\n", func(*leader) {})
	launchtest.Await(t, f, f.launch.Ref(), provision.Terminated)
}

func TestALeaderlessSessionOfStrangersIsNeitherKilledNorGone(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	require.NoError(t, f.bystander(t, "sleep 120 & echo $! >daemon", "started\n", func(*leader) {}).Wait())
	daemon := f.read(t, "daemon")
	pid, _ := strconv.Atoi(daemon)
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.ErrorContains(t, f.Terminate(ctx, f.launch.Ref()), "still has 1 processes")
	require.True(t, alive(t, daemon))
}

func TestAnotherHostProvesNothing(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.bystander(t, "exit", "started\n", func(l *leader) { l.Host, l.Boot = "elsewhere", "other" })
	_, err := f.Observe(t.Context(), f.launch.Ref())
	require.ErrorContains(t, err, "elsewhere")
	require.ErrorContains(t, f.Terminate(t.Context(), f.launch.Ref()), "elsewhere")
	require.NoError(t, os.RemoveAll(f.run.file("")))
}
