package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

const cooldown = time.Minute

// fleet is a pool "ci" that places its leases on workers, and one replica.
type fleet struct {
	*sim.Scene
	t    *testing.T
	r    *sim.Solo
	jobs int
}

func newFleet(t *testing.T, format record.Format, circuitFailures int, workers ...lease.WorkerID) *fleet {
	pool := sim.ReleasePool("ci", 100)
	pool.TTL, pool.Placement = lease.Duration(3*cooldown), config.PlaceWorkers
	pool.Workers = config.Workers{HeartbeatTimeout: lease.Duration(lease.MaxTTL), CircuitFailures: circuitFailures, CircuitCooldown: lease.Duration(cooldown)}
	f := &fleet{Scene: sim.NewSceneIn(t, format, config.Config{Pools: []config.Pool{pool}}), t: t}
	f.r = f.Replica()
	for _, id := range workers {
		f.register(id, lease.Worker{Capacity: 3})
	}
	return f
}

func (f *fleet) register(id lease.WorkerID, w lease.Worker) {
	f.Do(f.r, &state.Register{WorkerTarget: state.WorkerTarget{PoolName: "ci", ID: id}, Worker: w})
}

func (f *fleet) ask(tenant lease.Tenant) (state.Holder, lease.Info) {
	f.jobs++
	ask := f.Ask("ci", fmt.Sprint("job-", f.jobs))
	ask.Request.Tenant = tenant
	info := *f.Do(f.r, ask).Lease
	return state.Holder{Target: state.Target{ID: info.ID}, Secret: ask.Secret}, info
}

func (f *fleet) run(tenant lease.Tenant, outcome lease.Outcome) {
	f.t.Helper()
	holder, info := f.ask(tenant)
	require.Equal(f.t, lease.StateHeld, info.State, "%s: %s", tenant, info.Message)
	f.Do(f.r, state.Release{Holder: holder, Outcome: outcome})
}

func (f *fleet) worker(id lease.WorkerID, caller lease.Caller) *lease.WorkerInfo {
	return f.Do(f.r, state.Beat{WorkerTarget: state.WorkerTarget{PoolName: "ci", ID: id, Caller: caller}}).Worker
}

// circuitEvents returns the workers and the reasons of all worker_changed events.
func (f *fleet) circuitEvents() (events []string) {
	revisions, err := f.Since(0)
	require.NoError(f.t, err)
	for _, revision := range revisions {
		for _, entry := range revision.Changes {
			if keys.Parse(entry.Key).Kind != keys.KindEvents {
				continue
			}
			stored, err := record.Decode[record.Events](entry.Value)
			require.NoError(f.t, err)
			for _, e := range stored.Events {
				if e.Kind == lease.EventWorkerChanged {
					events = append(events, fmt.Sprint(e.Worker, " ", e.Reason))
				}
			}
		}
	}
	return events
}

// Format 1 has the circuit of the first release, so it serves as the model.
func TestWithOneTenantCircuitsWorkAsInTheFirstRelease(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		tenant, limit := rapid.SampledFrom([]lease.Tenant{"", "acme"}).Draw(rt, "tenant"), rapid.IntRange(1, 3).Draw(rt, "limit")
		outcomes := []lease.Outcome{lease.Failure, lease.Failure, lease.Success, ""}
		steps := rapid.SliceOfN(rapid.IntRange(0, 99), 30, 30).Draw(rt, "steps")
		observe := func(format record.Format) (seen []string) {
			f := newFleet(t, format, limit, "v", "w")
			var holders []state.Holder
			for _, step := range steps {
				switch {
				case step%5 == 0:
					f.r.Pause(t.Context(), cooldown/2*time.Duration(1+step%3))
					require.NoError(rt, f.r.Rest())
				case step%5 <= 2 || len(holders) == 0:
					holder, info := f.ask(tenant)
					holders, seen = append(holders, holder), append(seen, fmt.Sprint(info.State, info.Reason, info.Worker))
				default:
					_, err := f.r.Do(state.Release{Holder: holders[0], Outcome: outcomes[step%len(outcomes)]})
					holders, seen = holders[1:], append(seen, string(lease.ReasonOf(err)))
				}
				for _, id := range []lease.WorkerID{"v", "w"} {
					w := f.worker(id, lease.Caller{})
					seen = append(seen, fmt.Sprint(id, " ", w.Circuit, " ", w.Failures, w.Used, w.TenantCircuits))
				}
			}
			return append(seen, f.circuitEvents()...)
		}
		require.Equal(rt, observe(record.Format1), observe(record.Format2))
	})
}

