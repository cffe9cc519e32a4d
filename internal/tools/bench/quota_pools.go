package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// quotaPools compares an ask among 1,000 pools with one among 100. Each pool has a waiter, and they all
// wait for the platform's quota.
func (b *bench) quotaPools(ctx context.Context) error {
	if !b.wants("quota-pools") {
		return nil
	}
	small, err := b.fillPoolsUnderQuota(ctx, max(lease.MaxPools/10/b.shrink, 1))
	if err != nil {
		return err
	}
	large, err := b.fillPoolsUnderQuota(ctx, 10*len(small.pools))
	if err != nil {
		return err
	}
	ratios, err := b.timeRatios("an ask", small.ask, large.ask)
	if err != nil {
		return err
	}
	b.report.add("quota-pools", "an ask at a full platform quota among 1,000 pools with waiters, against 100", atMost(2), ratios...)
	return nil
}

// waitingPools is an installation in which every pool has a free slot and a waiter.
type waitingPools struct {
	pools  []config.Pool
	mirror *mirror.Mirror
}

func (w *waitingPools) request(i int) lease.Request {
	return lease.Request{Pool: w.pools[i%len(w.pools)].Name, Tenant: tenant, Job: nextJob(), TTL: lease.Duration(lease.MaxTTL)}
}

func (b *bench) fillPoolsUnderQuota(ctx context.Context, pools int) (w *waitingPools, err error) {
	w = &waitingPools{mirror: mirror.New(time.Now)}
	for i := range pools {
		w.pools = append(w.pools, config.Pool{Name: lease.PoolName(fmt.Sprint("pool-", i)), Slots: 2, Reopen: lease.ReopenRelease})
	}
	cfg := config.Config{Pools: w.pools, Quotas: []config.Quota{{Active: new(1)}}}
	if err := errors.Join(b.etcd.wipe(ctx), apply(ctx, b.etcd, cfg)); err != nil {
		return nil, err
	}
	var undo stack
	defer func() { err = errors.Join(err, undo.unwind()) }()
	replica, err := openReplica(ctx, b.etcd, &undo)
	if err != nil {
		return nil, err
	}
	ask := func(i int) error {
		_, err := replica.Ask(ctx, w.request(i), lease.NewSecret(), 0)
		return err
	}
	// The first ask fills the quota.
	return w, errors.Join(ask(0), spread(pools, ask), w.mirror.Load(ctx, store.NewEtcd(b.etcd.admin)))
}

// ask returns the mean time to decide a commit that queues one more request.
func (w *waitingPools) ask() (time.Duration, error) {
	const n = 5000
	secret := lease.NewSecret().Digest()
	start := time.Now()
	for i := range n {
		request := w.request(i)
		ask := &state.Ask{ID: lease.NewID(request.Pool), Request: request, Secret: secret}
		proposal := w.mirror.Decide(func(s *state.State, _ bool) *state.Proposal {
			return s.Decide(state.Input{Commands: []state.Command{ask}, Now: time.Now(), Commit: "bench", Writable: func(lease.PoolName) bool { return true }})
		})
		answer := proposal.Answers[0]
		if answer.Err != nil || answer.Result.Lease.State != lease.StateQueued {
			return 0, errors.Join(errors.New("an ask at a full quota was not queued"), answer.Err)
		}
	}
	return time.Since(start) / n, nil
}
