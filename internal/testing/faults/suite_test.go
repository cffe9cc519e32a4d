package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/etcd/roles"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/testing/formattest"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

// suite is one run's installation, and what it has recorded.
type suite struct {
	t              *testing.T
	seed           uint64
	site           site
	evidenceSigner evidenceSigner
	members        []*member
	replicas       []*replica
	servers        []string
	holders        map[lease.PoolName][]*process
	operator       *operator.Operator
	credentials    credentials
	agents         []*process
	ci             *ci
	users          int
	jobs           map[lease.PoolName]*atomic.Int64

	configuring sync.Mutex
	config      config.Config
	// laterPools join the config once the store has format 2.
	laterPools []config.Pool

	calls      calls
	visits     visits
	replacedAt int64
	recorder   recorder
	recoveries []judge.Recovery
	timeouts   []judge.Timeout
	fills      []judge.Fill
	usage      []judge.UsageRow
	injected   map[string]int
	// timing is set while the leases of the timed pool have to be left alone.
	timing atomic.Bool
	// hasFormat2 is set once the store has that format, and the config has all that needs it.
	hasFormat2 atomic.Bool
}

// goroutines are stopped together.
type goroutines struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func newGoroutines(t *testing.T) *goroutines {
	c := &goroutines{}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.stop)
	return c
}

func (c *goroutines) run(work func(context.Context)) { c.group.Go(func() { work(c.ctx) }) }

func (c *goroutines) stop() {
	c.cancel()
	c.group.Wait()
}

// install starts etcd, stores the config, turns etcd's authentication on, and starts the replicas.
func (s *suite) install() {
	t, keys := s.t, integration.NewKeys(s.t)
	require.NoError(t, os.WriteFile(s.site.path(receiptKey), keys.Receipt.PEM(), 0o600))
	require.NoError(t, os.WriteFile(s.site.path(witnessKey), keys.Witness.PEM(), 0o600))
	require.NoError(t, os.Mkdir(s.site.path(workersDir), 0o700))
	s.evidenceSigner, s.config, s.credentials = s.site.evidenceSigner(), firstConfig(s.site, keys), newCredentials(t)
	s.ci = startCI(t, s.site)
	s.laterPools = s.makeFormat2Pools(keys)
	for _, pool := range slices.Concat(s.config.Pools, s.laterPools) {
		s.jobs[pool.Name] = new(atomic.Int64)
	}
	s.members = startMembers(t, string(s.site), s.credentials)
	s.recorder.t, s.recorder.members = t, s.members
	s.awaitEtcd()

	endpoints := []string{s.members[0].endpoint, s.members[1].endpoint, s.members[2].endpoint}
	admin := s.credentials.rootShell(endpoints)
	if *released {
		admin = admin.OnFirstRelease()
		s.applyAsReleased(admin)
	}
	s.enableAuth(admin)
	etcd := dial(t, s.credentials.byCertificate(roles.OperatorName, endpoints...))
	await(t, "the operator", waitTimeout, func(ctx context.Context) (err error) {
		s.operator, err = operator.Open(ctx, etcd, operator.Options{Name: "operator"})
		return err
	})
	t.Cleanup(func() { _ = s.operator.Close() })
	if !*released {
		s.reconfigure(judge.Op{Kind: judge.Configure}, func(*config.Config) {})
		formattest.Use(t, s.members[0].direct, formats[0])
	}
	if formats[0] >= record.Format2 {
		s.useFormat2()
	}
	s.startReplicas()
	s.awaitGrants()
}

func (s *suite) startHolders() {
	for _, pool := range []lease.PoolName{fencedPool, workersPool} {
		for n := range 2 {
			holder := &holderRole{Site: s.site, Servers: s.servers, Pool: pool, Number: n}
			s.holders[pool] = append(s.holders[pool], startRole(s.t, string(s.site), fmt.Sprint(pool, "-holder-", n), role{Holder: holder}))
		}
	}
}

