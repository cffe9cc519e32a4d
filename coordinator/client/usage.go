package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Usage returns what was used in a period, as far as the identity may see it.
func (c *Client) Usage(ctx context.Context, query lease.UsageQuery) (lease.Usage, error) {
	if err := query.Validate(); err != nil {
		return lease.Usage{}, err
	}
	var by []string
	for _, dimension := range query.Dimensions() {
		by = append(by, string(dimension))
	}
	values := url.Values{"by": {strings.Join(by, ",")}}
	for name, value := range map[string]string{
		"step": string(query.Step), "pool": string(query.Pool), "tenant": string(query.Tenant), "workspace": string(query.Workspace),
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, at := range map[string]time.Time{"since": query.Since, "until": query.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return send[lease.Usage](ctx, c, call{method: http.MethodGet, target: "/v1/usage?" + values.Encode()})
}
