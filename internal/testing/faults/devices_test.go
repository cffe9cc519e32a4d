package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// stuckFile makes a device's next clean fail, and leave every other file where it is.
const stuckFile = ".stuck"

// cleanScript takes a while before it wipes, so that faults strike in between.
const cleanScript = `cd "$LEASEHOLD_RESOURCE_DIR" && sleep 0.1 && ! rm ` + stuckFile + ` 2>/dev/null && rm -f -- *`

// makeDevices returns a pool whose resources are directories.
func (s *suite) makeDevices() config.Pool {
	pool := config.Pool{Name: devicesPool, Reopen: lease.ReopenRelease, Clean: config.Clean{Command: []string{"sh", "-c", cleanScript}, Tries: 1}}
	for n, model := range []string{"pixel", "pixel", "iphone"} {
		name := fmt.Sprint("device-", n)
		dir := filepath.Join(s.site.path(devicesDir), name)
		require.NoError(s.t, os.MkdirAll(dir, 0o700))
		pool.Resources = append(pool.Resources, lease.Resource{Name: lease.ResourceName(name), Labels: lease.Labels{"model": model}, Data: lease.ResourceData{"dir": dir}})
	}
	return pool
}

// visits collects what holders found on their devices.
type visits struct {
	mu  sync.Mutex
	all []judge.Visit
}

func (u *user) useDevice(ctx context.Context) {
	request := lease.Request{Pool: devicesPool, Tenant: "lab", Job: u.job(devicesPool), Labels: pick(u.rand, nil, lease.Labels{"model": "pixel"})}
	u.hold(ctx, request, func(held *lease.Held) { u.visit(held.Context(), held.Info()) })
}

// visit leaves a file on a lease's device, which only a clean removes.
func (u *user) visit(ctx context.Context, info lease.Info) {
	dir, v := info.Resource.Data["dir"], judge.Visit{Lease: string(info.ID), Resource: string(info.Resource.Name)}
	entries, err := os.ReadDir(dir)
	assert.NoError(u.t, err)
	for _, entry := range entries {
		v.Met = append(v.Met, entry.Name())
	}
	own := filepath.Join(dir, v.Lease)
	assert.NoError(u.t, os.WriteFile(own, nil, 0o600))
	v.Wrote = now()
	if u.rand.IntN(4) == 0 {
		assert.NoError(u.t, os.WriteFile(filepath.Join(dir, stuckFile), nil, 0o600))
	}
	sleep.For(ctx, between(u.rand, 50*time.Millisecond, 300*time.Millisecond))
	_, err = os.Stat(own)
	v.Wiped, v.Left = err != nil, now()
	u.visits.mu.Lock()
	defer u.visits.mu.Unlock()
	u.visits.all = append(u.visits.all, v)
}

// tendDevices is an operator who brings back what is out of use, and sometimes disables a device, also under its holder.
func (u *user) tendDevices(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	_ = u.devicesFree(ctx) // The next round tries again.
	if u.rand.IntN(4) == 0 {
		_, _ = u.desk.DisableResource(ctx, devicesPool, "device-0", "a drill")
	}
}

// devicesFree enables each device that is out of use, and returns an error unless all were free.
func (u *user) devicesFree(ctx context.Context) (err error) {
	if !u.hasFormat2.Load() {
		return nil
	}
	page, err := u.desk.Resources(ctx, devicesPool, "")
	for _, device := range page.Resources {
		if device.Disabled || device.State == lease.ResourceQuarantined {
			_, _ = u.desk.EnableResource(ctx, devicesPool, device.Name, "")
		}
		if device.State != lease.ResourceFree {
			err = fmt.Errorf("%s is %s", device.Name, device.State)
		}
	}
	return err
}
