package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/internal/server/access"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addStopRoutes() {
	add(s, operation{
		route: "POST /v1/leases/{id}/revoke", id: "revoke", summary: "End a waiter, or tell a holder to stop",
		refusals: conflicts(lease.ReasonLeaseEnded, lease.ReasonWrongState, lease.ReasonPoolFrozen, lease.ReasonUpgradeRequired),
	}, func(ctx context.Context, x *exchange, in lease.Revocation) (lease.Info, error) {
		return x.markRepeated(x.coordinator().Revoke(ctx, x.leaseID(), in))
	})
	register[lease.BulkRevocation, wire.Revoked](s, operation{
		route: "POST /v1/revoke", id: "revokeAll", summary: "Revoke all the leases that match, waiters first",
		refusals: refusals{http.StatusNotFound: {lease.ReasonNotFound}, http.StatusConflict: {lease.ReasonUpgradeRequired}},
	}, func(x *exchange, in lease.BulkRevocation) error {
		x.wait = wire.RevokeAllTimeout
		return answer(x, in, revokeAll)
	})
	add(s, operation{
		route: "GET /v1/leases/{id}/stop", id: "awaitStop", summary: "Wait until a lease is told to stop, or has ended", secret: holdersSecret,
		query: []parameter{
			waitParameter("How long to wait for that."),
			{name: "within", kind: huma.TypeString, doc: "Go on waiting unless the notice's grace ends within this time from now. At most 24h.", example: "20s"},
			{name: "worker_state", kind: huma.TypeString, doc: "The worker_state that the holder knows of: up, silent or removed. The wait also ends if the lease has another.", example: lease.WorkerUp},
		},
	}, awaitStop)
}

// revokeAll can take many commits. So, like a wait, it ends early if the server drains or the identity loses its grant.
func revokeAll(ctx context.Context, x *exchange, in lease.BulkRevocation) (wire.Revoked, error) {
	ctx, done, err := x.keepOpen(ctx, access.Wait)
	if err != nil {
		return wire.Revoked{}, err
	}
	defer done()
	revoked, err := x.coordinator().RevokeAll(ctx, in)
	cause := serverCancelCause(ctx)
	if err != nil && cause != nil {
		return wire.Revoked{}, cause
	}
	return wire.Revoked{Revoked: revoked}, err
}

func awaitStop(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
	within, err := x.readDuration("within")
	if err != nil {
		return lease.Info{}, err
	}
	known := lease.WorkerState(x.query.Get("worker_state"))
	return awaitChange(ctx, x, access.StopWait, func(ctx context.Context) (lease.Info, error) {
		return x.coordinator().AwaitStopOrWorker(ctx, x.leaseID(), x.secret, x.wait, within.Std(), known)
	})
}
