package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// Registry is the calls that an [Agent] makes. A [Client] and a coordinator are both registries.
type Registry interface {
	// RegisterWorker adds a worker to a pool, or replaces what it said of itself.
	RegisterWorker(ctx context.Context, pool lease.PoolName, id lease.WorkerID, worker lease.Worker) (lease.WorkerInfo, error)
	// AwaitWork sends a heartbeat, and returns the worker with its leases once its version is other than the one that
	// the heartbeat has seen. It waits for at most wait, and at most a third of the pool's heartbeat timeout.
	AwaitWork(ctx context.Context, pool lease.PoolName, id lease.WorkerID, heartbeat lease.Heartbeat, wait time.Duration) (lease.WorkerInfo, error)
}

// Agent is the loop of a registered worker. It keeps the worker registered, and does the work of each lease that is placed on it.
type Agent struct {
	Pool lease.PoolName
	// ID must be in use by no other agent.
	ID     lease.WorkerID
	Worker lease.Worker
	// Work is called once for each lease, in a goroutine of its own. ctx ends when the lease has ended, when the grace of
	// its stop notice is over, or when the agent stops. Returning does not end the lease, which is for its holder to do.
	//
	// An agent that is started again calls Work again for the leases that are still there.
	Work func(ctx context.Context, task *Task)
	// Status, if it is set, gives the health and the queue depth for each heartbeat.
	Status func() (health lease.Health, queueDepth int)
	// OnError, if it is set, is told of each failure that the agent will try again after.
	OnError func(error)
}

const (
	// agentWait leaves time to get past a server that hangs, within the default heartbeat timeout.
	agentWait = 10 * time.Second
	// agentCallTimeout bounds one call, to a coordinator too.
	agentCallTimeout = time.Minute
	// The pause after a failure doubles from firstAgentPause to longestAgentPause.
	firstAgentPause   = 50 * time.Millisecond
	longestAgentPause = 2 * time.Second
	// lastHeartbeatTimeout bounds the heartbeat with which an agent stops.
	lastHeartbeatTimeout = 2 * time.Second
)

// Run runs the agent until ctx ends, and then returns nil. It returns an error if it meets a refusal that trying again
// cannot cure. Either way it first reports the worker as unhealthy, ends all work and waits for that. It does not
// remove the worker, because that would undo a drain.
//
// While Leasehold cannot be reached, the work goes on and the agent keeps trying. If a replica of the first release
// answers, Run returns an error with [lease.ReasonUpgradeRequired].
func (a Agent) Run(ctx context.Context, registry Registry) error {
	if a.Work == nil {
		return lease.Invalid("the agent has no Work")
	}
	r := &agentRun{Agent: a, registry: registry, tasks: map[lease.ID]*Task{}}
	defer r.stop(ctx)
	for pause := firstAgentPause; ctx.Err() == nil; {
		err := r.step(ctx)
		switch {
		case err == nil:
			pause = firstAgentPause
			continue
		case ctx.Err() != nil:
			return nil
		case r.registered && errors.Is(err, lease.ErrNotFound):
			r.registered = false
		case !mayPass(err):
			return err
		}
		if a.OnError != nil {
			a.OnError(err)
		}
		// The next heartbeat does not wait. A proxy or a limit on waits may be what failed this one.
		r.seen = ""
		sleep.For(ctx, pause/2+rand.N(pause/2))
		pause = min(2*pause, longestAgentPause)
	}
	return nil
}

// mayPass reports whether a failure can go away with no change to the agent or its identity.
func mayPass(err error) bool {
	return errors.Is(err, lease.ErrUnavailable) || errors.Is(err, lease.ErrNoCapacity) || errors.Is(err, context.DeadlineExceeded)
}

// agentRun is one call of [Agent.Run].
type agentRun struct {
	Agent
	registry   Registry
	registered bool
	// seen is the version that the tasks are in step with. It is empty if the next heartbeat should not wait.
	seen lease.WorkVersion
	// tasks has each lease that the worker was last told of, also if its work has returned.
	tasks   map[lease.ID]*Task
	working sync.WaitGroup
}

