package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	settleTimeout = 10 * time.Second
	probeEvery    = time.Second
	// callTimeout is how long a replica waits for its watch, and lets a call wait for a decision.
	callTimeout = 2 * time.Second
)

// replica is one life of a replica. Its tasks do what the goroutines of a [commit.Engine] do, around
// the real committer and mirror.
type replica struct {
	*schedule
	process
	name   lease.Actor
	line   *line
	offset time.Duration

	mirror    *mirror.Mirror
	committer *commit.Committer
	backlog   []*commit.Call
	landed    []*commit.Unconfirmed
	// pending are the requests that have no answer yet, and readBack the revisions that it has truly read back.
	pending  []*request
	readBack map[int64]bool
	// watched are the revisions that its watch has shown it.
	watched map[int64]bool
	// stale asks for a load, and woken for a round.
	stale, woken, resting bool
	loads                 int
	// interruption is the time that the timers are to be extended by.
	interruption time.Duration
}

func (s *schedule) boot(via *line) *replica {
	r := &replica{
		schedule: s, name: lease.Actor(fmt.Sprint("r", s.serial())), line: via,
		offset: s.drawClockOffset(), readBack: map[int64]bool{}, watched: map[int64]bool{}, stale: true,
	}
	r.mirror = mirror.New(r.Now)
	options := commit.Options{Replica: r.name, SettleTimeout: settleTimeout, Clock: clock{now: r.Now}}
	r.committer = commit.NewCommitter(options, link{r}, r.mirror, r)
	for _, run := range []func(){r.follow, r.decide, r.confirm, r.probe, r.sweep} {
		s.spawn(&r.process, run)
	}
	if len(s.config.Runners) > 0 {
		s.spawn(&r.process, r.launchWorkers)
	}
	if s.budgeting.on {
		s.spawn(&r.process, r.loadSpending)
	}
	return r
}

func (r *replica) follow() {
	for {
		r.wait(forever, func() bool { return r.stale || r.memory.Revision() > r.mirror.Revision() })
		if r.stale {
			r.load()
			continue
		}
		link{r}.travel()
		if r.strikes(LaggingWatch, 5) {
			r.sleep(r.between(0, 1500*time.Millisecond))
		}
		r.wait(forever, func() bool { return !link{r}.cut() || r.stale })
		revisions, err := r.memory.Since(r.mirror.Revision())
		r.stale = r.stale || err != nil
		if !r.stale && len(revisions) > 0 {
			for _, revision := range revisions[:1+r.IntN(len(revisions))] {
				r.mirror.Apply(revision)
				r.watched[revision.Number] = true
			}
			r.ledger.checkLostHolders(r.mirror, r.name, LostHolderWatched)
			r.checkSpending()
		}
	}
}

func (r *replica) load() {
	if err := r.mirror.Load(context.Background(), link{r}); err != nil {
		r.sleep(100 * time.Millisecond)
		return
	}
	r.stale, r.woken = false, true
	r.loads++
	r.ledger.checkLostHolders(r.mirror, r.name, LostHolderLoaded)
}

func (r *replica) decide() {
	r.wait(forever, func() bool { return r.loads > 0 })
	for {
		if r.interruption > 0 {
			r.mirror.ExtendTimers(r.interruption)
			r.interruption = 0
		}
		revision, calls, started := r.mirror.Revision(), r.backlog, r.Now()
		r.backlog, r.woken = nil, false
		round := r.committer.Round(context.Background(), calls)
		r.backlog = slices.Concat(round.Remaining, r.backlog)
		if round.Unconfirmed != nil {
			r.landed = append(r.landed, round.Unconfirmed)
		}
		r.collect()
		switch {
		case round.Err != nil:
			for n := 0; r.Pause(context.Background(), store.Backoff(n)) && !r.ping(); n++ {
			}
			r.interruption += r.Now().Sub(started)
		case round.Idle:
			r.rest(revision, round.Due)
		default:
			r.sleep(0)
		}
	}
}

func (r *replica) rest(revision int64, due time.Time) {
	timeout := forever
	if !due.IsZero() {
		timeout = due.Sub(r.Now())
	}
	r.resting = true
	r.wait(timeout, func() bool { return r.woken || r.mirror.Revision() != revision })
	r.resting = false
}

func (r *replica) confirm() {
	for r.wait(forever, func() bool { return len(r.landed) > 0 }) {
		r.committer.Confirm(context.Background(), r.landed[0], nil)
		r.landed = r.landed[1:]
		r.collect()
	}
}

func (r *replica) ping() bool {
	floor := r.mirror.Revision()
	reply, err := link{r}.Get(context.Background(), 0, keys.Root)
	if err == nil && reply.Revision < floor {
		err = r.Reload(context.Background())
	}
	return err == nil && r.Reach(context.Background(), reply.Revision) == nil
}

func (r *replica) probe() {
	for r.Pause(context.Background(), probeEvery) {
		r.ping()
		r.woken = true
		for _, q := range r.pending {
			at := slices.Index(r.backlog, q.Call)
			if at >= 0 && r.now-q.sent > callTimeout {
				r.backlog = slices.Delete(r.backlog, at, at+1)
				r.committer.Fail(q.Call, commit.Unreachable(errTimeout))
			}
		}
		r.collect()
	}
}

// collect judges the answers that have come since it last looked.
func (r *replica) collect() {
	r.pending = slices.DeleteFunc(r.pending, func(q *request) bool {
		q.judged = answered(q.Call)
		if q.judged {
			r.judge(q)
		}
		return q.judged
	})
}

// quiet reports whether the replica has seen everything and has nothing left to do.
func (r *replica) quiet() bool {
	return r.resting && !r.woken && !r.stale && len(r.pending) == 0 && len(r.landed) == 0 && r.mirror.Revision() == r.memory.Revision()
}

func (r *replica) Now() time.Time { return epoch.Add(r.now + r.offset) }

func (r *replica) Pause(_ context.Context, d time.Duration) bool {
	r.collect()
	r.sleep(d)
	return true
}

func (r *replica) Reach(_ context.Context, revision int64) error {
	r.collect()
	if !r.wait(callTimeout, func() bool { return r.mirror.Revision() >= revision }) {
		return errTimeout
	}
	return nil
}

func (r *replica) Reload(context.Context) error {
	loads := r.loads
	r.stale = true
	r.wait(forever, func() bool { return r.loads != loads })
	return nil
}

// CommitID is asked for as each decision is made, so it is where the simulation learns when that was.
func (r *replica) CommitID() record.CommitID {
	id := record.CommitID(fmt.Sprint("c", r.serial()))
	r.decisions[id] = decision{r, r.step}
	return id
}

type decision struct {
	by   *replica
	step int
}

func (r *replica) Report(report commit.Report) {
	r.stats.Outcomes[report.Outcome]++
	r.logf("%s: %s, settled %t", r.name, report.Outcome, report.Settled)
	if report.Settled {
		r.stats.Settled++
		r.interruption += report.Duration
	}
	if report.Outcome != commit.Unsettled && report.Outcome != commit.Contradicted {
		return
	}
	r.woken = true
	for _, pool := range report.Pools {
		expiresByItself := report.Outcome == commit.Unsettled && !needsProof(pool.Name)
		if pool.Effect >= state.EffectReopen && !expiresByItself {
			r.owe(r, pool.Name, r.step, "a commit was "+string(report.Outcome))
		}
	}
}
