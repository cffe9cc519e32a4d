package schedule_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// TestMain fixes the seed of the property tests. A -rapid.seed flag still overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world plays the board's caller, and keeps the model in step with it. It fails the test at any
// grant or admission that the model says exceeds a limit or breaks a constraint.
type world struct {
	model
	t        require.TestingT
	board    *schedule.Board
	arrivals int64
	// pools are those that random events draw from.
	pools []lease.PoolName
	// offers makes each grant an offer, which has to be collected.
	offers bool
}

func newWorld(t require.TestingT) *world {
	return &world{t: t, board: schedule.New(), pools: pools, model: model{now: epoch, frozen: map[lease.PoolName]bool{}}}
}

func (w *world) configure(cfg config.Config) {
	w.config = cfg.WithDefaults()
	w.board.Configure(w.config)
	w.wait(0)
	for _, pool := range cfg.Pools {
		w.publish(pool.Name)
	}
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.board.AdvanceWindows(w.now)
	w.advanceBudgets(w.board)
	w.admissions = slices.DeleteFunc(w.admissions, func(a admission) bool { return !w.stillCounts(a) })
}

// admit counts a demand against its rates.
func (w *world) admit(d *schedule.Demand) {
	w.board.AddAdmission(d, w.now)
	if a := (admission{d, w.now}); w.stillCounts(a) {
		w.admissions = append(w.admissions, a)
	}
}

// collect admits an offer.
func (w *world) collect(id lease.ID) {
	w.admit(w.change(id, func(d *schedule.Demand) { d.Offered, d.AdmittedAt = false, w.now }))
}

func (w *world) publish(pool lease.PoolName) { w.board.SetPool(pool, w.taken(pool), !w.frozen[pool]) }

func (w *world) freeze(pool lease.PoolName, frozen bool) {
	w.frozen[pool] = frozen
	w.publish(pool)
}

// arrive stamps a new demand.
func (w *world) arrive(d schedule.Demand) *schedule.Demand {
	w.arrivals++
	d.Arrival, d.AskedAt, d.Units = w.arrivals, w.now, cmp.Or(d.Units, 1)
	d.Workspace, d.Class = cmp.Or(d.Workspace, "main"), cmp.Or(d.Class, lease.ClassWorkflowPhase)
	return &d
}

func (w *world) ask(d *schedule.Demand, queue bool) schedule.Verdict {
	v := w.board.Decide(d, queue, w.now)
	if v.Decision == lease.DecisionAdmitted {
		w.hold(d, v.Worker)
	}
	if v.Decision == lease.DecisionQueued {
		require.True(w.t, w.mayQueue(d), "%s joined a full queue", d.ID)
		d.FairTag = w.board.NextFairTag(d)
		w.board.AddWaiter(d)
		w.waiters = append(w.waiters, d)
	}
	return v
}

func (w *world) hold(d *schedule.Demand, worker lease.WorkerID) {
	require.Empty(w.t, w.shortages(d), "%s does not fit", d.ID)
	if w.pool(d.Pool).Placement == config.PlaceWorkers {
		require.Contains(w.t, w.candidates(d), worker, "%s is on a worker that cannot take it", d.ID)
	} else {
		require.Empty(w.t, worker)
	}
	if !d.Offered {
		d = new(*d)
		d.AdmittedAt = w.now
	}
	w.holders = append(w.holders, holder{d, worker})
	w.board.AddHolder(d, worker)
	if !d.Offered {
		w.admit(d)
	}
	w.publish(d.Pool)
}

// end releases a holder or cancels a waiter.
func (w *world) end(id lease.ID) {
	i := slices.IndexFunc(w.holders, func(h holder) bool { return h.ID == id })
	if i >= 0 {
		h := w.holders[i]
		w.holders = slices.Delete(w.holders, i, i+1)
		w.board.RemoveHolder(h.Demand, h.worker)
		w.spend(h.Demand)
		w.publish(h.Pool)
		return
	}
	d := w.waiter(id)
	w.waiters = slices.DeleteFunc(w.waiters, func(other *schedule.Demand) bool { return other == d })
	w.board.RemoveWaiter(d)
}

