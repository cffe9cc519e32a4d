package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestAResourceThatSeemsRenamedOrMovedIsWarnedOf(t *testing.T) {
	phone := func(name lease.ResourceName, serial string) lease.Resource {
		return lease.Resource{Name: name, Data: lease.ResourceData{"serial": serial}}
	}
	pool := func(name lease.PoolName, resources ...lease.Resource) config.Pool {
		return config.Pool{Name: name, Resources: resources}
	}
	before := config.Config{Pools: []config.Pool{pool("lab", phone("pixel", "R58"), lease.Resource{Name: "bare"})}}
	changingTo := func(pools ...config.Pool) []string {
		return configWarnings(Applied{Previous: before, Config: config.Config{Pools: pools}})
	}
	for says, pools := range map[string][]config.Pool{
		"resource pixel-1 of pool lab has the data of pixel,": {pool("lab", phone("pixel-1", "R58"))},
		"resource pixel of pool shelf has the data of pixel,": {pool("lab"), pool("shelf", phone("pixel", "R58"))},
	} {
		warnings := changingTo(pools...)
		if assert.Len(t, warnings, 1) {
			assert.Contains(t, warnings[0], says)
		}
	}
	assert.Empty(t, changingTo(pool("lab", phone("pixel-1", "R59"))), "another phone")
	assert.Empty(t, changingTo(pool("lab", phone("pixel", "R58"), phone("twin", "R58"))), "nothing with that data is removed")
	assert.Empty(t, changingTo(pool("lab", phone("pixel", "R58"), lease.Resource{Name: "plain"})), "without data there is nothing to go by")
}
