package process

import (
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
)

// startSession starts a process that leads a session of its own, and returns its id.
func startSession(t *testing.T) int {
	t.Helper()
	cmd := exec.Command("sleep", "120")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

// It is not parallel, because it watches the table that all tests use.
func TestTerminateReadsOnlyItsOwnWorkersProcesses(t *testing.T) {
	for range 10 {
		startSession(t)
	}
	f := setUp(t, "exec sleep 120")
	f.start(t)
	_, l, err := f.run.load()
	require.NoError(t, err)

	own, others := 0, 0
	hostProcesses.find = func(pid int) (proc, bool, error) {
		p, found, err := findProc(pid)
		if p.session == l.PID {
			own++
		} else if found && !p.dead {
			others++
		}
		return p, found, err
	}
	defer func() { hostProcesses.find = findProc }()
	require.NoError(t, f.Terminate(t.Context(), f.launch.Ref()))
	assert.Positive(t, own)
	assert.Zero(t, others)
}

func TestCallersShareAPassButNotOneThatHasBegun(t *testing.T) {
	t.Parallel()
	var passes atomic.Int64
	proceed := make(chan struct{})
	table := &processTable{find: findProc, list: func() ([]int, error) {
		pids, err := allPIDs()
		passes.Add(1)
		<-proceed
		return pids, err
	}}
	var callers sync.WaitGroup
	lookUp := func(session int) {
		callers.Go(func() {
			members, err := table.inSession(session)
			if assert.NoError(t, err) && assert.Len(t, members, 1) {
				assert.Equal(t, session, members[0].pid)
			}
		})
	}
	lookUp(startSession(t))
	launchtest.Until(t, "the first pass has listed the processes", func() bool { return passes.Load() == 1 })

	const late = 20
	for range late {
		lookUp(startSession(t))
	}
	launchtest.Until(t, "the late callers have joined the next pass", func() bool {
		table.mu.Lock()
		defer table.mu.Unlock()
		return table.next != nil && len(table.next.members) == late
	})
	close(proceed)
	callers.Wait()
	assert.EqualValues(t, 2, passes.Load())
}
