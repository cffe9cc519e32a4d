package examples_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/loopback"
	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
	"github.com/leasehold-dev/leasehold/lease"
)

// withFakeClock runs the example with a monotonic clock that is read from a file. The modules that it imports first keep the real one.
const withFakeClock = `
import pathlib, runpy, subprocess, sys, threading, time
clock = pathlib.Path(sys.argv.pop(1))
time.monotonic = lambda: float(clock.read_text())
runpy.run_path("python/hold.py", run_name="__main__")
`

const (
	// echoes is a job that repeats its input, which shows that it is alive. It ignores SIGTERM.
	echoes = `trap '' TERM; echo started; cat`
	// lost is the example's exit code for a lease that was refused or lost.
	lost = 75
)

// holder is hold.py. Its clock stands still until the test sets it.
type holder struct {
	*client
	clock string
	input io.WriteCloser
}

func (s *site) hold(script string, env ...string) *holder {
	s.t.Helper()
	h := &holder{clock: filepath.Join(s.t.TempDir(), "clock")}
	// With -I and -S, Python finds no package but the standard library's.
	h.client = s.command(testenv.Program(s.t, "python3"), "-I", "-S", "-c", withFakeClock, h.clock, "ci", "build", "sh", "-c", script)
	h.cmd.Env = append(h.cmd.Env, env...)
	var err error
	h.input, err = h.cmd.StdinPipe()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = h.input.Close() })
	h.setClock(0)
	h.start()
	return h
}

func (h *holder) setClock(seconds float64) {
	assert.NoError(h.t, os.WriteFile(h.clock+".new", fmt.Append(nil, seconds), 0o600))
	assert.NoError(h.t, os.Rename(h.clock+".new", h.clock))
}

// requireJobRunsAt sets the clock, and gives the example a few looks at it.
func (h *holder) requireJobRunsAt(seconds float64) {
	h.t.Helper()
	h.setClock(seconds)
	time.Sleep(200 * time.Millisecond)
	alive := fmt.Sprintln("alive at", seconds)
	_, err := io.WriteString(h.input, alive)
	require.NoError(h.t, err)
	h.await(alive)
}

func TestPythonWaitsRunsAndReleases(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	release := s.fill()
	h := s.hold(`echo "fence $LEASEHOLD_FENCE"; exit 3`, "LEASEHOLD_WORKSPACE=web")
	s.await(lease.StateQueued)
	assert.Empty(t, h.output.String())

	release()
	assert.Equal(t, 3, h.exitCode())
	ended := s.await(lease.StateEnded)
	assert.Equal(t, lease.ReasonReleased, ended.Reason)
	assert.Equal(t, lease.Failure, ended.Outcome)
	assert.EqualValues(t, "web", ended.Workspace)
	assert.Equal(t, fmt.Sprintln("fence", ended.Fence), h.output.String())

	again := s.hold("echo twice", "LEASEHOLD_WORKSPACE=web")
	assert.Equal(t, lost, again.exitCode())
	assert.Regexp(t, `^hold.py: .*\(replay\)\n$`, again.output.String())

	mistyped := s.command(testenv.Program(t, "python3"), "python/hold.py", "ci", "other", "no-such-command").start()
	assert.Equal(t, 1, mistyped.exitCode())
	assert.Equal(t, "hold.py: there is no command no-such-command\n", mistyped.output.String())
}

func TestPythonResendsWithTheSameSecretOnAnotherReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var dropped atomic.Bool
	s.inject(func(w http.ResponseWriter, r *http.Request) {
		if dropped.CompareAndSwap(false, true) {
			s.api.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		s.api.ServeHTTP(w, r)
	})
	h := s.hold("echo ran", "LEASEHOLD_SERVER=http://"+loopback.Reserve(t)+","+s.http.URL)
	assert.Zero(t, h.exitCode())
	assert.Equal(t, "ran\n", h.output.String())
	assert.Equal(t, lease.ReasonReleased, s.await(lease.StateEnded).Reason)
}

func TestPythonGivesUpBeforeTheTTLWhenTheServerHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.hold(echoes)
	h.await("started")

	// The first renewal takes a tenth of the ttl to be answered, and the second is never answered.
	const sent = 0.4 * ttl
	var renewals atomic.Int32
	s.inject(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/renew") {
			if renewals.Add(1) > 1 {
				<-r.Context().Done()
				return
			}
			h.setClock(sent + 0.1*ttl)
		}
		s.api.ServeHTTP(w, r)
	})
	h.setClock(sent)
	clitest.Until(t, "the answer is late", func() bool {
		now, err := os.ReadFile(h.clock)
		return err == nil && string(now) == fmt.Sprint(sent+0.1*ttl)
	})
	h.setClock(sent + 0.39*ttl)
	clitest.Until(t, "it renews again", func() bool { return renewals.Load() == 2 })

	h.requireJobRunsAt(sent + 0.79*ttl)
	h.setClock(sent + 0.81*ttl)
	assert.Equal(t, lost, h.exitCode())
	assert.Contains(t, h.output.String(), "the lease is lost")
}

func TestPythonGivesUpWhenTheServerIsGone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.hold(echoes)
	h.await("started")
	s.api.Drain()
	s.http.Close()

	h.requireJobRunsAt(0.79 * ttl)
	// The clock goes on from here, so that the attempt to release ends too.
	for now := 0.81 * ttl; !strings.Contains(h.output.String(), "the lease is lost"); now += 10 {
		require.Less(t, now, 100.0*ttl)
		h.setClock(now)
		time.Sleep(20 * time.Millisecond)
	}
	assert.Equal(t, lost, h.exitCode())
}

func (s *site) revoke(grace time.Duration) {
	s.t.Helper()
	_, err := s.Revoke(s.t.Context(), s.await(lease.StateHeld).ID, lease.Revocation{Grace: new(lease.Duration(grace))})
	require.NoError(s.t, err)
}

func TestPythonPassesOnAStopNotice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.hold(`trap 'echo winding up; exit 0' TERM; echo started; while :; do sleep 0.1; done`)
	h.await("started")
	s.revoke(time.Hour)
	assert.Zero(t, h.exitCode())
	assert.Contains(t, h.output.String(), "winding up")
	assert.Equal(t, lease.ReasonRevoked, s.await(lease.StateEnded).Reason)
}

func TestPythonKillsTheJobWhenASecondNoticeEndsTheGrace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.hold(echoes)
	h.await("started")
	s.revoke(time.Hour)
	h.requireJobRunsAt(1)
	s.revoke(0)
	assert.Equal(t, lost, h.exitCode())
	assert.Equal(t, lease.ReasonRevoked, s.await(lease.StateEnded).Reason)
}

func TestPythonLeavesTheQueueWhenItIsTerminated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.fill()
	var waits atomic.Bool
	s.inject(func(w http.ResponseWriter, r *http.Request) {
		waits.CompareAndSwap(false, strings.HasSuffix(r.URL.Path, "/renew"))
		s.api.ServeHTTP(w, r)
	})
	h := s.hold("echo ran")
	clitest.Until(t, "it waits", waits.Load)
	require.NoError(t, h.cmd.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 128+int(syscall.SIGTERM), h.exitCode())
	assert.Empty(t, h.output.String())
	assert.Equal(t, lease.ReasonCancelled, s.await(lease.StateEnded).Reason)
}
