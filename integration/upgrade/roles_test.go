package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestTheFirstReleasesRolesAreEnough(t *testing.T) {
	current, released := users(t)
	endpoint := testbin.StartEtcdProcess(t, "--bcrypt-cost=4").Endpoint
	current.Env["ETCDCTL_ENDPOINTS"], released.Env["ETCDCTL_ENDPOINTS"] = endpoint, endpoint
	current.AddEtcdctl()
	apply(released, onePool)
	released.Run("roles")
	current.EnableEtcdAuth("leasehold-runtime", "leasehold-operator")
	runtime := current.AsEtcdUser("leasehold-runtime")
	current.Env["LEASEHOLD_SERVER"] = runtime.Join(endpoint).URL
	operator := current.AsEtcdUser("leasehold-operator")
	before := acquire(t, current, "before")

	assertRefused(t, runtime.Try("upgrade"), 77, "operator role")
	assertRefused(t, runtime.Try("upgrade", "--dry-run"), 77, "operator role")
	operator.Run("upgrade", "--dry-run")
	assert.Equal(t, 1, formatOf(t, current))
	operator.Run("upgrade")

	// Between them, these write every kind of key that format 2 has: a slot, a waiter, a waiter that has ended, an
	// attempt, a plan, a carried event and usage.
	after := acquire(t, current, "after", "--plan=a-plan")
	assert.Equal(t, 75, current.Try("run", "--pool=ci", "--timeout=1s", "true").Code)
	step(t, current, "release", before)
	apply(operator, onePool+"retention: 1s\n")
	storedKeys := func() string {
		return operator.Shell("etcdctl get --command-timeout=1m --prefix --keys-only /leasehold/v1/pools/ci/")
	}
	clitest.Until(t, "the holder's event is carried over", func() bool { return strings.Contains(storedKeys(), "/carried/"+string(after.ID)) })
	step(t, current, "release", after)
	isUsage := func(key string) bool { return strings.Contains(key, "/metered/") }
	clitest.Until(t, "only the freeze key, the slots and usage are left", func() bool {
		return len(slices.DeleteFunc(strings.Fields(storedKeys()), isUsage)) == 3
	})
	assert.Contains(t, storedKeys(), "/metered/hours/")
	assert.False(t, jsonOf[lease.Snapshot](t, current, "status").Pools[0].Frozen)
}
