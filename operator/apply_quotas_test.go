package operator

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestAQuotaThatNoLeaseCanMatchIsWarnedOf(t *testing.T) {
	pools := []config.Pool{{Name: "vms", Provider: "ec2"}, {Name: "llm", Provider: "hosted", Runtime: "python"}}
	vms := []lease.PoolName{"vms"}
	assert.Empty(t, quotaWarnings(config.Config{Pools: pools, Quotas: []config.Quota{
		{Provider: "ec2"}, {Runtime: "node"}, {Provider: "ec2", Runtime: "node", Pools: vms}, {Tenant: "acme"},
	}}))
	for _, q := range []config.Quota{{Provider: "gcp"}, {Provider: "hosted", Pools: vms}, {Provider: "hosted", Runtime: "node"}} {
		warnings := quotaWarnings(config.Config{Pools: pools, Quotas: []config.Quota{q}})
		if assert.Len(t, warnings, 1) {
			assert.Contains(t, warnings[0], q.Selector().String()+" can match no lease")
		}
	}
}

func TestATenantThatLosesTheDefaultLimitsIsWarnedOf(t *testing.T) {
	budget := config.Budget{UnitHours: 5000, Per: lease.PerMonth}
	before := config.Config{Quotas: []config.Quota{{Tenant: "*", Active: new(4), Queued: new(10)}, {Tenant: "acme", Budget: budget}}}
	adding := func(q config.Quota) []string {
		return configWarnings(Applied{Previous: before, Config: config.Config{Quotas: append(slices.Clone(before.Quotas), q)}})
	}
	warnings := adding(config.Quota{Tenant: "bolt", Budget: budget})
	if assert.Len(t, warnings, 1) {
		assert.Regexp(t, `quota for tenant bolt inherits nothing .* no limit on active, queued;`, warnings[0])
	}
	for _, harmless := range []config.Quota{
		{Tenant: "bolt", Active: new(9), Queued: new(9), Budget: budget},
		{Tenant: "bolt", Workspace: "web", Budget: budget},
		{Tenant: "bolt", Pools: []lease.PoolName{"ci"}, Budget: budget},
		{Budget: budget},
	} {
		assert.Empty(t, adding(harmless), harmless.Selector())
	}
}
