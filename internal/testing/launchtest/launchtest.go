// Package launchtest has the steps of a provisioner's test: making a launch, waiting for its worker, and ending that.
package launchtest

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/lease"
)

// Timeout is how long a worker may take to start, or to go. It is long enough for a virtual machine.
const Timeout = 5 * time.Minute

// NewLaunch returns a launch whose mark and run are its own.
func NewLaunch() provision.Launch {
	return provision.Launch{
		Owner: provision.Owner{Mark: provision.Mark(rand.Text()), Pool: "ci"},
		Lease: lease.NewID("ci"), Run: lease.RunID(rand.Text()),
		Scope: lease.Scope{Platform: "local", Tenant: "acme", Workspace: "web"},
		Job:   "build #7", Attempt: 2, Slot: 3, Generation: 4, Fence: 55,
	}
}

// Until repeats check until it holds, and fails the test after [Timeout].
func Until(tb testing.TB, what string, check func() bool) {
	tb.Helper()
	began := time.Now()
	for !check() {
		waited := time.Since(began)
		require.Less(tb, waited, Timeout, "waited in vain for %s", what)
		time.Sleep(20*time.Millisecond + min(waited/10, 2*time.Second)) // A slow provider is asked less often.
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
	ctx, cancel := context.WithTimeout(context.Background(), Timeout) // Cleanups call this too.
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
