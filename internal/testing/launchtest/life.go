package launchtest

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/lease"
)

// Life takes one worker, which must run until it is terminated, through its whole life. a and b are two replicas'
// provisioners.
func Life(t *testing.T, a, b provision.Provisioner, launch provision.Launch) {
	ctx := t.Context()
	here, errA := a.Location(ctx)
	there, errB := b.Location(ctx)
	require.NoError(t, errors.Join(errA, errB))
	require.NotEmpty(t, here)
	require.Equal(t, here, there, "both replicas have one location")
	Await(t, a, launch.Ref(), provision.NotFound)

	retireAfterFailure(t, a, launch.Ref())
	worker := launchAtOnce(t, launch, a, b, a, b)
	running := Await(t, b, launch.Ref(), provision.Running)
	require.Equal(t, worker, running.Worker)
	require.Empty(t, running.Cause, "only a worker that is over has a cause")
	ref := launch.Ref().With(running)
	made := []provision.Resource{{Lease: launch.Lease, Run: launch.Run, Worker: ref.Worker}}
	for _, volume := range ref.Volumes {
		made = append(made, provision.Resource{Lease: launch.Lease, Run: launch.Run, Volume: volume})
	}
	Until(t, "the listing to show the worker and its volumes", func() bool { return len(list(t, b, launch.Owner)) >= len(made) })
	require.ElementsMatch(t, made, list(t, b, launch.Owner))

	for _, stranger := range []provision.Owner{{Mark: "other", Pool: launch.Pool}, {Mark: launch.Mark, Pool: "other"}} {
		require.Empty(t, list(t, b, stranger), "a listing has only its owner's")
		theirs := ref
		theirs.Owner = stranger
		_ = b.Terminate(ctx, theirs) // It may object or not, as long as the worker lives.
	}
	require.ElementsMatch(t, ref.Volumes, Await(t, a, ref, provision.Running).Remaining())

	gone := Retire(t, b, ref)
	require.Equal(t, provision.Terminated, gone.State)
	require.NotContains(t, []provision.Cause{provision.NeverStarted, provision.OutOfCapacity}, gone.Cause, "the worker had started")
	for _, volume := range ref.Volumes {
		require.Contains(t, gone.Volumes, provision.Volume{ID: volume, Deleted: true})
	}
	require.NoError(t, a.Terminate(ctx, ref), "terminating can be repeated")
	late, err := a.Launch(ctx, launch)
	require.NoError(t, err)
	require.Equal(t, ref.Worker, late.Worker, "a late resend makes no second worker")
	require.Equal(t, provision.Terminated, late.State)
	Until(t, "the listing to be empty", func() bool { return len(list(t, a, launch.Owner)) == 0 })
}

// launchAtOnce sends one launch through several provisioners, and returns the one worker that all must answer with.
func launchAtOnce(t *testing.T, launch provision.Launch, senders ...provision.Provisioner) lease.WorkerID {
	var sends sync.WaitGroup
	answers, errs := make([]provision.Observation, len(senders)), make([]error, len(senders))
	for i, p := range senders {
		sends.Go(func() { answers[i], errs[i] = p.Launch(t.Context(), launch) })
	}
	sends.Wait()
	require.NoError(t, errors.Join(errs...))
	for _, answer := range answers {
		require.Equal(t, answers[0].Worker, answer.Worker, "a token makes one worker")
	}
	return answers[0].Worker
}

func retireAfterFailure(t *testing.T, p provision.Provisioner, ref provision.Ref) {
	t.Cleanup(func() {
		if t.Failed() {
			Retire(t, p, ref)
		}
	})
}

// Start launches a worker, and returns its ref once it runs.
func Start(t *testing.T, p provision.Provisioner, launch provision.Launch) provision.Ref {
	retireAfterFailure(t, p, launch.Ref())
	launchAtOnce(t, launch, p)
	return launch.Ref().With(Await(t, p, launch.Ref(), provision.Running))
}
