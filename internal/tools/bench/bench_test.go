package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestMain(m *testing.M) {
	endpoint := os.Getenv(replicaVariable)
	if endpoint != "" {
		os.Exit(runReplica(endpoint))
	}
	os.Exit(m.Run())
}

// The runs are far too short to say anything of speed. They show that the command still works.
func TestComparisonsRunAndAreReported(t *testing.T) {
	only := regexp.MustCompile("^(mutex|textbook|quota|latency|latency-5ms|http|proof-ceiling|renewals|idle|scale|quota-pools|quota-workspaces|resources|quota-keys.*|search.*)$")
	r, err := run(t.Context(), settings{rounds: 1, duration: 30 * time.Millisecond, shrink: 1000, only: only, progress: io.Discard})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "report.json")
	require.NoError(t, r.write(io.Discard, path))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var stored report
	require.NoError(t, json.Unmarshal(data, &stored))
	met := map[string]bool{}
	for _, result := range stored.Results {
		met[result.Name] = result.Met
	}
	require.Len(t, met, 19)
	require.True(t, met["idle"], "idle replicas wrote to etcd")
}

func TestARunThatHangsOrCountsNothingGivesNoFigure(t *testing.T) {
	oneHangs := func(ctx context.Context, client int) error {
		if client == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	_, err := trial{clients: 2, length: time.Second / 5, grace: time.Millisecond}.run(t.Context(), oneHangs)
	require.ErrorIs(t, err, errHung)

	allHang := func(ctx context.Context, _ int) error { return oneHangs(ctx, 1) }
	_, err = trial{clients: 2, length: time.Millisecond, grace: 4 * time.Millisecond, starves: true}.repeat(t.Context(), allHang)
	require.ErrorIs(t, err, errNoCycle)
}

func TestTheAuditSeesEachWayToExceedALimit(t *testing.T) {
	at := func(slot int, generation lease.Generation, fence lease.Fence) lease.Info {
		return lease.Info{Slot: &slot, Generation: &generation, Fence: fence}
	}
	a := newAudit(4, 1)
	require.NoError(t, a.enter(at(0, 0, 5)))
	a.leave(at(0, 0, 5))
	require.NoError(t, a.enter(at(0, 1, 6)))
	require.ErrorIs(t, a.enter(at(1, 0, 7)), errExceeded, "over the quota")

	a = newAudit(4, 4)
	require.ErrorIs(t, a.enter(at(4, 0, 1)), errExceeded, "outside the pool")
	require.NoError(t, a.enter(at(0, 0, 2)))
	require.ErrorIs(t, a.enter(at(0, 1, 3)), errExceeded, "held by two")
	a.leave(at(0, 1, 3))
	require.ErrorIs(t, a.enter(at(0, 1, 4)), errExceeded, "one generation twice")
}
