package commit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/etcd/cluster"
	"github.com/leasehold-dev/leasehold/internal/etcd/election"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// Engine runs a [Committer] on a real etcd. It is safe for concurrent use.
type Engine struct {
	options   Options
	cluster   cluster.Cluster
	candidate *election.Candidate
	etcd      *store.Etcd
	mirror    *mirror.Mirror
	follower  *mirror.Follower
	committer *Committer

	backlog      backlog
	health       health
	measurements measurements
	readbacks    readbacks
	unobserved   UnobservedWorkers
	unsaved      usage.Unsaved
	// unconfirmed carries commits from the commit loop to the confirm loop.
	unconfirmed chan *Unconfirmed
	observers   atomic.Pointer[[]func(Report)]

	// running ends as soon as Close is called, and no round starts after that. requests is the context of
	// commits, readbacks and the watch. It ends up to closeGrace later, so that a commit in flight can finish.
	running, requests           context.Context
	stopRunning, cancelRequests context.CancelFunc
	// loops has the commit loop and the confirm loop, and tasks every other goroutine.
	loops, tasks sync.WaitGroup
	closing      sync.Once
}

// maxUnconfirmed is how many commits may wait for their readback.
const maxUnconfirmed = 16

// Open loads the mirror and starts deciding. ctx bounds only the load. The client stays the caller's to close.
func Open(ctx context.Context, client *clientv3.Client, options Options) (*Engine, error) {
	options = options.withDefaults()
	if err := options.validate(); err != nil {
		return nil, err
	}
	if client == nil {
		return nil, &lease.Error{Kind: lease.ErrInvalid, Reason: lease.ReasonConfig, Code: lease.CodeDriver, Message: "there is no etcd client"}
	}
	e := &Engine{
		options: options, cluster: cluster.New(client), etcd: store.NewEtcd(client), mirror: mirror.New(options.Clock.Now),
		candidate: election.NewCandidate(client, options.Replica), backlog: newBacklog(), unconfirmed: make(chan *Unconfirmed, maxUnconfirmed),
		measurements: measurements{wanted: make(chan struct{}, 1), done: make(chan struct{})},
	}
	e.follower = mirror.NewFollower(e.mirror, e.etcd, options.Logger)
	e.committer = NewCommitter(options, e.etcd, e.mirror, realEnvironment{e})
	if err := e.follower.Load(ctx); err != nil {
		return nil, Unreachable(err)
	}
	settings := e.mirror.Settings()
	if settings.Newer() {
		return nil, settings.Err
	}
	e.health.noteAnswer(e.mirror.Revision())
	e.start()
	return e, nil
}

func (e *Engine) start() {
	e.requests, e.cancelRequests = context.WithCancel(context.Background())
	e.running, e.stopRunning = context.WithCancel(e.requests)
	e.loops.Go(e.commitLoop)
	e.loops.Go(e.confirmLoop)
	e.tasks.Go(func() { e.follower.Run(e.requests) })
	e.Go(e.probeLoop)
	e.Go(e.shedLoop)
	if !e.options.Passive {
		e.Go(e.measureLoop)
	}
}

// Go runs a task in a new goroutine. Close cancels the task's context, and waits for it to return.
func (e *Engine) Go(task func(context.Context)) { e.tasks.Go(func() { task(e.running) }) }

// closeGrace is how long a commit that is under way may take to finish.
const closeGrace = 2 * time.Second

// Close stops the engine. Leases are left as they are, for the other replicas.
func (e *Engine) Close() error {
	e.closing.Do(func() {
		e.stopRunning()
		giveUp := time.AfterFunc(closeGrace, e.cancelRequests)
		defer giveUp.Stop()
		e.loops.Wait()
		e.cancelRequests()
		e.tasks.Wait()
		e.candidate.Close()
		for _, call := range e.backlog.close() {
			e.committer.Fail(call, closedError())
		}
		for _, pool := range e.committer.Owed() {
			e.options.Logger.Error("stopping with a freeze that could not be stored; freeze the pool by hand", zap.String("pool", string(pool)))
		}
	})
	return nil
}

