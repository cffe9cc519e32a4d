package client

import (
	"cmp"
	"context"
	"net/http"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// Resources returns a pool's named resources, in the order of its config, and then those that have left it and still drain.
// They all fit one page unless they have very many labels. after is empty, or the Next of the page before.
func (c *Client) Resources(ctx context.Context, pool lease.PoolName, after lease.ResourceName) (lease.ResourcePage, error) {
	return send[lease.ResourcePage](ctx, c, onPool(http.MethodGet, pool, "/resources").withAfter(string(after)))
}

// DisableResource gives a resource to no new lease until it is enabled. A holder keeps it, and it is cleaned after that.
func (c *Client) DisableResource(ctx context.Context, pool lease.PoolName, name lease.ResourceName, note string) (lease.ResourceInfo, error) {
	return c.changeResource(ctx, pool, name, "disable", note)
}

// EnableResource puts a resource that is disabled or quarantined back to use. In a pool that cleans, it is cleaned first,
// also if it was free. The call does not wait for that.
func (c *Client) EnableResource(ctx context.Context, pool lease.PoolName, name lease.ResourceName, note string) (lease.ResourceInfo, error) {
	return c.changeResource(ctx, pool, name, "enable", note)
}

func (c *Client) changeResource(ctx context.Context, pool lease.PoolName, name lease.ResourceName, verb, note string) (lease.ResourceInfo, error) {
	invalid := cmp.Or(lease.CheckName("pool", pool), lease.CheckName("resource", name), lease.CheckNote(note))
	request := newCall(http.MethodPost, "/v1/pools/{}/resources/{}/"+verb, string(pool), string(name)).refuseIf(invalid)
	return send[lease.ResourceInfo](ctx, c, withBody(request, wire.ResourceNote{Note: note}))
}
