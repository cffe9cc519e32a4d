// Package provisiontest tests what every provisioner promises.
package provisiontest

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/lease"
)

// NewLaunch returns a launch whose mark and run are its own.
func NewLaunch() provision.Launch {
	return provision.Launch{
		Owner: provision.Owner{Mark: provision.Mark(rand.Text()), Pool: "ci"},
		Lease: lease.NewID("ci"), Run: lease.RunID(rand.Text()),
		Scope: lease.Scope{Platform: "local", Tenant: "acme", Workspace: "web"},
		Job:   "build #7", Attempt: 2, Slot: 3, Generation: 4, Fence: 55,
	}
}

// Until repeats check until it holds, and fails the test after a minute.
func Until(tb testing.TB, what string, check func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !check(); time.Sleep(20 * time.Millisecond) {
		require.True(tb, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// Await observes a run until it is in a state.
func Await(tb testing.TB, p provision.Provisioner, ref provision.Ref, state provision.State) (seen provision.Observation) {
	tb.Helper()
	Until(tb, string(state), func() bool {
		var err error
		seen, err = p.Observe(tb.Context(), ref)
		require.NoError(tb, err)
		return seen.State == state
	})
	return seen
}

// Retire terminates a run until its worker and volumes are gone.
func Retire(tb testing.TB, p provision.Provisioner, ref provision.Ref) (seen provision.Observation) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // Cleanups call this too.
	defer cancel()
	Until(tb, "the worker and its volumes to go", func() bool {
		require.NoError(tb, p.Terminate(ctx, ref))
		var err error
		seen, err = p.Observe(ctx, ref)
		require.NoError(tb, err)
		return (seen.State == provision.Terminated || seen.State == provision.NeverCreated) && len(seen.Remaining()) == 0
	})
	return seen
}

// Life takes one worker, which must run until it is terminated, through its whole life. a and b are
// two replicas' provisioners.
func Life(t *testing.T, a, b provision.Provisioner) {
	t.Helper()
	ctx, launch := t.Context(), NewLaunch()
	here, errA := a.Location(ctx)
	there, errB := b.Location(ctx)
	require.NoError(t, errors.Join(errA, errB))
	require.Equal(t, here, there)
	Await(t, a, launch.Ref(), provision.NotFound)

	var sends sync.WaitGroup
	var answers [4]provision.Observation
	var errs [4]error
	for i, p := range []provision.Provisioner{a, b, a, b} {
		sends.Go(func() { answers[i], errs[i] = p.Launch(ctx, launch) })
	}
	sends.Wait()
	require.NoError(t, errors.Join(errs[:]...))
	ref := launch.Ref().With(Await(t, b, launch.Ref(), provision.Running))
	require.Len(t, ref.Volumes, 1)
	for _, answer := range answers {
		require.Equal(t, ref.Worker, answer.Worker)
	}
	require.ElementsMatch(t, []provision.Resource{
		{Lease: launch.Lease, Run: launch.Run, Worker: ref.Worker},
		{Lease: launch.Lease, Run: launch.Run, Volume: ref.Volumes[0]},
	}, list(t, b, launch.Owner))

	for _, stranger := range []provision.Owner{{Mark: "other", Pool: launch.Pool}, {Mark: launch.Mark, Pool: "other"}} {
		require.Empty(t, list(t, b, stranger))
		theirs := ref
		theirs.Owner = stranger
		_ = b.Terminate(ctx, theirs) // It may object or not, as long as the worker lives.
	}
	require.Equal(t, ref.Volumes, Await(t, a, ref, provision.Running).Remaining())

	require.Equal(t, []provision.Volume{{ID: ref.Volumes[0], Deleted: true}}, Retire(t, b, ref).Volumes)
	require.NoError(t, a.Terminate(ctx, ref))
	late, err := a.Launch(ctx, launch)
	require.NoError(t, err)
	require.Equal(t, ref.Worker, late.Worker)
	require.Equal(t, provision.Terminated, late.State)
	require.Empty(t, list(t, a, launch.Owner))
}

// RequireUnknown checks that an error leaves the outcome of a launch open.
func RequireUnknown(tb testing.TB, err error) {
	tb.Helper()
	require.Error(tb, err)
	require.NotErrorIs(tb, err, provision.ErrNoCapacity)
	require.NotErrorIs(tb, err, provision.ErrRefused)
}

func list(tb testing.TB, p provision.Provisioner, owner provision.Owner) []provision.Resource {
	tb.Helper()
	resources, err := p.List(tb.Context(), owner)
	require.NoError(tb, err)
	return resources
}
