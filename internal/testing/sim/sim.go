// Package sim runs several replicas of the real deciding and committing code on a simulated clock,
// network and store, under one seeded scheduler. The same seed always gives the same run.
//
// A schedule has a fault phase, in which clients work while faults strike, and then a recovery, in which an
// operator lifts the freezes and every job has to get through. In some schedules the retention window
// is short, so that history is swept all along. The store has format 1, or format 2, or is upgraded during the
// fault phase. Each revision and each answer is judged as it happens, against a model that shares none of the
// deciding code.
//
// The goroutines of commit.Engine and mirror.Follower are not run: tasks here stand in for them.
// [Memory] and [Solo] are also for tests that need one exact interleaving.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// faultPhase is so much shorter than the settle timeout that only a long outage can outlast that.
	faultPhase = 3 * time.Second
	// recoveryTimeout bounds each wait for something that has to happen once the faults are over.
	recoveryTimeout = 30 * time.Second
)

// Options say what a run reports, and who operates it. All are optional.
type Options struct {
	// Stats is added to.
	Stats *Stats
	// Trace is given a line for each fault, commit, change and answer.
	Trace func(line string)
	// Observe is given each revision, up to the first that rests on a slot written by hand or a restore.
	Observe func(store.Revision)
	// Operator returns the real operator on an engine. It then changes the config, and lifts most freezes.
	Operator func(Engine) Operator
}

// schedule is one run.
type schedule struct {
	*scheduler
	options Options
	stats   *Stats
	serials int

	memory      *Memory
	ledger      *ledger
	config      config.Config
	installed   int64
	replicas    []*replica
	decisions   map[record.CommitID]decision
	owedFreezes []owedFreeze
	asked       []lease.Request
	holders     []state.Holder
	runs        []lease.RunID
	working     int
	devices     devices
	budgeting   budgeting

	faults          map[Fault]bool
	injecting       bool
	latency         time.Duration
	leaderlessUntil time.Duration
}

// Run plays the schedule of a seed, and returns the first rule that was broken.
func Run(seed uint64, options Options) error {
	s := &schedule{
		scheduler: &scheduler{Rand: rand.New(rand.NewPCG(seed, 0))}, options: options, stats: options.Stats,
		memory: NewMemory(), decisions: map[record.CommitID]decision{}, faults: map[Fault]bool{},
	}
	if s.stats == nil {
		s.stats = NewStats()
	}
	s.ledger = newLedger(s)
	s.memory.Observe = s.ledger.observe
	s.run(s.play)
	if s.failure != nil {
		return fmt.Errorf("seed %d, %w", seed, s.failure)
	}
	return nil
}

func (s *schedule) play() {
	s.begin()
	for s.now < faultPhase {
		s.sleep(s.between(0, 500*time.Millisecond))
		s.injectFaults()
	}
	s.injecting = false
	s.logf("the fault phase is over")
	s.await("the clients to finish", func() bool { return s.working == 0 })
	s.awaitFaultsOver()
	s.checkNoFreezeOwed()
	s.liftBudget()
	s.checkMirrors()
	if s.faults[Restore] && s.oneIn(2) {
		s.restore()
		return
	}
	s.recoverAndFinish()
}

func (s *schedule) begin() {
	for _, fault := range Faults() {
		s.faults[fault] = s.oneIn(4)
	}
	s.latency = pick(s.scheduler, []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond})
	formats := s.drawFormats()
	s.ledger.format = formats.first
	s.drawBudgeting()
	installIn(formats.first, s.ledger.byHand, func() { s.configure(s.drawConfig()) })
	if formats.last == record.Format2 && s.sweeps() && s.faults[SlotByHand] {
		// A sweep of a full store carries no event over, and a holder that then loses its slot too leaves no trace.
		s.faults[FullStore] = false
	}
	s.installed, s.injecting = s.memory.Revision(), true
	for range 2 + s.IntN(2) {
		s.replicas = append(s.replicas, s.boot(&line{}))
	}
	for range 3 + s.IntN(3) {
		s.work((*client).run)
	}
	if s.oneIn(3) {
		s.work((*client).revoke)
	}
	if s.preempts() {
		s.work((*client).outrank)
	}
	if formats.last != formats.first {
		s.work((*client).upgrade)
	}
	for range 2 * len(s.config.Runners) {
		s.work((*client).listen)
	}
	if len(s.config.Runners) > 0 {
		s.work((*client).cancelJobs)
	}
	s.startDeviceWork()
	_, placed := s.config.Pool(placedPool)
	if placed {
		s.work(func(c *client) { c.worker("w1") })
		s.work(func(c *client) { c.worker("w2") })
		s.work((*client).failOnWorkers)
		s.work((*client).drainWorker)
	}
}

