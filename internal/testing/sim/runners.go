package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file is the simulation's part for the commands of a runner set's listener. An operator ends the
// runners' leases that the saga has not.

const runnerPool lease.PoolName = "runners"

var (
	runnerSetConfig = config.RunnerSet{
		Name: "set", Pool: runnerPool, Tenant: "a", GitHub: config.GitHub{URL: "https://github.example/a", TokenFile: "/token"},
	}
	runnerSet = state.RunnerSetOf(runnerSetConfig)
)

// drawRunners may add a runner set and its pool to a config, unless the store's format cannot hold them.
func (s *schedule) drawRunners(cfg *config.Config) {
	if s.ledger.format == record.Format1 || !s.oneIn(3) {
		return
	}
	pool := ProofPool(runnerPool, 1+s.IntN(2))
	pool.Provisioners, pool.Signer, pool.SealKeyFile = []config.Provisioner{{Type: config.Custom}}, config.Signer{KeyFile: "/key"}, "/seal"
	cfg.Pools, cfg.Runners = append(cfg.Pools, pool), []config.RunnerSet{runnerSetConfig}
}

// holderPools returns the pools in which a client can hold a lease. The runners' pool comes last.
func (s *schedule) holderPools() []config.Pool {
	return s.config.Pools[:len(s.config.Pools)-len(s.config.Runners)]
}

// listen is a replica that is elected as the set's listener now and then, and never notices when another has been since.
// It signs all that it sends with its term.
func (c *client) listen() {
	var listener state.Listener
	for c.sleep(c.between(0, 300*time.Millisecond)); c.injecting; c.sleep(c.between(0, 300*time.Millisecond)) {
		if listener.Term == 0 || c.oneIn(4) {
			c.ledger.byHand(runnerSet.ElectionKey(), []byte("listener"))
			listener = state.Listener{RunnerSet: runnerSet, Term: c.memory.Entry(runnerSet.ElectionKey()).Revision}
		}
		_, _ = c.send(&state.PutRunnerSet{Listener: listener, Record: record.RunnerSet{Config: runnerSetConfig, Demand: int(listener.Term)}})
		c.runRunner(listener)
	}
}

func (c *client) runRunner(listener state.Listener) {
	request := lease.Request{Pool: runnerPool, Job: fmt.Sprintf("term-%d-%d", listener.Term, c.serial()), Tenant: runnerSetConfig.Tenant}
	info, err := c.send(&state.Ask{Request: request, Secret: c.newSecret(), Listener: &listener})
	if err != nil {
		return
	}
	for range c.IntN(3) {
		job := &lease.RunnerJob{Name: "build", Result: pick(c.scheduler, []lease.JobResult{"", lease.JobSucceeded, lease.JobFailed})}
		_, _ = c.send(state.NoteRunner{Listener: listener, Runner: info.ID, Job: job})
	}
	if c.oneIn(2) {
		notice := record.Stop{Reason: lease.ReasonScaledDown, Note: fmt.Sprint(listener.Term)}
		_, _ = c.send(state.StopRunner{Listener: listener, Runner: info.ID, Notice: notice})
	}
	c.sleep(c.between(0, 300*time.Millisecond))
	if c.injecting && !c.memory.Full && !c.ledger.drifted(runnerPool) {
		c.must("clearing runners", c.operator().Attest(runnerPool, lease.StateHeld))
	}
	if c.ledger.lives[info.ID].ended != 0 {
		_, _ = c.send(state.ForgetRunner{Listener: listener, Name: request.Job})
	}
}

// clearRunners ends the leases of the runners that are left, which no timer would.
func (s *schedule) clearRunners() {
	if len(s.config.Runners) == 0 {
		return
	}
	operator := s.operator()
	for _, waiter := range operator.leasesIn(runnerPool, lease.StateQueued) {
		_, err := operator.Do(state.Revoke{Target: state.Target{ID: waiter.ID}, Notice: record.Stop{Reason: lease.ReasonRevoked}})
		s.must("revoking a queued runner", err)
	}
	s.must("clearing runners", s.operator().Attest(runnerPool, lease.StateHeld))
}

func isRunnerSetKey(key keys.Key) bool {
	return strings.HasPrefix(string(key), string(keys.Pool(runnerPool))+"runners/")
}

func (l *ledger) term() int64 { return l.s.memory.Entry(runnerSet.ElectionKey()).Revision }

// checkRunnerSetKey checks that only the listener of the present term writes the set's record.
func (l *ledger) checkRunnerSetKey(entry store.Entry) {
	if entry.Key != runnerSet.Key() {
		l.s.reachIf(!entry.Exists(), RunnerForgotten)
		return
	}
	stored, err := record.Decode[record.RunnerSet](entry.Value)
	l.s.must(string(entry.Key), err)
	if int64(stored.Demand) != l.term() {
		l.s.failf("the listener of term %d wrote its set's record in term %d", stored.Demand, l.term())
	}
}

// checkRunner checks that only the listener of the present term asks for and stops a runner, that a runner is on the
// roster for as long as it lives, and that what the CI system has said of its job stays.
func (l *ledger) checkRunner(c *change, was record.Lease, now *life) {
	if now.Runner == nil {
		if was.Runner != nil {
			l.s.failf("lease %s is no longer a runner's", now.id)
		}
		return
	}
	scaledDown := was.Stop == nil && now.Stop != nil && now.Stop.Reason == lease.ReasonScaledDown
	switch {
	case now.born == c.revision && !strings.HasPrefix(now.Job, fmt.Sprintf("term-%d-", l.term())):
		l.s.failf("runner %s was asked for in term %d", now.Job, l.term())
	case scaledDown && now.Stop.Note != fmt.Sprint(l.term()):
		l.s.failf("the listener of term %s stopped a runner in term %d", now.Stop.Note, l.term())
	case now.State != lease.StateEnded && !l.s.memory.Entry(runnerSet.Roster()+keys.Key(now.Job)).Exists():
		l.s.failf("runner %s is not on the roster", now.Job)
	case was.Runner != nil && was.Runner.HasResult() && *was.Runner.Job != *now.Runner.Job:
		l.s.failf("the result of runner %s changed", now.Job)
	}
	l.s.reachIf(scaledDown, RunnerScaledDown)
}
