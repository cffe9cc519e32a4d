package faults

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// The pools that need format 2.
const (
	// The holders of stopPool are evicted and revoked.
	stopPool       lease.PoolName = "stop"
	quarantinePool lease.PoolName = "quarantine"
	// Only its rate holds ratedPool back.
	ratedPool lease.PoolName = "rated"
	// Each tenant has a budget in budgetedPool.
	budgetedPool lease.PoolName = "budgeted"
	devicesPool  lease.PoolName = "devices"
	runnersPool  lease.PoolName = "runners"

	grace  = 300 * time.Millisecond
	budget = 900 * time.Millisecond
)

var format2Pools = []lease.PoolName{stopPool, quarantinePool, ratedPool, budgetedPool, devicesPool, runnersPool}

var format2Quotas = []config.Quota{
	{Pools: []lease.PoolName{proofPool, releasePool}, Active: new(6)},
	{Class: lease.ClassMaintenance, Active: new(2)},
	{Key: config.Any, Active: new(2)},
	{Pools: []lease.PoolName{releasePool}, Rate: config.Rate{Units: 20, Per: lease.Duration(time.Second)}},
	{Pools: []lease.PoolName{ratedPool}, Rate: config.Rate{Units: 2, Per: lease.Duration(2 * time.Second)}},
	{Tenant: config.Any, Pools: []lease.PoolName{budgetedPool}, Budget: config.Budget{UnitHours: budget.Hours(), Per: lease.PerDay}},
	{Tenant: "owner", Guaranteed: 1},
}

func (s *suite) makeFormat2Pools(keys integration.Keys) []config.Pool {
	quarantine := keys.Pool(quarantinePool, 2)
	quarantine.OnFailure = config.QuarantineOnFailure
	pools := []config.Pool{
		{Name: stopPool, Slots: 2, Reopen: lease.ReopenRelease, Preemption: config.Preemption{Victims: config.AnyVictims, Grace: new(lease.Duration(grace))}},
		{Name: ratedPool, Slots: 10, Reopen: lease.ReopenRelease},
		{Name: budgetedPool, Slots: 2, Reopen: lease.ReopenRelease},
		quarantine, s.makeDevices(), s.ci.pool(s.site, keys),
	}
	for i := range pools {
		pools[i].TTL = lease.Duration(ttl)
	}
	return pools
}

// useFormat2 adds to the config all that needs that format, and then lets the users at it.
func (s *suite) useFormat2() {
	s.reconfigure(judge.Op{Kind: judge.Configure}, func(cfg *config.Config) {
		cfg.Pools, cfg.Quotas = slices.Concat(cfg.Pools, s.laterPools), slices.Concat(cfg.Quotas, format2Quotas)
		cfg.ClassOrder, cfg.Runners = []lease.Class{lease.ClassInteractive}, s.ci.sets(s.site)
	})
	s.hasFormat2.Store(true)
}

// startFormat2Users starts users who do nothing before the store has that format.
func (s *suite) startFormat2Users(c *goroutines) {
	for _, kind := range []struct {
		users int
		pause time.Duration
		step  func(*user, context.Context)
	}{
		{2, 50 * time.Millisecond, (*user).borrow},
		{1, 400 * time.Millisecond, (*user).outrank},
		{1, 500 * time.Millisecond, (*user).revoke},
		{2, 300 * time.Millisecond, (*user).failAndRetire},
		{2, 100 * time.Millisecond, (*user).useRate},
		{1, 2 * time.Second, (*user).spendBudget},
		{2, 100 * time.Millisecond, (*user).useDevice},
		{2, 300 * time.Millisecond, (*user).claimJointly},
		{1, 400 * time.Millisecond, (*user).tendDevices},
		{1, time.Second, (*user).drainWorker},
		{1, 700 * time.Millisecond, (*user).pushJob},
	} {
		for range kind.users {
			s.repeat(c, kind.pause, func(u *user, ctx context.Context) {
				if u.hasFormat2.Load() {
					kind.step(u, ctx)
				}
			})
		}
	}
}

// hold gets a lease of a release pool, works with it, and gives it back. An ending that fails is left to expiry.
func (u *user) hold(ctx context.Context, request lease.Request, work func(*lease.Held)) {
	held, err := lease.Acquire(ctx, u.desk, request)
	if err != nil {
		sleep.For(ctx, 100*time.Millisecond)
		return
	}
	work(held)
	_ = held.Release(ctx)
}

