package api

import (
	"context"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// ownIdentity is what a caller may know of itself, so that a page offers only what it may do.
type ownIdentity struct {
	// Name is the identity's. With no identities it is "local".
	Name lease.Actor `json:"name"`
	// Grants are what it may do.
	Grants []config.Grant `json:"grants"`
	// Tenant is set if the identity is confined to one.
	Tenant lease.Tenant `json:"tenant,omitempty"`
	// Workspace is set if the identity is confined to one.
	Workspace lease.Workspace `json:"workspace,omitempty"`
	// Pools is set if the identity is confined to these.
	Pools []lease.PoolName `json:"pools,omitempty"`
}

func getIdentity(_ context.Context, x *exchange, _ noBody) (ownIdentity, error) {
	caller := x.permission.Caller
	return ownIdentity{Name: caller.Name, Grants: x.permission.Grants(), Tenant: caller.Tenant, Workspace: caller.Workspace, Pools: caller.Pools}, nil
}
