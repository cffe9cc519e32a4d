package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// search compares finding a job among a million ended leases with finding one among a thousand. Each has an etcd of
// its own, so that the two can alternate.
func (b *bench) search(ctx context.Context) (err error) {
	if !b.wants("search", "search-prefix") {
		return nil
	}
	var undo stack
	defer func() { err = errors.Join(err, undo.unwind()) }()
	few, err := b.seedEnded(ctx, max(1000/b.shrink, 10), &undo)
	if err != nil {
		return err
	}
	many, err := b.seedEnded(ctx, max(1_000_000/b.shrink, 10), &undo)
	if err != nil {
		return err
	}
	for _, row := range []struct {
		name, what string
		exact      bool
	}{
		{"search", "finding a job by its name among a million ended leases, against a thousand", true},
		{"search-prefix", "finding ten by the start of their names, likewise", false},
	} {
		var ratios []float64
		for range b.rounds {
			amongFew, first := few.timeSearch(ctx, row.exact)
			amongMany, second := many.timeSearch(ctx, row.exact)
			if err := errors.Join(first, second); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			fmt.Fprintf(b.progress, "%s takes %s and %s\n", row.name, amongFew, amongMany)
			ratios = append(ratios, float64(amongMany)/float64(amongFew))
		}
		b.report.add(row.name, row.what, atMost(1.5), ratios...)
	}
	return nil
}

// endedLeases is a replica of a store that has nothing but ended leases.
type endedLeases struct {
	replica *coordinator.Coordinator
	count   int
}

func endedJob(n int) string { return fmt.Sprintf("build-%07d", n) }

// seedEnded writes the keys of ended leases directly. It writes no events, which a search by name does not read.
func (b *bench) seedEnded(ctx context.Context, count int, undo *stack) (endedLeases, error) {
	fmt.Fprintf(b.progress, "writing %d ended leases\n", count)
	e, err := startEtcd(ctx)
	if err != nil {
		return endedLeases{}, err
	}
	undo.push(func() error { e.stop(); return nil })
	if err := apply(ctx, e, load{slots: slots}.config()); err != nil {
		return endedLeases{}, err
	}
	var writers errgroup.Group
	writers.SetLimit(4)
	direct := store.NewEtcd(e.admin)
	for from := 0; from < count; from += store.MaxWrites {
		writers.Go(func() error {
			_, err := direct.Commit(ctx, store.Txn{Writes: endedWrites(from, min(from+store.MaxWrites, count))})
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		return endedLeases{}, err
	}
	replica, err := openReplica(ctx, e, undo)
	return endedLeases{replica, count}, err
}

func endedWrites(from, to int) (writes []store.Write) {
	now, scope := time.Now(), lease.Scope{Platform: lease.LocalPlatform, Tenant: tenant, Workspace: lease.LocalWorkspace}
	for n := from; n < to; n++ {
		ended := record.Attempt{ID: record.Format2ID(lease.NewID(pool), int64(n), 0), Lease: record.Lease{
			State: lease.StateEnded, Reason: lease.ReasonReleased, Work: record.Work{Scope: scope, Job: endedJob(n), Attempt: 1, Units: 1},
			Class: lease.ClassWorkflowPhase, TTL: lease.Duration(time.Minute), Reopen: lease.ReopenRelease, AskedAt: now, AdmittedAt: now, EndedAt: now,
		}}
		writes = append(writes, store.Write{Key: keys.Attempt(pool, scope, ended.Job, 1), Value: record.Encode(&ended)})
	}
	return writes
}

// timeSearch returns the mean time of a search. The jobs that it looks for are spread over all.
func (e endedLeases) timeSearch(ctx context.Context, exact bool) (time.Duration, error) {
	const n = 200
	start := time.Now()
	for i := range n {
		job, want := endedJob(i*(e.count/10)/n*10), 1
		if !exact {
			job, want = job[:len(job)-1], 10
		}
		page, err := e.replica.Leases(ctx, lease.Filter{Job: job, Exact: exact})
		if err != nil {
			return 0, err
		}
		if len(page.Leases) != want {
			return 0, fmt.Errorf("the search for %s found %d leases", job, len(page.Leases))
		}
	}
	return time.Since(start) / n, nil
}
