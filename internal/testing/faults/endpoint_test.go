package faults

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/util/sleep"
	"github.com/leasehold-dev/leasehold/lease"
)

// endpointFaults leave etcd a healthy quorum, and every replica one endpoint that stays connected and is of no use.
var endpointFaults = []fault{
	{"cut a member off from its peers", whileTimingOut((*suite).isolate)},
	// It still hears its leader, so it takes requests, and they hang.
	{"let nobody hear a member", whileTimingOut(func(s *suite, n int) func() { return dropReplies(s.members[n].peers) })},
}

// isolate leaves a member without a leader, so that it refuses requests.
func (s *suite) isolate(n int) func() {
	id := strconv.FormatUint(s.members[n].status().Header.MemberId, 16)
	heals := []func(){cut(s.members[n].peers)}
	for _, m := range s.members {
		heals = append(heals, m.firewall.block(id))
	}
	return all(heals...)
}

// whileTimingOut keeps a fault on member n until a silent holder and a silent waiter have timed out.
func whileTimingOut(hurt func(*suite, int) func()) func(*suite, int) func() {
	return func(s *suite, n int) func() {
		d := newDesk(s.servers, 0, s.calls.record)
		defer d.Close()
		await(s.t, "the last silent holder to be recovered", 5*time.Second, func(ctx context.Context) error {
			page, err := d.Leases(ctx, lease.Filter{Pool: timedPool})
			if err == nil && len(page.Leases) > 0 {
				return errors.New("the pool has leases")
			}
			return err
		})
		s.timing.Store(true)
		defer s.timing.Store(false)
		// An election would be an outage, if a short one.
		if s.leader() == n {
			s.moveLeader(n)
		}
		heal := hurt(s, n)
		holder, waiter := s.fallSilent(d, lease.StateHeld), s.fallSilent(d, lease.StateQueued)
		s.timeouts = append(s.timeouts, s.awaitTimeout(d, holder), s.awaitTimeout(d, waiter))
		return heal
	}
}

// silentTTL spans several of a replica's checks of etcd's health, any of which could restart the timers.
const silentTTL = 4 * time.Second

// silentLease is never renewed, so it has to time out when it is due.
type silentLease struct {
	lease.Info
	due time.Time
}

func (s *suite) fallSilent(d desk, want lease.State) silentLease {
	request := lease.Request{Pool: timedPool, Tenant: "probe", Job: s.newJob(timedPool), TTL: lease.Duration(silentTTL)}
	secret := lease.NewSecret()
	var info lease.Info
	await(s.t, "a lease in the timed pool", 5*time.Second, func(ctx context.Context) (err error) {
		info, err = d.Ask(ctx, request, secret, 0)
		return err
	})
	require.Equal(s.t, want, info.State)
	return silentLease{info, time.Now().Add(silentTTL)}
}

// awaitTimeout gives up once the lease is too late, and leaves the verdict to the judge.
func (s *suite) awaitTimeout(d desk, silent silentLease) judge.Timeout {
	ctx, cancel := context.WithDeadline(s.t.Context(), silent.due.Add(*timeoutWithin))
	defer cancel()
	for sleep.For(ctx, 50*time.Millisecond) {
		info, err := d.Lease(ctx, silent.ID)
		swept := errors.Is(err, lease.ErrNotFound)
		moved := err == nil && info.State != silent.State
		if swept || moved {
			break
		}
	}
	return judge.Timeout{Lease: string(silent.ID), State: string(silent.State), Late: time.Since(silent.due)}
}
