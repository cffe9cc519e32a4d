package operator

import (
	"fmt"
	"reflect"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// guaranteeWarnings says so if a config guarantees its tenants more than there is.
func guaranteeWarnings(cfg config.Config) []string {
	const consequence = "so not every tenant can have its guarantee at once"
	total, slots := totalGuaranteed(cfg), 0
	for _, q := range cfg.Quotas {
		if reflect.ValueOf(q.Selector()).IsZero() && q.Active != nil && total > *q.Active {
			return []string{fmt.Sprintf("the guarantees add up to %d units and the platform's quota is %d, %s", total, *q.Active, consequence)}
		}
	}
	for _, pool := range cfg.Pools {
		slots += pool.Size()
	}
	if total > slots {
		return []string{fmt.Sprintf("the guarantees add up to %d units and the pools have %d slots, %s in leases of one unit", total, slots, consequence)}
	}
	return nil
}

// totalGuaranteed adds up the guarantees. The one for the tenant "*" applies to any number of tenants. It is counted for each
// that an identity or a runner set names and that has no quota of its own, and at least once.
func totalGuaranteed(cfg config.Config) (total int) {
	others := map[lease.Tenant]bool{}
	for _, identity := range cfg.Identities {
		others[identity.Tenant] = true
	}
	for _, set := range cfg.Runners {
		others[set.Tenant] = true
	}
	delete(others, "")
	ofEachOther := 0
	for _, q := range cfg.Quotas {
		switch {
		case !reflect.DeepEqual(q.Selector(), lease.Selector{Tenant: q.Tenant}):
		case q.Tenant == config.Any:
			ofEachOther = q.Guaranteed
		default:
			total += q.Guaranteed
			delete(others, q.Tenant)
		}
	}
	return total + ofEachOther*max(len(others), 1)
}
