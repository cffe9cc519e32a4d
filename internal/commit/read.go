package commit

import (
	"context"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/state"
	"github.com/leasehold-dev/leasehold/internal/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// recent is what the latest readbacks showed. A key at a revision never changes, so they stay true.
type recent struct {
	mu    sync.RWMutex
	reads [4 * unconfirmed]readback
	next  int
	// confirmed is the revision of the latest commit that needs no more reading back, and moved is
	// closed when there is a later one.
	confirmed int64
	moved     chan struct{}
}

type readback struct {
	revision int64
	entries  []store.Entry
}

func (r *recent) add(revision int64, entries []store.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads[r.next] = readback{revision, entries}
	r.next = (r.next + 1) % len(r.reads)
}

func (r *recent) confirm(revision int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.confirmed = revision; r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
}

// pending returns a channel to wait on, or nil if the commit of that revision is confirmed.
func (r *recent) pending(revision int64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.confirmed >= revision {
		return nil
	}
	if r.moved == nil {
		r.moved = make(chan struct{})
	}
	return r.moved
}

// await gives one of this replica's commits some time to be confirmed.
func (r *recent) await(ctx context.Context, revision int64, patience time.Duration) {
	var timeout <-chan time.Time
	for moved := r.pending(revision); moved != nil; moved = r.pending(revision) {
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-moved:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (r *recent) find(key keys.Key, revision int64) (store.Entry, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, read := range r.reads {
		if read.revision != revision {
			continue
		}
		for _, entry := range read.entries {
			if entry.Key == key {
				return entry, true
			}
		}
	}
	return store.Entry{}, false
}

// ReadAt reads a key as it was at a revision, or as it is now if that is 0. It keeps trying for as
// long as patience, and returns the store's own errors.
func (e *Engine) ReadAt(ctx context.Context, key keys.Key, revision int64, patience time.Duration) (store.Entry, error) {
	if e.committed(keys.Parse(key).Pool, revision) {
		e.recent.await(ctx, revision, readbackPatience)
	}
	if entry, ok := e.recent.find(key, revision); ok {
		return entry, nil
	}
	reply, err := store.Read(ctx, patience, func(ctx context.Context) (store.Reply, error) { return e.etcd.Get(ctx, revision, key) })
	if err != nil {
		return store.Entry{}, err
	}
	return reply.Entries[0], nil
}

// readbackPatience is how long a readback that is under way is waited for, in place of one's own.
const readbackPatience = 20 * time.Millisecond

// committed reports whether a revision is this replica's, and the latest commit in a pool.
func (e *Engine) committed(pool lease.PoolName, revision int64) (own bool) {
	e.mirror.View(func(s *state.State) {
		if p := s.Pool(pool); p != nil {
			head, at := p.Head()
			own = at == revision && head.By == e.options.Replica
		}
	})
	return own
}

// Get reads keys as they are now.
func (e *Engine) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	return e.read(ctx, func(ctx context.Context) (store.Reply, error) { return e.etcd.Get(ctx, 0, wanted...) })
}

// List reads a range.
func (e *Engine) List(ctx context.Context, query store.Query) (store.Reply, error) {
	return e.read(ctx, func(ctx context.Context) (store.Reply, error) { return e.etcd.List(ctx, query) })
}

func (e *Engine) read(ctx context.Context, read func(context.Context) (store.Reply, error)) (store.Reply, error) {
	reply, err := store.Read(ctx, readPatience, read)
	if err != nil {
		return reply, Unreachable(err)
	}
	return reply, nil
}
