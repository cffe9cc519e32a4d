package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// crowd is a large installation: each tenant has a worker, 10 holders and 100 waiters.
type crowd struct {
	tenants int
	secret  lease.Secret
	holders []lease.ID
	mirror  *mirror.Mirror
}

func (c *crowd) request(i int) lease.Request {
	return lease.Request{Pool: pool, Tenant: lease.Tenant(fmt.Sprint("tenant-", i%c.tenants)), Job: nextJob(), TTL: lease.Duration(lease.MaxTTL)}
}

// withPreemption gives a crowd's pool preemption, and has every tenant above its guarantee. Nobody has anybody to evict.
func withPreemption(cfg *config.Config) {
	cfg.Pools[0].Preemption = config.Preemption{Victims: config.AnyVictims}
	for i := range cfg.Quotas {
		if cfg.Quotas[i].Tenant == config.Any {
			cfg.Quotas[i].Guaranteed = 5
		}
	}
}

func (b *bench) gather(ctx context.Context, tenants int, changes ...func(*config.Config)) (c *crowd, err error) {
	fmt.Fprintf(b.progress, "queueing %d waiters\n", 100*tenants)
	c = &crowd{tenants: tenants, secret: lease.NewSecret(), holders: make([]lease.ID, 10*tenants), mirror: mirror.New(time.Now)}
	cfg := load{slots: len(c.holders)}.config()
	cfg.Pools[0].Placement, cfg.Pools[0].Workers.HeartbeatTimeout = config.PlaceWorkers, lease.Duration(time.Hour)
	for _, change := range changes {
		change(&cfg)
	}
	if err := errors.Join(b.etcd.wipe(ctx), apply(ctx, b.etcd, cfg)); err != nil {
		return nil, err
	}
	var undo stack
	defer func() { err = errors.Join(err, undo.unwind()) }()
	replica, err := openReplica(ctx, b.etcd, &undo)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(
		spread(tenants, func(i int) error {
			_, err := replica.RegisterWorker(ctx, pool, lease.WorkerID(fmt.Sprint("worker-", i)), lease.Worker{Capacity: 10})
			return err
		}),
		spread(len(c.holders), func(i int) error {
			info, err := replica.Ask(ctx, c.request(i), c.secret, 0)
			c.holders[i] = info.ID
			return err
		}),
		spread(100*tenants, func(i int) error {
			_, err := replica.Ask(ctx, c.request(i), c.secret, 0)
			return err
		}),
		c.mirror.Load(ctx, store.NewEtcd(b.etcd.admin)),
	)
}

// decision returns the mean time to decide a release, the grant that follows it and a new ask.
func (c *crowd) decision() (time.Duration, error) {
	const n = 5000
	start := time.Now()
	for i := range n {
		release := state.Release{Holder: state.Holder{Target: state.Target{ID: c.holders[i*7919%len(c.holders)]}, Secret: c.secret.Digest()}}
		ask := &state.Ask{ID: lease.NewID(pool), Request: c.request(i), Secret: c.secret.Digest()}
		proposal := c.mirror.Decide(func(s *state.State, _ bool) *state.Proposal {
			return s.Decide(state.Input{Commands: []state.Command{release, ask}, Now: time.Now(), Commit: "bench", Writable: func(lease.PoolName) bool { return true }})
		})
		if len(proposal.Pools) != 1 || len(proposal.Pools[0].Claimed) != 1 || proposal.Answers[1].Err != nil {
			return 0, errors.New("a release did not lead to one grant")
		}
	}
	return time.Since(start) / n, nil
}

// reading returns how long it takes to read the live keys and do nothing with them.
func (b *bench) reading(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	for _, r := range append(keys.Shared(), keys.Live(pool)...) {
		if _, err := store.NewEtcd(b.etcd.admin).List(ctx, store.Query{Range: r}); err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

func (b *bench) scale(ctx context.Context) error {
	if !b.wants("scale", "scale-decision", "scale-memory", "scale-start") {
		return nil
	}
	small, err := b.gather(ctx, max(100/b.shrink, 1))
	if err != nil {
		return err
	}
	large, err := b.gather(ctx, 10*small.tenants)
	if err != nil {
		return err
	}
	var costs, memory, starts []float64
	for range b.rounds {
		atSmall, first := small.decision()
		atLarge, second := large.decision()
		read, third := b.reading(ctx)
		replica, fourth := b.startReplica(ctx)
		if err := errors.Join(first, second, third, fourth); err != nil {
			return err
		}
		fmt.Fprintf(b.progress, "a decision takes %s and %s; reading takes %s, and starting %s\n", atSmall, atLarge, read, replica.Start)
		costs, memory, starts = append(costs, float64(atLarge)/float64(atSmall)), append(memory, replica.PeakMiB), append(starts, float64(replica.Start)/float64(read))
	}
	b.report.add("scale-decision", "a decision among 100,000 waiters, against one among 10,000", atMost(2), costs...)
	b.report.add("scale-memory", "that replica's peak memory, in MiB", atMost(512), memory...)
	b.report.add("scale-start", "its start, against reading its keys", atMost(5), starts...)
	return nil
}

func (b *bench) scalePreemption(ctx context.Context) error {
	if !b.wants("scale-preemption") {
		return nil
	}
	small, err := b.gather(ctx, max(100/b.shrink, 1), withPreemption)
	if err != nil {
		return err
	}
	large, err := b.gather(ctx, 10*small.tenants, withPreemption)
	if err != nil {
		return err
	}
	costs, err := b.timeRatios("a decision", small.decision, large.decision)
	if err != nil {
		return err
	}
	b.report.add("scale-preemption", "a decision among 100,000 waiters with preemption on, against one among 10,000", atMost(2), costs...)
	return nil
}
