package faults

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

// recorder keeps every revision of etcd, and compacts right behind itself. So it misses nothing,
// while a replica that is a moment behind finds its revision gone.
type recorder struct {
	t       *testing.T
	members []*member
	// mu guards revisions until record has returned.
	mu          sync.Mutex
	revisions   []judge.Revision
	reached     atomic.Int64
	compactions atomic.Int64
	// awaited is how many replicas the suite is waiting for to grant.
	awaited atomic.Int64
}

func (r *recorder) record(ctx context.Context) {
	for n := 0; sleep.For(ctx, 10*time.Millisecond); n++ {
		r.watch(ctx, r.members[n%size].direct)
	}
}

// watch leaves a member that falls silent, because it may have been stopped.
func (r *recorder) watch(ctx context.Context, client *clientv3.Client) {
	const silence = time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	leave := time.AfterFunc(silence, cancel)
	defer leave.Stop()
	for response := range client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(r.reached.Load()+1)) {
		assert.Zero(r.t, response.CompactRevision, "compaction overtook the recorder")
		if len(response.Events) > 0 {
			r.add(response.Events)
			leave.Reset(silence)
		}
	}
}

// add takes whole revisions.
func (r *recorder) add(events []*clientv3.Event) {
	seen := now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range events {
		n := len(r.revisions)
		if n == 0 || r.revisions[n-1].Number != event.Kv.ModRevision {
			r.revisions = append(r.revisions, judge.Revision{Number: event.Kv.ModRevision, Seen: seen})
		}
		last := &r.revisions[len(r.revisions)-1]
		last.Changes = append(last.Changes, audit.Change{Key: string(event.Kv.Key), Value: event.Kv.Value, Deleted: event.Type == clientv3.EventTypeDelete})
	}
	r.reached.Store(r.revisions[len(r.revisions)-1].Number)
}

// soFar returns the revisions that are recorded by now.
func (r *recorder) soFar() []judge.Revision {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revisions
}

// compact rests longer as the store grows, because each compaction reads all of it.
//
// It also rests longer each time while a replica is awaited. A replica loads the ledger at one revision, and begins
// again if that is compacted. On a busy machine a load takes longer than the shortest rest, and would never finish.
func (r *recorder) compact(ctx context.Context) {
	const shortestRest = 200 * time.Millisecond
	var took time.Duration
	rest := shortestRest
	for n := 0; sleep.For(ctx, rest+took); n++ {
		rest *= 2
		if r.awaited.Load() == 0 {
			rest = shortestRest
		}
		bounded, cancel := context.WithTimeout(ctx, 2*time.Second)
		start := time.Now()
		if _, err := r.members[n%size].direct.Compact(bounded, r.reached.Load(), clientv3.WithCompactPhysical()); err == nil {
			r.compactions.Add(1)
		}
		took = time.Since(start)
		cancel()
	}
}
