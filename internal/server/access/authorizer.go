package access

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// Authorizer decides which requests one replica serves. It is safe for concurrent use.
type Authorizer struct {
	engine Engine
	logger *zap.Logger
	// anonymousDenials is shared by all callers who have no identity.
	anonymousDenials *denialLimits

	// rebuilding lets only one request build the table for a new config. Reading latest takes no lock.
	rebuilding sync.Mutex
	latest     atomic.Pointer[identityTable]
}

// New returns an authorizer that follows a replica's config.
func New(engine Engine, logger *zap.Logger) *Authorizer {
	return &Authorizer{engine: engine, logger: logger, anonymousDenials: newDenialLimits()}
}

// Permission is one request's right to use its route. On an open route it has no caller.
type Permission struct {
	// Caller is who the request has to be carried out as.
	Caller lease.Caller

	authorizer *Authorizer
	request    *http.Request
	route      Route
	// table is what the request was last checked against, and principal who it was found to come from.
	table     *identityTable
	principal *principal
}

// Authorize authenticates a request, checks its route's rule, and counts it against its identity's rate.
// The permission that comes with an error is good only for [Permission.Audit].
func (a *Authorizer) Authorize(request *http.Request, route Route) (Permission, error) {
	permission := Permission{authorizer: a, request: request, route: route}
	if rules[route].Open {
		return permission, nil
	}
	if err := permission.check(); err != nil {
		return permission, err
	}
	return permission, permission.principal.countRequest()
}

// Grants returns all that the request's identity has. It must not be called on an open route.
func (p *Permission) Grants() []config.Grant { return slices.Clone(p.principal.Grants) }

// check fills in the permission from the config as it is now.
func (p *Permission) check() (err error) {
	p.table = p.authorizer.currentTable()
	p.principal, err = p.table.authenticate(p.request)
	if err != nil {
		return err
	}
	rule, ok := RuleOf(p.route)
	if !ok {
		return forbidden("this route has no access rule")
	}
	p.Caller, err = rule.authorize(&p.principal.Identity)
	return err
}

// currentTable returns the identities of the config in force, and builds the table if that config is new.
func (a *Authorizer) currentTable() *identityTable {
	table := a.latest.Load()
	if a.isCurrent(table) {
		return table
	}
	a.rebuilding.Lock()
	defer a.rebuilding.Unlock()
	table = a.latest.Load()
	if !a.isCurrent(table) {
		// Take the channel before the settings. In the other order, a change between the two calls
		// would leave old settings with a channel that has not been closed.
		outdated := a.engine.ConfigChanged()
		table = newIdentityTable(a.engine.Settings(), outdated, table, a.logger)
		a.latest.Store(table)
	}
	return table
}

func (a *Authorizer) isCurrent(table *identityTable) bool {
	if table == nil {
		return false
	}
	select {
	case <-table.outdated:
		return false
	default:
		return table.settings == a.engine.Settings()
	}
}

// KeepOpen counts the request against its identity's limit of waits or streams, until done is called.
// The returned context ends early if an apply takes the permission away, or changes what the caller
// can reach, and when a signed token expires or its key is withdrawn. Its cause is then the refusal.
func (p Permission) KeepOpen(ctx context.Context, kind LongRequest) (open context.Context, done context.CancelCauseFunc, err error) {
	uncount, err := p.principal.countOpen(kind)
	if err != nil {
		return nil, nil, err
	}
	open, cancel := context.WithCancelCause(ctx)
	go func() { cancel(p.awaitRevocation(open)) }()
	return open, func(cause error) {
		cancel(cause)
		uncount()
	}, nil
}

// reverifyEvery is how often the signed token of an open request is verified again, in case its key has been withdrawn.
const reverifyEvery = 30 * time.Second

// errTokenExpired ends a request that was accepted with a signed token. It is no denial, because every
// long request of such a caller ends this way, and the caller has only to go on with its next token.
var errTokenExpired = &lease.Error{
	Kind: lease.ErrUnavailable, Reason: lease.ReasonUnauthenticated, Message: "the token has expired; send the request again with a new one",
}

// awaitRevocation checks the permission again after each change of the config, and from time to time if it rests
// on a signed token. It returns the first refusal, or nil when ctx ends. It works on a copy, so the request's own
// goroutine may use the original.
func (p Permission) awaitRevocation(ctx context.Context) error {
	for {
		var tokenDue <-chan time.Time
		if p.principal.hasSignedToken() {
			tokenDue = time.After(min(time.Until(p.principal.validUntil), reverifyEvery))
		}
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-p.table.outdated:
			err = p.Recheck()
		case <-tokenDue:
			err = p.checkAgain()
		}
		if err != nil {
			return err
		}
	}
}

// Recheck returns an error if the request's token has expired, or if the config has changed so that the request
// would be refused, or would run as a different caller.
func (p *Permission) Recheck() error {
	if p.authorizer.isCurrent(p.table) && !p.tokenExpired() {
		return nil
	}
	return p.checkAgain()
}

func (p *Permission) tokenExpired() bool {
	return p.principal != nil && p.principal.hasSignedToken() && !time.Now().Before(p.principal.validUntil)
}

func (p *Permission) checkAgain() error {
	if p.tokenExpired() {
		return errTokenExpired
	}
	rechecked := *p
	if err := rechecked.check(); err != nil {
		return err
	}
	if !sameCaller(p.Caller, rechecked.Caller) {
		return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "the identity was changed; send the request again"}
	}
	*p = rechecked
	return nil
}

func sameCaller(a, b lease.Caller) bool {
	sameScope := a.Tenant == b.Tenant && a.Workspace == b.Workspace
	sameWorkers := slices.Equal(a.Workers, b.Workers) && a.NoLeases == b.NoLeases && a.NoParams == b.NoParams
	return a.Name == b.Name && sameScope && sameWorkers && slices.Equal(a.Pools, b.Pools) && a.OnlyRecovered == b.OnlyRecovered
}
