package mirror

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Mirror is a [state.State] that is safe for concurrent use.
type Mirror struct {
	now func() time.Time
	// revision and settings are copies of the state's, which can be read without the lock.
	revision atomic.Int64
	settings atomic.Pointer[state.Settings]
	// own is the last proposal of this replica. Its values need no parsing when the watch brings them.
	own atomic.Pointer[state.Proposal]

	mu    sync.RWMutex
	state *state.State
	// loading is set during a load, and keeps ApplyOwn and Advance from moving the state. Otherwise the old
	// state could get ahead of the loaded one, which would look like a restore.
	loading bool
	// restored is set from a load that finds etcd gone back in time until the next decision.
	restored bool

	changed, configChanged signal
	leases                 signalsByID[lease.ID]
	workers                signalsByID[state.WorkerName]
	turns                  turns
	watched                watched
	// A value in spendingWanted causes a call of [Mirror.LoadSpending].
	spendingWanted chan struct{}
}

// New returns the mirror of an empty store. now is the clock of the leases' timers.
func New(now func() time.Time) *Mirror {
	m := &Mirror{now: now, state: state.New(), spendingWanted: make(chan struct{}, 1)}
	m.settings.Store(m.state.Settings())
	return m
}

// Revision returns the etcd revision that the mirror shows.
func (m *Mirror) Revision() int64 { return m.revision.Load() }

// Settings returns the config in force.
func (m *Mirror) Settings() *state.Settings { return m.settings.Load() }

// Changed returns a channel that is closed at the next revision.
func (m *Mirror) Changed() <-chan struct{} { return m.changed.next() }

// ConfigChanged returns a channel that is closed when the config next changes.
func (m *Mirror) ConfigChanged() <-chan struct{} { return m.configChanged.next() }

// LeaseChanged returns a channel that is closed when a lease next changes, and a function to call when done with it.
func (m *Mirror) LeaseChanged(id lease.ID) (<-chan struct{}, func()) { return m.leases.next(id) }

// WorkerChanged is [Mirror.LeaseChanged] for a registered worker, and the leases on it.
func (m *Mirror) WorkerChanged(name state.WorkerName) (<-chan struct{}, func()) {
	return m.workers.next(name)
}

// View calls read under the read lock. It must neither change the state nor keep it.
func (m *Mirror) View(read func(*state.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read(m.state)
}

// Decide calls decide under the write lock. restored is set for the first decision after a load has found
// that etcd went back in time.
func (m *Mirror) Decide(decide func(s *state.State, restored bool) *state.Proposal) *state.Proposal {
	m.mu.Lock()
	defer m.mu.Unlock()
	proposal := decide(m.state, m.restored)
	m.restored = false
	m.noteSpendingWanted()
	if len(proposal.Txn.Writes) > 0 {
		m.own.Store(proposal)
	}
	return proposal
}

// ExtendTimers calls [state.State.ExtendTimers] under the write lock.
func (m *Mirror) ExtendTimers(outage time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.ExtendTimers(m.now(), outage)
}

// Apply applies the next revision from the watch, unless the mirror has it already.
func (m *Mirror) Apply(revision store.Revision) {
	// This comes last, so that whoever it wakes finds the revision in the state too.
	defer m.watched.add(revision)
	if revision.Number <= m.Revision() {
		return
	}
	changes := state.Parse(revision.Changes, m.own.Load())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.apply(revision.Number, changes)
}

// ApplyOwn applies a proposal that has committed, without waiting for the watch. It leaves the commit to the
// watch if another revision came between, if it wrote no head, or if it deleted a range, whose keys only etcd knows.
func (m *Mirror) ApplyOwn(proposal *state.Proposal, revision int64) {
	if revision != m.Revision()+1 || len(proposal.Pools) == 0 {
		return
	}
	entries := make([]store.Entry, len(proposal.Txn.Writes))
	for i, write := range proposal.Txn.Writes {
		if write.End != "" {
			return
		}
		entries[i].Key = write.Key
		if write.Value != nil {
			entries[i].Value, entries[i].Revision = write.Value, revision
		}
	}
	changes := state.Parse(entries, proposal)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.loading && revision == m.state.Revision()+1 {
		m.apply(revision, changes)
	}
}

// apply changes the state, updates the line of turns, and wakes those who wait. The caller holds the write lock.
func (m *Mirror) apply(revision int64, changes []state.Change) {
	for _, id := range m.state.Apply(revision, changes, m.now()) {
		m.leases.fire(id)
	}
	for _, name := range m.state.ChangedWorkers() {
		m.workers.fire(name)
	}
	var turn []byte
	for i := range changes {
		c := &changes[i]
		switch {
		case c.Kind == keys.KindHead:
			head, _ := m.state.Pool(c.Pool).Head()
			m.turns.leave(head.By)
		case c.Key == keys.Turn:
			turn = c.Value
		}
	}
	// A commit can end a replica's turn and ask for the next, so joining comes after leaving.
	if turn != nil {
		m.turns.join(turn)
	}
	m.publish()
}

// publish updates the lock-free copies, and fires the signals. The caller holds the write lock.
func (m *Mirror) publish() {
	m.revision.Store(m.state.Revision())
	settings := m.state.Settings()
	previous := m.settings.Swap(settings)
	if previous != settings {
		m.configChanged.fire()
	}
	m.noteSpendingWanted()
	m.changed.fire()
}
