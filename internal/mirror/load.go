package mirror

import (
	"context"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/state"
	"github.com/leasehold-dev/leasehold/internal/store"
)

const (
	pageSize    = 10_000
	pageTimeout = 30 * time.Second
	// firstPageTimeout is short, so that a member that hangs is soon left for another.
	firstPageTimeout = 3 * time.Second
)

// Load reads the live keys at one revision, and replaces the state with them. It must not run
// beside [Mirror.Apply].
func (m *Mirror) Load(ctx context.Context, from store.Store) error {
	m.setLoading(true)
	defer m.setLoading(false)
	l := &loader{store: from, state: state.New(), now: m.now}
	if err := l.load(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rewound = m.rewound || rewound(m.state, l.state)
	m.state = l.state
	m.leases.fireAll()
	m.publish()
	return nil
}

func (m *Mirror) setLoading(loading bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loading = loading
}

// rewound sees a restore also where the revision was bumped, because heads keep their old revisions.
func rewound(before, after *state.State) bool {
	for p := range after.Pools() {
		if known := before.Pool(p.Name()); known != nil {
			_, was := known.Head()
			if _, is := p.Head(); is != 0 && is < was {
				return true
			}
		}
	}
	return after.Revision() < before.Revision()
}

type loader struct {
	store    store.Store
	state    *state.State
	now      func() time.Time
	revision int64
}

func (l *loader) load(ctx context.Context) error {
	if err := l.pin(ctx); err != nil {
		return err
	}
	var shared []store.Entry
	for _, r := range keys.Shared() {
		if err := l.list(ctx, r, func(page []store.Entry) { shared = append(shared, page...) }); err != nil {
			return err
		}
	}
	l.add(shared)
	for _, p := range slices.Collect(l.state.Pools()) {
		if err := l.loadPool(ctx, p); err != nil {
			return err
		}
	}
	l.state.Loaded(l.revision)
	return nil
}

func (l *loader) pin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, firstPageTimeout)
	defer cancel()
	reply, err := l.store.Get(ctx, 0, keys.Root)
	l.revision = reply.Revision
	return err
}

func (l *loader) add(entries []store.Entry) { l.state.Load(state.Parse(entries, nil), l.now()) }

func (l *loader) loadPool(ctx context.Context, p *state.Pool) error {
	if p.HeadLost() {
		last, err := l.page(ctx, store.Query{Range: keys.AllEvents(p.Name()), Limit: 1, Descending: true, KeysOnly: true})
		if err != nil {
			return err
		}
		for _, entry := range last.Entries {
			p.ResumeEvents(keys.Parse(entry.Key).Sequence())
		}
	}
	if p.Name() == keys.All {
		return nil
	}
	for _, r := range keys.Live(p.Name()) {
		if err := l.list(ctx, r, l.add); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) list(ctx context.Context, r keys.Range, take func([]store.Entry)) error {
	for {
		page, err := l.page(ctx, store.Query{Range: r, Limit: pageSize})
		if err != nil {
			return err
		}
		take(page.Entries)
		if !page.More {
			return nil
		}
		r.From = page.Entries[len(page.Entries)-1].Key + "\x00"
	}
}

func (l *loader) page(ctx context.Context, query store.Query) (store.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	query.Revision = l.revision
	return l.store.List(ctx, query)
}
