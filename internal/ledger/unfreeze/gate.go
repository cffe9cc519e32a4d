// Package unfreeze is the only code that writes a permit, and so the only code that opens a gate.
//
// A gate is a freeze key and its permit. A pool's gate opens only if a reconciliation of that exact freeze
// is stored, and left nothing unaccounted for. In a pool with approver keys, one key has to have signed the
// reconciliation and another its approval. The all-pools gate, and a new pool's, need neither.
//
// Programs go through package operator, and nothing that runs a pool may import either.
package unfreeze

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// permit is the value of a permit key. It is for people to read: the ledger uses only the key's revision.
type permit struct {
	By lease.Actor `json:"opened_by"`
	At time.Time   `json:"at"`
}

// open writes a freeze key and its permit in one commit, which gives them the same revision and so opens the gate.
// A freeze later in that commit would get that revision too, and close nothing. So its callers run in the last phase.
func open(tx *state.Tx, pool *state.PoolTx, by lease.Actor) {
	tx.Put(keys.Freeze(pool.Name()), encode(freeze.Status{}))
	tx.Put(keys.Permit(pool.Name()), encode(permit{By: by, At: tx.Now()}))
	tx.ReadBack(keys.Freeze(pool.Name()))
}

// OpenNew opens the gate of a new pool. It does nothing if any stored key shows that the pool existed before.
func OpenNew(tx *state.Tx, pool *state.PoolTx, by lease.Actor) {
	_, headRevision := pool.Head()
	hasGateKey := pool.Gate().Revision != 0 || pool.Gate().PermitRevision != 0
	wasUsed := headRevision != 0 || pool.Occupied() || pool.Drifted()
	if !hasGateKey && !wasUsed {
		open(tx, pool, by)
	}
}

// rekeyed has the pools whose approver keys were changed while they were frozen. Each has the
// revision of its permit, which stays the same from the start of a freeze to its end.
type rekeyed map[lease.PoolName]int64

func loadRekeyed(tx *state.Tx) rekeyed {
	var stored rekeyed
	if json.Unmarshal(tx.Lookup(keys.Rekeyed).Value, &stored) != nil || stored == nil {
		return rekeyed{}
	}
	return stored
}

func (r rekeyed) has(p *state.Pool) bool {
	if p == nil || !p.Freeze().Frozen {
		return false
	}
	permit, listed := r[p.Name()]
	return listed && permit == p.Gate().PermitRevision
}

// NoteRekeyed records that this commit changes the approver keys of some pools, so that the
// unfreezing of those that are frozen can say so. Its guards may fill the Txn, so call it after the writes.
func NoteRekeyed(tx *state.Tx, pools []*state.Pool) {
	frozen := rekeyed{}
	for _, p := range pools {
		if p.Freeze().Frozen {
			frozen[p.Name()] = p.Gate().PermitRevision
		}
	}
	if len(frozen) > 0 {
		noted := loadRekeyed(tx)
		maps.DeleteFunc(noted, func(name lease.PoolName, _ int64) bool { return !noted.has(tx.State().Pool(name)) })
		maps.Copy(noted, frozen)
		tx.Put(keys.Rekeyed, encode(noted))
	}
	for _, p := range pools {
		if !tx.Try(func() { tx.Guard(keys.Freeze(p.Name()), p.Gate().Revision) }) {
			tx.GuardAllPools()
			return
		}
	}
}

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // Strings, numbers and times always marshal.
	return data
}
