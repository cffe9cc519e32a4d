// Package state holds the ledger's live keys in memory, and decides what commands do to them. Nothing here
// reads a clock, makes a random number or does I/O.
//
// # The state
//
// A [State] is the config and each pool's head, gate, slots, leases and workers, at one etcd revision. It is
// built by [State.Load], and moves on only by [State.Apply], with what etcd has committed (apply.go). Timers
// start when it sees a change, on this replica's own clock (timers.go). A change that the ledger did not make
// is drift, which freezes its pool until an operator repairs it (drift.go, audit.go, repair.go).
//
// # A decision
//
// [State.Decide] takes a batch of commands and the time, and returns a [Proposal]: one guarded Txn, and the
// answers that hold if that commits. Package commit sends it. A decision works on a [Tx], in this order:
//
//  1. It freezes the pools that have drifted.
//  2. It applies the commands that freeze, sweep, renew and release, one [Phase] after another.
//  3. It announces the budgets that have reached 80% or 100%, fires the timers that have run out, grants free slots
//     to waiters, and evicts for those that may (budget.go, upkeep.go, grant.go, preempt.go).
//  4. It applies the asks.
//  5. It writes the head and the events of each pool that has changed (head.go).
//
// Each write is applied to the state and the scheduler at once, so that later steps see it. All of that is
// rolled back before Decide returns, and comes back through Apply if the Txn commits.
//
// Each step runs after a savepoint (savepoint.go). A command that returns an error loses its writes and
// events. A step that makes the Txn too large for etcd is rolled back whole, and waits for the next commit
// with all the steps after it. Pools share the Txn's room, so that one with much work holds up no other (share.go).
//
// A joint claim is one lease in each of several pools, which are granted in one step (joint.go).
//
// The state may be stale. That can cost a retry but never safety, because a proposal's guards cover all that
// its answers depend on, also the refusals.
//
// # Goroutines and locks
//
// This package has neither. Several goroutines may read a State at once, but Load, Apply and Decide each need
// it to themselves. Package mirror has the lock for that.
package state
