package faults

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/lease"
)

// now reads the clock that every process on this machine shares, and that nobody can set.
func now() judge.Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // It fails only for a clock that does not exist.
	return judge.Instant(t.Nano())
}

// desk is the real client, with every step of a holder recorded.
type desk struct {
	*client.Client
	record func(judge.Op)
}

// newDesk starts with the nth server, and fails over to the others.
func newDesk(servers []string, n int, record func(judge.Op)) desk {
	n %= len(servers)
	c, err := client.New(client.Options{Servers: slices.Concat(servers[n:], servers[:n])})
	must(err)
	return desk{Client: c, record: record}
}

func (d desk) Ask(ctx context.Context, request lease.Request, secret lease.Secret, wait time.Duration) (lease.Info, error) {
	op := judge.Op{Kind: judge.Ask, Pool: string(request.Pool), Job: request.Job}
	return d.call(op, func() (lease.Info, error) { return d.Client.Ask(ctx, request, secret, wait) })
}

func (d desk) Renew(ctx context.Context, id lease.ID, secret lease.Secret, wait time.Duration) (lease.Info, error) {
	return d.call(opOn(judge.Renew, id), func() (lease.Info, error) { return d.Client.Renew(ctx, id, secret, wait) })
}

func (d desk) Recover(ctx context.Context, id lease.ID, secret lease.Secret) (lease.Info, error) {
	return d.call(opOn(judge.Recover, id), func() (lease.Info, error) { return d.Client.Recover(ctx, id, secret) })
}

func (d desk) Release(ctx context.Context, id lease.ID, secret lease.Secret, outcome lease.Outcome) (lease.Info, error) {
	return d.call(opOn(judge.End, id), func() (lease.Info, error) { return d.Client.Release(ctx, id, secret, outcome) })
}

func (d desk) Retire(ctx context.Context, id lease.ID, secret lease.Secret, evidence lease.Evidence) (lease.Info, error) {
	return d.call(opOn(judge.End, id), func() (lease.Info, error) { return d.Client.Retire(ctx, id, secret, evidence) })
}

func (d desk) Fail(ctx context.Context, id lease.ID, secret lease.Secret, reason freeze.Reason, note string) (lease.Info, error) {
	return d.call(opOn(judge.Fail, id), func() (lease.Info, error) { return d.Client.Fail(ctx, id, secret, reason, note) })
}

func (d desk) revoke(ctx context.Context, id lease.ID, grace time.Duration) {
	d.report(opOn(judge.Revoke, id), "", func() error {
		_, err := d.Revoke(ctx, id, lease.Revocation{Grace: new(lease.Duration(grace))})
		return err
	})
}

func (d desk) deployed(ctx context.Context, id lease.ID, run lease.RunID) {
	d.report(opOn(judge.Deployed, id), run, func() error {
		_, err := d.Deployed(ctx, id, run, "")
		return err
	})
}

func (d desk) take(ctx context.Context, id lease.ID, run lease.RunID) {
	d.report(opOn(judge.Take, id), run, func() error {
		_, err := d.Take(ctx, id, run)
		return err
	})
}

func (d desk) runRefused(ctx context.Context, pool lease.PoolName, run lease.RunID) {
	d.report(judge.Op{Kind: judge.RunRefused, Pool: string(pool)}, run, func() error {
		_, err := d.RunRefused(ctx, pool, run)
		return err
	})
}

func (d desk) runEnded(ctx context.Context, pool lease.PoolName, run lease.RunID) {
	d.report(judge.Op{Kind: judge.RunEnded, Pool: string(pool)}, run, func() error {
		_, err := d.RunEnded(ctx, pool, run)
		return err
	})
}

// report records a call that is not a holder's, which may be about a run.
func (d desk) report(op judge.Op, run lease.RunID, send func() error) {
	op.Run, op.Call, op.Answer = string(run), now(), judge.Done
	err := send()
	op.Return = now()
	if err != nil {
		op.Answer, op.Note = refusal(op.Kind, err), err.Error()
	}
	d.record(op)
}

func opOn(kind judge.Kind, id lease.ID) judge.Op {
	return judge.Op{Kind: kind, Pool: string(id.Pool()), Lease: string(id)}
}

// call records twice, with no Return the first time, because the caller may be killed in between.
func (d desk) call(op judge.Op, send func() (lease.Info, error)) (lease.Info, error) {
	op.Call, op.Answer = now(), judge.Unknown
	d.record(op)
	info, err := send()
	op.Return = now()
	if err != nil {
		op.Answer, op.Note = refusal(op.Kind, err), err.Error()
		ended, ok := errors.AsType[*lease.Error](err)
		// The refusal of a resent ask is all that names its lease.
		if ok && (op.Answer == judge.Gone || op.Answer == judge.Lost && op.Lease == "") {
			op.Lease = string(ended.Lease)
		}
		d.record(op)
		return info, err
	}
	op.Lease, op.Job = string(info.ID), info.Job
	switch {
	case info.State == lease.StateHeld:
		op.Answer, op.TTL = judge.Held, info.TTL.Std()
		op.Claim, op.With = claimOf(info), membersOf(info)
	case info.State.Waits():
		op.Answer = judge.Waiting
	case info.State == lease.StateEnded && op.Kind == judge.End, info.State == lease.StateFailed && op.Kind == judge.Fail:
		op.Answer = judge.Done
	default:
		op.Answer, op.Note = judge.Unexpected, string(info.State)
	}
	d.record(op)
	return info, nil
}

func claimOf(info lease.Info) judge.Claim {
	return judge.Claim{Slot: *info.Slot, Generation: int64(*info.Generation), Fence: int64(info.Fence)}
}

func membersOf(first lease.Info) (members []judge.Member) {
	for _, info := range first.With {
		m := judge.Member{Pool: string(info.Pool), Lease: string(info.ID), Held: info.State == lease.StateHeld}
		if m.Held {
			m.Claim = claimOf(info)
		}
		members = append(members, m)
	}
	return members
}

// keepsItsSlot reports whether a refusal that ends a holder's work is about a lease that has not ended.
func keepsItsSlot(err error) bool {
	refused, ok := errors.AsType[*lease.Error](err)
	return ok && (refused.Reason == lease.ReasonMemberLost || refused.State == lease.StateHeld)
}

func refusal(kind judge.Kind, err error) judge.Answer {
	switch reason := lease.ReasonOf(err); {
	case reason == lease.ReasonUnreachable, reason == lease.ReasonOverloaded, reason == lease.ReasonStoreFull:
		return judge.Unknown
	case errors.Is(err, lease.ErrEnded) && keepsItsSlot(err):
		return judge.Lost
	case errors.Is(err, lease.ErrEnded):
		return judge.Gone
	case errors.Is(err, lease.ErrNotFound):
		return judge.Swept
	case errors.Is(err, lease.ErrNoCapacity) && kind == judge.Ask:
		return judge.Full
	case errors.Is(err, lease.ErrFrozen) && (kind == judge.Ask || kind == judge.Deployed):
		return judge.Frozen
	case errors.Is(err, lease.ErrReplay):
		return judge.Replay
	case reason == lease.ReasonWrongSecret, reason == lease.ReasonWrongState, reason == lease.ReasonRunUnsettled:
		return judge.Refused
	}
	return judge.Unexpected
}
