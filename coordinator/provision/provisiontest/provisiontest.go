// Package provisiontest tests a provisioner against the contract of package provision. Call [Run] from a test of
// your own. To test a program for the exec provisioner, open it with package exec.
package provisiontest

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

// Subject is a provisioner to test. Its workers must run until they are terminated.
type Subject struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Open returns the provisioner of one more replica. All must have the same location.
	Open func(t *testing.T) provision.Provisioner
	// Prepare, if set, changes each launch before it is sent, such as to add the params that a worker needs.
	Prepare func(launch *provision.Launch)
	// Output is text that each worker prints, if there is any. A [provision.LogReader] has to show it.
	Output string
}

// Run tests the whole contract, in subtests. It launches three real workers, and terminates them also if the test
// fails. The subtest of an optional interface is skipped if the provisioner lacks it, or answers [errors.ErrUnsupported].
func Run(t *testing.T, subject Subject) {
	t.Helper()
	t.Run("Life", func(t *testing.T) { launchtest.Life(t, subject.Open(t), subject.Open(t), subject.newLaunch()) })
	t.Run("BatchObserver", subject.batchObserver)
	t.Run("LogReader", subject.logReader)
}

func (s Subject) newLaunch() provision.Launch {
	launch := launchtest.NewLaunch()
	if s.Prepare != nil {
		s.Prepare(&launch)
	}
	return launch
}

func skipIfUnsupported(t *testing.T, err error) {
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
}

func (s Subject) batchObserver(t *testing.T) {
	p, launch := s.Open(t), s.newLaunch()
	batch, able := p.(provision.BatchObserver)
	if !able {
		t.Skip("the provisioner is no BatchObserver")
	}
	none, err := batch.ObserveAll(t.Context(), nil)
	skipIfUnsupported(t, err)
	require.Empty(t, none)

	ref, unknown := launchtest.Start(t, s.Open(t), launch), provision.Ref{Owner: launch.Owner, Run: launchtest.NewLaunch().Run}
	awaitInBatch := func(state provision.State, volumes []lease.VolumeID) {
		var all []provision.Observation
		launchtest.Until(t, "ObserveAll to show the worker as "+string(state), func() bool {
			all, err = batch.ObserveAll(t.Context(), []provision.Ref{unknown, ref})
			require.NoError(t, err)
			require.Len(t, all, 2, "there is an observation for each ref, in their order")
			require.Equal(t, provision.NotFound, all[0].State)
			return all[1].State == state && len(all[1].Remaining()) == len(volumes)
		})
		require.Equal(t, ref.Worker, all[1].Worker)
		require.ElementsMatch(t, volumes, all[1].Remaining())
	}
	awaitInBatch(provision.Running, ref.Volumes)
	launchtest.Retire(t, p, ref)
	awaitInBatch(provision.Terminated, nil)
}

func (s Subject) logReader(t *testing.T) {
	const plenty = 1 << 20
	p, launch := s.Open(t), s.newLaunch()
	reader, able := p.(provision.LogReader)
	if !able {
		t.Skip("the provisioner is no LogReader")
	}
	none, err := reader.ReadLog(t.Context(), launch.Ref(), 0, plenty)
	skipIfUnsupported(t, err)
	require.Empty(t, none.Data, "a run with no output gives an empty log")

	ref := launchtest.Start(t, s.Open(t), launch)
	read := func(ref provision.Ref, from int64, limit int) provision.Log {
		log, err := reader.ReadLog(t.Context(), ref, from, limit)
		require.NoError(t, err)
		require.LessOrEqual(t, len(log.Data), limit)
		return log
	}
	launchtest.Until(t, "the worker's output", func() bool { return strings.Contains(string(read(ref, 0, plenty).Data), s.Output) })
	theirs := ref
	theirs.Mark = "other"
	shown, _ := reader.ReadLog(t.Context(), theirs, 0, plenty) // It may object or not.
	require.Empty(t, shown.Data, "another owner sees nothing")

	// Once the worker is gone, its output stands still.
	launchtest.Retire(t, p, ref)
	all := read(ref, 0, plenty)
	if len(all.Data) == 0 {
		t.Log("the provisioner keeps no output of a worker that is gone")
		return
	}
	require.Contains(t, string(all.Data), s.Output)
	middle := all.Start + int64(len(all.Data)/2)
	require.Equal(t, all.Cut(middle, 1), read(ref, middle, 1), "a position always means the same byte")
	require.Empty(t, read(ref, lease.MaxLogPosition, plenty).Data, "nothing follows the end")
}