// borrow holds a slot until it is told to stop. Then it gives the slot back, or is as deaf as a client of the first release.
func (u *user) borrow(ctx context.Context) {
	request := lease.Request{Pool: stopPool, Tenant: "borrower", Job: u.job(stopPool)}
	if u.rand.IntN(3) == 0 {
		u.renewUntilRefused(ctx, request)
		return
	}
	u.hold(ctx, request, func(held *lease.Held) {
		select {
		case <-held.Stopping():
		case <-ctx.Done():
		case <-time.After(ttl):
		}
	})
}

// renewUntilRefused heeds no notice, and leaves its lease to expire.
func (u *user) renewUntilRefused(ctx context.Context, request lease.Request) {
	secret := lease.NewSecret()
	info, err := retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Ask(ctx, request, secret, 0) })
	for id := info.ID; err == nil && sleep.For(ctx, grace/2); {
		_, err = retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Renew(ctx, id, secret, 0) })
	}
}

// outrank evicts a borrower, for a higher priority or for another tenant's guarantee.
func (u *user) outrank(ctx context.Context) {
	request := lease.Request{Pool: stopPool, Tenant: "borrower", Priority: 1, Job: "urgent-" + u.newJob(stopPool)}
	if u.rand.IntN(2) == 0 {
		request.Tenant, request.Priority = "owner", 0
	}
	u.hold(ctx, request, func(held *lease.Held) { sleep.For(held.Context(), 50*time.Millisecond) })
}

// revoke stops a lease of somebody else's, which may be one of a joint claim.
func (u *user) revoke(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	page, _ := u.desk.Leases(ctx, lease.Filter{Pool: pick(u.rand, stopPool, stopPool, devicesPool, placedPool)}) // The next round asks again.
	if len(page.Leases) > 0 {
		u.desk.revoke(ctx, pick(u.rand, page.Leases...).ID, pick(u.rand, 0, grace))
	}
}

// failAndRetire cannot account for its worker, and finds the evidence later. That can be after its ttl, which must not reopen the slot.
func (u *user) failAndRetire(ctx context.Context) {
	request, secret := lease.Request{Pool: quarantinePool, Tenant: "failing", Job: u.job(quarantinePool), Queue: new(false)}, lease.NewSecret()
	info, err := retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Ask(ctx, request, secret, 0) })
	if err != nil {
		return
	}
	_, _ = retryStep(ctx, func(ctx context.Context) (lease.Info, error) {
		return u.desk.Fail(ctx, info.ID, secret, freeze.WorkerUnproven, "it is out of sight")
	})
	sleep.For(ctx, pick(u.rand, 0, grace, grace, ttl+grace))
	// A quarantined lease never lapses, so nobody else would end it.
	evidence := u.evidenceSigner.evidence(info)
	_ = retry(u.t.Context(), callTimeout, func(ctx context.Context) error {
		if _, err := u.desk.Retire(ctx, info.ID, secret, evidence); err != nil && refusal(judge.End, err) == judge.Unknown {
			return err
		}
		return nil
	})
}

func (u *user) useRate(ctx context.Context) {
	u.hold(ctx, lease.Request{Pool: ratedPool, Tenant: "rated", Job: u.job(ratedPool)}, func(*lease.Held) {})
}

// spendBudget is a new tenant who asks each replica in turn, for more jobs than its budget covers.
func (u *user) spendBudget(ctx context.Context) {
	request := lease.Request{Pool: budgetedPool, Tenant: lease.Tenant("tenant-of-" + u.newJob(budgetedPool)), Queue: new(false)}
	for n := range 6 {
		request.Job = u.newJob(budgetedPool)
		d := newDesk(u.servers, n/2, u.calls.record)
		held, err := lease.Acquire(ctx, d, request)
		if err == nil {
			sleep.For(held.Context(), budget/2)
			_ = held.Release(ctx) // An ending that fails is left to expiry.
		}
		_ = d.Close()
	}
}

// claimJointly takes a device, a place on a worker and a slot from which it can be evicted, in any order.
func (u *user) claimJointly(ctx context.Context) {
	pools := []lease.PoolName{devicesPool, placedPool, stopPool}
	u.rand.Shuffle(len(pools), func(i, j int) { pools[i], pools[j] = pools[j], pools[i] })
	request := lease.Request{Pool: pools[0], Tenant: "joint", Job: "joint-" + u.newJob(devicesPool)}
	for _, pool := range pools[1 : 2+u.rand.IntN(2)] {
		request.With = append(request.With, lease.Member{Pool: pool})
	}
	u.hold(ctx, request, func(held *lease.Held) {
		info := held.Info()
		for _, part := range append([]lease.Info{info}, info.With...) {
			if part.Resource != nil {
				u.visit(held.Context(), part)
			}
		}
	})
}
