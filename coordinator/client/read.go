package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// Lease returns a lease that is live, or ended within the retention window.
func (c *Client) Lease(ctx context.Context, id lease.ID) (lease.Info, error) {
	return send[lease.Info](ctx, c, newCall(http.MethodGet, "/v1/leases/{}", string(id)))
}

// Leases returns one page of the leases that pass a filter. It may be short, or empty, and still have a next one.
func (c *Client) Leases(ctx context.Context, filter lease.Filter) (lease.LeasePage, error) {
	filter.Lease, filter.Latest = "", false
	return send[lease.LeasePage](ctx, c, listCall("/v1/leases", filter))
}

// Pool returns a pool at a glance.
func (c *Client) Pool(ctx context.Context, name lease.PoolName) (lease.PoolInfo, error) {
	return send[lease.PoolInfo](ctx, c, onPool(http.MethodGet, name, ""))
}

// Pools returns every pool that the identity may use.
func (c *Client) Pools(ctx context.Context) ([]lease.PoolInfo, error) {
	list, err := send[wire.Pools](ctx, c, newCall(http.MethodGet, "/v1/pools"))
	return list.Pools, err
}

// Snapshot returns the ledger at one revision, as far as the identity may see it.
func (c *Client) Snapshot(ctx context.Context, filter lease.Filter) (lease.Snapshot, error) {
	filter = lease.Filter{Pool: filter.Pool, Tenant: filter.Tenant, Workspace: filter.Workspace, Worker: filter.Worker, State: filter.State, Limit: filter.Limit}
	return send[lease.Snapshot](ctx, c, listCall("/v1/snapshot", filter))
}

// Events returns one page of the events that pass a filter, oldest first.
func (c *Client) Events(ctx context.Context, filter lease.Filter) (lease.EventPage, error) {
	return send[lease.EventPage](ctx, c, listCall("/v1/events", filter))
}

// Contract returns what the slot controller promises, with a readiness report that is at most a few
// seconds old. The document is versioned by itself, and the server has its schema at /schemas/Contract.json.
func (c *Client) Contract(ctx context.Context) (json.RawMessage, error) {
	return send[json.RawMessage](ctx, c, newCall(http.MethodGet, "/v1/contract"))
}

func listCall(path string, filter lease.Filter) call {
	query := url.Values{}
	for name, value := range map[string]string{
		"pool": string(filter.Pool), "tenant": string(filter.Tenant), "workspace": string(filter.Workspace),
		"worker": string(filter.Worker), "state": string(filter.State), "lease": string(filter.Lease), "after": string(filter.After),
		"job": filter.Job, "outcome": string(filter.Outcome), "since": timeText(filter.Since), "until": timeText(filter.Until),
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, set := range map[string]bool{"latest": filter.Latest, "exact": filter.Exact, "reverse": filter.Reverse} {
		if set {
			query.Set(name, "true")
		}
	}
	if filter.Limit != 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return call{method: http.MethodGet, target: path}
}

// timeText is empty for the zero time.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