func TestTheSharedCircuitOpensForTenantsThatEachFailOnce(t *testing.T) {
	t.Parallel()
	for limit, tenantsNeeded := range map[int]int{1: 2, 3: 3, 1000: record.MaxTenantCircuits} {
		f := newFleet(t, record.Format2, limit, "w")
		f.run("earlier", lease.Failure)
		f.run("content", lease.Success)
		for n := range tenantsNeeded {
			f.run(lease.Tenant(fmt.Sprint("t", n)), lease.Failure)
		}
		require.Equal(t, lease.CircuitOpen, f.worker("w", lease.Caller{}).Circuit, "with a limit of %d", limit)
	}
}

func TestAWorkerRemembersOnlyItsLatestTenantsCircuits(t *testing.T) {
	t.Parallel()
	const tenants = 10 * record.MaxTenantCircuits
	f := newFleet(t, record.Format2, 1, "w")
	name := func(n int) lease.Tenant { return lease.Tenant(fmt.Sprintf("t%03d", n)) }
	for n := range tenants {
		f.run(name(n), lease.Failure)
		f.run("content", lease.Success)
	}
	circuits := f.worker("w", lease.Caller{}).TenantCircuits
	require.Len(t, circuits, record.MaxTenantCircuits)
	require.Equal(t, lease.TenantCircuit{Tenant: name(tenants - record.MaxTenantCircuits), Circuit: lease.CircuitOpen, Failures: 1}, circuits[0])
	f.run(name(0), lease.Success)

	// The timers of forgotten circuits went with them. One that was left would stay overdue for ever.
	f.r.Pause(t.Context(), cooldown)
	require.NoError(t, f.r.Rest())
	f.r.Mirror.View(func(s *state.State) { require.Zero(t, s.Pool("ci").OverdueTimers(f.r.Now())) })
}

func TestATenantSeesOnlyItsOwnCircuit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, record.Format2, 1, "w")
	f.run("acme", lease.Failure)
	f.run("bolt", lease.Success)
	f.register("w", lease.Worker{Capacity: 1, Tenants: []lease.Tenant{"bolt"}})
	bolt := lease.Caller{Tenant: "bolt"}
	require.Equal(t, lease.CircuitClosed, f.worker("w", bolt).Circuit)

	f.run("bolt", lease.Failure)
	w := f.worker("w", bolt)
	require.Equal(t, lease.CircuitOpen, w.Circuit)
	require.Empty(t, w.TenantCircuits)
	require.Len(t, f.worker("w", lease.Caller{}).TenantCircuits, 2)
}

func TestTheOutcomeOfAStoppedLeaseCountsForNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, record.Format2, 1, "w")
	runStopped := func(outcome lease.Outcome) {
		holder, info := f.ask("acme")
		require.Equal(t, lease.StateHeld, info.State, info.Message)
		f.Do(f.r, state.Revoke{Target: holder.Target, Notice: record.Stop{Reason: lease.ReasonRevoked, Grace: lease.Duration(time.Minute)}})
		f.Do(f.r, state.Release{Holder: holder, Outcome: outcome})
	}
	runStopped(lease.Failure)
	require.Empty(t, f.circuitEvents())

	f.run("acme", lease.Failure)
	f.r.Pause(t.Context(), cooldown)
	require.NoError(t, f.r.Rest())
	runStopped(lease.Failure)
	runStopped(lease.Success)
	require.Equal(t, []string{"w circuit_open", "w circuit_trial"}, f.circuitEvents())
	f.run("acme", lease.Success)
	require.Equal(t, []string{"w circuit_open", "w circuit_trial", "w circuit_closed"}, f.circuitEvents())
}

func TestAWaiterIsToldOfTheCircuitThatKeepsItOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format  record.Format
		failing []lease.Tenant
		asking  lease.Tenant
	}{
		"the shared circuit": {record.Format2, []lease.Tenant{"acme", "bolt"}, "carl"},
		"with no tenants":    {record.Format2, []lease.Tenant{""}, ""},
		"in format 1":        {record.Format1, []lease.Tenant{"acme"}, "carl"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, c.format, 1, "w")
			for _, tenant := range c.failing {
				f.run(tenant, lease.Failure)
			}
			_, waiter := f.ask(c.asking)
			require.Equal(t, "each eligible worker that has room has its circuit open or on trial, after failures", waiter.Message)

			f.register("w", lease.Worker{Capacity: 3, Tenants: []lease.Tenant{"other"}})
			_, waiter = f.ask(c.asking)
			require.Equal(t, "no registered worker could take it, even when idle", waiter.Message, "the worker would not take it anyway")
		})
	}
}
