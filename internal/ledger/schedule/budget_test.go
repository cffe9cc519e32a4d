package schedule_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// endedHold is a holder that has ended.
type endedHold struct {
	*schedule.Demand
	at time.Time
}

// pieces returns the hold as usage has it, hour by hour.
func (h endedHold) pieces() (pieces []schedule.Ended) {
	for hour := h.AdmittedAt.Truncate(time.Hour); hour.Before(h.at); hour = hour.Add(time.Hour) {
		pieces = append(pieces, schedule.Ended{
			Account: schedule.Account{Pool: h.Pool, Tenant: h.Tenant, Workspace: h.Workspace},
			From:    hour, To: hour.Add(time.Hour), HourlyUnitMillis: h.heldBetween(hour, hour.Add(time.Hour)),
		})
	}
	return pieces
}

func (h endedHold) heldBetween(from, to time.Time) int64 {
	return int64(h.Units) * max(min(h.at.UnixMilli(), to.UnixMilli())-max(h.AdmittedAt.UnixMilli(), from.UnixMilli()), 0)
}

// spent returns the unit-hours that some leases have held in the current period.
func (m *model) spent(counts func(*schedule.Demand) bool, per lease.BudgetPeriod) float64 {
	holds := slices.Clone(m.ended)
	for _, h := range m.holders {
		if !h.AdmittedAt.IsZero() {
			holds = append(holds, endedHold{h.Demand, m.now})
		}
	}
	var sum int64
	for _, h := range holds {
		sum += h.heldBetween(per.Around(m.now)) * int64(one(counts(h.Demand)))
	}
	return float64(sum) / float64(time.Hour.Milliseconds())
}

// advanceBudgets does for a board what a replica does after each change.
func (w *world) advanceBudgets(b *schedule.Board) {
	if !b.AdvanceBudgets(w.now) {
		return
	}
	spending := schedule.NewSpending(w.now)
	for _, h := range w.ended {
		for _, piece := range h.pieces() {
			spending.AddEnded(piece)
		}
	}
	b.CompleteSpending(spending)
}

// spend counts a holder that has just been removed.
func (w *world) spend(d *schedule.Demand) {
	if d.AdmittedAt.IsZero() {
		return
	}
	h := endedHold{d, w.now}
	w.ended = append(w.ended, h)
	for _, piece := range h.pieces() {
		w.board.AddEnded(piece)
	}
	w.advanceBudgets(w.board)
}

// addBudgets gives some quotas a budget of a few leases' worth. None is a whole number of the steps in which the clock moves.
func addBudgets(t *rapid.T, quotas []config.Quota) {
	for i, q := range quotas {
		if q.Class == "" && q.Provider == "" && q.Runtime == "" && q.Key == "" && pick(t, false, true) {
			quotas[i].Budget = config.Budget{UnitHours: pick(t, 0.003, 0.001, 0.01), Per: pick(t, lease.BudgetPeriods()...)}
		}
	}
}

func TestABudgetChangesOnlyWhenTheBoardSaysItWill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 40)
		w.wait(0)
		crossings := func() []schedule.Crossing { return slices.Collect(w.board.Unannounced()) }
		for range 4 {
			next, found := w.board.NextBudgetChange()
			require.Equal(t, w.board.HasBudgets(), found)
			if !found {
				return
			}
			before, isMidnight := crossings(), next.Equal(next.Truncate(24*time.Hour))
			w.wait(next.Sub(w.now) - time.Millisecond)
			require.Equal(t, before, crossings())
			w.wait(time.Millisecond)
			require.True(t, isMidnight || len(crossings()) > len(before))
		}
	})
}

func TestADecisionCostsTheSameAtTenTimesTheBudgets(t *testing.T) {
	requireGrowth(t, 1, func(tenants int) int {
		b := newLargeBoard(t, 1, config.Quota{Tenant: config.Any, Budget: config.Budget{UnitHours: 1, Per: lease.PerDay}})
		b.AdvanceBudgets(epoch)
		b.CompleteSpending(schedule.NewSpending(epoch))
		hold := func(tenant, units int, now time.Time) *schedule.Demand {
			d := b.demand(0, tenant, 0, units)
			d.AdmittedAt = now
			b.AddHolder(d, "")
			return d
		}
		// Every other tenant spends its budget, and waits.
		for tenant := range tenants {
			hold(tenant, 1+99*(tenant%2), epoch)
		}
		now := epoch.Add(time.Minute)
		b.AdvanceBudgets(now)
		for tenant := 1; tenant < tenants; tenant += 2 {
			b.queue(b.demand(0, tenant, 0, 2), lease.ReasonBudgetSpent)
		}
		return b.Steps(func() {
			for tenant := 0; tenant < 50; tenant += 2 {
				now = now.Add(time.Millisecond)
				b.AdvanceBudgets(now)
				require.Empty(t, firstGrant(b.Board, now))
				b.RemoveHolder(hold(tenant, 1, now), "")
			}
		})
	})
}

// BenchmarkBudgets times an admission and its ending, each followed by a reading of the meters.
func BenchmarkBudgets(b *testing.B) {
	for name, tenants := range map[string]int{"1": 1, "100000": 100_000} {
		b.Run(name, func(b *testing.B) {
			board, now := schedule.New(), epoch
			board.Configure(config.Config{
				Pools:  []config.Pool{{Name: "ci", Slots: lease.MaxSlots}},
				Quotas: []config.Quota{{Tenant: config.Any, Budget: config.Budget{UnitHours: 500, Per: lease.PerMonth}}},
			}.WithDefaults())
			board.SetPool("ci", 0, true)
			board.AdvanceBudgets(now)
			board.CompleteSpending(schedule.NewSpending(now))
			demands := make([]schedule.Demand, tenants)
			for i := range demands {
				demands[i] = schedule.Demand{ID: lease.ID(tenantName(i)), Pool: "ci", Tenant: tenantName(i), Workspace: "main", Units: 1, AdmittedAt: now}
				board.AddHolder(&demands[i], "")
			}
			board.AdvanceBudgets(now)
			for i := 0; b.Loop(); i++ {
				d := demands[i*7919%tenants]
				d.ID, d.AdmittedAt = "new", now
				require.Equal(b, lease.DecisionAdmitted, board.Decide(&d, true, now).Decision)
				board.AddHolder(&d, "")
				now = now.Add(time.Millisecond)
				board.AdvanceBudgets(now)
				board.RemoveHolder(&d, "")
				board.AddEnded(endedHold{&d, now}.pieces()[0])
				board.AdvanceBudgets(now)
			}
		})
	}
}
