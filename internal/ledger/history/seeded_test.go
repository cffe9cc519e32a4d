package history_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

var epoch = time.Date(2026, 3, 17, 0, 0, 0, 0, time.UTC)

func poolsNamed(names ...lease.PoolName) (cfg config.Config) {
	for _, name := range names {
		cfg.Pools = append(cfg.Pools, config.Pool{Name: name, Slots: 2, Reopen: lease.ReopenRelease, TTL: lease.Duration(time.Hour)})
	}
	return cfg
}

// seeded writes history straight into etcd, so that it can be large and span days.
type seeded struct {
	t        *testing.T
	cluster  *integration.Cluster
	etcd     *store.Etcd
	heads    map[lease.PoolName]*record.Head
	revision int64
}

// past is a lease of a seeded history.
type past struct {
	id lease.ID
	record.Lease
	held bool
}

func seed(t *testing.T, pools ...lease.PoolName) *seeded {
	cluster := integration.Start(t, poolsNamed(pools...), 0)
	s := &seeded{t: t, cluster: cluster, etcd: store.NewEtcd(cluster.Etcd.Client(t)), heads: map[lease.PoolName]*record.Head{}}
	var deletes []store.Write
	for _, pool := range append(slices.Clone(pools), keys.All) {
		reply, err := s.etcd.Get(t.Context(), 0, keys.Head(pool))
		require.NoError(t, err)
		s.heads[pool], err = record.Decode[record.Head](reply.Entries[0].Value)
		require.NoError(t, err)
		// The events of applying the config have today's time, which would come before the epoch's.
		deletes = append(deletes, store.Write{Key: keys.AllEvents(pool).From, End: keys.AllEvents(pool).To})
	}
	s.write(deletes...)
	return s
}

func (s *seeded) write(writes ...store.Write) {
	for chunk := range slices.Chunk(writes, store.MaxWrites) {
		reply, err := s.etcd.Commit(s.t.Context(), store.Txn{Writes: chunk})
		require.NoError(s.t, err)
		s.revision = reply.Revision
	}
}

// commit stores events as a pool's next, along with other writes.
func (s *seeded) commit(pool lease.PoolName, at time.Time, events []lease.Event, writes ...store.Write) {
	head := s.heads[pool]
	head.Events++
	value := record.Encode(&record.Events{Format: record.Format2, Commit: record.NewCommitID(), At: at, Events: events})
	s.write(append(writes, store.Write{Key: keys.Events(pool, head.Events), Value: value}, store.Write{Key: keys.Head(pool), Value: record.Encode(head)})...)
}

// lease returns a lease as it would be if it were asked for now, and stores nothing.
func (s *seeded) lease(pool lease.PoolName, scope lease.Scope, job string, attempt int) *past {
	return &past{id: record.Format2ID(lease.NewID(pool), s.heads[pool].Events+1, 0), held: true, Lease: record.Lease{
		State: lease.StateEnded, Reason: lease.ReasonReleased, Work: record.Work{Scope: scope, Job: job, Attempt: attempt, Units: 1},
		Class: lease.ClassWorkflowPhase, TTL: lease.Duration(time.Hour), Reopen: lease.ReopenRelease, Arrival: s.revision * record.ArrivalsPerRevision,
		AskedAt: epoch, EndedAt: epoch,
	}}
}

func (p *past) event(kind lease.EventKind, in lease.State) lease.Event {
	return lease.Event{Kind: kind, State: in, Lease: p.id, Scope: p.Scope, Job: p.Job, Attempt: p.Attempt}
}

func (p *past) ending() lease.Event {
	if p.held {
		return p.event(lease.EventReleased, lease.StateEnded)
	}
	return p.event(lease.EventWithdrawn, lease.StateEnded)
}

// stored returns the write of the ended lease.
func (p *past) stored() store.Write {
	key := record.EndedKey(p.id.Pool(), new(p.ending()))
	if p.held {
		return store.Write{Key: key, Value: record.Encode(&record.Attempt{ID: p.id, Lease: p.Lease})}
	}
	return store.Write{Key: key, Value: record.Encode(&p.Lease)}
}

func (s *seeded) ask(p *past, at time.Time) {
	p.AskedAt = at
	s.commit(p.id.Pool(), at, []lease.Event{p.event(lease.EventQueued, lease.StateQueued)})
}

func (s *seeded) end(p *past, at time.Time) {
	p.EndedAt = at
	s.commit(p.id.Pool(), at, []lease.Event{p.ending()}, p.stored())
}

// crowd stores ended leases without their events. Their jobs are a prefix and a number.
func (s *seeded) crowd(pool lease.PoolName, scope lease.Scope, prefix string, count int) {
	writes := make([]store.Write, count)
	for i := range writes {
		p := s.lease(pool, scope, fmt.Sprint(prefix, i), 1)
		p.held = i%2 == 0
		writes[i] = p.stored()
	}
	s.write(writes...)
}

// open returns the history as a new replica has it.
func (s *seeded) open() *counted { return openCounted(s.t, s.cluster) }

// cost is what some reads asked of etcd and of the mirror.
type cost struct {
	// walked counts the keys that etcd had to look at, which are all those of a range, and values those that were read whole.
	calls, walked, values int
	views                 int
}

// counted is an engine that adds up what is read through it.
type counted struct {
	*commit.Engine
	t *testing.T
	cost
}

func openCounted(t *testing.T, cluster *integration.Cluster) *counted {
	engine, err := commit.Open(t.Context(), cluster.Etcd.Client(t), commit.Options{Passive: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return &counted{Engine: engine, t: t}
}

func (c *counted) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	c.calls, c.walked, c.values = c.calls+1, c.walked+len(wanted), c.values+len(wanted)
	return c.Engine.Get(ctx, wanted...)
}

func (c *counted) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	replies, err := c.Engine.List(ctx, queries...)
	c.calls += min(1, len(queries))
	for i, reply := range replies {
		c.walked += reply.Count
		if !queries[i].KeysOnly {
			c.values += len(reply.Entries)
		}
	}
	return replies, err
}

func (c *counted) View(read func(*state.State)) {
	c.views++
	c.Engine.View(read)
}

// page returns one page of leases, and what that cost.
func (c *counted) page(caller lease.Caller, filter lease.Filter) (lease.LeasePage, cost) {
	c.cost = cost{}
	page, err := history.New(c).Leases(c.t.Context(), caller, filter, time.Now)
	require.NoError(c.t, err, "%+v", filter)
	return page, c.cost
}

// ids returns those of the leases on all pages.
func (c *counted) ids(caller lease.Caller, filter lease.Filter) (ids []lease.ID) {
	for range 1000 {
		page, _ := c.page(caller, filter)
		if filter.Limit > 0 {
			require.LessOrEqual(c.t, len(page.Leases), filter.Limit)
		}
		for _, l := range page.Leases {
			ids = append(ids, l.ID)
		}
		if page.Next == "" {
			return ids
		}
		filter.After = page.Next
	}
	require.Fail(c.t, "the list does not end", "%+v", filter)
	return nil
}

// events returns those of all pages, or of the last if the filter asks for that, and what they cost.
func (c *counted) events(caller lease.Caller, filter lease.Filter) (events []lease.Event, _ cost) {
	c.cost = cost{}
	for range 1000 {
		page, err := history.New(c).Events(c.t.Context(), caller, filter)
		require.NoError(c.t, err)
		events = append(events, page.Events...)
		if page.Next == "" || filter.Latest {
			return events, c.cost
		}
		filter.After = page.Next
	}
	require.Fail(c.t, "the list does not end", "%+v", filter)
	return nil, cost{}
}
