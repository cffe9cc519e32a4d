package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// Heartbeat keeps a worker eligible, and returns it with its leases.
func (c *Coordinator) Heartbeat(ctx context.Context, pool lease.PoolName, id lease.WorkerID, beat lease.Heartbeat) (lease.WorkerInfo, error) {
	return c.AwaitWork(ctx, pool, id, beat, 0)
}

// AwaitWork is [Coordinator.Heartbeat], and then waits while the worker's version is the one that the heartbeat has seen.
// It waits for at most wait, and at most a third of the pool's heartbeat timeout, so that the next heartbeat comes in time.
func (c *Coordinator) AwaitWork(ctx context.Context, pool lease.PoolName, id lease.WorkerID, beat lease.Heartbeat, wait time.Duration) (lease.WorkerInfo, error) {
	start, target := time.Now(), c.workerTarget(pool, id)
	after, cursorErr := view.ParseCursor(beat.After)
	if err := cmp.Or(checkWorkerName(pool, id), beat.Validate(), cursorErr, checkWait(wait), c.checkMayAwaitWork(wait)); err != nil {
		return lease.WorkerInfo{}, err
	}
	result, err := c.engine.Do(ctx, state.Beat{WorkerTarget: target, Heartbeat: beat})
	if err != nil {
		return lease.WorkerInfo{}, err
	}
	if c.caller.NoLeases {
		return *result.Worker, nil
	}
	// The leases come from the mirror, which has to show the heartbeat's own commit. That can have granted some.
	var shown int64
	c.engine.View(func(s *state.State) { shown, wait = s.Revision(), min(wait, longestWorkWait(s.Pool(pool))) })
	if shown < result.Revision {
		if err := c.engine.Sync(ctx); err != nil {
			return lease.WorkerInfo{}, err
		}
	}
	name := state.WorkerName{Pool: pool, ID: id}
	waiting, cancel := context.WithDeadline(ctx, start.Add(wait))
	defer cancel()
	info, err := c.awaitVersion(waiting, name, cmp.Or(beat.Seen, c.answered.last(name)), after)
	if err == nil {
		err = c.confirmGrants(ctx, info.Leases, result.Revision)
	}
	if err != nil {
		return lease.WorkerInfo{}, err
	}
	c.answered.note(c.engine, name, info.Version)
	return info, nil
}

func (c *Coordinator) checkMayAwaitWork(wait time.Duration) error {
	if wait > 0 && c.caller.NoLeases {
		return &lease.Error{
			Kind: lease.ErrDenied, Reason: lease.ReasonNoGrant,
			Message: "this identity may not see a worker's leases, so it cannot wait for them; list its workers in the config",
		}
	}
	return nil
}

// longestWorkWait is 0 for a pool that has left the config, or is nil.
func longestWorkWait(p *state.Pool) time.Duration {
	if p == nil || p.Config() == nil {
		return 0
	}
	return p.Config().Workers.HeartbeatTimeout.Std() / 3
}

// awaitVersion returns a worker with a page of its leases, once its version is other than seen or ctx ends.
func (c *Coordinator) awaitVersion(ctx context.Context, name state.WorkerName, seen lease.WorkVersion, after view.Cursor) (info lease.WorkerInfo, err error) {
	for {
		// The subscription comes before the read, so that a change between the two is not missed.
		changed, unsubscribe := c.engine.WorkerChanged(name)
		keepWaiting := false
		c.engine.View(func(s *state.State) {
			info, err = view.Worker(s, name, c.caller)
			if err != nil {
				return
			}
			info.Version = view.WorkVersion(s.Pool(name.Pool), name.ID, c.caller)
			keepWaiting = info.Version == seen && ctx.Err() == nil
			if !keepWaiting {
				info.Leases, info.Next = view.Assignments(s, name, c.caller, after, c.engine.Clock().Now())
			}
		})
		if !keepWaiting {
			unsubscribe()
			return info, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-c.engine.Done():
			unsubscribe()
			return lease.WorkerInfo{}, c.Ready()
		}
		unsubscribe()
	}
}

// confirmGrants reads back the leases that were granted after a heartbeat's commit, because the worker starts on them at
// once. That commit compared the pool's head, and so has confirmed the earlier ones.
func (c *Coordinator) confirmGrants(ctx context.Context, leases []lease.Assignment, heartbeat int64) error {
	for i := range leases {
		l := &leases[i].Info
		if l.State == lease.StateHeld && int64(l.Fence) > heartbeat && !c.readBack(ctx, *l) {
			return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "a new lease could not be confirmed in time; send the heartbeat again"}
		}
	}
	return nil
}
