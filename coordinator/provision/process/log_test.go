package process

import (
	"bytes"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
)

func (f fixture) log(t *testing.T, from int64, limit int) provision.Log {
	t.Helper()
	log, err := f.ReadLog(t.Context(), f.launch.Ref(), from, limit)
	require.NoError(t, err)
	return log
}

func (f fixture) runToItsEnd(t *testing.T) {
	t.Helper()
	f.start(t)
	require.Equal(t, new(0), launchtest.Await(t, f, f.launch.Ref(), provision.Finished).ExitStatus)
	launchtest.Retire(t, f, f.launch.Ref())
}

func TestALongOutputKeepsItsEndAndItsPositions(t *testing.T) {
	t.Parallel()
	// 48 MiB, in lines that say where they are.
	const lines, width = 48 << 10, 1 << 10
	f := setUp(t, `awk 'BEGIN { for (i = 0; i < 49152; i++) printf "%-1023d\n", i }'`)
	f.grace = launchtest.Timeout
	f.runToItsEnd(t)

	kept := f.log(t, 0, lines*width)
	require.GreaterOrEqual(t, len(kept.Data), segmentBytes)
	require.LessOrEqual(t, len(kept.Data), 20<<20)
	require.EqualValues(t, lines*width, kept.Start+int64(len(kept.Data)))
	starts, err := f.run.segments()
	require.NoError(t, err)
	require.Len(t, starts, 2)
	for line := kept.Start/width + 1; line < lines; line++ {
		require.Equal(t, strconv.FormatInt(line, 10), string(bytes.TrimSpace(kept.Cut(line*width, width).Data)))
	}
	require.Equal(t, kept.Cut(starts[1]-3, 10), f.log(t, starts[1]-3, 10), "a read can span two segments")
}

func TestAJobRunsOnWhenItsLogCannotBeWritten(t *testing.T) {
	t.Parallel()
	f := setUp(t, `dd if=/dev/zero bs=65536 count=100`)
	require.NoError(t, os.MkdirAll(f.run.file(logFile), 0o700))
	f.runToItsEnd(t)
}

func TestWhatAJobPrintsAsItIsTerminatedIsKept(t *testing.T) {
	t.Parallel()
	f := setUp(t, `trap 'echo last words; exit' TERM; echo >"$OUT/ready"; while :; do sleep 0.1; done 2>/dev/null`)
	f.grace = launchtest.Timeout
	f.start(t)
	f.read(t, "ready")
	launchtest.Retire(t, f, f.launch.Ref())
	require.Contains(t, string(f.log(t, 0, 1000).Data), "last words\n")

	byWorker := provision.Ref{Owner: f.launch.Owner, Worker: f.run.worker()}
	log, err := f.ReadLog(t.Context(), byWorker, 0, 1000)
	require.NoError(t, err)
	require.Contains(t, string(log.Data), "last words\n")
	require.NoError(t, os.RemoveAll(f.run.file("")))
	_, err = f.ReadLog(t.Context(), byWorker, 0, 1000)
	require.Equal(t, "they are kept for 7 days", provision.DetailOf(err))
}

func TestAWorkerThatIsGoneWithNoStatusWasInterrupted(t *testing.T) {
	t.Parallel()
	f := setUp(t, "exec sleep 120")
	f.start(t)
	_, l, err := f.run.load()
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(-l.PID, syscall.SIGKILL))
	seen := launchtest.Await(t, f, f.launch.Ref(), provision.Terminated)
	require.Equal(t, provision.Interrupted, seen.Cause)
	require.Nil(t, seen.ExitStatus)

	ended := setUp(t, "true")
	ended.runToItsEnd(t)
	require.Empty(t, launchtest.Await(t, ended, ended.launch.Ref(), provision.Terminated).Cause)
}

func TestTerminateWaitsUntilTheOutputIsWritten(t *testing.T) {
	t.Parallel()
	f := setUp(t, "true")
	f.grace = launchtest.Timeout
	f.start(t)
	// This stands for a logger that is slow.
	logging, err := os.Open(f.run.file(loggingFile))
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(logging.Fd()), syscall.LOCK_SH))
	var written atomic.Bool
	time.AfterFunc(500*time.Millisecond, func() {
		written.Store(true)
		_ = logging.Close()
	})
	require.NoError(t, f.Terminate(t.Context(), f.launch.Ref()))
	require.True(t, written.Load())
}
