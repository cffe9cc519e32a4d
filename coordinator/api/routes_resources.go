package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addResourceRoutes() {
	add(s, operation{route: "GET /v1/pools/{pool}/resources", id: "listResources", summary: "List a pool's resources", query: afterQuery},
		func(ctx context.Context, x *exchange, _ noBody) (lease.ResourcePage, error) {
			return x.coordinator().Resources(ctx, x.pool(), lease.ResourceName(x.query.Get("after")))
		})
	add(s, operation{
		route: "POST /v1/pools/{pool}/resources/{name}/disable", id: "disableResource", summary: "Take a resource out of use",
		refusals: conflicts(lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.ResourceNote) (lease.ResourceInfo, error) {
		return x.coordinator().DisableResource(ctx, x.pool(), x.resource(), in.Note)
	})
	add(s, operation{
		route: "POST /v1/pools/{pool}/resources/{name}/enable", id: "enableResource", summary: "Clean a resource, and put it back to use",
		refusals: conflicts(lease.ReasonPoolFrozen),
	}, func(ctx context.Context, x *exchange, in wire.ResourceNote) (lease.ResourceInfo, error) {
		return x.coordinator().EnableResource(ctx, x.pool(), x.resource(), in.Note)
	})
}

func (x *exchange) resource() lease.ResourceName { return lease.ResourceName(x.r.PathValue("name")) }
