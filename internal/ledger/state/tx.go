package state

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Tx is one decision in progress. It collects guards, writes and events, and applies the writes to the
// state at once, so that each command sees what the earlier ones did.
type Tx struct {
	state *State
	in    Input
	// wall is the time to store and show. No safety rule depends on it.
	wall     time.Time
	proposal *Proposal

	// What the decision depends on. guarded has the keys of guards, and lookedUp those of them that
	// the state does not hold, which etcd returns if a guard fails.
	guards     []store.Guard
	guarded    map[keys.Key]bool
	lookedUp   []keys.Key
	guardBytes int
	// shared is set once the decision depends on every pool, as it does under a quota that spans pools.
	shared bool

	// What the decision changes.
	pools  []*PoolTx
	byPool map[*Pool]*PoolTx
	writes []*write
	// endedMembers has the members of joint claims that it has ended. It may be nil.
	endedMembers map[lease.ID]*record.Lease
	totals

	// undo takes the changes back out of the state. savedPools has the pools' changes at each open savepoint.
	undo       []func()
	savedPools []poolChanges
	// savedWrites has what writes were before they were changed. It is not part of undo, because the proposal
	// keeps its writes when the state is put back.
	savedWrites []savedWrite
	// emptySize is the size of the Txn before its first step.
	emptySize store.Size
	// full is set once a step has not fitted. No later step runs, even a small one: a claim must not
	// pass a freeze that was left out, nor an expiry a renewal.
	full bool
	sharing
}

// totals are the counters of a [Tx] that a rollback restores by copying.
type totals struct {
	// finalWrites counts the heads and events keys that [Tx.finish] will write. writeBytes includes them.
	finalWrites, writeBytes int
	// arrivals counts the asks that this decision has numbered.
	arrivals int64
	// effect is that of the command which is being decided.
	effect Effect
}

// PoolTx is one pool's part in a decision.
type PoolTx struct {
	*Pool
	poolChanges
	// restarted has the timers that this commit restarts, which must therefore not fire in it.
	restarted map[timerID]bool
}

// poolChanges is what a decision has done in a pool, apart from its writes. A rollback restores it from
// a shallow copy, so it must hold no map, and the elements of its slices must not be changed.
type poolChanges struct {
	proposal PoolProposal
	// events is the stored form of the proposal's events.
	events record.EventList
	// headBytes is the size counted for the pool's new head, or 0 if the commit does not write the head.
	headBytes int
	// reopened has the slots that this commit has reopened and not given out again.
	reopened   []int
	renewals   []lease.ID
	heartbeats []lease.WorkerID
	cleaners   []lease.ResourceName
	// doubted is the next [record.Head.Doubted], or 0 if that stays as it is.
	doubted int64
	// launches counts those that the commit stores.
	launches int
	// rateWindow is the longest window of the rates that the commit's admissions count against.
	rateWindow time.Duration
	// repaired is set by a [Repair], and unrepaired then has the keys that it leaves for the next one.
	repaired   bool
	unrepaired []keys.Key
	// emptied is set when the commit deletes the last live keys of a pool that was removed.
	emptied bool
	// endedFormat1 is set when it ends a lease of format 1, and sweptFormat1 when it sweeps the last of those.
	endedFormat1, sweptFormat1 bool
}

func newTx(s *State, in Input) *Tx {
	// These are only capacities: most commands make one guard and up to three writes.
	n := min(len(in.Commands), store.MaxGuards)
	tx := &Tx{
		state: s, in: in, wall: in.Now.UTC().Truncate(time.Millisecond),
		proposal: &Proposal{Commit: in.Commit, Answers: make([]Answer, len(in.Commands)), writes: make(map[keys.Key]*write, 3*n)},
		byPool:   map[*Pool]*PoolTx{}, guarded: make(map[keys.Key]bool, n),
		guards: make([]store.Guard, 0, n+8), writes: make([]*write, 0, 3*n), undo: make([]func(), 0, 3*n),
	}
	tx.Guard(keys.ConfigVersion, s.settings.Revision)
	tx.guardGate(s.all)
	tx.emptySize = tx.size()
	return tx
}

// State returns the state, with what this decision has changed so far.
func (tx *Tx) State() *State { return tx.state }

// Now returns the time to store.
func (tx *Tx) Now() time.Time { return tx.wall }

// Guard makes the commit depend on a key's mod revision. Only the first guard of a key counts.
func (tx *Tx) Guard(key keys.Key, revision int64) {
	if !tx.guarded[key] {
		tx.addGuard(store.Guard{Key: key, Revision: revision})
	}
}

func (tx *Tx) addGuard(guard store.Guard) {
	tx.guarded[guard.Key] = true
	tx.guards = append(tx.guards, guard)
	tx.guardBytes += guard.Bytes()
}

// GuardAllPools makes the commit fail if any pool's head has been written since the state's revision.
// There is always room for this guard.
func (tx *Tx) GuardAllPools() { tx.shared = true }

func (tx *Tx) guardGate(p *Pool) {
	tx.Guard(keys.Freeze(p.name), p.gate.Revision)
	tx.Guard(keys.Permit(p.name), p.gate.PermitRevision)
}

// guardLive makes the commit depend on a slot, lease or worker key being as the state has it.
func (tx *Tx) guardLive(pool *PoolTx, key keys.Key) { tx.Guard(key, pool.drift.stamps[key].revision) }