// setStuck lapses a holder, or brings it back.
func (w *world) setStuck(id lease.ID, stuck bool) {
	w.change(id, func(d *schedule.Demand) { d.Stuck = stuck })
}

// change replaces a holder with a changed copy, and returns that.
func (w *world) change(id lease.ID, change func(*schedule.Demand)) *schedule.Demand {
	h := &w.holders[slices.IndexFunc(w.holders, func(h holder) bool { return h.ID == id })]
	changed := *h.Demand
	change(&changed)
	w.board.RemoveHolder(h.Demand, h.worker)
	h.Demand = &changed
	w.board.AddHolder(h.Demand, h.worker)
	return h.Demand
}

func (w *world) waiter(id lease.ID) *schedule.Demand {
	i := slices.IndexFunc(w.waiters, func(d *schedule.Demand) bool { return d.ID == id })
	require.GreaterOrEqual(w.t, i, 0, "%s is not waiting", id)
	return w.waiters[i]
}

// drain makes every grant. Unless a large request is starving, each must be the model's own choice.
func (w *world) drain() []schedule.Grant {
	var grants []schedule.Grant
	for grant := range w.board.Grants(w.now) {
		if len(w.starving()) == 0 {
			require.Equal(w.t, w.next(), grant)
		}
		d := w.waiter(grant.ID)
		w.end(d.ID)
		if w.offers {
			d = new(*d)
			d.Offered = true
		}
		w.hold(d, grant.Worker)
		grants = append(grants, grant)
	}
	return grants
}

func (w *world) putWorker(worker *schedule.Worker) {
	w.forgetWorker(worker.Pool, worker.ID)
	w.workers = append(w.workers, worker)
	w.board.PutWorker(worker)
}

func (w *world) removeWorker(pool lease.PoolName, id lease.WorkerID) {
	w.forgetWorker(pool, id)
	w.board.RemoveWorker(pool, id)
}

func (w *world) forgetWorker(pool lease.PoolName, id lease.WorkerID) {
	w.workers = slices.DeleteFunc(w.workers, func(other *schedule.Worker) bool { return other.Pool == pool && other.ID == id })
}

// steps returns the calls that build the world's board from nothing. They may come in any order. The
// admissions go with the config, because a board keeps none that has no rate.
func (w *world) steps() []func(*schedule.Board) {
	steps := []func(*schedule.Board){func(b *schedule.Board) {
		b.Configure(w.config)
		for _, a := range slices.Backward(w.admissions) {
			b.AddAdmission(a.Demand, a.at)
		}
		b.AdvanceWindows(w.now)
		w.advanceBudgets(b)
	}}
	for _, pool := range w.config.Pools {
		steps = append(steps, func(b *schedule.Board) { b.SetPool(pool.Name, w.taken(pool.Name), !w.frozen[pool.Name]) })
	}
	for _, d := range w.waiters {
		steps = append(steps, func(b *schedule.Board) { b.AddWaiter(d) })
	}
	for _, h := range w.holders {
		steps = append(steps, func(b *schedule.Board) {
			b.AddHolder(h.Demand, h.worker)
			w.advanceBudgets(b)
		})
	}
	for _, worker := range w.workers {
		steps = append(steps, func(b *schedule.Board) { b.PutWorker(worker) })
	}
	return steps
}

// String is for the report of a failure.
func (w *world) String() string {
	text, err := json.Marshal(w.config.Quotas)
	require.NoError(w.t, err)
	for _, p := range w.config.Pools {
		text = fmt.Appendf(text, "\npool %s: %d slots, placement %s", p.Name, p.Slots, p.Placement)
	}
	for _, h := range w.holders {
		text = fmt.Appendf(text, "\nholds %v %s", *h.Demand, h.worker)
	}
	for _, d := range w.waiters {
		text = fmt.Appendf(text, "\nwaits %v", *d)
	}
	return string(text)
}

// on returns a copy of the world that uses another board.
func (w *world) on(board *schedule.Board) *world {
	other := *w
	other.board, other.frozen = board, maps.Clone(w.frozen)
	other.waiters, other.holders, other.workers = slices.Clone(w.waiters), slices.Clone(w.holders), slices.Clone(w.workers)
	other.admissions, other.ended = slices.Clone(w.admissions), slices.Clone(w.ended)
	return &other
}
