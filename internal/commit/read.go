package commit

import (
	"context"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/store"
)

// recent is what the latest readbacks showed. A key at a revision never changes, so they stay true.
type recent struct {
	mu    sync.RWMutex
	reads [4 * unconfirmed]readback
	next  int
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
	if entry, ok := e.recent.find(key, revision); ok {
		return entry, nil
	}
	reply, err := store.Read(ctx, patience, func(ctx context.Context) (store.Reply, error) { return e.etcd.Get(ctx, revision, key) })
	if err != nil {
		return store.Entry{}, err
	}
	return reply.Entries[0], nil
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
