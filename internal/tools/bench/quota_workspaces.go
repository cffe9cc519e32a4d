package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// quotaWorkspaces compares loading a ledger of 16,000 workspaces with loading one of 1,600, for each
// workspace. Each has a quota of one, a holder and a waiter. The second etcd lets the two alternate.
func (b *bench) quotaWorkspaces(ctx context.Context) error {
	if !b.wants("quota-workspaces") {
		return nil
	}
	large, err := startEtcd(ctx)
	if err != nil {
		return err
	}
	defer large.stop()
	const factor = 10
	workspaces := max(1600/b.shrink, 1)
	if err := errors.Join(fillWorkspaces(ctx, b.etcd, workspaces), fillWorkspaces(ctx, large, factor*workspaces)); err != nil {
		return err
	}
	loading := func(etcd *etcd, workspaces int) timer {
		return func() (time.Duration, error) {
			took, err := timeLoad(ctx, etcd)
			return took / time.Duration(workspaces), err
		}
	}
	ratios, err := b.timeRatios("loading one workspace", loading(b.etcd, workspaces), loading(large, factor*workspaces))
	if err != nil {
		return err
	}
	b.report.add("quota-workspaces", "loading 16,000 workspaces at their quotas, against 1,600, for each one", atMost(1.5), ratios...)
	return nil
}

func fillWorkspaces(ctx context.Context, e *etcd, workspaces int) (err error) {
	cfg := config.Config{
		Pools:  []config.Pool{{Name: pool, Slots: 2 * workspaces, Reopen: lease.ReopenRelease}},
		Quotas: []config.Quota{{Tenant: config.Any, Workspace: config.Any, Active: new(1)}},
	}
	if err := errors.Join(e.wipe(ctx), apply(ctx, e, cfg)); err != nil {
		return err
	}
	var undo stack
	defer func() { err = errors.Join(err, undo.unwind()) }()
	replica, err := openReplica(ctx, e, &undo)
	if err != nil {
		return err
	}
	return spread(workspaces, func(i int) error {
		workspace := lease.Workspace(fmt.Sprint("workspace-", i))
		for _, want := range []lease.State{lease.StateHeld, lease.StateQueued} {
			request := lease.Request{Pool: pool, Tenant: tenant, Workspace: workspace, Job: nextJob(), TTL: lease.Duration(lease.MaxTTL)}
			info, err := replica.Ask(ctx, request, lease.NewSecret(), 0)
			if err != nil {
				return err
			}
			if info.State != want {
				return fmt.Errorf("a lease of %s is %s, and should be %s", workspace, info.State, want)
			}
		}
		return nil
	})
}

// timeLoad returns how long a replica that starts takes to read the ledger and build its state.
func timeLoad(ctx context.Context, e *etcd) (time.Duration, error) {
	runtime.GC()
	start := time.Now()
	err := mirror.New(time.Now).Load(ctx, store.NewEtcd(e.admin))
	return time.Since(start), err
}
