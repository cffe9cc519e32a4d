package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addReadRoutes() {
	add(s, operation{route: "GET /v1/identity", id: "getIdentity", summary: "Show the caller's identity"}, getIdentity)
	add(s, operation{route: "GET /v1/leases/{id}", id: "getLease", summary: "Show a lease"},
		func(ctx context.Context, x *exchange, _ noBody) (lease.Info, error) {
			return x.coordinator().Lease(ctx, x.leaseID())
		})
	add(s, operation{route: "GET /v1/leases", id: "listLeases", summary: "List leases", query: leaseQuery},
		filtered((*coordinator.Coordinator).Leases))
	add(s, operation{route: "GET /v1/pools/{pool}", id: "getPool", summary: "Show a pool"},
		func(ctx context.Context, x *exchange, _ noBody) (lease.PoolInfo, error) {
			return x.coordinator().Pool(ctx, x.pool())
		})
	add(s, operation{route: "GET /v1/pools", id: "listPools", summary: "List pools", query: scopeQuery}, listPools)
	add(s, operation{route: "GET /v1/snapshot", id: "getSnapshot", summary: "Show the ledger at one revision", query: filterQuery},
		filtered((*coordinator.Coordinator).Snapshot))
}

// filtered returns a handler that calls read with the filter in the request's query.
func filtered[Out any](read func(*coordinator.Coordinator, context.Context, lease.Filter) (Out, error)) func(context.Context, *exchange, noBody) (Out, error) {
	return func(ctx context.Context, x *exchange, _ noBody) (out Out, err error) {
		filter, err := x.filter()
		if err != nil {
			return out, err
		}
		return read(x.coordinator(), ctx, filter)
	}
}

// listPools needs no pages, because an installation has few pools. With a filter, it returns the pools of a snapshot under that filter.
func listPools(ctx context.Context, x *exchange, _ noBody) (wire.Pools, error) {
	filter, err := x.filter()
	if err != nil {
		return wire.Pools{}, err
	}
	if filter.Pool == "" && filter.Tenant == "" && filter.Workspace == "" {
		pools, err := x.coordinator().Pools(ctx)
		return wire.Pools{Pools: append([]lease.PoolInfo{}, pools...)}, err
	}
	filter.Limit = 1
	snapshot, err := x.coordinator().Snapshot(ctx, filter)
	return wire.Pools{Pools: snapshot.Pools}, err
}
