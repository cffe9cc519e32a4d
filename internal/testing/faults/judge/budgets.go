package judge

import (
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// checkBudgets checks that no tenant got a lease once those that had ended had spent its budget. It leaves out what running
// leases had spent, because replicas' clocks disagree on that.
func (t *trial) checkBudgets() {
	type account struct{ pool, tenant string }
	granted := map[account][]audit.LeaseFacts{}
	for _, facts := range t.ledger.AllLeaseFacts() {
		if facts.HeldAt != 0 && t.Setup.Pools[facts.Pool].Budget > 0 {
			of := account{facts.Pool, facts.Tenant}
			granted[of] = append(granted[of], facts)
		}
	}
	for of, leases := range granted {
		for _, next := range leases {
			spent := spentBefore(next, leases)
			t.check(spent < t.Setup.Pools[of.pool].Budget, Spent, "%+v got job %s when it had spent %s", of, next.Job, spent)
		}
	}
}

// spentBefore adds up the leases that had ended before a grant, and lie within its day.
func spentBefore(grant audit.LeaseFacts, leases []audit.LeaseFacts) (spent time.Duration) {
	const day = 24 * time.Hour
	today := grant.HeldFrom.Truncate(day)
	for _, l := range leases {
		hadEnded := l.EndedAt != 0 && l.EndedAt < grant.HeldAt
		if hadEnded && l.HeldFrom.Truncate(day).Equal(today) && l.HeldUntil.Truncate(day).Equal(today) {
			spent += max(0, l.HeldUntil.Sub(l.HeldFrom))
		}
	}
	return spent
}
