package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

const (
	exactPoolA  lease.PoolName = "exact-a"
	exactPoolB  lease.PoolName = "exact-b"
	releasePool lease.PoolName = "release"
	proofPool   lease.PoolName = "proof"
	sagaPool    lease.PoolName = "saga"
	// crowdPool grows with the number of its users, who fill the batches.
	crowdPool lease.PoolName = "crowd"
	// The holders of these two are processes.
	fencedPool  lease.PoolName = "fenced"
	workersPool lease.PoolName = "workers"
	// probePool always has room and is never frozen, so it shows whether a replica grants.
	probePool lease.PoolName = "probe"
	// timedPool has one slot, whose holder and waiter fall silent while an endpoint is bad.
	timedPool lease.PoolName = "timed"
	// placedPool puts its leases on registered workers.
	placedPool lease.PoolName = "placed"

	exactTenant lease.Tenant = "exact"
	exactQuota               = 4
	ttl                      = 2 * time.Second
	// retention is shorter than some faults, and passes many times in a run.
	retention = 5 * time.Second
)

// operated are the pools that are resized and frozen.
var operated = []lease.PoolName{exactPoolA, exactPoolB, releasePool, proofPool, sagaPool}

const jobScript = `for n in 1 2 3; do echo "$LEASEHOLD_POOL $LEASEHOLD_LEASE $LEASEHOLD_SLOT $LEASEHOLD_GENERATION 0 $$" >>"$1"; sleep 0.1; done`

// launchingPool returns a pool whose workers the replicas launch as processes.
func launchingPool(s site, keys integration.Keys, name lease.PoolName, slots int, command ...string) config.Pool {
	pool := keys.Pool(name, slots)
	pool.WitnessKeys, pool.Signer.KeyFile = nil, s.path(receiptKey)
	pool.Provisioners = []config.Provisioner{{Type: config.Process, Dir: s.path(launchedDir), Command: command}}
	// The call timeout is shorter than a pause, so that launches are taken over from replicas that come back.
	pool.Launch = config.Launch{
		Poll: lease.Duration(200 * time.Millisecond), Backoff: lease.Duration(200 * time.Millisecond),
		CallTimeout: lease.Duration(time.Second), OrphanScan: lease.Duration(time.Second),
	}
	return pool
}

// firstConfig has only what a store of format 1 can hold.
func firstConfig(s site, keys integration.Keys) config.Config {
	saga := launchingPool(s, keys, sagaPool, 3, "sh", "-c", jobScript, "job", s.path(workFile))
	pools := []config.Pool{
		keys.Pool(exactPoolA, 3), keys.Pool(exactPoolB, 3), keys.Pool(proofPool, 3), keys.Pool(workersPool, 1), keys.Pool(timedPool, 1), saga,
		{Name: releasePool, Slots: 4, Reopen: lease.ReopenRelease},
		{Name: crowdPool, Slots: 1 + *crowd/3, Reopen: lease.ReopenRelease},
		{Name: fencedPool, Slots: 1, Reopen: lease.ReopenRelease},
		{Name: probePool, Slots: 100, Reopen: lease.ReopenRelease},
		{Name: placedPool, Slots: 10, Reopen: lease.ReopenRelease, Placement: config.PlaceWorkers, Workers: config.Workers{HeartbeatTimeout: lease.Duration(ttl)}},
	}
	for i := range pools {
		pools[i].TTL = lease.Duration(ttl)
	}
	return config.Config{Pools: pools, Retention: lease.Duration(retention), Quotas: []config.Quota{
		{Tenant: config.Any, Active: new(4), Queued: new(4)},
		{Tenant: "acme", Active: new(5), Weight: 2},
		{Tenant: "acme", Workspace: "web", Active: new(2), WhenFull: config.Reject},
		{Provider: "hosted", Active: new(3)},
		{Tenant: exactTenant, Active: new(exactQuota)},
		{Tenant: "probe"},
		{Tenant: "crowd"},
	}}
}

func modelPools(configured []config.Pool) map[string]judge.Pool {
	pools := map[string]judge.Pool{}
	for _, p := range configured {
		pools[string(p.Name)] = judge.Pool{
			Slots: p.Slots, Proof: p.Reopen == lease.ReopenProof, Provisioned: p.Provisioned(), Exact: p.Name == exactPoolA || p.Name == exactPoolB,
			Occasional: p.Name == timedPool || slices.Contains(format2Pools, p.Name),
		}
	}
	budgeted := pools[string(budgetedPool)]
	budgeted.Budget = budget
	pools[string(budgetedPool)] = budgeted
	return pools
}

// operate makes one change, and undoes a freeze.
func (u *user) operate(ctx context.Context) {
	pool := pick(u.rand, operated...)
	if u.rand.IntN(2) == 0 {
		u.resize(pool, 1+u.rand.IntN(5))
	} else {
		u.freeze(ctx, pool)
		sleep.For(ctx, between(u.rand, 0, 400*time.Millisecond))
	}
	u.unfreeze(ctx)
}

func (u *user) resize(pool lease.PoolName, slots int) {
	u.reconfigure(judge.Op{Kind: judge.Resize, Pool: string(pool), Size: slots}, func(cfg *config.Config) {
		cfg.Pools[slices.IndexFunc(cfg.Pools, func(p config.Pool) bool { return p.Name == pool })].Slots = slots
	})
}

// reconfigure changes the config, and returns once that is stored.
func (s *suite) reconfigure(op judge.Op, change func(*config.Config)) {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.config.Pools = slices.Clone(s.config.Pools)
	change(&s.config)
	s.retryCommand(op, func(ctx context.Context) error {
		_, err := s.operator.Apply(ctx, s.config, operator.ApplyOptions{})
		return err
	})
}

func (u *user) freeze(ctx context.Context, pool lease.PoolName) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	op := judge.Op{Kind: judge.Freeze, Answer: judge.Done, Pool: string(pool), Call: now()}
	op.Note = fmt.Sprint("drill ", int64(op.Call))
	if _, err := u.desk.Freeze(ctx, pool, freeze.Operator, op.Note); err != nil {
		op.Answer = refusal(op.Kind, err)
	}
	op.Return = now()
	u.calls.record(op)
}

// unfreeze looks at every pool, because a replica stores a freeze even after its caller has given up.
func (u *user) unfreeze(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	pools, _ := u.desk.Pools(ctx) // The next round asks again.
	for _, pool := range pools {
		if !pool.Frozen {
			continue
		}
		u.retryCommand(judge.Op{Kind: judge.Unfreeze, Pool: string(pool.Name)}, func(ctx context.Context) error {
			_, err := u.operator.Reconcile(ctx, pool.Name, operator.ReconcileOptions{})
			if err == nil {
				_, err = u.operator.Unfreeze(ctx, pool.Name)
			}
			return err
		})
	}
}

// retryCommand repeats an operator's command until it succeeds, and records that as one call.
func (s *suite) retryCommand(op judge.Op, command func(context.Context) error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), waitTimeout)
	defer cancel()
	op.Call, op.Answer = now(), judge.Done
	err := command(ctx)
	for err != nil && sleep.For(ctx, 100*time.Millisecond) {
		err = command(ctx)
	}
	op.Return = now()
	if assert.NoError(s.t, err, "%s of %s", op.Kind, op.Pool) {
		s.calls.record(op)
	}
}
