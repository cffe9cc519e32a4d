package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *Server) addPoolRoutes() {
	add(s, operation{route: "POST /v1/pools/{pool}/freeze", id: "freeze", summary: "Freeze a pool"},
		func(ctx context.Context, x *exchange, in wire.Freeze) (lease.PoolInfo, error) {
			return x.coordinator().Freeze(ctx, x.pool(), in.Reason, in.Note)
		})
	add(s, operation{route: "POST /v1/freeze", id: "freezeAll", summary: "Freeze every pool"},
		func(ctx context.Context, x *exchange, in wire.Freeze) (freeze.Status, error) {
			return x.coordinator().FreezeAll(ctx, in.Reason, in.Note)
		})
}
