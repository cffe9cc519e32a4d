package lease_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	scriptedID  lease.ID = "ci-aaaaaaaaaaaaaaaa"
	scriptedTTL          = 30 * time.Second
)

var (
	errDown  = &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable}
	errOver  = &lease.Error{Kind: lease.ErrEnded, Reason: lease.ReasonLeaseEnded}
	errProof = &lease.Error{Kind: lease.ErrWrongState, Reason: lease.ReasonWrongState}
)

// reply is how a desk answers one call.
type reply func(context.Context) (lease.Info, error)

func is(state lease.State) reply {
	return func(context.Context) (lease.Info, error) {
		return lease.Info{ID: scriptedID, State: state, TTL: lease.Duration(scriptedTTL), Reopen: lease.ReopenProof}, nil
	}
}

func fails(err error) reply {
	return func(context.Context) (lease.Info, error) { return lease.Info{}, err }
}

func after(d time.Duration, then reply) reply {
	return func(ctx context.Context) (lease.Info, error) {
		select {
		case <-time.After(d):
			return then(ctx)
		case <-ctx.Done():
			return lease.Info{}, ctx.Err()
		}
	}
}

func hangs() reply { return after(lease.MaxTTL, nil) }

// script gives its replies in turn, and then repeats the last.
type script struct {
	replies []reply
	calls   atomic.Int64
}

func inTurn(replies ...reply) *script { return &script{replies: replies} }

func (s *script) next(ctx context.Context) (lease.Info, error) {
	n := min(int(s.calls.Add(1)), len(s.replies))
	if err := ctx.Err(); err != nil {
		return lease.Info{}, err
	}
	return s.replies[n-1](ctx)
}

// scriptedDesk injects delays and faults at exact moments of a synctest clock.
type scriptedDesk struct {
	lease.Desk
	ask, renew, release *script
}

func (d scriptedDesk) Ask(ctx context.Context, _ lease.Request, _ lease.Secret, _ time.Duration) (lease.Info, error) {
	return d.ask.next(ctx)
}

func (d scriptedDesk) Renew(ctx context.Context, _ lease.ID, _ lease.Secret, _ time.Duration) (lease.Info, error) {
	return d.renew.next(ctx)
}

func (d scriptedDesk) Release(ctx context.Context, _ lease.ID, _ lease.Secret, _ lease.Outcome) (lease.Info, error) {
	return d.release.next(ctx)
}

// acquire waits in line for at most timeout.
func (d scriptedDesk) acquire(t *testing.T, timeout time.Duration, options ...lease.AcquireOption) (*lease.Held, error) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return lease.Acquire(ctx, d, lease.Request{Pool: "ci", Job: "build"}, options...)
}

func (d scriptedDesk) hold(t *testing.T, options ...lease.AcquireOption) *lease.Held {
	t.Helper()
	held, err := d.acquire(t, time.Hour, options...)
	require.NoError(t, err)
	return held
}