// play injects a round's faults, heals them, and times how long it takes for grants to flow.
func (s *suite) play(r round) {
	// A fault that would strike nothing yet must not be counted.
	if len(s.agents) == 0 {
		r = r.without(killAnAgent, pauseAnAgent)
	}
	if !s.hasFormat2.Load() {
		r = r.without(takeGitHubDown, loseGitHubsReplies)
	}
	if slices.ContainsFunc(r.faults, func(f fault) bool { return f.name == fillTheStore }) {
		fill := judge.Fill{Began: now(), From: s.awaitEtcd()}
		defer func() {
			fill.To = s.awaitEtcd()
			s.fills = append(s.fills, fill)
		}()
	}
	var heals []func()
	end := time.Now().Add(r.length)
	for i, f := range r.faults {
		heals = append(heals, f.inject(s, r.targets[i]))
		s.injected[f.name]++
		// Each fault gets time to take effect before the next can hide it.
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(max(time.Until(end), r.length/3))
	all(heals...)()
	s.awaitEtcd()
	healthy := time.Now()
	s.awaitGrants()
	s.recoveries = append(s.recoveries, judge.Recovery{After: r.String(), Took: time.Since(healthy)})
	s.t.Logf("%s: grants flowed %s after etcd was healthy; %d calls so far", r, time.Since(healthy).Round(time.Millisecond), s.calls.answered.Load())
	s.ci.endStaleSessions(s.members[0].direct)
	// The next round should find work in flight.
	time.Sleep(400 * time.Millisecond)
}

func (s *suite) awaitEtcd() (revision int64) {
	for _, m := range s.members {
		revision = m.awaitHealthy()
	}
	return revision
}

func (s *suite) awaitGrants() {
	var probes sync.WaitGroup
	var errs [size]error
	for n := range size {
		probes.Go(func() { errs[n] = s.probe(n) })
	}
	probes.Wait()
	require.NoError(s.t, errors.Join(errs[:]...), "waiting for every replica to grant")
}

// probe asks one replica until it grants, and leaves the lease to expire.
func (s *suite) probe(n int) error {
	s.recorder.awaited.Add(1)
	defer s.recorder.awaited.Add(-1)
	d := newDesk(s.servers[n:n+1], 0, s.calls.record)
	defer d.Close()
	request, secret := lease.Request{Pool: probePool, Tenant: "probe", Queue: new(false)}, lease.NewSecret()
	return retry(s.t.Context(), 5*time.Second, func(ctx context.Context) error {
		request.Job = s.newJob(probePool)
		_, err := d.Ask(ctx, request, secret, 0)
		return err
	})
}

// drain waits until every slot has come back and every waiter and runner set is gone, with nobody editing etcd.
func (s *suite) drain() {
	for _, holders := range s.holders {
		for _, holder := range holders {
			holder.kill()
		}
	}
	s.reconfigure(judge.Op{Kind: judge.Configure}, func(cfg *config.Config) { cfg.Runners = nil })
	u := &user{suite: s, desk: newDesk(s.servers, 0, s.calls.record)}
	defer u.desk.Close()
	await(s.t, "the pools to drain", 5*time.Second, func(ctx context.Context) error {
		u.unfreeze(ctx)
		u.recoverLapsed(ctx)
		if err := errors.Join(u.runnersGone(ctx), u.devicesFree(ctx)); err != nil {
			time.Sleep(100 * time.Millisecond)
			return err
		}
		page, err := u.desk.Leases(ctx, lease.Filter{})
		if err == nil && len(page.Leases) > 0 {
			time.Sleep(100 * time.Millisecond)
			return fmt.Errorf("%d leases are left, such as %+v", len(page.Leases), page.Leases[0])
		}
		return err
	})
	for _, agent := range s.agents {
		agent.kill()
	}
	s.readUsage(u.desk)
	for _, r := range s.replicas {
		r.kill()
	}
	last := s.awaitEtcd()
	await(s.t, "the recorder", time.Second, func(context.Context) error {
		reached := s.recorder.reached.Load()
		if reached < last {
			return fmt.Errorf("it is at revision %d of %d", reached, last)
		}
		return nil
	})
}

// leftovers describes what a drained run has left outside etcd.
func (s *suite) leftovers() (left []string) {
	for _, name := range s.ci.account.Runners() {
		left = append(left, "runner "+name+" is registered")
	}
	scratch, err := filepath.Glob(s.site.path(launchedDir + "/*/*/scratch/*"))
	require.NoError(s.t, err)
	return append(left, scratch...)
}
