package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// calls collects what the clients in the test's own process were told.
type calls struct {
	mu       sync.Mutex
	ops      []judge.Op
	answered atomic.Int64
}

func (c *calls) record(op judge.Op) {
	if op.Return == 0 {
		return
	}
	if op.Answer != judge.Unknown {
		c.answered.Add(1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ops = append(c.ops, op)
}

// user is one client. It does one thing at a time.
type user struct {
	*suite
	desk desk
	rand *rand.Rand
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// repeat starts a user. It goes back to its own replica now and then, or all would end up at the same one.
func (s *suite) repeat(c *goroutines, pause time.Duration, step func(*user, context.Context)) {
	s.users++
	number := s.users
	u := &user{suite: s, rand: rand.New(rand.NewPCG(s.seed, uint64(number)))}
	c.run(func(ctx context.Context) {
		for ctx.Err() == nil {
			u.desk = newDesk(s.servers, number, s.calls.record)
			for since := time.Now(); time.Since(since) < 3*time.Second && sleep.For(ctx, between(u.rand, 0, 2*pause)); {
				step(u, ctx)
			}
			_ = u.desk.Close()
		}
	})
}

func (s *suite) startUsers(c *goroutines) {
	for range 6 {
		s.repeat(c, 150*time.Millisecond, (*user).askExactly)
	}
	for range 10 {
		s.repeat(c, 10*time.Millisecond, func(u *user, ctx context.Context) { u.acquire(ctx, u.request(releasePool)) })
	}
	for range 5 {
		s.repeat(c, 20*time.Millisecond, func(u *user, ctx context.Context) { u.acquire(ctx, u.request(proofPool)) })
	}
	for range *crowd {
		s.repeat(c, 400*time.Millisecond, func(u *user, ctx context.Context) {
			u.acquire(ctx, lease.Request{Pool: crowdPool, Tenant: "crowd", Job: u.job(crowdPool)})
		})
	}
	s.repeat(c, 200*time.Millisecond, (*user).submit)
	for range 3 {
		s.repeat(c, 100*time.Millisecond, (*user).useWorker)
	}
	s.startFormat2Users(c)
}

// job is new as a rule. Otherwise it is one of the last few, which another user may be asking for
// right now, or an older one, whose retention may be just over.
func (u *user) job(pool lease.PoolName) string {
	counter := u.jobs[pool]
	switch u.rand.IntN(12) {
	case 0, 1:
		return fmt.Sprint("job-", counter.Load()-u.rand.Int64N(4))
	case 2:
		return fmt.Sprint("job-", counter.Load()-u.rand.Int64N(100))
	}
	return u.newJob(pool)
}

func (s *suite) newJob(pool lease.PoolName) string { return fmt.Sprint("job-", s.jobs[pool].Add(1)) }

// request gives a job the same scope whoever asks, because a replay is judged within its scope.
func (u *user) request(pool lease.PoolName) lease.Request {
	job := u.job(pool)
	digit := int(job[len(job)-1] - '0')
	var key lease.Key
	if u.hasFormat2.Load() {
		key = pick[lease.Key](u.rand, "", "main", "feature/x")
	}
	return lease.Request{
		Key: key, Class: pick(u.rand, "", "", lease.ClassInteractive, lease.ClassMaintenance),
		Pool: pool, Job: job, Tenant: []lease.Tenant{"acme", "blue", "cedar"}[digit%3], Workspace: []lease.Workspace{"web", "data"}[digit%2],
		Units: pick(u.rand, 1, 1, 1, 2), Priority: u.rand.IntN(3), Provider: pick[lease.Provider](u.rand, "", "", "hosted"),
	}
}

// acquire is what most programs do. It sometimes gives up waiting, and sometimes works long enough to renew.
func (u *user) acquire(ctx context.Context, request lease.Request) {
	waiting, cancel := context.WithTimeout(ctx, pick(u.rand, 100*time.Millisecond, waitTimeout, waitTimeout, waitTimeout, waitTimeout))
	held, err := lease.Acquire(waiting, u.desk, request)
	cancel()
	if err != nil {
		sleep.For(ctx, 100*time.Millisecond)
		return
	}
	work := between(u.rand, 0, 20*time.Millisecond)
	if u.rand.IntN(100) == 0 {
		work = ttl
	}
	if request.Pool == releasePool && u.rand.IntN(4) == 0 {
		u.launch(held.Context(), held.Info())
	}
	sleep.For(held.Context(), work)
	// An ending that fails is left to expiry, or to whoever recovers the lease.
	if held.Info().Reopen == lease.ReopenProof {
		_ = held.Retire(ctx, u.evidenceSigner.evidence(held.Info()))
	} else {
		_ = held.Release(ctx)
	}
}

// launch reports on a lease's runs, as a controller does that launches them itself. It goes on
// whatever the answers, so that reports also come out of order.
func (u *user) launch(ctx context.Context, info lease.Info) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	run := lease.RunID(info.ID + "-run")
	if u.rand.IntN(3) == 0 {
		// A refusal may overtake the naming of its run.
		refused := run + "-refused"
		steps := []func(){func() { u.desk.deployed(ctx, info.ID, refused) }, func() { u.desk.runRefused(ctx, info.Pool, refused) }}
		for _, i := range u.rand.Perm(len(steps)) {
			steps[i]()
		}
	}
	u.desk.deployed(ctx, info.ID, run)
	u.desk.take(ctx, info.ID, run)
	if u.rand.IntN(2) == 0 {
		u.desk.runEnded(ctx, info.Pool, run)
	}
}

// callTimeout is shorter than most faults, so that requests are given up and then arrive.
const callTimeout = time.Second

// retryStep repeats a step while its outcome is unknown, a few times. What it leaves behind lapses and is recovered.
func retryStep(ctx context.Context, step func(context.Context) (lease.Info, error)) (info lease.Info, err error) {
	for n := range 4 {
		bounded, cancel := context.WithTimeout(ctx, time.Duration(n+1)*callTimeout)
		info, err = step(bounded)
		cancel()
		if err == nil || refusal("", err) != judge.Unknown || !sleep.For(ctx, 100*time.Millisecond) {
			break
		}
	}
	return info, err
}

func (u *user) askExactly(ctx context.Context) {
	pool, secret := pick(u.rand, exactPoolA, exactPoolB), lease.NewSecret()
	request := lease.Request{Pool: pool, Tenant: exactTenant, Job: u.job(pool), Queue: new(false)}
	info, err := retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Ask(ctx, request, secret, 0) })
	if err == nil {
		sleep.For(ctx, between(u.rand, 0, 400*time.Millisecond))
		u.retire(ctx, info, secret)
	}
}

