package runners_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

func (w *world) listenerOf(name lease.RunnerSetName) *replica {
	w.t.Helper()
	w.await("a listener", w.inState(name, lease.RunnerSetListening))
	listener := w.status(name).Listener
	return w.replicas[slices.IndexFunc(w.replicas, func(r *replica) bool { return r.engine.Name() == listener })]
}

func TestASuccessorKeepsTheRunners(t *testing.T) {
	w := newWorld(t, 3, set("acme")).start(3)
	acme := w.ci("acme")
	acme.queue(2)
	busy := w.takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1, Busy: 1})
	require.Equal(t, 1, acme.now().listeners)

	first := w.listenerOf("acme")
	first.close()
	w.finishJob(busy, lease.JobFailed)
	require.Equal(t, lease.Failure, w.ended(busy).Outcome)
	require.NotSame(t, first, w.listenerOf("acme"))
	w.finishJob(w.takeJob("acme"), lease.JobSucceeded)
	w.requireNothingLeft()
	require.Equal(t, 2, w.machines.launched())
}

func TestAnIdleSetWritesNothing(t *testing.T) {
	w := newWorld(t, 1, withIdle(set("acme"), 1)).start(2)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
	etcd := w.cluster.Etcd.Client(t)
	head := func() int64 {
		reply, err := etcd.Get(t.Context(), string(keys.Head("ci")))
		require.NoError(t, err)
		return reply.Kvs[0].ModRevision
	}
	listener, before, reports := w.listenerOf("acme"), head(), w.ci("acme").now().reports
	w.await("many reports", func() bool { return w.ci("acme").now().reports > reports+50 })
	// If etcd stalls for seconds, there is an election.
	require.True(t, head() == before || w.listenerOf("acme") != listener)
}

func TestAListenerWhoseTermIsOverChangesNothing(t *testing.T) {
	w := newWorld(t, 3, set("acme")).start(1)
	engine, etcd := w.listenerOf("acme").engine, w.cluster.Etcd.Client(t)
	name := state.RunnerSetOf(set("acme"))
	_, term, err := engine.Candidate().Term(t.Context(), name.ElectionKey())
	require.NoError(t, err)
	_, err = etcd.Delete(t.Context(), string(name.ElectionKey()))
	require.NoError(t, err)

	stale := state.Listener{RunnerSet: name, Term: term}
	for _, command := range []state.Command{
		&state.Ask{ID: lease.NewID("ci"), Request: lease.Request{Pool: "ci", Job: "late"}, Secret: lease.NewSecret().Digest(), Listener: &stale},
		state.ForgetRunner{Listener: stale, Name: "late"},
		&state.PutRunnerSet{Listener: stale, WoundDown: true},
	} {
		_, err := engine.Do(t.Context(), command)
		require.ErrorIs(t, err, state.ErrNotListener)
	}
	w.ci("acme").queue(1)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
}

// The roster is how a later listener finds the registrations that it has to remove.
func TestARunnerWithALiveLeaseStaysOnTheRoster(t *testing.T) {
	w := newWorld(t, 1, withIdle(set("acme"), 1)).start(1)
	runner := w.idleRunner("acme")
	engine, name := w.listenerOf("acme").engine, state.RunnerSetOf(set("acme"))
	_, term, err := engine.Candidate().Term(t.Context(), name.ElectionKey())
	require.NoError(t, err)

	_, err = engine.Do(t.Context(), state.ForgetRunner{Listener: state.Listener{RunnerSet: name, Term: term}, Name: string(runner)})
	require.NoError(t, err)
	entry, err := w.cluster.Etcd.Client(t).Get(t.Context(), string(name.Roster())+string(runner))
	require.NoError(t, err)
	require.Len(t, entry.Kvs, 1)
}

