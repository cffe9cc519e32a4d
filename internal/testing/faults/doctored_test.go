package faults

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/lease"
)

// checkThatChecksCanFail doctors a history that has passed, once for each check, and has it judged again.
func checkThatChecksCanFail(t *testing.T, h judge.History) {
	h.Ops, h.Work, h.Revisions = slices.Clone(h.Ops), slices.Clone(h.Work), slices.Clone(h.Revisions)
	twice := find(t, h.Ops, func(op judge.Op) bool { return op.Answer == judge.Held && op.Pool == string(fencedPool) })
	twice.Lease = "another"
	h.Ops = append(h.Ops, twice, judge.Op{Answer: judge.Unexpected})

	work := func(pool lease.PoolName) judge.Work {
		return find(t, h.Work, func(w judge.Work) bool { return w.Pool == string(pool) })
	}
	undead, stale := work(workersPool), work(fencedPool)
	undead.Lease, stale.Lease, stale.Fence = "another", "another", int64(len(h.Revisions))+1
	h.Work = append(h.Work, undead, stale)

	last := h.Revisions[len(h.Revisions)-1]
	h.Revisions = append(h.Revisions, judge.Revision{Number: last.Number + 1, Changes: []audit.Change{{
		Key: "/leasehold/v1/pools/proof/events/1", Value: []byte(`{"events":[{"kind":"frozen","reason":"acquire_ambiguous"}]}`),
	}}})
	h.Recoveries = []judge.Recovery{{Took: h.Setup.RecoverWithin + time.Millisecond}}
	h.Timeouts = []judge.Timeout{{Late: h.Setup.TimeoutWithin + time.Millisecond}}
	h.Setup.Formats = []int{3}
	h.Setup.Retention = time.Hour
	h.Setup.MinOps = len(h.Ops) + 1

	h.Setup.MinUses = len(h.Revisions)
	h.Setup.Released, h.ReplacedAt = []string{"nobody"}, last.Number
	h.Tasks = append(slices.Clone(h.Tasks), judge.Task{Lease: h.Tasks[0].Lease, Worker: "another"})
	h.Leftovers = []string{"a worker"}
	checks := []judge.Check{
		judge.Linearizable, judge.Durable, judge.Expected, judge.Overlap, judge.Fenced, judge.Ledger, judge.Needless, judge.Live, judge.Progress,
		judge.Punctual, judge.Retained, judge.Formats, judge.Used, judge.Replaced, judge.Placed, judge.Drained,
	}
	if slices.Contains(formats, record.Format2) {
		doctorFormat2(t, &h)
		checks = append(checks, judge.Whole, judge.Stopped, judge.Clean, judge.Capped, judge.Spent)
	}

	_, err := judge.Judge(h)
	for _, check := range checks {
		assert.ErrorIs(t, err, check)
	}
}

func doctorFormat2(t *testing.T, h *judge.History) {
	half := find(t, h.Ops, func(op judge.Op) bool { return len(op.With) > 0 })
	half.With = slices.Clone(half.With)
	half.With[0].Held = false

	h.Ops = append(h.Ops, half)

	// Every holder of the pool whose holders are stopped was promised its slot for longer.
	for i, op := range h.Ops {
		if op.Pool == string(stopPool) && op.Answer == judge.Held {
			h.Ops[i].TTL = time.Hour
		}
	}

	visit := h.Visits[0]
	visit.Wrote, visit.Met = 0, []string{visit.Lease}
	h.Visits = append(slices.Clone(h.Visits), visit)

	h.Setup.RunnerCap = 0

	h.Setup.Pools = maps.Clone(h.Setup.Pools)
	h.Setup.Pools[string(ratedPool)] = judge.Pool{Budget: time.Millisecond}
}

func find[T any](t *testing.T, all []T, match func(T) bool) T {
	i := slices.IndexFunc(all, match)
	require.GreaterOrEqual(t, i, 0, "the history has nothing to doctor")
	return all[i]
}
