package faults

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/lease"
)

var (
	seed          = flag.Uint64("seed", 1, "seed of the faults and the workload; 0 picks one")
	minFaults     = flag.Int("faults", 36, "inject at least this many faults; the default is about one pass over all kinds")
	minOperations = flag.Int("operations", 300, "fail if fewer calls than this were answered")
	crowd         = flag.Int("crowd", 6, "clients of one more pool, beside those that are always there")
	overlapOnly   = flag.Bool("overlap-only", false, "leave out the longer rounds that spare either etcd or the replicas")
	stopAfter     = flag.Duration("stop-after", time.Hour, "inject no more after this long, and fail, but still judge the history")
	recoverWithin = flag.Duration("recover-within", 45*time.Second, "fail if grants take longer to flow once etcd is healthy; 5s on a machine that is not busy")
	timeoutWithin = flag.Duration("timeout-within", 10*time.Second, "fail if a silent lease times out later than this after its ttl, while one endpoint is bad; 2s on a machine that is not busy")
	historyFile   = flag.String("history", "", "run nothing, and judge the history.json that a failed run kept")
)

func TestUnderFaults(t *testing.T) {
	if *historyFile != "" {
		var kept judge.History
		text, err := os.ReadFile(*historyFile)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &kept))
		pass(t, kept)
		return
	}
	s := newSuite(t)
	var history judge.History
	t.Cleanup(func() { s.keepIfFailed(t, history) })
	// Everything that the subtest starts has stopped when it returns, however it ends.
	t.Run("run", func(t *testing.T) {
		s.t = t
		s.run(&history)
	})
	history.Ops, history.Work = append(s.calls.ops, readCalls(t, s.site)...), readWork(t, s.site)
	history.Revisions, history.Recoveries, history.Timeouts, history.Fills = s.recorder.revisions, s.recoveries, s.timeouts, s.fills
	history.Visits, history.Tasks, history.ReplacedAt = s.visits.all, readTasks(t, s.site), s.replacedAt
	history.Usage = s.usage
	summary := pass(t, history)
	if t.Failed() {
		return
	}
	assert.Positive(t, summary.Workers, "no worker ran")
	assert.Positive(t, summary.Writes, "no holder wrote")
	assert.Positive(t, s.recorder.compactions.Load(), "nothing was compacted")
	assert.Positive(t, summary.Tasks, "no agent got work")
	if s.hasFormat2.Load() {
		assert.Positive(t, summary.Visits, "no holder used a resource")
		assert.Positive(t, summary.MostRunners, "no runner ran")
	}
	checkThatChecksCanFail(t, history)
	checkThatUsageCanFail(t, history)
}

func newSuite(t *testing.T) *suite {
	dir, err := os.MkdirTemp("", "leasehold-faults-")
	require.NoError(t, err)
	s := &suite{
		t: t, seed: *seed, site: site(dir), injected: map[string]int{},
		holders: map[lease.PoolName][]*process{}, jobs: map[lease.PoolName]*atomic.Int64{},
	}
	for s.seed == 0 {
		s.seed = rand.Uint64N(1 << 32)
	}
	t.Logf("seed %d, in %s", s.seed, dir)
	return s
}

func (s *suite) run(history *judge.History) {
	s.install()
	history.Setup = s.setup()
	defer func() { history.Runners = s.ci.steps() }()
	watchers, users := newGoroutines(s.t), newGoroutines(s.t)
	watchers.run(s.recorder.record)
	watchers.run(s.recorder.compact)
	s.startHolders()
	s.startUsers(users)
	s.repeat(users, 200*time.Millisecond, (*user).recoverLapsed)
	s.repeat(users, 600*time.Millisecond, (*user).operate)
	time.Sleep(time.Second)

	s.strike()
	s.awaitEveryFeature(history.Setup)
	users.stop()
	s.drain()
	history.Leftovers = s.leftovers()
}

func (s *suite) setup() judge.Setup {
	setup := judge.Setup{
		Pools: modelPools(slices.Concat(s.config.Pools, s.laterPools)), ExactQuota: exactQuota, Retention: retention, RunnerCap: runnerCap,
		RecoverWithin: *recoverWithin, TimeoutWithin: *timeoutWithin, MinOps: *minOperations, MinGrants: 1 + *minFaults/15,
		Features: audit.Features(int(formats[len(formats)-1])), MinUses: 1 + *minFaults/100, Skews: map[string]time.Duration{},
	}
	for _, format := range formats {
		setup.Formats = append(setup.Formats, int(format))
	}
	for n, skew := range skews {
		setup.Skews[replicaName(n)] = skew
		if *released {
			setup.Released = append(setup.Released, releasedName(n))
		}
	}
	return setup
}

