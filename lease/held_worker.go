package lease

import (
	"context"
	"time"
)

// WorkerWatcher is a [StopWatcher] that can also tell a holder at once what has become of its registered worker. A
// coordinator and the HTTP client both are. With another desk, a [Held] hears of that at its next renewal.
type WorkerWatcher interface {
	StopWatcher
	// AwaitStopOrWorker is AwaitStop, and also returns once the lease's WorkerState is other than known. With an empty
	// known it is just AwaitStop.
	AwaitStopOrWorker(ctx context.Context, id ID, secret Secret, wait, within time.Duration, known WorkerState) (Info, error)
}

// WorkerState returns where the lease's worker stands, and a channel that is closed when that next changes.
//
// A lease outlasts a registered worker that is [WorkerSilent] or [WorkerRemoved], because its work may still run. It is for
// the holder to wait for the worker, or to release the lease and ask again.
func (h *Held) WorkerState() (state WorkerState, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.workerChanged == nil {
		h.workerChanged = make(chan struct{})
	}
	return h.info.WorkerState, h.workerChanged
}

// noteWorkerLocked records the worker's state from an answer. earlier is the state that the holder knew when it sent that
// call. Renewals and waits run side by side, so another answer may have changed the state meanwhile. This one is then
// ignored, because it may be the older of the two. If it was the newer, the next wait returns at once with the same news.
func (h *Held) noteWorkerLocked(earlier, answered WorkerState) {
	if h.info.WorkerState != earlier || answered == earlier {
		return
	}
	h.info.WorkerState = answered
	if h.workerChanged != nil {
		close(h.workerChanged)
		h.workerChanged = nil
	}
}

// askWatcher makes one wait for a stop notice. For a lease on a registered worker, that also ends on news of the worker.
func (h *Held) askWatcher(ctx context.Context, watcher StopWatcher, known Info, wait, within time.Duration) (Info, error) {
	workerWatcher, watchesWorkers := watcher.(WorkerWatcher)
	if watchesWorkers && known.WorkerState.OfRegistered() {
		return workerWatcher.AwaitStopOrWorker(ctx, known.ID, h.secret, wait, within, known.WorkerState)
	}
	return watcher.AwaitStop(ctx, known.ID, h.secret, wait, within)
}
