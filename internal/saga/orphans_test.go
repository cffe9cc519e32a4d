package saga_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/saga"
	"github.com/leasehold-dev/leasehold/lease"
)

func scanOften(l *config.Launch) { l.OrphanScan = span(time.Second) }

func (w *world) inspect(launchers provision.Launchers) (*saga.Inspector, saga.Inspection) {
	w.t.Helper()
	inspector, err := saga.NewInspector(w.engine(), launchers, "ci")
	require.NoError(w.t, err)
	found, err := inspector.Inspect(w.t.Context())
	require.NoError(w.t, err)
	return inspector, found
}

func TestOrphansFreezeThePoolWithOneCause(t *testing.T) {
	t.Parallel()
	w, east := simple(t, scanOften)
	east.with(func(f *faults) { f.unlisted = true })
	east.plant(provision.Owner{Mark: "another-installation", Pool: "ci"}, "", "theirs")
	for n := range 40 {
		east.plant(w.owner("ci"), lease.NewID("ci"), lease.RunID(fmt.Sprint("run-", n)))
	}
	east.with(func(f *faults) { f.unlisted = false })
	w.until("the freeze", func() bool { return w.status("ci").Frozen })
	first := w.status("ci").Freeze
	require.Len(t, first.Causes, 1)
	require.Equal(t, freeze.OrphanFound, first.Reason())
	require.Equal(t, 41, east.alive(), "the saga terminates no orphan")

	inspector, found := w.inspect(w.launchers())
	require.Len(t, found.Orphans, 80)
	for _, orphan := range found.Orphans[:20] {
		require.NoError(t, inspector.TerminateOrphan(t.Context(), orphan))
	}
	w.calls(east, "list", 4)
	require.Equal(t, first.Revision, w.status("ci").Freeze.Revision, "fewer orphans are no new cause")

	east.plant(w.owner("ci"), "", "new")
	w.until("a new cause", func() bool { return w.status("ci").Freeze.Revision > first.Revision })
	inspector, found = w.inspect(w.launchers())
	for _, orphan := range found.Orphans {
		require.NoError(t, inspector.TerminateOrphan(t.Context(), orphan))
	}
	require.Equal(t, 1, east.alive(), "the other installation's worker is left")
}

func TestAVolumeAloneIsAnOrphan(t *testing.T) {
	t.Parallel()
	w, east := simple(t, scanOften)
	east.with(func(f *faults) { f.lingers, f.unlisted = true, true })
	east.plant(w.owner("ci"), "", "run")
	east.change("run", func(m *machine) { m.state = provision.Terminated })
	east.with(func(f *faults) { f.unlisted = false })
	w.until("the freeze", func() bool { return w.status("ci").Frozen })
	require.Equal(t, "disk-east-0", w.status("ci").Freeze.Causes[0].Subject)
}

func TestAListingThatLagsMakesNoOrphan(t *testing.T) {
	t.Parallel()
	w, east := simple(t, scanOften)
	info := w.reach(w.ask("ci", "job"), started)
	east.with(func(f *faults) {
		f.stale = []provision.Resource{{Lease: info.ID, Run: info.Run, Worker: info.Worker}, {Lease: info.ID, Run: info.Run, Volume: volumeOf(info.Worker)}}
	})
	w.calls(east, "list", 4)
	east.finish(info.Run, 0)
	w.retired(info.ID)
	w.calls(east, "list", 4)
	require.False(t, w.status("ci").Frozen)
}

func TestAHeldLeasesUnnamedRunIsTerminated(t *testing.T) {
	t.Parallel()
	w, east := simple(t, scanOften)
	info := w.reach(w.ask("ci", "job"), started)
	east.plant(w.owner("ci"), info.ID, "never-named")
	w.until("the end of the stray", func() bool { return east.alive() == 1 || w.status("ci").Frozen })
	w.calls(east, "list", 3)
	require.False(t, w.status("ci").Frozen)
	require.True(t, started(w.info(info.ID)))
	east.change(info.Run, func(m *machine) { require.Equal(t, provision.Running, m.state) })
}

// failLease leaves a running worker to the operator.
func failLease(t *testing.T) (*world, *cloud, lease.ID) {
	t.Helper()
	w, east := simple(t, func(l *config.Launch) { l.RetireTimeout = span(10 * time.Second) })
	id := w.reach(w.ask("ci", "job"), started).ID
	east.with(func(f *faults) { f.hidden = true })
	w.failed(id, freeze.WorkerUnproven)
	return w, east, id
}

func TestTheInspectorClearsAFailedLeaseOnlyOnProof(t *testing.T) {
	t.Parallel()
	w, east, id := failLease(t)
	unproven := func(launchers provision.Launchers, detail string) (*saga.Inspector, saga.Finding) {
		inspector, found := w.inspect(launchers)
		finding := found.Findings[0]
		require.False(t, finding.Gone)
		require.Contains(t, finding.Detail, detail)
		finding.Gone = true
		_, err := inspector.Clear(t.Context(), finding, "operator")
		require.ErrorContains(t, err, "not proven gone")
		return inspector, found.Findings[0]
	}
	unproven(w.launchers(), "proves nothing")
	unproven(provision.Launchers{}, "not built into this program")
	east.with(func(f *faults) { f.hidden = false })
	inspector, finding := unproven(w.launchers(), "is running")

	finding, err := inspector.Terminate(t.Context(), finding)
	require.NoError(t, err)
	command, err := inspector.Clear(t.Context(), finding, "operator")
	require.NoError(t, err)
	_, err = w.engine().Do(t.Context(), command)
	require.NoError(t, err)
	_, receipt := w.retired(id)
	require.Equal(t, []any{lease.ReceiptNormal, lease.WorkerID("east-0"), 0}, []any{receipt.Kind, receipt.Worker, east.alive()})
}

func TestTheInspectorDoubtsALeaseThatMayHaveAnUnrecordedRun(t *testing.T) {
	t.Parallel()
	w, east := simple(t, func(l *config.Launch) { l.OrphanScan = never })
	east.with(func(f *faults) { f.refuse = always(provision.ErrNoCapacity) })
	id := w.ask("ci", "job")
	w.settled(id)
	w.await("the first search", func() bool { return east.count("list") > 0 })
	_, found := w.inspect(w.launchers())
	require.True(t, found.Findings[0].Gone)

	east.with(func(f *faults) { f.before = func(context.Context, string) error { return errors.New("down") } })
	_, found = w.inspect(w.launchers())
	require.False(t, found.Findings[0].Gone)
	require.Equal(t, "down", found.Listings[0].Problem)

	east.with(func(f *faults) { f.before = nil })
	east.plant(w.owner("ci"), id, "launched-after-the-backup")
	_, found = w.inspect(w.launchers())
	require.False(t, found.Findings[0].Gone)
}