// Use makes the commit depend on a pool's head and gate, and returns the pool's part in the decision.
func (tx *Tx) Use(p *Pool) *PoolTx {
	pool, ok := tx.byPool[p]
	if ok {
		return pool
	}
	tx.Guard(keys.Head(p.name), p.headRevision)
	tx.guardGate(p)
	pool = &PoolTx{Pool: p, restarted: map[timerID]bool{}}
	pool.proposal = PoolProposal{Name: p.name, Reopen: p.reopen()}
	tx.byPool[p] = pool
	tx.pools = append(tx.pools, pool)
	return pool
}

// useExisting is [Tx.Use] for a pool that has keys or is configured, or for the installation.
func (tx *Tx) useExisting(name lease.PoolName) (*PoolTx, error) {
	p := tx.state.byName[name]
	if p == nil {
		return nil, NoPool(name)
	}
	return tx.Use(p), nil
}

// Configured is [Tx.Use] for a pool that a caller names. It refuses one that the caller may not use, or
// that is not in the config.
func (tx *Tx) Configured(name lease.PoolName, caller lease.Caller) (*PoolTx, error) {
	if !caller.ReachesPool(name) {
		return nil, refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may not use pool %s", name)
	}
	p := tx.state.byName[name]
	if p == nil || p.config == nil {
		if err := tx.state.settings.Err; err != nil {
			return nil, err
		}
		return nil, NoPool(name)
	}
	return tx.Use(p), nil
}

// Lookup returns a key that the state does not hold, such as a replay record. To save a read, it first
// assumes that the key is missing, and guards that. If the key exists, the Txn fails and returns it, and
// the next decision gets it in [Input.Facts].
func (tx *Tx) Lookup(key keys.Key) store.Entry {
	guardedBefore := tx.guarded[key]
	entry := tx.assume(store.Entry{Key: key})
	guard := store.Guard{Key: key, Revision: entry.Revision}
	// An earlier command may have guarded the key as it exists, without its value. With both guards the Txn fails, and returns that.
	if guardedBefore && !tx.Writes(key) && !slices.Contains(tx.guards, guard) {
		tx.addGuard(guard)
	}
	return entry
}

// unchanged reports whether a key that the state does not hold is still as the command's sender read it. Only one
// revision of a key can be guarded, so where two senders have read different ones, the later command is told no. If it was
// right, the guard fails, and both are decided again.
func (tx *Tx) unchanged(read store.Entry) bool {
	if tx.assume(read).Revision != read.Revision {
		return false
	}
	return slices.Contains(tx.guards, store.Guard{Key: read.Key, Revision: read.Revision})
}

// assume returns the best knowledge of a key, and guards it: this decision's own write, or else what a
// failed Txn read, or else the guess.
func (tx *Tx) assume(guess store.Entry) store.Entry {
	key := guess.Key
	w, ok := tx.proposal.writes[key]
	if ok {
		return store.Entry{Key: key, Value: w.Value}
	}
	entry, known := tx.in.Facts[key]
	if !known {
		entry = guess
	}
	if !tx.guarded[key] {
		tx.Guard(key, entry.Revision)
		tx.lookedUp = append(tx.lookedUp, key)
		tx.guardBytes += store.OpBytes + len(key)
	}
	return entry
}

// Put writes a key that is not live, or deletes it if the value is nil.
func (tx *Tx) Put(key keys.Key, data []byte) { tx.write(nil, key, data, value{}) }

// DeleteRange deletes keys that are not live.
func (tx *Tx) DeleteRange(r keys.Range) {
	tx.write(nil, r.From, nil, value{}).End = r.To
	tx.writeBytes += len(r.To)
}

// ReadBack delays the answers until a separate read shows a key that this commit has put.
func (tx *Tx) ReadBack(key keys.Key) {
	w := tx.proposal.writes[key]
	if !w.readBack {
		tx.saveWrite(w)
		w.readBack = true
	}
}

// write adds a write, or replaces an earlier one of the key, because etcd refuses a Txn that writes a
// key twice. pool is set for a live key, and nil for any other.
func (tx *Tx) write(pool *PoolTx, key keys.Key, data []byte, parsed value) *write {
	w, replaces := tx.proposal.writes[key]
	if replaces {
		tx.saveWrite(w)
		tx.writeBytes -= w.Bytes()
	} else {
		w = &write{Write: store.Write{Key: key}, pool: pool}
		tx.proposal.writes[key] = w
		tx.writes = append(tx.writes, w)
	}
	w.Value, w.value = data, parsed
	tx.writeBytes += w.Bytes()
	if pool != nil {
		tx.touchHead(pool)
	}
	return w
}

// noteEffect raises the [Effect] of the current command and of its pool.
func (tx *Tx) noteEffect(pool *PoolTx, effect Effect) {
	tx.effect = max(tx.effect, effect)
	pool.proposal.Effect = max(pool.proposal.Effect, effect)
}

// Writes reports whether an earlier step of this decision has written a key.
func (tx *Tx) Writes(key keys.Key) bool { return tx.proposal.writes[key] != nil }

// UseNamed is [Tx.Use] for a pool that may have no keys yet, which an operator needs to create one.
func (tx *Tx) UseNamed(name lease.PoolName) *PoolTx {
	s := tx.state
	if s.byName[name] == nil {
		p := s.poolNamed(name)
		tx.onRollback(func() {
			delete(s.byName, name)
			delete(s.tampered, p)
			s.pools = slices.DeleteFunc(s.pools, func(other *Pool) bool { return other == p })
		})
	}
	return tx.Use(s.byName[name])
}
