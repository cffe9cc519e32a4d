// Package saga runs the life of each worker in a pool with provisioners: launch it, wait for it, end
// it, see that it is gone, sign the receipt, reopen the slot.
//
// # Authority
//
// Every replica that serves a pool runs its saga, and none leads. The lease holds the next step. A
// replica stores a step before it acts on it, by compare-and-swap on the stamp of the last one, so
// any replica can finish what a dead one began. Each counts time on its own clock, from when it saw a
// step. A replica that cannot see a run's location only watches the deadlines.
//
//	due ── sending ─┬─ starting ── running ── terminating ── signing ── ended
//	 │       │      │     └── never started ────┤
//	 │   unsettled ─┘                           │
//	 └── refused, or rolled back ───────────────┘
//
// # One worker
//
// A launch is stored under the guards of a claim, and sent only within the call timeout of storing
// it. After that time, or after an unclear answer, a replica looks for the worker and otherwise
// sends the same token again. From then on an earlier send may still arrive, so the lease keeps the
// token and its provisioner through any refusal, unless the token is seen closed. If a sender never
// stored an answer, refusals do not end the lease either: out of tries, the run is terminated, which
// closes its token or ends its late worker, and is in doubt until then. A sender that learns of a
// worker which the ledger no longer expects terminates it.
//
// # Failures
//
//   - No capacity anywhere: the lease waits, and spends nothing.
//   - Any other refusal, or a worker that never starts: a try is spent. Out of tries, the lease ends
//     with a compensation receipt.
//   - The asker cancels: no new run is named, and the lease is retired like any other.
//   - A step that fails on this replica: that lease backs off, and holds up no other.
//   - A launch, a worker or a receipt that stays in doubt past its deadline: the lease fails and the
//     pool freezes. The saga leaves a failed lease to the operator, who has the [Inspector].
//   - A listed worker or volume with no lease: the pool freezes.
package saga
