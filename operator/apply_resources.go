package operator

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// resourceID is all that the ledger knows a resource by.
type resourceID struct {
	pool lease.PoolName
	name lease.ResourceName
}

// describedResource is a resource with its data as text, which is the same for the same data.
type describedResource struct {
	resourceID
	data string
}

// renameWarnings names each new resource that has the data of a removed one, and so is probably the same thing.
func renameWarnings(applied Applied) (warnings []string) {
	removed := map[string]resourceID{}
	for _, r := range resourcesOnlyIn(applied.Previous, applied.Config) {
		removed[r.data] = r.resourceID
	}
	for _, r := range resourcesOnlyIn(applied.Config, applied.Previous) {
		old, found := removed[r.data]
		if found {
			warnings = append(warnings, fmt.Sprintf("the new resource %s of pool %s has the data of %s, which is removed from pool %s. "+
				"A new name is free at once, even if the old one is held or not clean. If so, disable the new one, "+
				"and enable it when the old one is done", r.name, r.pool, old.name, old.pool))
		}
	}
	return warnings
}

// resourcesOnlyIn returns the resources with data that one config has, and the other does not.
func resourcesOnlyIn(cfg, other config.Config) (only []describedResource) {
	inOther := map[resourceID]bool{}
	for _, pool := range other.Pools {
		for _, r := range pool.Resources {
			inOther[resourceID{pool.Name, r.Name}] = true
		}
	}
	for _, pool := range cfg.Pools {
		for _, r := range pool.Resources {
			id := resourceID{pool.Name, r.Name}
			if len(r.Data) > 0 && !inOther[id] {
				only = append(only, describedResource{id, fmt.Sprintf("%q", r.Data)})
			}
		}
	}
	return only
}
