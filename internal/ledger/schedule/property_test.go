package schedule_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// The world compares each grant with the model as it is made, so every test here also shows that
// no limit is exceeded and that grants come in the model's order.

func TestDecisionsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 0)
		for range 80 {
			happen(t, w)
			w.drain()
			d, queue := drawDemand(t, w), !rarely(t)
			got := w.board.Decide(d, queue, w.now)
			require.NotEmpty(t, got.Message)
			if slices.Contains(checkOrder, got.Reason) {
				binds := func(b bound) bool { return b.reason == got.Reason && b.Selector().String() == got.Quota.String() }
				require.True(t, slices.ContainsFunc(w.bounds(d), binds), "the quota for %s does not apply", got.Quota)
			}
			got.Message, got.Quota = "", nil
			if len(w.starving()) == 0 {
				require.Equal(t, w.decide(d, queue), got)
			} else if w.fits(d) && !w.keptOutByReservation(d) {
				require.Equal(t, lease.DecisionAdmitted, got.Decision)
			}
		}
	})
}

func TestNothingThatFitsStaysWaiting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 0)
		for range 80 {
			happen(t, w)
			w.drain()
			for _, d := range w.waiters {
				require.True(t, !w.fits(d) || w.keptOutByReservation(d), "%s fits, and nothing is reserved against it", d.ID)
				reason := w.board.Explain(d, w.now).Reason
				require.NotEqual(t, lease.ReasonNextInLine, reason, "%s is next, and was not granted", d.ID)
			}
			require.Equal(t, w.starving(), w.board.Starving(w.now))
			// No timer wakes a replica when a waiter begins to starve, so that alone must never make a grant possible.
			require.Empty(t, firstGrant(w.board, w.now.Add(time.Hour)))
		}
	})
}

func TestCountsAndPositionsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 60)
		for _, d := range w.waiters {
			sameQueue := func(o *schedule.Demand) bool { return o.Pool == d.Pool && o.Tenant == d.Tenant }
			require.Equal(t, 1+count(w.waiters, func(o *schedule.Demand) bool { return sameQueue(o) && w.goesBefore(o, d) }), w.board.Position(d))
			for _, name := range []schedule.Demand{{}, {Pool: d.Pool}, {Tenant: d.Tenant}, {Workspace: d.Workspace}, {Pool: d.Pool, Tenant: d.Tenant, Workspace: d.Workspace}} {
				require.Equal(t, count(w.waiters, within(name)), w.board.Queued(name.Pool, name.Tenant, name.Workspace))
			}
		}
		for use := range w.board.Quotas("", "", w.now) {
			counts := func(d *schedule.Demand) bool { return w.matches(selectorOfUse(use), d) }
			if use.Rate != nil {
				require.Equal(t, w.granted(counts, use.Rate.Per.Std()), use.Rate.Granted, "%+v", use)
			}
			if use.Budget != nil {
				require.InDelta(t, w.spent(counts, use.Budget.Per), use.Budget.Spent, 1e-9, "%+v", use)
			}
			require.Equal(t, [2]int{w.active(counts), count(w.waiters, counts)}, [2]int{use.Active, use.Queued}, "%+v", use)
		}
		for _, h := range w.holders {
			require.Equal(t, one(h.worker != "")*w.used(h.Pool, h.worker), w.board.Used(h.Pool, h.worker))
		}
	})
}

func TestTheIndexesFindTheLatestCompetitor(t *testing.T) {
	manyPools := []lease.PoolName{"a", "b", "c", "d", "e", "f", "g", "h"}
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorldOf(t, manyPools, 0)
		for range 120 {
			happen(t, w)
			// These waiters have tags in any order, and may fit, so that many pools are ready.
			d := w.arrive(schedule.Demand{ID: lease.ID(fmt.Sprint("small-", w.arrivals)), Pool: pick(t, manyPools...), Tenant: pick(t, tenants...)})
			if rarely(t) {
				d.FairTag, d.Workspace = int64(between(t, 0, 20))*1_000_000, pick(t, workspaces...)
				w.board.AddWaiter(d)
				w.waiters = append(w.waiters, d)
			}
			if rarely(t) {
				w.drain()
			}
			indexed, exhaustive := w.board.LatestTagInReadyPools(drawDemand(t, w))
			require.Equal(t, exhaustive, indexed)
		}
	})
}

func TestOrderOfBuildingDecidesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 60)
		board := schedule.New()
		for _, step := range rapid.Permutation(w.steps()).Draw(t, "order") {
			step(board)
		}
		rebuilt, probe := w.on(board), drawDemand(t, w)
		for len(w.holders) > 0 {
			require.Equal(t, observe(w, probe), observe(rebuilt, probe))
			id := pick(t, w.holders...).ID
			w.end(id)
			rebuilt.end(id)
			require.Equal(t, w.drain(), rebuilt.drain())
		}
	})
}

func TestRemovingUndoesAdding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 40)
		probe := drawDemand(t, w)
		before, size := observe(w, probe), w.board.Leftovers()
		var undo []func()
		for i := range 5 {
			waiter, holder, worker, on := drawDemand(t, w), drawDemand(t, w), drawWorker(t, pools), maybe(t, workerIDs...)
			holder.Stuck = rarely(t)
			waiter.AskedAt, waiter.Tenant = epoch, pick(t, waiter.Tenant, "new")
			worker.ID = lease.WorkerID(fmt.Sprint("new-", i))
			w.board.AddWaiter(waiter)
			w.board.AddHolder(holder, on)
			w.board.PutWorker(worker)
			w.board.AddAdmission(holder, w.now)
			undo = append(undo,
				func() { w.board.RemoveWaiter(waiter) },
				func() { w.board.RemoveAdmission(holder, w.now) },
				func() { w.board.RemoveHolder(holder, on) },
				func() { w.board.RemoveWorker(worker.Pool, worker.ID) })
		}
		for _, step := range rapid.Permutation(undo).Draw(t, "order") {
			step()
		}
		require.Equal(t, before, observe(w, probe))
		require.Equal(t, size, w.board.Leftovers())
	})
}

func TestAnEmptiedBoardKeepsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 40)
		for _, worker := range slices.Clone(w.workers) {
			w.removeWorker(worker.Pool, worker.ID)
		}
		for len(w.waiters) > 0 {
			w.end(pick(t, w.waiters...).ID)
		}
		for len(w.holders) > 0 {
			w.end(pick(t, w.holders...).ID)
		}
		for _, pool := range pools {
			w.freeze(pool, true)
		}
		w.wait(40 * 24 * time.Hour)
		require.Zero(t, w.board.Leftovers())
	})
}

// Replicas read a board from many goroutines under a read lock. The race detector sees any write.
func TestReadersChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 40)
		// With these grants not made yet, the readers also go down the paths that find one.
		for range min(len(w.holders), 2) {
			w.end(w.holders[0].ID)
		}
		probe := drawDemand(t, w)
		var seen [3][]string
		var readers sync.WaitGroup
		for i := range seen {
			readers.Go(func() { seen[i] = observe(w, probe) })
		}
		readers.Wait()
		for _, answers := range seen {
			assert.Equal(t, observe(w, probe), answers)
		}
	})
}

// within matches the demands that have each of the names that is set.
func within(names schedule.Demand) func(*schedule.Demand) bool {
	return func(d *schedule.Demand) bool {
		return (names.Pool == "" || names.Pool == d.Pool) && (names.Tenant == "" || names.Tenant == d.Tenant) &&
			(names.Workspace == "" || names.Workspace == d.Workspace)
	}
}

func selectorOfUse(use lease.QuotaUse) lease.Selector {
	return lease.Selector{
		Tenant: use.Tenant, Workspace: use.Workspace, Pools: use.Pools, Class: use.Class, Provider: use.Provider, Runtime: use.Runtime, Key: use.Key,
	}
}

func firstGrant(b *schedule.Board, now time.Time) schedule.Grant {
	for grant := range b.Grants(now) {
		return grant
	}
	return schedule.Grant{}
}

// observe calls every method that only reads, and lists the answers.
func observe(w *world, probe *schedule.Demand) (answers []string) {
	b := w.board
	note := func(answer ...any) { answers = append(answers, fmt.Sprintln(answer...)) }
	note(b.Shared(), b.Decide(probe, true, w.now), b.RetryAfter(probe, w.now), b.NextFairTag(probe), firstGrant(b, w.now))
	note(b.Residency(probe.Tenant, probe.Residency))
	for _, pool := range pools {
		for d := range b.Waiters(pool, "") {
			note(d.ID, b.Position(d), b.Queued(pool, d.Tenant, d.Workspace))
			note(b.Explain(d, w.now), b.RateWait(d, w.now))
		}
		for _, id := range workerIDs {
			note(b.Used(pool, id))
		}
	}
	for use := range b.Quotas("", "", w.now) {
		note(selectorOfUse(use), use.Entry, use.Rate, use.Budget, use.Weight, outOf(use.Active, use.ActiveLimit), outOf(use.Queued, use.QueuedLimit))
	}
	return answers
}