// Done is closed when the engine closes.
func (e *Engine) Done() <-chan struct{} { return e.running.Done() }

// Do has a command decided, committed and read back, and returns its answer. If ctx ends first, the command
// may still take effect.
func (e *Engine) Do(ctx context.Context, command state.Command) (state.Result, error) {
	pool := command.Pool()
	if !e.Serves(pool) {
		return state.Result{}, unavailable(lease.ReasonPoolNotServed, nil, "this replica does not serve pool %s; ask one that does", pool)
	}
	for {
		result, err := e.submit(ctx, command)
		if !errors.Is(err, state.ErrShortOfSpace) {
			return result, err
		}
		if err := e.awaitSpace(ctx); err != nil {
			return state.Result{}, err
		}
	}
}

// submit queues a command once, and waits for its answer.
func (e *Engine) submit(ctx context.Context, command state.Command) (state.Result, error) {
	call := NewCall(command)
	call.callerGone, call.queuedAt = ctx.Done(), time.Now()
	if err := e.backlog.push(call); err != nil {
		e.committer.Fail(call, err)
	}
	select {
	case <-call.Done:
		return call.Result, call.Err
	case <-ctx.Done():
		return state.Result{}, Unreachable(ctx.Err())
	}
}

// View calls read with the mirror's state, which may be stale. It holds the mirror's read lock, which delays
// commits, so read must be quick. It must neither change the state nor keep it.
func (e *Engine) View(read func(*state.State)) { e.mirror.View(read) }

// Settings returns the stored config, as last seen.
func (e *Engine) Settings() *state.Settings { return e.mirror.Settings() }

// ConfigChanged returns a channel that is closed when the config next changes.
func (e *Engine) ConfigChanged() <-chan struct{} { return e.mirror.ConfigChanged() }

// LeaseChanged returns a channel that is closed when a lease next changes, and a function to call when done with it.
func (e *Engine) LeaseChanged(id lease.ID) (changed <-chan struct{}, done func()) {
	return e.mirror.LeaseChanged(id)
}

// WorkerChanged is [Engine.LeaseChanged] for a registered worker, and the leases on it.
func (e *Engine) WorkerChanged(name state.WorkerName) (changed <-chan struct{}, done func()) {
	return e.mirror.WorkerChanged(name)
}

// Changed returns a channel that is closed at the mirror's next revision.
func (e *Engine) Changed() <-chan struct{} { return e.mirror.Changed() }

// Serves reports whether this replica writes a pool.
func (e *Engine) Serves(pool lease.PoolName) bool { return e.options.serves(pool) }

// Owed returns the pools that this replica has to freeze, and could not so far.
func (e *Engine) Owed() []lease.PoolName { return e.committer.Owed() }

// Name returns the replica's name.
func (e *Engine) Name() lease.Actor { return e.options.Replica }

// SettleTimeout returns how long the engine tries to find out whether an unanswered write applied.
func (e *Engine) SettleTimeout() time.Duration { return e.options.SettleTimeout }

// Clock returns the clock that times leases.
func (e *Engine) Clock() clockwork.Clock { return e.options.Clock }

// Logger returns the logger, which is never nil.
func (e *Engine) Logger() *zap.Logger { return e.options.Logger }

// Connected reports whether a request to etcd would leave at once.
func (e *Engine) Connected() bool { return e.etcd.Connected() }

// Cluster returns the calls that ask about etcd itself, and not about the ledger.
func (e *Engine) Cluster() cluster.Cluster { return e.cluster }

// Candidate returns the replica's part in elections. It gives up what it holds when the engine closes.
func (e *Engine) Candidate() *election.Candidate { return e.candidate }

// Observe has observe called, from the engine's goroutines, after each decision that it sends.
func (e *Engine) Observe(observe func(Report)) {
	for {
		old, next := e.observers.Load(), []func(Report){observe}
		if old != nil {
			next = append(next, *old...)
		}
		if e.observers.CompareAndSwap(old, &next) {
			return
		}
	}
}
