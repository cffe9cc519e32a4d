package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Some schedules have a budget for a day, which each new config may add, change or remove. It is either each tenant's
// own, or that of one pool. It is gone before the recovery.

// budgetSkew bounds the clocks' errors in such a schedule. With more, the first lease to end would spend any budget.
const budgetSkew = 200 * time.Millisecond

// budgeting is the model of budgets, which it reads from the events alone.
type budgeting struct {
	on bool
	// clockBase puts midnight at the start of the fault phase, or in the middle.
	clockBase time.Duration
	holds     []*hold
	announced map[string]bool
}

// hold is the time for which a lease was held, by the clocks of the replicas that admitted and ended it.
type hold struct {
	id       lease.ID
	tenant   lease.Tenant
	units    int64
	from, to time.Time
}

func (s *schedule) drawBudgeting() {
	if s.ledger.format >= record.Format2 && s.oneIn(4) {
		s.budgeting = budgeting{on: true, clockBase: pick(s.scheduler, []time.Duration{0, -faultPhase / 2}), announced: map[string]bool{}}
	}
}

func (s *schedule) drawClockOffset() time.Duration {
	if s.budgeting.on {
		return s.budgeting.clockBase + s.between(-budgetSkew, budgetSkew)
	}
	return s.between(-10*time.Minute, 10*time.Minute)
}

func (s *schedule) drawBudget(quotas []config.Quota) []config.Quota {
	if !s.budgeting.on || s.oneIn(3) {
		return quotas
	}
	quota := pick(s.scheduler, []config.Quota{{Tenant: config.Any, Workspace: config.Any}, {Pools: []lease.PoolName{releasePool}}})
	quota.Budget = config.Budget{UnitHours: pick(s.scheduler, []float64{0.0001, 0.0002, 0.0005}), Per: lease.PerDay}
	return append(quotas, quota)
}

func hasBudget(q config.Quota) bool { return q.Budget != config.Budget{} }

// checkedBudget returns the quota with the budget. It reports false if there is none, or if the ledger may have lost what
// was spent: to a slot that was written by hand, to a restore, or to a sweep that a full store forced.
func (l *ledger) checkedBudget() (config.Quota, bool) {
	i := slices.IndexFunc(l.s.config.Quotas, hasBudget)
	if i < 0 || l.slotWasEdited || l.restored || len(l.sweptWhileFull) > 0 {
		return config.Quota{}, false
	}
	return l.s.config.Quotas[i], true
}

func covers(q config.Quota, pool lease.PoolName) bool {
	return q.Pools == nil || slices.Contains(q.Pools, pool)
}

// spent returns the unit-milliseconds that count against a tenant's budget at a time.
func (l *ledger) spent(q config.Quota, tenant lease.Tenant, now time.Time) (sum int64) {
	midnight := now.Truncate(24 * time.Hour)
	for _, h := range l.s.budgeting.holds {
		if !covers(q, h.id.Pool()) || (q.Tenant != "" && h.tenant != tenant) {
			continue
		}
		to := h.to
		if to.IsZero() {
			to = now
		}
		sum += h.units * max(min(to.UnixMilli(), midnight.Add(24*time.Hour).UnixMilli())-max(h.from.UnixMilli(), midnight.UnixMilli()), 0)
	}
	return sum
}

func inUnitMillis(unitHours float64) int64 {
	return int64(math.Round(unitHours * float64(time.Hour.Milliseconds())))
}

// reaches reports whether so much is spent of a tenant's budget that an event of some kind is due.
func (l *ledger) reaches(kind lease.EventKind, q config.Quota, tenant lease.Tenant, now time.Time) bool {
	percent := map[lease.EventKind]int64{lease.EventBudgetNearlySpent: 80, lease.EventBudgetSpent: 100}[kind]
	return 100*l.spent(q, tenant, now) >= percent*inUnitMillis(q.Budget.UnitHours)
}

func crossingName(kind lease.EventKind, q config.Quota, tenant lease.Tenant, now time.Time) string {
	if q.Tenant == "" {
		tenant = ""
	}
	return fmt.Sprintf("%s of %v for %q on %s", kind, q.Budget.UnitHours, tenant, now.Format(time.DateOnly))
}