// strike plays rounds until there have been enough faults. It upgrades the store after a third of them.
func (s *suite) strike() {
	dice, start := rand.New(rand.NewPCG(s.seed, 0)), time.Now()
	if *released {
		s.replaceReleased(dice)
	}
	// An agent needs heartbeats that list its leases, which the first release does not have.
	s.startAgents()
	upgradeAt := s.faults() + (*minFaults-s.faults())/3
	for pass := 0; s.faults() < *minFaults && time.Since(start) < *stopAfter; pass++ {
		rounds := drawRounds(dice, pass%2 == 0 || *overlapOnly)
		if pass%2 == 0 {
			rounds = addLoneRounds(dice, rounds)
		}
		for _, r := range rounds {
			enough := pass > 0 && s.faults() >= *minFaults
			switch {
			case enough, time.Since(start) >= *stopAfter:
			case len(formats) > 1 && !s.hasFormat2.Load() && s.faults()+len(r.faults) > upgradeAt:
				s.playAcrossUpgrade(r)
			default:
				s.play(r)
			}
		}
	}
	assert.GreaterOrEqual(s.t, s.faults(), *minFaults, "faults injected in time")
	s.t.Logf("%d faults and %d compactions in %s: %v", s.faults(), s.recorder.compactions.Load(), time.Since(start).Round(time.Second), s.injected)
}

func (s *suite) faults() (n int) {
	for _, times := range s.injected {
		n += times
	}
	return n
}

// awaitEveryFeature lets the work go on until it has used everything, which a short run on a busy machine may not have
// by the end of its faults. If that never happens, the judge says so.
func (s *suite) awaitEveryFeature(setup judge.Setup) {
	ledger, next := audit.New(), 0
	ledger.Skews = setup.Skews
	start := time.Now()
	for len(setup.Unused(ledger)) > 0 && time.Since(start) < waitTimeout {
		revisions := s.recorder.soFar()[next:]
		if len(revisions) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		for _, revision := range revisions[:min(len(revisions), 100)] {
			_ = ledger.Apply(revision.Number, revision.Changes) // The judge reports what is broken.
			next++
		}
	}
	s.t.Logf("waited %s for every feature to be used", time.Since(start).Round(time.Millisecond))
}

func pass(t *testing.T, history judge.History) judge.Summary {
	summary, err := judge.Judge(history)
	t.Logf("%+v", summary)
	if err != nil {
		t.Error(err)
	}
	return summary
}

func (s *suite) keepIfFailed(t *testing.T, history judge.History) {
	// Workers that are left end when their directory is gone.
	_ = os.RemoveAll(s.site.path(workersDir))
	if !t.Failed() {
		_ = os.RemoveAll(string(s.site))
		return
	}
	text, err := json.Marshal(history)
	if err == nil {
		err = os.WriteFile(s.site.path("history.json"), text, 0o600)
	}
	assert.NoError(t, err)
	t.Logf("failed with -seed %d; history.json and the logs are in %s", s.seed, s.site)
}

// readCalls returns the holders' calls. One that has no answer was cut short by a kill.
func readCalls(t *testing.T, s site) (ops []judge.Op) {
	text, _ := os.ReadFile(s.path(callsFile)) // A run that failed early has none.
	started := map[string]judge.Op{}
	for line := range bytes.Lines(text) {
		var op judge.Op
		require.NoError(t, json.Unmarshal(line, &op))
		id := fmt.Sprint(op.Pool, op.Kind, int64(op.Call))
		if op.Return == 0 {
			started[id] = op
		} else {
			delete(started, id)
			ops = append(ops, op)
		}
	}
	for _, op := range started {
		ops = append(ops, op)
	}
	return ops
}

func readWork(t *testing.T, s site) (work []judge.Work) {
	text, _ := os.ReadFile(s.path(workFile)) // A run that failed early has none.
	for line := range strings.Lines(string(text)) {
		var w judge.Work
		_, err := fmt.Sscan(line, &w.Pool, &w.Lease, &w.Slot, &w.Generation, &w.Fence, &w.Process)
		require.NoError(t, err, line)
		work = append(work, w)
	}
	return work
}
