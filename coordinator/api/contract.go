package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/internal/contract"
)

func (s *Server) addContract() {
	add(s, operation{route: "GET /v1/contract", id: "getContract", summary: "Show the contract and the live readiness report"},
		func(context.Context, *exchange, none) (contract.Contract, error) { return contract.New(s.version) })
}