// step registers the worker if it has to, and brings the tasks in step with one heartbeat's leases.
func (r *agentRun) step(ctx context.Context) error {
	if !r.registered {
		registering, cancel := context.WithTimeout(ctx, agentCallTimeout)
		defer cancel()
		if _, err := r.registry.RegisterWorker(registering, r.Pool, r.ID, r.Worker); err != nil {
			return err
		}
		r.registered = true
	}
	page, err := r.heartbeat(ctx, r.seen, "")
	// If the leases change between two pages, the first page's version is out of date, and the next wait ends at once.
	version, listed := page.Version, map[lease.ID]bool{}
	for ; err == nil; page, err = r.heartbeat(ctx, "", page.Next) {
		for _, assignment := range page.Leases {
			listed[assignment.ID] = true
			r.take(ctx, assignment)
		}
		if page.Next == "" {
			r.endAllBut(listed)
			r.seen = version
			return nil
		}
	}
	return err
}

// heartbeat returns one page of the worker's leases. It waits for a change if it is given a version.
func (r *agentRun) heartbeat(ctx context.Context, seen lease.WorkVersion, after lease.Cursor) (lease.WorkerInfo, error) {
	beat, wait := lease.Heartbeat{Seen: seen, After: after}, time.Duration(0)
	if seen != "" {
		wait = agentWait
	}
	if r.Status != nil {
		beat.Health, beat.QueueDepth = r.Status()
	}
	call, cancel := context.WithTimeout(ctx, agentCallTimeout)
	defer cancel()
	page, err := r.registry.AwaitWork(call, r.Pool, r.ID, beat, wait)
	switch {
	case wait > 0 && errors.Is(err, lease.ErrInvalid):
		// The client may have failed over to a replica of the first release, which knows no wait. A plain heartbeat tells.
		return r.heartbeat(ctx, "", after)
	case err != nil:
		return page, err
	case page.Version == "":
		return page, r.whyNoLeases(call, beat)
	case slices.ContainsFunc(page.Leases, lacksAllParams):
		return page, r.needsWorkersError()
	}
	return page, nil
}

// whyNoLeases returns the error for a heartbeat that was answered without the worker's leases. Either the identity may not
// see them, or the replica is of the first release. A heartbeat with a wait tells which: the former is denied that wait,
// and the latter refuses it as an unknown parameter.
func (r *agentRun) whyNoLeases(ctx context.Context, beat lease.Heartbeat) error {
	_, err := r.registry.AwaitWork(ctx, r.Pool, r.ID, beat, time.Millisecond)
	switch {
	case err == nil:
		// Another replica has answered, or the identity has changed, so the agent tries again.
		return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "a heartbeat was answered without the worker's leases"}
	case errors.Is(err, lease.ErrInvalid):
		return &lease.Error{
			Kind: lease.ErrWrongState, Reason: lease.ReasonUpgradeRequired,
			Message: "the replica that answered runs the first release, which does not tell a worker of its leases; replace it with a later release",
		}
	case lease.ReasonOf(err) == lease.ReasonNoGrant:
		return r.needsWorkersError()
	}
	return err
}

func (r *agentRun) needsWorkersError() error {
	return &lease.Error{
		Kind: lease.ErrDenied, Reason: lease.ReasonNoGrant,
		Message: "the agent is not shown its leases with their params; its identity needs workers: [" + string(r.ID) + "] in the config",
	}
}

func lacksAllParams(a lease.Assignment) bool {
	return len(a.Params) == 0 && slices.Contains(a.Truncated, lease.FieldParams)
}

// take starts the work of a new lease, unless that should stop already, and passes a stop notice on.
func (r *agentRun) take(ctx context.Context, assignment lease.Assignment) {
	task, known := r.tasks[assignment.ID]
	if !known {
		var taskCtx context.Context
		task, taskCtx = newTask(ctx, assignment)
		r.tasks[assignment.ID] = task
		if assignment.Stop == nil && assignment.State == lease.StateHeld {
			r.working.Go(func() { r.Work(taskCtx, task) })
		}
	}
	task.noteStop(assignment.Stop)
	if assignment.State != lease.StateHeld {
		task.lose(assignment.Reason, "it has failed")
	}
}

func (r *agentRun) endAllBut(listed map[lease.ID]bool) {
	for id, task := range r.tasks {
		if !listed[id] {
			task.lose(lease.ReasonLeaseEnded, "it has ended")
			delete(r.tasks, id)
		}
	}
}

// stop ends all work, and keeps new leases from a worker that would not start them.
func (r *agentRun) stop(ctx context.Context) {
	for _, task := range r.tasks {
		task.end(context.Canceled)
	}
	if r.registered {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastHeartbeatTimeout)
		defer cancel()
		// If this fails, the worker goes silent, which has the same effect later.
		_, _ = r.registry.AwaitWork(ctx, r.Pool, r.ID, lease.Heartbeat{Health: lease.Unhealthy}, 0)
	}
	r.working.Wait()
}
