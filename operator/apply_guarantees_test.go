package operator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

func TestApplyWarnsOfGuaranteesThatAddUpToMoreThanThereIs(t *testing.T) {
	t.Parallel()
	cfg := config.Config{Pools: []config.Pool{{Name: "p", Slots: 4, Reopen: lease.ReopenRelease}, {Name: "q", Slots: 4, Reopen: lease.ReopenRelease}}}
	for _, tenant := range []lease.Tenant{"a", "b", "c"} {
		cfg.Identities = append(cfg.Identities, config.Identity{Name: lease.Actor(tenant), CertName: string(tenant), Tenant: tenant, Grants: config.Grants()[:1]})
	}
	op := integration.Start(t, cfg, 0).Operator(t)
	warnings := func(quotas ...config.Quota) string {
		cfg.Quotas = quotas
		applied, err := op.Apply(t.Context(), cfg, operator.ApplyOptions{DryRun: true})
		require.NoError(t, err)
		return strings.Join(applied.Warnings, "\n")
	}
	a, b := config.Quota{Tenant: "a", Guaranteed: 4}, config.Quota{Tenant: "b", Guaranteed: 4}
	assert.Empty(t, warnings(a, b, config.Quota{Active: new(8)}, config.Quota{Provider: "llm", Active: new(1)}))
	assert.Contains(t, warnings(a, b, config.Quota{Active: new(7)}), "add up to 8 units and the platform's quota is 7")
	assert.Contains(t, warnings(a, config.Quota{Tenant: config.Any, Guaranteed: 3}), "add up to 10 units and the pools have 8 slots")

	cfg.Pools[1] = config.Pool{Name: "lab", Reopen: lease.ReopenRelease, Resources: []lease.Resource{{Name: "pixel"}, {Name: "iphone"}}}
	cfg.Pools[0].Slots = 6
	assert.Empty(t, warnings(a, b), "a resource is a slot too")
}
