// Package access decides who may do what over HTTP. Nothing else authenticates or authorizes.
//
// A request is served only if its route has a rule and its identity meets that rule. The identity
// then fixes the [lease.Caller], which no request can widen. Identities come from the stored config,
// so an apply takes effect at once, also on requests that are waiting or streaming. While the stored
// config cannot be read, every request that needs an identity is refused.
//
// With no identities, a program on the same machine may do everything. Other machines may do
// nothing, and neither may a web page of another origin.
//
// Denials are logged and stored as events, both at a bounded rate. No text that the caller chose
// goes into either.
package access

import (
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// Route is a method and a path pattern, such as "POST /v1/leases".
type Route string

// Rule says who may use a route.
type Rule struct {
	// Open routes need no identity, so they must show nothing of the ledger.
	Open bool
	// AnyIdentity routes need an identity and no grant, so they must show nothing but that identity.
	AnyIdentity bool
	Grant       config.Grant
	// OrRecovered also accepts the recover grant, for the leases that the identity recovered.
	OrRecovered bool
	// OrOwnWorker also accepts an identity that lists its workers, for those.
	OrOwnWorker bool
	// Unscoped refuses an identity that is confined to a tenant or to some pools.
	Unscoped bool
}

var rules = map[Route]Rule{
	"POST /v1/leases":               {Grant: config.GrantAcquire},
	"POST /v1/leases/{id}/renew":    {Grant: config.GrantAcquire, OrRecovered: true},
	"POST /v1/leases/{id}/release":  {Grant: config.GrantAcquire},
	"POST /v1/leases/{id}/cancel":   {Grant: config.GrantAcquire},
	"POST /v1/leases/{id}/retire":   {Grant: config.GrantAcquire, OrRecovered: true},
	"POST /v1/leases/{id}/fail":     {Grant: config.GrantAcquire, OrRecovered: true},
	"POST /v1/leases/{id}/recover":  {Grant: config.GrantRecover},
	"POST /v1/leases/{id}/deployed": {Grant: config.GrantDeployed},
	"POST /v1/leases/{id}/take":     {Grant: config.GrantWorker},

	"GET /v1/leases/{id}/stop":    {Grant: config.GrantAcquire},
	"POST /v1/leases/{id}/revoke": {Grant: config.GrantManage},
	"POST /v1/revoke":             {Grant: config.GrantManage},

	"GET /v1/leases/{id}/end":  {Grant: config.GrantRead},
	"GET /v1/leases/{id}/logs": {Grant: config.GrantLogs},

	"GET /v1/runners":        {Grant: config.GrantRead},
	"POST /v1/runners/check": {Grant: config.GrantManage},

	"GET /v1/pools/{pool}/resources":                 {Grant: config.GrantRead},
	"POST /v1/pools/{pool}/resources/{name}/disable": {Grant: config.GrantManage},
	"POST /v1/pools/{pool}/resources/{name}/enable":  {Grant: config.GrantManage},

	"POST /v1/pools/{pool}/runs/{run}/refused": {Grant: config.GrantProvision},
	"POST /v1/pools/{pool}/runs/{run}/ended":   {Grant: config.GrantProvision},

	"PUT /v1/pools/{pool}/workers/{id}":            {Grant: config.GrantWorker},
	"DELETE /v1/pools/{pool}/workers/{id}":         {Grant: config.GrantWorker},
	"POST /v1/pools/{pool}/workers/{id}/heartbeat": {Grant: config.GrantWorker},
	"POST /v1/pools/{pool}/workers/{id}/drain":     {Grant: config.GrantManage},
	"POST /v1/pools/{pool}/workers/{id}/undrain":   {Grant: config.GrantManage},
	"GET /v1/pools/{pool}/workers/{id}":            {Grant: config.GrantRead, OrOwnWorker: true},
	"GET /v1/pools/{pool}/workers":                 {Grant: config.GrantRead},

	"POST /v1/pools/{pool}/freeze": {Grant: config.GrantFreeze},
	"POST /v1/freeze":              {Grant: config.GrantFreeze, Unscoped: true},

	"GET /v1/leases/{id}":  {Grant: config.GrantRead},
	"GET /v1/leases":       {Grant: config.GrantRead},
	"GET /v1/pools":        {Grant: config.GrantRead},
	"GET /v1/pools/{pool}": {Grant: config.GrantRead},
	"GET /v1/snapshot":     {Grant: config.GrantRead},
	"GET /v1/events":       {Grant: config.GrantRead},
	"GET /v1/usage":        {Grant: config.GrantRead},
	"GET /v1/contract":     {Grant: config.GrantRead},
	"GET /metrics":         {Grant: config.GrantRead, Unscoped: true},

	"GET /v1/identity": {AnyIdentity: true},

	"GET /openapi.json":     {Open: true},
	"GET /schemas/{name}":   {Open: true},
	"GET /livez":            {Open: true},
	"GET /readyz":           {Open: true},
	"GET /{$}":              {Open: true},
	"GET /assets/{file...}": {Open: true},
}

// RuleOf returns the rule of a route. A route with no rule is refused to everyone.
func RuleOf(route Route) (Rule, bool) {
	rule, ok := rules[route]
	return rule, ok
}

// authorize checks an identity against the rule, and returns the caller that its request runs as.
func (r Rule) authorize(identity *config.Identity) (lease.Caller, error) {
	caller := lease.Caller{Name: identity.Name, Tenant: identity.Tenant, Workspace: identity.Workspace, Pools: identity.Pools}
	switch {
	case r.AnyIdentity:
	case slices.Contains(identity.Grants, r.Grant):
	case r.OrRecovered && slices.Contains(identity.Grants, config.GrantRecover):
		caller.OnlyRecovered = true
	case r.OrOwnWorker && len(identity.Workers) > 0:
		caller.Workers = identity.Workers
	default:
		return caller, forbidden("identity %s lacks the %s grant", identity.Name, r.Grant)
	}
	if r.Grant == config.GrantWorker {
		// Whoever may act as any worker could collect every tenant's params. So only a list of workers shows those, and
		// without one a heartbeat shows no more than the identity may read anyway.
		caller.Workers, caller.NoParams = identity.Workers, len(identity.Workers) == 0
		caller.NoLeases = caller.NoParams && !slices.Contains(identity.Grants, config.GrantRead)
	}
	confined := caller.Scoped() || len(caller.Pools) > 0
	if r.Unscoped && confined {
		return caller, forbidden("this route covers every pool and tenant, and identity %s is confined to some", identity.Name)
	}
	return caller, nil
}

func forbidden(format string, args ...any) error {
	return &lease.Error{Kind: lease.ErrDenied, Reason: lease.ReasonNoGrant, Message: fmt.Sprintf(format, args...)}
}

func unauthenticated(message string) error {
	return &lease.Error{Kind: lease.ErrDenied, Reason: lease.ReasonUnauthenticated, Message: message}
}