// checkBudget checks that a commit grants nothing under a budget that its own clock shows spent, and announces no crossing twice.
func (l *ledger) checkBudget(c *change, claimed []*life) {
	b := &l.s.budgeting
	if !b.on {
		return
	}
	for _, event := range c.events {
		if event.Kind == lease.EventAdmitted {
			b.holds = append(b.holds, &hold{id: event.Lease, tenant: event.Tenant, units: int64(max(event.Units, 1)), from: c.at})
		}
		i := slices.IndexFunc(b.holds, func(h *hold) bool { return h.id == event.Lease })
		if i >= 0 && event.Kind.EndsHold() {
			b.holds[i].to = c.at
		}
	}
	q, checked := l.checkedBudget()
	if !checked {
		return
	}
	for _, granted := range claimed {
		if !covers(q, granted.id.Pool()) {
			continue
		}
		if l.reaches(lease.EventBudgetSpent, q, granted.Tenant, c.at) {
			l.s.failf("lease %s was granted under a spent budget", granted.id)
		}
		l.s.reachIf(b.announced[crossingName(lease.EventBudgetSpent, q, granted.Tenant, c.at.Add(-faultPhase))], GrantAfterBudgetTurned)
	}
	for _, event := range c.events {
		if event.Budget == nil {
			continue
		}
		name := crossingName(event.Kind, q, event.Tenant, c.at)
		if b.announced[name] || !l.reaches(event.Kind, q, event.Tenant, c.at) {
			l.s.failf("%s was announced twice, or too soon", name)
		}
		b.announced[name] = true
	}
}

// checkSpending compares what a replica shows as spent with the model, if it has just applied the latest revision.
func (r *replica) checkSpending() {
	q, checked := r.ledger.checkedBudget()
	if !checked || r.mirror.Revision() != r.memory.Revision() || r.mirror.LacksSpending() {
		return
	}
	shown := map[lease.Tenant]int64{}
	r.mirror.View(func(s *state.State) {
		for use := range s.Quotas("", "", r.Now()) {
			if use.Budget != nil {
				shown[use.Tenant] = inUnitMillis(use.Budget.Spent)
			}
		}
	})
	for _, h := range r.budgeting.holds {
		got, want := shown[h.tenant]+shown[""], r.ledger.spent(q, h.tenant, r.Now())
		if got != want {
			r.failf("%s shows %d unit-milliseconds spent by tenant %s, and it is %d", r.name, got, h.tenant, want)
		}
	}
}

// loadSpending does what the follower does when a config first has a budget.
func (r *replica) loadSpending() {
	for r.wait(forever, r.mirror.LacksSpending) {
		err := r.mirror.LoadSpending(context.Background(), link{r})
		r.reachIf(err == nil && len(r.budgeting.holds) > 0, BudgetAddedWithinPeriod)
		r.stale, r.woken = r.stale || errors.Is(err, store.ErrCompacted), true
		if err != nil {
			r.sleep(100 * time.Millisecond)
		}
	}
}

// liftBudget checks that each crossing has been announced by now, and then removes the budget.
func (s *schedule) liftBudget() {
	if !slices.ContainsFunc(s.config.Quotas, hasBudget) {
		return
	}
	q, checked := s.ledger.checkedBudget()
	// Every replica's clock has passed this time, and none has anything left to do.
	passed := epoch.Add(s.now + s.budgeting.clockBase - 2*budgetSkew)
	for _, h := range s.budgeting.holds {
		for _, kind := range []lease.EventKind{lease.EventBudgetNearlySpent, lease.EventBudgetSpent} {
			name := crossingName(kind, q, h.tenant, passed)
			if checked && s.ledger.reaches(kind, q, h.tenant, passed) && !s.budgeting.announced[name] {
				s.failf("%s was never announced", name)
			}
		}
	}
	next := s.config
	next.Quotas = slices.DeleteFunc(slices.Clone(next.Quotas), hasBudget)
	s.configure(next)
	s.awaitQuiet()
}
