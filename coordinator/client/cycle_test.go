package client_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

// BenchmarkCycle is for profiling what HTTP adds to an acquire and a release. Its etcd does not
// sync, so its figures say nothing about a real installation.
func BenchmarkCycle(b *testing.B) {
	const clients = 256
	replica := integration.Start(b, onePool(2*clients), 1).Replicas[0]
	var jobs atomic.Int64
	cycle := func(ctx context.Context, desk lease.Desk) error {
		held, err := lease.Acquire(ctx, desk, job(strconv.FormatInt(jobs.Add(1), 10)))
		if err != nil {
			return err
		}
		return held.Release(ctx)
	}
	for name, desk := range map[string]lease.Desk{"library": replica, "http": connect(b, serve(b, replica))} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var begun atomic.Int64
			var running sync.WaitGroup
			for range clients {
				running.Go(func() {
					for begun.Add(1) <= int64(b.N) {
						if err := cycle(b.Context(), desk); err != nil {
							b.Error(err)
						}
					}
				})
			}
			running.Wait()
		})
	}
}
