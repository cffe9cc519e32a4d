package lease

import (
	"context"
	"errors"
)

// Canceller is a [Desk] that can call off a job of a pool with provisioners. A coordinator and the
// HTTP client both are. A desk that wraps one needs this method too, or [Held.Release] is refused there.
type Canceller interface {
	// Cancel ends a waiter, or has the pool's provisioners stop the lease's worker.
	Cancel(ctx context.Context, id ID, secret Secret) (Info, error)
}

// giveBack releases a lease, or cancels it if the pool's provisioners hold it.
func giveBack(ctx context.Context, desk Desk, info Info, secret Secret, outcome Outcome) (Info, error) {
	canceller, canCancel := desk.(Canceller)
	if !info.Provisioned || !canCancel {
		return desk.Release(ctx, info.ID, secret, outcome)
	}
	cancelled, err := canceller.Cancel(ctx, info.ID, secret)
	refusal, refused := errors.AsType[*Error](err)
	if refused && refusal.Kind == ErrWrongState && refusal.State == StateHeld {
		return info, nil // Its worker is being retired already.
	}
	return cancelled, err
}

// leaveLine gives back a lease that its asker no longer waits for. If its members include a proof slot, it may have been
// granted meanwhile. A release would then leave that slot closed with nobody to retire it, whereas a cancellation is refused.
func leaveLine(ctx context.Context, desk Desk, info Info, secret Secret) (Info, error) {
	canceller, canCancel := desk.(Canceller)
	if canCancel && len(info.MembersToRetire()) > 0 {
		return canceller.Cancel(ctx, info.ID, secret)
	}
	return giveBack(ctx, desk, info, secret, "")
}