func (u *user) retire(ctx context.Context, info lease.Info, secret lease.Secret) {
	evidence := u.evidenceSigner.evidence(info)
	_, _ = retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Retire(ctx, info.ID, secret, evidence) })
}

// submit leaves a job to the replicas, which launch and retire its worker. The tenant's quota keeps the line short.
func (u *user) submit(ctx context.Context) {
	request, secret := lease.Request{Pool: sagaPool, Tenant: "batch", Job: u.job(sagaPool)}, lease.NewSecret()
	_, _ = retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Ask(ctx, request, secret, 0) })
}

// recoverLapsed takes over the proof slots of silent holders, ends their workers and retires them.
func (u *user) recoverLapsed(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, 2*callTimeout)
	page, _ := u.desk.Leases(bounded, lease.Filter{State: lease.StateLapsed}) // The next round asks again.
	cancel()
	for _, lapsed := range page.Leases {
		if lapsed.Pool == timedPool && u.timing.Load() {
			continue
		}
		secret := lease.NewSecret()
		info, err := retryStep(ctx, func(ctx context.Context) (lease.Info, error) { return u.desk.Recover(ctx, lapsed.ID, secret) })
		if err == nil {
			u.site.stopWorker(info.ID)
			u.retire(ctx, info, secret)
		}
	}
}
