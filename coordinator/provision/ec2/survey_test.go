package ec2

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

// startAnother makes a first send of a new run of the fixture's owner.
func (f fixture) startAnother(t *testing.T) provision.Ref {
	t.Helper()
	f.launch.Run, f.launch.First = launchtest.NewLaunch().Run, true
	seen, err := f.Launch(t.Context(), f.launch)
	require.NoError(t, err)
	return f.launch.Ref().With(seen)
}

func (f fixture) lookAtAll(t *testing.T, refs ...provision.Ref) []provision.Observation {
	t.Helper()
	all, err := f.ObserveAll(t.Context(), refs)
	require.NoError(t, err)
	require.Len(t, all, len(refs))
	return all
}

// describesIn counts the Describe calls that work makes.
func (f fixture) describesIn(work func()) int {
	before := f.proxy.Describes()
	work()
	return f.proxy.Describes() - before
}

func costOfLives(t *testing.T, f fixture) {
	const jobs, pagesOfAListing = 6, 2
	f.proxy.Page(jobs / pagesOfAListing)
	var refs []provision.Ref
	require.Equal(t, 1, f.describesIn(func() {
		for range jobs {
			refs = append(refs, f.startAnother(t))
		}
	}))
	require.Equal(t, 2*pagesOfAListing, f.describesIn(func() {
		for i, seen := range f.lookAtAll(t, refs...) {
			require.Equal(t, []any{provision.Running, refs[i].Worker}, []any{seen.State, seen.Worker})
			refs[i] = refs[i].With(seen)
			require.NoError(t, f.Terminate(t.Context(), refs[i]))
		}
	}))
	for _, lookups := range []int{jobs, 0} {
		require.Equal(t, pagesOfAListing+1+lookups, f.describesIn(func() {
			for i, seen := range f.lookAtAll(t, refs...) {
				require.Equal(t, provision.Terminated, seen.State)
				require.Equal(t, []provision.Volume{{ID: refs[i].Volumes[0], Deleted: true}}, seen.Volumes)
				require.NoError(t, f.Terminate(t.Context(), refs[i]))
			}
		}))
	}
	require.Equal(t, jobs, f.proxy.Calls("TerminateInstances"))
}

func surveyAgreesWithObserve(t *testing.T, f fixture) {
	start := func() provision.Ref { ref := f.startAnother(t); return ref.With(f.look(t, ref)) }
	end := func(ref provision.Ref) { f.proxy.End(t, string(ref.Worker), "Client.UserInitiatedShutdown") }
	retag := func(id string) {
		_, err := f.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new(markTag), Value: new("changed")}}})
		require.NoError(t, err)
	}
	running, hidden, retagged, newVolume, keptVolume, retaggedVolume, lingering, gone := start(), start(), start(), start(), start(), start(), start(), start()
	f.proxy.Hide(string(hidden.Worker), true)
	retag(string(retagged.Worker))
	f.proxy.Hide(string(newVolume.Volumes[0]), true)
	end(keptVolume)
	end(retaggedVolume)
	retag(string(retaggedVolume.Volumes[0]))
	launchtest.Retire(t, f, lingering)
	f.proxy.Linger(string(lingering.Volumes[0]), true)
	launchtest.Retire(t, f, gone)
	unrecorded := provision.Ref{Owner: running.Owner, Run: running.Run}
	runless := provision.Ref{Owner: running.Owner, Worker: running.Worker}
	otherWorker := provision.Ref{Owner: gone.Owner, Run: gone.Run, Worker: hidden.Worker}

	refs := []provision.Ref{running, hidden, retagged, newVolume, keptVolume, retaggedVolume, lingering, unrecorded, runless, otherWorker, f.launch.Ref(), gone}
	for i, seen := range f.lookAtAll(t, refs...) {
		require.Equal(t, f.look(t, refs[i]), seen, "ref %d", i)
		provenGone := seen.State == provision.Terminated && len(seen.Remaining()) == 0
		require.Equal(t, i == len(refs)-1, provenGone, "ref %d", i)
	}
	require.ErrorContains(t, f.Terminate(t.Context(), retagged), "left alone")
	require.ErrorContains(t, f.Terminate(t.Context(), retaggedVolume), "left alone")

	stranger := running
	stranger.Pool = "other"
	require.ErrorContains(t, f.Terminate(t.Context(), stranger), "left alone")
	_, err := f.ObserveAll(t.Context(), []provision.Ref{running, stranger})
	require.ErrorContains(t, err, "more than one owner")
}

func boundedLookups(t *testing.T, f fixture) {
	ref := f.startAnother(t)
	f.proxy.End(t, string(ref.Worker), "Client.UserInitiatedShutdown")
	ref.Volumes = nil
	for n := range maxLookupsOfTerminated + 3 {
		ref.Volumes = append(ref.Volumes, lease.VolumeID(fmt.Sprintf("vol-%017x", n)))
		f.proxy.Hide(string(ref.Volumes[n]), true)
	}
	require.NotEmpty(t, f.lookAtAll(t, ref)[0].Remaining())
	require.Equal(t, 1+maxLookupsOfTerminated, f.proxy.Calls("DescribeVolumes"))
	require.Empty(t, f.lookAtAll(t, ref)[0].Remaining())
}

func terminateFromSurvey(t *testing.T, f fixture) {
	first, second, third := f.startAnother(t), f.startAnother(t), f.startAnother(t)
	describesToTerminate := func(ref provision.Ref) int {
		return f.describesIn(func() { require.NoError(t, f.Terminate(t.Context(), ref)) })
	}
	f.lookAtAll(t, first, second, third)
	require.Zero(t, describesToTerminate(first))
	require.Positive(t, describesToTerminate(first), "an entry serves once")
	second.Volumes = append(second.Volumes, "vol-0123456789abcdef0")
	require.Positive(t, describesToTerminate(second), "the survey did not look for this volume")
	f.time.Advance(surveyLifetime + time.Second)
	require.Positive(t, describesToTerminate(third), "the survey is old")
	require.Equal(t, 3, f.proxy.Calls("TerminateInstances"))
}
