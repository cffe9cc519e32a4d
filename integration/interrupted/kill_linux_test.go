package interrupted

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

// signalWhen runs leasehold, and holds each of its threads before and after every system call to
// check a condition. It sends the signal the first time that the condition is true, and returns
// once the program has ended. A program that prints its result before that was not interrupted.
func signalWhen(t *testing.T, u *clitest.User, signal syscall.Signal, condition func(pid int) bool, args ...string) (interrupted bool) {
	t.Helper()
	stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer stdout.Close()
	cmd := u.Command(testbin.Leasehold(t), args...)
	cmd.Stdout, cmd.Stderr = stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setsid: true}

	// Only the thread that started the program may trace it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, cmd.Start())
	pid := cmd.Process.Pid
	defer func() {
		_ = cmd.Process.Kill() // It is still there only if the test has failed.
		_ = cmd.Process.Release()
	}()
	defer time.AfterFunc(clitest.Timeout, func() { t.Error("the program did not end"); _ = cmd.Process.Kill() }).Stop()

	nextStop(t, pid)
	require.NoError(t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL))
	require.NoError(t, unix.PtraceSyscall(pid, 0))
	const atSystemCall = unix.SIGTRAP | 0x80
	for {
		thread, status := nextStop(t, pid)
		if !status.Stopped() {
			if thread != pid {
				continue
			}
			require.True(t, interrupted || hasContent(stdout.Name()), "the program failed by itself")
			return interrupted
		}
		var passOn syscall.Signal
		switch status.StopSignal() {
		case atSystemCall:
			if isRuntimeCall(thread) {
				break
			}
			if hasContent(stdout.Name()) {
				_ = cmd.Process.Kill()
			} else if !interrupted && condition(pid) {
				interrupted = true
				require.NoError(t, cmd.Process.Signal(signal))
			}
		case unix.SIGTRAP, unix.SIGSTOP: // A thread was started.
		default:
			passOn = status.StopSignal()
		}
		_ = unix.PtraceSyscall(thread, int(passOn)) // It fails for a thread that was killed meanwhile.
	}
}

// nextStop waits until a thread of the program stops or ends.
func nextStop(t *testing.T, pid int) (thread int, status unix.WaitStatus) {
	for {
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if !errors.Is(err, unix.EINTR) {
			require.NoError(t, err)
			return thread, status
		}
	}
}

// runtimeCalls are the system calls that Go makes all the time, and that change nothing outside.
var runtimeCalls = []int{
	unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_SCHED_YIELD, unix.SYS_EPOLL_PWAIT, unix.SYS_MMAP, unix.SYS_MADVISE,
	unix.SYS_GETPID, unix.SYS_TGKILL, unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK,
}

func isRuntimeCall(thread int) bool {
	call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", thread))
	field, _, _ := strings.Cut(string(call), " ")
	number, err := strconv.Atoi(field)
	return err == nil && (number < 0 || slices.Contains(runtimeCalls, number)) // It is -1 after a signal handler.
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// killAtChange kills leasehold when what look returns has changed n times.
func killAtChange[T comparable](t *testing.T, u *clitest.User, n int, look func() T, args ...string) (killed bool) {
	t.Helper()
	last := look()
	return signalWhen(t, u, syscall.SIGKILL, func(int) bool {
		now := look()
		if now != last {
			last = now
			n--
		}
		return n == 0
	}, args...)
}

// killAtFileChange kills leasehold at its nth step in the user's directory. A step makes, renames or
// removes a file, or writes its first bytes.
func killAtFileChange(t *testing.T, u *clitest.User, n int, args ...string) (killed bool) {
	t.Helper()
	killed = killAtChange(t, u, n, func() string { return describeTree(u.Dir) }, args...)
	t.Logf("left behind:\n%s", describeTree(u.Dir))
	return killed
}

func describeTree(root string) string {
	var lines strings.Builder
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		fmt.Fprintf(&lines, "%s, written: %t\n", strings.TrimPrefix(path, root), hasContent(path))
		return nil
	})
	return lines.String()
}

// atEachStep runs a subtest for step 1, 2 and so on, until the command finishes before it is killed.
// Beyond the sixth step it takes every third, unless tests are to leave nothing out.
func atEachStep(t *testing.T, leastSteps int, try func(t *testing.T, u *clitest.User, step int) (killed bool)) {
	t.Helper()
	steps := 0
	for killed := true; killed; {
		steps++
		if steps > 6 && !testenv.All() {
			steps += 2
		}
		killed = false
		passed := t.Run(fmt.Sprint("step ", steps), func(t *testing.T) { killed = try(t, clitest.NewUser(t), steps) })
		if !passed {
			return
		}
	}
	require.Greater(t, steps, leastSteps, "the command was killed at too few steps")
}

// namesIn returns what a directory holds.
func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