func TestARemovedSetIsWoundDown(t *testing.T) {
	w := newWorld(t, 3, withIdle(set("acme"), 1)).start(1)
	acme := w.ci("acme")
	acme.queue(1)
	busy := w.takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1, Busy: 1})

	// No replica that runs afterwards has ever seen the set in the config.
	w.replicas[0].close()
	w.reconfigure(func(c *config.Config) { c.Runners = nil })
	acme.queue(5)
	w.addReplica()
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1})
	require.Equal(t, lease.RunnerSetWindingDown, w.status("acme").State)
	require.Equal(t, []source.RunnerName{busy}, w.machines.running())
	require.Zero(t, acme.now().capacity)

	w.finishJob(busy, lease.JobSucceeded)
	require.Equal(t, lease.Success, w.ended(busy).Outcome)
	etcd := w.cluster.Etcd.Client(t)
	w.await("its keys to go", func() bool { return w.countKeys(etcd, "runners/")+w.countKeys(etcd, "elected/listener/") == 0 })
	require.True(t, acme.now().disposed)
	require.Zero(t, w.status("acme"))
	w.requireNothingLeft()

	w.reconfigure(func(c *config.Config) { c.Runners = []config.RunnerSet{set("acme")} })
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 3, Queued: 2})
}

func TestASetWhoseTokenIsGoneIsWoundDownInTheEnd(t *testing.T) {
	w := newWorld(t, 1, set("acme")).start(1)
	w.listenerOf("acme")
	w.ci("acme").with(func(s *ciState) { s.down = errRevoked })
	w.reconfigure(func(c *config.Config) { c.Runners = nil })
	w.await("the error", func() bool { return w.status("acme").LastError != "" })
	w.letListenerWork()
	require.Equal(t, lease.RunnerSetWindingDown, w.status("acme").State)
	w.clock.Advance(2 * time.Hour)
	w.await("its end", func() bool { return w.status("acme").Name == "" })
}

func TestASetThatMovesIsWoundDownWhereItWas(t *testing.T) {
	w := newWorld(t, 2, withIdle(set("acme"), 1)).start(1)
	old := w.idleRunner("acme")
	w.reconfigure(func(c *config.Config) { c.Runners[0].GitHub.URL = "https://github.example/moved" })
	require.Equal(t, lease.ReasonScaledDown, w.ended(old).Reason)
	w.await("the move", func() bool { return w.ci("acme").now().disposed && len(w.ci("moved").now().registered) == 1 })
	require.Empty(t, w.ci("acme").now().registered)
}

func TestASetThatChangesPoolKeepsItsPlaceAtTheCISystem(t *testing.T) {
	w := newWorld(t, 2, set("acme"))
	w.addPool("other")
	acme := w.start(1).ci("acme")
	acme.queue(1)
	old := w.idleRunner("acme")
	w.reconfigure(func(c *config.Config) { c.Runners[0].Pool = "other" })
	w.ended(old)
	require.Equal(t, lease.PoolName("other"), w.leaseOf(w.idleRunner("acme")).Pool)
	w.awaitPools("other")
	require.False(t, acme.now().disposed)
	require.Equal(t, 1, acme.now().listeners)
}

func TestAJobThatRunsWhileItsSetChangesPoolKeepsItsOutcome(t *testing.T) {
	w := newWorld(t, 2, set("acme"))
	w.addPool("other")
	w.ci("acme").with(func(s *ciState) { s.manyMayListen, s.waiting = true, 1 })
	busy := w.start(1).takeJob("acme")
	w.awaitCounts("acme", lease.RunnerCounts{Busy: 1})
	w.reconfigure(func(c *config.Config) { c.Runners[0].Pool = "other" })
	w.await("the move", func() bool {
		return w.status("acme").Pool == "other" && w.status("acme").State == lease.RunnerSetListening
	})
	w.letListenerWork()
	w.finishJob(busy, lease.JobFailed)
	w.await("the worker's end", func() bool { return w.leaseOf(busy).WorkerState == lease.WorkerTerminated })
	w.letListenerWork()
	w.skipUntil("its end", w.hasEnded(busy))
	require.Equal(t, lease.Failure, w.leaseOf(busy).Outcome)
}

func TestAConfigThatCannotBeReadWindsNothingDown(t *testing.T) {
	w := newWorld(t, 1, withIdle(set("acme"), 1)).start(1)
	w.awaitCounts("acme", lease.RunnerCounts{Idle: 1})
	w.replicas[0].close()
	parts := keys.Under(keys.ConfigParts)
	_, err := w.cluster.Etcd.Client(t).Delete(t.Context(), string(parts.From), clientv3.WithRange(string(parts.To)))
	require.NoError(t, err)
	require.Error(t, w.addReplica().engine.Settings().Err)
	w.letListenerWork()
	require.Len(t, w.ci("acme").now().registered, 1)
	require.Zero(t, w.ci("acme").now().listeners)
}
