package history

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// showBudgetEvent reports whether a caller may see an event about a budget, and takes out of it the pools that the caller may
// not use. The event belongs to no pool, so the rule is that of the list of quotas: a caller that is confined to some pools
// sees it only if it is confined to a tenant too, and the budget covers one of those pools.
func showBudgetEvent(caller lease.Caller, event *lease.Event) bool {
	namesPools := len(event.Quota.Pools) > 0
	event.Quota = schedule.VisibleSelector(event.Quota, caller)
	if len(caller.Pools) > 0 && !caller.Scoped() {
		return false
	}
	inScope := lease.Caller{Tenant: caller.Tenant, Workspace: caller.Workspace}.Reaches("", event.Scope)
	return inScope && (!namesPools || len(event.Quota.Pools) > 0)
}