func (s *schedule) work(job func(*client)) {
	s.working++
	s.spawn(&process{}, func() {
		job(&client{s})
		s.working--
	})
}

// awaitFaultsOver waits until no fault is left, every late write has landed and every replica is at rest.
func (s *schedule) awaitFaultsOver() {
	until := s.now + maxLateness
	for _, r := range s.replicas {
		until = max(until, r.line.cutUntil, r.line.refusedUntil, r.pausedUntil)
	}
	// A replica tries a pool that was refused again only after a pause and a probe.
	s.sleep(until - s.now + 3*probeEvery)
	s.awaitQuiet()
}

func (s *schedule) awaitQuiet() {
	s.await("the replicas to come to rest", func() bool {
		return !slices.ContainsFunc(s.replicas, func(r *replica) bool { return !r.quiet() })
	})
}

// recoverAndFinish clears up as an operator would, and then has more jobs run than fit at once.
func (s *schedule) recoverAndFinish() {
	s.ledger.healed = true
	s.ledger.noteWhoFits()
	for _, gate := range s.gates() {
		if s.ledger.closed(gate) {
			s.must("unfreezing", s.unfreeze(gate))
		}
	}
	for _, pool := range s.config.Pools {
		s.clearQuarantined(pool.Name)
	}
	s.clearRunners()
	s.await("the abandoned leases to expire", func() bool { return len(s.ledger.live) == len(s.ledger.in(lease.StateLapsed)) })
	if len(s.ledger.live) > 0 {
		s.must("clearing lapsed leases", s.operator().Attest(proofPool, lease.StateLapsed))
	}
	s.lastDeviceJobs()
	s.lastJobs()
	if s.sweeps() {
		s.age()
	}
	s.outliveTotals()
}

func (s *schedule) lastJobs() {
	for _, pool := range s.holderPools() {
		if pool.Slots > 0 && pool.Name != placedPool {
			s.work(func(c *client) { c.plainJob(pool.Name) })
			s.work(func(c *client) { c.plainJob(pool.Name) })
		}
	}
	s.lastJointJobs()
	s.await("the last jobs to finish", func() bool { return s.working == 0 })
	s.awaitQuiet()
	s.checkMirrors()
	s.checkUsageRead()
	for _, gate := range s.gates() {
		if s.ledger.closed(gate) || s.ledger.taken(gate) > 0 {
			s.failf("pool %q is frozen or has a slot closed, with nothing left to hold it", gate)
		}
	}
}

func (s *schedule) await(what string, done func() bool) {
	if !s.wait(recoveryTimeout, done) {
		s.failf("waited in vain for %s", what)
	}
}

// checkMirrors leaves out a ledger with drift, of which a replica that watched knows more than a load can.
func (s *schedule) checkMirrors() {
	if len(s.ledger.edited) > 0 {
		return
	}
	s.awaitRateOver()
	want := Describe(s.operator().Mirror)
	for _, r := range s.replicas {
		got := Describe(r.mirror)
		if got != want {
			s.failf("the mirror of %s differs from a fresh load:\n%s\n%s", r.name, got, want)
		}
	}
}

func (s *schedule) must(what string, err error) {
	if err != nil {
		s.failf("%s: %v", what, err)
	}
}

func (s *schedule) serial() int {
	s.serials++
	return s.serials
}

func (s *schedule) logf(format string, args ...any) {
	if s.options.Trace != nil {
		s.options.Trace(fmt.Sprintf("%12s ", s.now) + fmt.Sprintf(format, args...))
	}
}
