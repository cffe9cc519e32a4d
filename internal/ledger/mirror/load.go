package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
)

const (
	pageTimeout = 30 * time.Second
	// firstPageTimeout is short, so that a member that hangs is soon left for another.
	firstPageTimeout = 3 * time.Second
)

// Load reads the live keys at one revision, and replaces the state with them. It must not run at the
// same time as [Mirror.Apply].
func (m *Mirror) Load(ctx context.Context, from store.Store) error {
	m.setLoading(true)
	defer m.setLoading(false)
	l := &loader{store: from, state: state.New(), now: m.now}
	if err := l.load(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.restored = m.restored || wentBackInTime(m.state, l.state)
	m.state = l.state
	m.watched.forget()
	m.leases.fireAll()
	m.workers.fireAll()
	m.publish()
	return nil
}

func (m *Mirror) setLoading(loading bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loading = loading
}

// wentBackInTime reports whether a loaded state is older than the one before it, as after a restore. A restore
// can bump etcd's revision, but the keys keep their mod revisions, so it also looks for a head that got older.
func wentBackInTime(before, after *state.State) bool {
	for p := range after.Pools() {
		known := before.Pool(p.Name())
		if known == nil {
			continue
		}
		_, oldHead := known.Head()
		_, newHead := p.Head()
		if newHead != 0 && newHead < oldHead {
			return true
		}
	}
	return after.Revision() < before.Revision()
}

// loader builds a new state from reads that are all made at one revision.
type loader struct {
	store    store.Store
	state    *state.State
	now      func() time.Time
	revision int64
	// firstPages has pages that were read ahead, together with those of other ranges.
	firstPages map[keys.Range]store.Reply
}

func (l *loader) load(ctx context.Context) error {
	if err := l.pickRevision(ctx); err != nil {
		return err
	}
	var shared []state.Change
	for _, r := range keys.Shared() {
		if err := l.list(ctx, r, func(page []state.Change) { shared = append(shared, page...) }); err != nil {
			return err
		}
	}
	l.add(shared)
	if err := l.findLaterEvents(ctx, (*state.Pool).HeadLost, (*state.Pool).ResumeEvents); err != nil {
		return err
	}
	var live []keys.Range
	for p := range l.state.Pools() {
		if p.Name() != keys.All {
			live = append(live, keys.Live(p.Name())...)
		}
	}
	if err := l.listAll(ctx, live, l.add); err != nil {
		return err
	}
	l.state.Loaded(l.revision)
	if err := l.findLaterEvents(ctx, (*state.Pool).Drifted, (*state.Pool).CheckLastEvents); err != nil {
		return err
	}
	if err := l.checkAllSlots(ctx); err != nil {
		return err
	}
	if err := l.countSpending(ctx); err != nil {
		return err
	}
	return l.countAdmissions(ctx)
}

// countAdmissions reads the events that the quotas' rates may still count.
func (l *loader) countAdmissions(ctx context.Context) error {
	var rated []keys.Range
	for p := range l.state.Pools() {
		rated = append(rated, p.RatedEvents()...)
	}
	// A page that was read ahead for a drifted pool can have the same range, and another limit.
	clear(l.firstPages)
	return l.listAll(ctx, rated, l.state.CountAdmissions)
}

// checkAllSlots runs [loader.checkSlots] for the pools that have drifted. Many can drift at once, so it reads
// the pages at which their checks begin in groups. A group has about as many commits as a few pages of one pool.
func (l *loader) checkAllSlots(ctx context.Context) error {
	var group []*state.Pool
	var queries []store.Query
	var commits int64
	for p := range l.state.Pools() {
		// A slot's holder has at most one event carried over.
		carried := min(len(p.SlotsInDoubt()), commitsPerPage)
		if p.SlotCountInDoubt() {
			carried, queries = max(carried, 1), append(queries, oldestCommit(p.Name()))
		}
		if carried == 0 {
			continue
		}
		head, _ := p.Head()
		latest, first := commitsUpTo(p.Name(), head.Events)
		group, commits = append(group, p), commits+head.Events+1-first+int64(carried)
		queries = append(queries, store.Query{Range: latest}, store.Query{Range: keys.AllCarried(p.Name()), Limit: carried})
		if commits < 4*commitsPerPage {
			continue
		}
		if err := l.checkGroup(ctx, group, queries); err != nil {
			return err
		}
		group, queries, commits = nil, nil, 0
	}
	return l.checkGroup(ctx, group, queries)
}

// checkGroup reads some first pages in one call, and then checks the slots of the pools that need them.
func (l *loader) checkGroup(ctx context.Context, pools []*state.Pool, firstPages []store.Query) error {
	clear(l.firstPages)
	replies, err := l.List(ctx, firstPages...)
	if err != nil {
		return err
	}
	for i, query := range firstPages {
		l.firstPages[query.Range] = replies[i]
	}
	for _, p := range pools {
		if err := l.checkSlots(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// pickRevision sets the revision of the load to etcd's latest, and reads the first page of many ranges in the same
// request. For a small ledger that is everything. Fewer requests are safer: each later one fails if etcd has
// compacted the revision meanwhile, and can go to a member that hangs.
func (l *loader) pickRevision(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, firstPageTimeout)
	defer cancel()
	heads, err := l.page(ctx, store.Query{Range: keys.Under(keys.Heads), Limit: store.MaxReads, KeysOnly: true})
	if err != nil {
		return err
	}
	ranges := keys.Shared()
	for _, head := range heads.Entries {
		ranges = append(ranges, keys.Live(keys.Parse(head.Key).Pool)...)
	}
	ranges = ranges[:min(len(ranges), store.MaxReads)]
	parts, err := store.NewScan(l.store, ranges...).Next(ctx)
	l.firstPages = map[keys.Range]store.Reply{}
	for _, part := range parts {
		l.revision, l.firstPages[ranges[part.Index]] = part.Revision, part.Reply
	}
	return err
}

func (l *loader) add(changes []state.Change) { l.state.Load(changes, l.now()) }

// findLaterEvents looks for events keys beyond the last that a pool's head knows of, in the pools that are in doubt.
// Where there are some, it passes the number of the last to found.
func (l *loader) findLaterEvents(ctx context.Context, inDoubt func(*state.Pool) bool, found func(*state.Pool, int64)) error {
	var pools []*state.Pool
	var queries []store.Query
	for p := range l.state.Pools() {
		if inDoubt(p) {
			head, _ := p.Head()
			later := keys.Range{From: keys.Events(p.Name(), head.Events+1), To: keys.AllEvents(p.Name()).To}
			pools, queries = append(pools, p), append(queries, store.Query{Range: later, Limit: 1, Descending: true, KeysOnly: true})
		}
	}
	replies, err := l.List(ctx, queries...)
	for i, reply := range replies {
		for _, last := range reply.Entries {
			found(pools[i], keys.Parse(last.Key).Sequence())
		}
	}
	return err
}

// list is [loader.listAll] for one range.
func (l *loader) list(ctx context.Context, r keys.Range, take func([]state.Change)) error {
	return l.listAll(ctx, []keys.Range{r}, take)
}

// listAll passes the keys of some ranges to take, one page at a time. The keys of each range come in order, but
// a range may be finished after a later one. While take runs, the next page is read and parsed.
func (l *loader) listAll(ctx context.Context, ranges []keys.Range, take func([]state.Change)) error {
	var taking sync.WaitGroup
	defer taking.Wait()
	for scan := store.NewScan(l, ranges...); !scan.Done(); {
		parts, err := scan.Next(ctx)
		if err != nil {
			return err
		}
		parsed := make([][]state.Change, len(parts))
		for i, part := range parts {
			parsed[i] = state.Parse(part.Entries, nil)
		}
		takeAll := func() {
			for _, changes := range parsed {
				take(changes)
			}
		}
		taking.Wait()
		if scan.Done() {
			takeAll()
		} else {
			taking.Go(takeAll)
		}
	}
	return nil
}

// page is [loader.List] for one query.
func (l *loader) page(ctx context.Context, query store.Query) (store.Reply, error) {
	replies, err := l.List(ctx, query)
	if err != nil {
		return store.Reply{}, err
	}
	return replies[0], nil
}

// List implements [store.Lister] at the load's revision. A range that has a first page gets that, whatever its limit.
func (l *loader) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	replies := make([]store.Reply, len(queries))
	var unread []store.Query
	var places []int
	for i, query := range queries {
		page, ok := l.firstPages[query.Range]
		if ok {
			replies[i] = page
			continue
		}
		query.Revision = l.revision
		unread, places = append(unread, query), append(places, i)
	}
	if len(unread) == 0 {
		return replies, nil
	}
	read, err := l.read(ctx, unread)
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		replies[place] = read[i]
	}
	return replies, nil
}

// read asks again for a page that times out. If the whole load started over, a large one might never end.
func (l *loader) read(ctx context.Context, queries []store.Query) ([]store.Reply, error) {
	for timeout := firstPageTimeout; ; timeout = min(2*timeout, pageTimeout) {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		replies, err := l.store.List(bounded, queries...)
		timedOut := bounded.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut || timeout == pageTimeout {
			return replies, err
		}
	}
}
