// Package keys lays out the ledger in etcd.
//
// The installation as a whole is addressed like a pool with no name, [All]: it has a freeze key, a permit,
// a head and events of its own.
//
// A caller cannot name a key outside its own prefix. The names of pools, tenants and workspaces cannot
// hold a slash. A key has at most one part that is free text, such as a job or a run, and a fixed number of
// parts on either side of it.
package keys

import (
	"fmt"
	"strconv"

	"github.com/leasehold-dev/leasehold/lease"
)

// Key is a key in etcd.
type Key string

// Range is the keys from From up to, and not including, To.
type Range struct{ From, To Key }

// All stands for the installation wherever a pool's name is asked for.
const All lease.PoolName = ""

// The prefixes and fixed keys.
const (
	Root          Key = "/leasehold/v1/"
	Config        Key = Root + "config/"
	ConfigVersion Key = Config + "version"
	ConfigParts   Key = Config + "parts/"
	Permits       Key = Root + "permits/"
	Heads         Key = Root + "heads/"
	Pools         Key = Root + "pools/"
	Reviews       Key = Root + "reviews/"
	GlobalEvents  Key = Root + "events/"
	// Turn is where a replica whose commits keep losing to others' asks them to pause. No safety rule depends on it.
	Turn Key = GlobalEvents + "turn"
)

// Under returns the range of keys that start with prefix, which ends in a slash. "0" is the byte after "/".
func Under(prefix Key) Range { return Range{prefix, prefix[:len(prefix)-1] + "0"} }

// Pool returns the prefix of a pool's keys.
func Pool(pool lease.PoolName) Key {
	if pool == All {
		return Root
	}
	return Pools + Key(pool) + "/"
}

// Head returns the key that every commit in a pool writes and compares.
func Head(pool lease.PoolName) Key {
	if pool == All {
		return GlobalEvents + "head"
	}
	return Heads + Key(pool)
}

// Freeze returns a pool's freeze key.
func Freeze(pool lease.PoolName) Key { return Pool(pool) + "freeze" }

// Permit returns the key of a pool's permit. The pool is open only while that and its freeze key have the
// same mod revision, and only an operator may write it.
func Permit(pool lease.PoolName) Key {
	if pool == All {
		return Permits + "all"
	}
	return Permits + "pools/" + Key(pool)
}

// Slot returns the key of a slot.
func Slot(pool lease.PoolName, n int) Key {
	return Pools + Key(pool) + "/slots/" + Key(strconv.Itoa(n))
}

// Slots returns the range of a pool's slots.
func Slots(pool lease.PoolName) Range { return Under(Pool(pool) + "slots/") }

// Lease returns the key of a live lease that is not stored in its slot.
func Lease(pool lease.PoolName, id lease.ID) Key { return Pools + Key(pool) + "/leases/" + Key(id) }

// Ended returns the key of an ended lease of format 1.
func Ended(pool lease.PoolName, id lease.ID) Key { return Pools + Key(pool) + "/ended/" + Key(id) }

// Worker returns the key of a registered worker.
func Worker(pool lease.PoolName, id lease.WorkerID) Key {
	return Pools + Key(pool) + "/workers/" + Key(id)
}

// Run returns the key of what is known of a run.
func Run(pool lease.PoolName, run lease.RunID) Key { return Pools + Key(pool) + "/runs/" + Key(run) }

// Lookout returns the key that is held by the replica which looks at a pool's workers at one location. It is no part
// of the ledger: no replica mirrors it, and no safety rule depends on it.
func Lookout(pool lease.PoolName, location string) Key {
	return Pools + Key(pool) + "/elected/lookout/" + Key(location)
}

// Listeners returns the prefix of a pool's [Listener] keys.
func Listeners(pool lease.PoolName) Key { return Pools + Key(pool) + "/elected/listener/" }

// Listener returns the key that is held by the replica which listens to a runner set's CI system. No replica mirrors it.
func Listener(pool lease.PoolName, set string) Key { return Listeners(pool) + Key(set) }

// RunnerSets returns the prefix of the keys in which the listeners of a pool's runner sets keep their state.
func RunnerSets(pool lease.PoolName) Key { return Pools + Key(pool) + "/runners/sets/" }

// Roster returns the prefix of the keys that name the runners of a set which may be registered.
func Roster(pool lease.PoolName, set string) Key {
	return Pools + Key(pool) + "/runners/roster/" + Key(set) + "/"
}

// Plans returns the names that a lease uses up, each of which gets one slot at most. One is its job attempt's, and
// is that of the default plan. A lease with another plan has a second.
func Plans(plan, job string, attempt int) []string {
	byDefault := lease.DefaultPlan(job, attempt)
	if plan == "" || plan == byDefault {
		return []string{byDefault}
	}
	return []string{byDefault, plan}
}

// Replays returns the keys of a lease's replay records in format 1, one for each of its [Plans].
func Replays(pool lease.PoolName, scope lease.Scope, plan, job string, attempt int) (replays []Key) {
	for _, name := range Plans(plan, job, attempt) {
		replays = append(replays, Pools+Key(pool)+"/replay/"+Key(scope.Tenant)+"/"+Key(scope.Workspace)+"/"+Key(name))
	}
	return replays
}

// Attempts is [Replays] for format 2. The name comes before the scope, so that a job can be found by its name alone.
func Attempts(pool lease.PoolName, scope lease.Scope, plan, job string, attempt int) (attempts []Key) {
	for _, name := range Plans(plan, job, attempt) {
		attempts = append(attempts, Pools+Key(pool)+"/attempts/"+Key(name)+"/"+Key(scope.Tenant)+"/"+Key(scope.Workspace))
	}
	return attempts
}

// Attempt returns the first of a lease's [Attempts], which holds the lease once it has ended.
func Attempt(pool lease.PoolName, scope lease.Scope, job string, attempt int) Key {
	return Attempts(pool, scope, "", job, attempt)[0]
}

// Carried returns the key that keeps one event of a lease whose earlier history has been swept.
func Carried(pool lease.PoolName, id lease.ID) Key { return Pools + Key(pool) + "/carried/" + Key(id) }

// AllCarried returns the range of a pool's [Carried] keys.
func AllCarried(pool lease.PoolName) Range { return Under(Pool(pool) + "carried/") }

// Events returns the key of the events of a pool's nth commit that had any.
func Events(pool lease.PoolName, n int64) Key {
	return Pool(pool) + Key(fmt.Sprintf("events/%016d", n))
}

// AllEvents returns the range of a pool's events. ":" is the byte after "9", so [Turn] and the installation's head lie outside it.
func AllEvents(pool lease.PoolName) Range { return Range{Events(pool, 0), Pool(pool) + "events/:"} }

// ConfigPart returns the key of one part of a staged config.
func ConfigPart(id lease.Digest, n int) Key { return ConfigParts + Key(fmt.Sprintf("%s/%03d", id, n)) }

// Live returns the ranges of a pool's keys that replicas mirror: one for the freeze key and the leases, and one for
// slots and workers. The names are chosen so that all of the pool's history sorts outside both.
func Live(pool lease.PoolName) []Range {
	prefix := Pool(pool)
	return []Range{{prefix + "freeze", prefix + "leases0"}, {prefix + "slots/", prefix + "workers0"}}
}

// Shared returns the ranges of the mirrored keys that lie outside the pools: the config; the installation's head
// and freeze key with the pools' heads, which sort next to each other; and the permits.
func Shared() []Range {
	return []Range{Under(Config), {Head(All), Heads[:len(Heads)-1] + "0"}, Under(Permits)}
}
