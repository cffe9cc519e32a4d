package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

const askRoute access.Route = "POST /v1/leases"

// shortages are why a request waits. One that does not wait is refused with the same reason, and so is one that could never fit.
var shortages = []lease.Reason{
	lease.ReasonPlatformQuota, lease.ReasonTenantQuota, lease.ReasonWorkspaceQuota, lease.ReasonProviderCap, lease.ReasonRuntimeCap,
	lease.ReasonPoolQuota, lease.ReasonClassQuota, lease.ReasonKeyQuota, lease.ReasonRateLimit, lease.ReasonNoResource,
}

var askRefusals = refusals{
	http.StatusNotFound: {lease.ReasonNotFound},
	http.StatusConflict: {lease.ReasonReplay, lease.ReasonPoolFrozen, lease.ReasonLeaseEnded, lease.ReasonMemberLost, lease.ReasonWrongState, lease.ReasonUpgradeRequired},
	http.StatusUnprocessableEntity: slices.Concat([]lease.Reason{
		lease.ReasonScopeRequired, lease.ReasonResidency, lease.ReasonCannotGiveBack, lease.ReasonKeyNotPinned, lease.ReasonPoolProvisioned,
	}, shortages),
	http.StatusTooManyRequests: slices.Concat([]lease.Reason{lease.ReasonPoolFull, lease.ReasonNoWorker, lease.ReasonQueueFull, lease.ReasonBudgetSpent}, shortages),
}

func (s *Server) addHolderRoutes() {
	add(s, operation{
		route: askRoute, id: "ask", summary: "Ask for a slot", secret: newSecret, query: waitQuery,
		refusals: askRefusals,
		statuses: map[int]string{
			http.StatusCreated: "Admitted", http.StatusAccepted: "Queued or offered", http.StatusOK: "A resend with the same secret and body",
		},
	}, ask)
	add(s, operation{
		route: "POST /v1/leases/{id}/renew", id: "renew", summary: "Keep a holder or a waiter alive, and collect an offer", secret: holdersSecret, query: waitQuery,
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonMemberLost, lease.ReasonWrongState, lease.ReasonPoolFrozen),
		statuses: map[int]string{http.StatusOK: "Held", http.StatusAccepted: "Queued or offered"},
	}, renew)
	add(s, operation{
		route: "POST /v1/leases/{id}/release", id: "release", summary: "End a waiter, or a holder in a release pool", secret: holdersSecret,
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.Release) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Release(ctx, x.leaseID(), x.secret, in.Outcome))
	})
	add(s, operation{
		route: "POST /v1/leases/{id}/cancel", id: "cancel", summary: "End a waiter, or have the pool's provisioners end a lease", secret: holdersSecret,
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Cancel(ctx, x.leaseID(), x.secret))
	})
	add(s, operation{
		route: "POST /v1/leases/{id}/retire", id: "retire", summary: "Reopen a slot of a proof pool against evidence", secret: holdersSecret,
		refusals: conflicts(lease.ReasonReceiptInvalid, lease.ReasonWorkerUnproven, lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in lease.Evidence) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Retire(ctx, x.leaseID(), x.secret, in))
	})
	add(s, operation{
		route: "POST /v1/leases/{id}/fail", id: "fail", summary: "Report an unsafe failure, which freezes the pool or quarantines the lease", secret: holdersSecret,
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.Freeze) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Fail(ctx, x.leaseID(), x.secret, in.Reason, in.Note))
	})
	add(s, operation{
		route: "POST /v1/leases/{id}/recover", id: "recover", summary: "Take over a lapsed lease under a new secret", secret: newSecret,
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Recover(ctx, x.leaseID(), x.secret))
	})
}

func (s *Server) addRunRoutes() {
	add(s, operation{
		route: "POST /v1/leases/{id}/deployed", id: "deployed", summary: "Name the run that was launched for a lease",
		refusals: conflicts(lease.ReasonRunEnded, lease.ReasonRunUnsettled, lease.ReasonDeployedElsewhere, lease.ReasonLaunchExhausted, lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.Deployed) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Deployed(ctx, x.leaseID(), in.Run, in.Worker))
	})
	add(s, operation{
		route: "POST /v1/leases/{id}/take", id: "take", summary: "Say that the named run has started",
		refusals: conflicts(lease.ReasonRunEnded, lease.ReasonDeployedElsewhere, lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.Take) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Take(ctx, x.leaseID(), in.Run))
	})
	add(s, operation{
		route: "POST /v1/pools/{pool}/runs/{run}/refused", id: "runRefused", summary: "Say that there was no capacity for a run",
		refusals: conflicts(lease.ReasonDeployedElsewhere, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, _ noBody) (lease.RunInfo, error) {
		return x.coordinator().RunRefused(ctx, x.pool(), x.run())
	})
	add(s, operation{
		route: "POST /v1/pools/{pool}/runs/{run}/ended", id: "runEnded", summary: "Say that a run is over",
		refusals: conflicts(lease.ReasonDeployedElsewhere, lease.ReasonWrongState, lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, _ noBody) (lease.RunInfo, error) {
		return x.coordinator().RunEnded(ctx, x.pool(), x.run())
	})
}

func ask(ctx context.Context, x *exchange, request lease.Request) (lease.Info, error) {
	info, err := x.longPoll(ctx, func(ctx context.Context) (lease.Info, error) {
		return x.coordinator().Ask(ctx, request, x.secret, x.wait)
	})
	switch {
	case info.Repeated:
		x.status = http.StatusOK
	case info.State.Waits():
		x.status = http.StatusAccepted
	default:
		x.status = http.StatusCreated
	}
	return x.markRepeated(info, err)
}

func renew(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
	info, err := x.longPoll(ctx, func(ctx context.Context) (lease.Info, error) {
		return x.coordinator().Renew(ctx, x.leaseID(), x.secret, x.wait)
	})
	if info.State.Waits() {
		x.status = http.StatusAccepted
	}
	return x.markRepeated(info, err)
}

// longPoll runs a call that may wait for a grant, or for the end of a job. If the server cuts the wait short, the
// caller is told why. But a slot that was granted at that moment is still reported, because only this
// caller can give it back.
func (x *exchange) longPoll(ctx context.Context, step func(context.Context) (lease.Info, error)) (lease.Info, error) {
	if x.wait == 0 {
		return step(ctx)
	}
	ctx, done, err := x.keepOpen(ctx, access.Wait)
	if err != nil {
		return lease.Info{}, err
	}
	defer done()
	info, err := step(ctx)
	stillWaiting := err == nil && info.State.Waits()
	unanswered := errors.Is(err, lease.ErrUnavailable) || errors.Is(err, context.Canceled)
	cause := serverCancelCause(ctx)
	if cause != nil && (stillWaiting || unanswered) {
		return lease.Info{}, cause
	}
	return info, err
}

// markRepeated sets a header if the call had succeeded before, and passes its arguments through.
func (x *exchange) markRepeated(info lease.Info, err error) (lease.Info, error) {
	if err == nil && info.Repeated {
		x.w.Header().Set(wire.HeaderRepeated, "true")
	}
	return info, err
}
