package state

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// Effect is the most serious thing that a command or a commit does. If the commit cannot be settled,
// the effect decides whether its pool is frozen, and which error its caller gets.
type Effect uint8

// The effects, from least to most serious.
const (
	EffectNone Effect = iota
	EffectFreeze
	EffectReopen
	EffectClaim
)

// Proposal is the result of a decision: one Txn, and the answers that hold if it commits.
type Proposal struct {
	// Txn has no guards when there is nothing to do. It has no writes when it only checks that the
	// answers were decided on current data.
	Txn    store.Txn
	Commit record.CommitID
	// EventsKey is a key that holds the commit's id if it applied. A commit without events, such as
	// one of only renewals, has none, and is safe to decide and send again.
	EventsKey keys.Key
	// Readback is what a read at the commit's revision has to show before anything is answered.
	Readback []store.Write
	// Answers has one entry for each command of the input.
	Answers []Answer
	// Pools are those whose head the Txn writes.
	Pools []PoolProposal
	// Joint is set if some step spans pools, so that a decision for one of them alone would not have it.
	Joint bool
	// FruitlessSteps is how long a search for victims the decision made, if that found none.
	FruitlessSteps int

	writes map[keys.Key]*write
}

// Answer is the outcome of one command, if the proposal commits.
type Answer struct {
	// Decided is false for a command that was left for a later commit.
	Decided bool
	Result  Result
	Err     error
	Effect  Effect
}

// PoolProposal is what a proposal does in one pool.
type PoolProposal struct {
	Name   lease.PoolName
	Reopen lease.Reopen
	Effect Effect
	// Claimed are the leases that get or collect a slot, and Waited how long each had waited for it.
	Claimed []lease.ID
	Waited  []time.Duration
	// Froze is set when the proposal writes the pool's freeze key to freeze it.
	Froze  bool
	Events []lease.Event
}

// write is one write of a proposal.
type write struct {
	store.Write
	// value is the parsed form of a live key, a head or an ended lease, which spares the mirror from parsing its own commit.
	value value
	// pool is set for a live key, which the pool's checksum covers.
	pool     *PoolTx
	readBack bool
}

// Idle reports whether there is nothing to send to etcd.
func (p *Proposal) Idle() bool { return len(p.Txn.Guards) == 0 }

// Assumed reports whether the proposal guards a key at the very revision that etcd returned for it, and at no other.
func (p *Proposal) Assumed(read store.Entry) bool {
	right := store.Guard{Key: read.Key, Revision: read.Revision}
	isWrong := func(guard store.Guard) bool { return guard.Key == read.Key && guard != right }
	return slices.Contains(p.Txn.Guards, right) && !slices.ContainsFunc(p.Txn.Guards, isWrong)
}

// written returns the proposal's write of a key, or nil. The proposal may be nil.
func (p *Proposal) written(key keys.Key) *write {
	if p == nil {
		return nil
	}
	return p.writes[key]
}

// finish ends the decision. It writes each changed pool's head and events, and builds the Txn.
func (tx *Tx) finish() *Proposal {
	for _, pool := range tx.pools {
		if pool.writesHead() {
			tx.writeHeadAndEvents(pool, tx.checksumChange(pool))
		}
	}
	proposal := tx.proposal
	answersSomething := slices.ContainsFunc(proposal.Answers, func(a Answer) bool { return a.Decided })
	if len(tx.writes) == 0 && !answersSomething {
		return proposal
	}
	if tx.shared {
		tx.guards = append(tx.guards, allHeadsGuard(tx.state.revision))
	}
	proposal.Txn = store.Txn{Guards: tx.guards, ElseReads: tx.lookedUp, Writes: make([]store.Write, len(tx.writes))}
	if proposal.EventsKey != "" {
		proposal.Txn.ElseReads = append(proposal.Txn.ElseReads, proposal.EventsKey)
	}
	for i, w := range tx.writes {
		proposal.Txn.Writes[i] = w.Write
		if w.readBack {
			proposal.Readback = append(proposal.Readback, w.Write)
		}
	}
	return proposal
}

// checksumChange returns the value that, by exclusive or, takes the old hashes of the written live keys
// out of a pool's checksum and puts the new ones in.
func (tx *Tx) checksumChange(pool *PoolTx) (change uint64) {
	for _, w := range tx.writes {
		if w.pool == pool {
			change ^= pool.drift.stamps[w.Key].hash ^ hashOf(w.Key, w.Value)
		}
	}
	return change
}
