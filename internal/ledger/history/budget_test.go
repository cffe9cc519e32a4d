package history

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestOnlyItsOwnTenantSeesTheEventOfABudget(t *testing.T) {
	ci, both := []lease.PoolName{"ci"}, []lease.PoolName{"ci", "secret"}
	for _, c := range []struct {
		caller lease.Caller
		whose  lease.Tenant
		// pools is nil if the event is hidden.
		pools []lease.PoolName
	}{
		{lease.Caller{}, "", both},
		{lease.Caller{Tenant: "acme"}, "acme", both},
		{lease.Caller{Tenant: "acme", Pools: ci}, "acme", ci},
		{lease.Caller{Tenant: "acme", Pools: []lease.PoolName{"other"}}, "acme", nil},
		{lease.Caller{Tenant: "acme", Workspace: "web"}, "acme", nil},
		{lease.Caller{Tenant: "acme"}, "bolt", nil},
		{lease.Caller{Tenant: "acme"}, "", nil},
		{lease.Caller{Pools: ci}, "acme", nil},
	} {
		event := lease.Event{Scope: lease.Scope{Tenant: c.whose}, Quota: &lease.Selector{Pools: both}}
		visible := showBudgetEvent(c.caller, &event)
		if assert.Equal(t, c.pools != nil, visible, "%+v", c) && visible {
			assert.Equal(t, c.pools, event.Quota.Pools)
		}
	}
}
