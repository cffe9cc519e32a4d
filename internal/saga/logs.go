package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxLogReads is how many reads of one pool's logs may be under way on one replica. They are counted apart from
// the saga's calls, so that readers delay no launch. The leases of one tenant may have half.
const maxLogReads = 8

// Logs reads what the workers of every pool have printed. It is safe for concurrent use.
type Logs struct {
	engine    Reader
	launchers provision.Launchers

	// mu guards pools. No other lock is taken under it.
	mu    sync.Mutex
	pools map[lease.PoolName]poolLogs
}

type poolLogs struct {
	clients *clients
	reads   *tenantSemaphore
}

// NewLogs returns a reader of workers' output.
func NewLogs(engine Reader, launchers provision.Launchers) *Logs {
	return &Logs{engine: engine, launchers: launchers, pools: map[lease.PoolName]poolLogs{}}
}

// Read returns a page of the output of a lease's latest worker, without the lease's secrets. The lease may have
// ended. The query must be valid, and the caller must have checked who may see the lease.
func (s *Logs) Read(ctx context.Context, id lease.ID, l *record.Lease, query lease.LogQuery) (lease.LogPage, error) {
	if !l.Provisioned {
		return lease.LogPage{}, noLogs("lease %s has no logs, because its pool does not launch workers", id)
	}
	over := l.Info(id).Over()
	ref, found := latestWorker(l, over)
	if !found {
		return lease.LogPage{Complete: over}, nil
	}
	if query.Worker != "" && query.Worker != ref.Worker {
		query.From = 0
	}
	pool, found := s.pool(id.Pool())
	if !found {
		return lease.LogPage{}, noLogs("the pool of lease %s no longer has provisioners", id)
	}
	ref.Owner = pool.clients.owner
	ctx, cancel := pool.clients.withCallTimeout(ctx)
	defer cancel()
	leave, entered := pool.reads.enter(ctx, l.Tenant, nil)
	if !entered {
		return lease.LogPage{}, logsUnavailable(ctx.Err(), "this replica is busy with other reads of the pool's logs")
	}
	defer leave()

	at, err := pool.clients.provisionerFor(ctx, l.Launched().Saga)
	if err != nil {
		return lease.LogPage{}, refusalOfRead(err, id, l)
	}
	reader, able := at.Provisioner.(provision.LogReader)
	if !able {
		return lease.LogPage{}, refusalOfRead(errors.ErrUnsupported, id, l)
	}
	scrubber, err := pool.clients.secretsToHide(id, l)
	if err != nil {
		return lease.LogPage{}, noLogs("the logs of lease %s are withheld, because its secrets cannot be read to take them out: %v", id, err)
	}
	page, err := workerLog{reader: reader, ref: ref, scrubber: scrubber, over: over}.page(ctx, query.From, cmp.Or(query.Limit, lease.DefaultLogBytes))
	if err != nil {
		return lease.LogPage{}, refusalOfRead(err, id, l)
	}
	return page, nil
}

// latestWorker points at the lease's worker, or else at the last one that never started. The ref lacks its owner.
func latestWorker(l *record.Lease, over bool) (ref provision.Ref, found bool) {
	launch := l.Launched()
	switch {
	case l.Worker != "":
		return provision.Ref{Run: launch.Run, Worker: l.Worker}, true
	case launch.RolledBack == "":
		return provision.Ref{}, false
	case launch.RunState == lease.RunEnded:
		return provision.Ref{Run: launch.Run, Worker: launch.RolledBack}, true
	default:
		// A later run has replaced the worker's on the lease. While that may still make a worker, there is nothing to show.
		return provision.Ref{Worker: launch.RolledBack}, over
	}
}

// pool returns the clients of a pool's current config, and false if that has no provisioners.
func (s *Logs) pool(name lease.PoolName) (pool poolLogs, found bool) {
	s.engine.View(func(st *state.State) {
		s.mu.Lock()
		defer s.mu.Unlock()
		p := st.Pool(name)
		if !hasProvisioners(p) {
			delete(s.pools, name)
			return
		}
		pool, found = s.pools[name], true
		if pool.clients == nil || pool.clients.pool != p.Config() {
			pool = poolLogs{clients: newClients(st, p.Config(), s.launchers), reads: newTenantSemaphore(maxLogReads, maxLogReads/2)}
			s.pools[name] = pool
		}
	})
	return pool, found
}

// refusalOfRead says why a provisioner gave no log, in words that a tenant may see.
func refusalOfRead(err error, id lease.ID, l *record.Lease) error {
	name := l.Launched().Provisioner
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return noLogs("lease %s has no logs, because provisioner %s keeps none", id, name)
	case errors.Is(err, errRemoved):
		return noLogs("the logs of lease %s are out of reach, because provisioner %s is no longer in the config", id, name)
	case errors.Is(err, errElsewhere), errors.Is(err, provision.ErrUnsupported):
		return logsUnavailable(err, "this replica cannot see where the worker of lease %s was launched; ask one on the same host, or in the same account", id)
	}
	message := fmt.Sprintf("provisioner %s could not read the logs of lease %s", name, id)
	detail := oneLine(provision.DetailOf(err))
	if detail != "" {
		message += ": " + detail
	}
	return logsUnavailable(err, "%s", message)
}

func noLogs(format string, args ...any) error {
	return &lease.Error{Kind: lease.ErrWrongState, Reason: lease.ReasonNoLogs, Message: fmt.Sprintf(format, args...)}
}

func logsUnavailable(cause error, format string, args ...any) error {
	return &lease.Error{
		Kind: lease.ErrUnavailable, Reason: lease.ReasonLogsUnavailable, Message: fmt.Sprintf(format, args...), Cause: provision.Secrets(nil).Scrub(cause),
	}
}
