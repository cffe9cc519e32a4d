package api

import (
	"context"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/leasehold-dev/leasehold/lease"
)

const usageTimeDoc = "a date, a timestamp, or a duration ago such as 36h. Without a zone it is in UTC."

var usageQuery = slices.Concat([]parameter{
	{name: "by", kind: huma.TypeString, doc: "What to split the rows by: any of tenant, workspace, pool and provisioner, with commas between them.", byDefault: "tenant,pool"},
	{name: "since", kind: huma.TypeString, doc: "The start of the period, rounded down to an hour: " + usageTimeDoc + " The default is the start of the month in which the period ends.", example: "2026-03-01"},
	{name: "until", kind: huma.TypeString, doc: "The end of the period, rounded up to an hour: " + usageTimeDoc + " The default is the present.", example: "2026-04-01"},
	{name: "step", kind: huma.TypeString, doc: "How much time one row covers: hour, day (in UTC), or none for the whole period.", byDefault: lease.StepNone},
}, scopeQuery)

func (s *Server) addUsageRoutes() {
	add(s, operation{route: "GET /v1/usage", id: "getUsage", summary: "Show what was used", query: usageQuery, refusals: conflicts(lease.ReasonUpgradeRequired)},
		func(ctx context.Context, x *exchange, _ noBody) (lease.Usage, error) {
			query, err := x.usageQuery()
			if err != nil {
				return lease.Usage{}, err
			}
			return x.coordinator().Usage(ctx, query)
		})
}

func (x *exchange) usageQuery() (query lease.UsageQuery, err error) {
	filter, err := x.filter()
	query = lease.UsageQuery{
		Step: lease.UsageStep(x.query.Get("step")), Pool: filter.Pool, Tenant: filter.Tenant, Workspace: filter.Workspace,
		Since: filter.Since, Until: filter.Until,
	}
	if by := x.query.Get("by"); by != "" {
		for name := range strings.SplitSeq(by, ",") {
			query.By = append(query.By, lease.Dimension(name))
		}
	}
	return query, err
}
