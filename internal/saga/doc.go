// Package saga launches and retires the workers of pools that have provisioners. For each held lease it
// launches a worker, waits for it to finish, terminates it, sees that it is gone, signs a receipt and
// reopens the slot.
//
// A run is one launch of a worker. Its id is the provider's idempotency token, so sending one run twice
// makes at most one worker. A run is closed once its provider will never make a worker of it.
//
// # Who acts
//
// Every replica that serves a pool runs its saga, and safety rests on no leader. The lease stores the next
// step. A replica stores a step before it acts on it, by compare-and-swap on the stamp of the last
// write, so any replica can finish what a dead one began. Each replica counts timeouts on its own clock,
// from when it saw the step. One that cannot see a run's location only enforces the timeouts.
// To save calls, one replica is elected to look at the workers of each location (lookout.go). Launches
// wait for the pool's rate (pacing.go).
//
//	due ── sending ─┬─ starting ── running ── terminating ── signing ── ended
//	 │       │      │     └── never started ────┤
//	 │   unsettled ─┘                           │
//	 └── refused, or rolled back ───────────────┘
//
// [record.SagaRules] is the whole state machine: which step, run state and flags go together, what may
// follow, and what cancelling does. A write that it does not allow is refused.
//
// # One worker for a lease
//
// A launch is stored under the same guards as a claim, and is sent only within the call timeout of
// storing it. After that time, or after an unclear answer, a replica settles it: it looks for the
// worker, and sends the same run again if there is none. From then on an earlier send may still arrive.
// So the lease keeps that run and its provisioner through any refusal, until the run is seen closed.
//
// If a sender never stored an answer, it may only be paused, and refusals do not end the lease either.
// When such a lease is out of tries its run is terminated, which closes the run or ends its late worker.
// A sender that learns of a worker which the ledger no longer expects terminates it.
//
// # Secrets made at launch
//
// Before a lease's first run is named, it may go from due to making secrets and back (makesecrets.go). That step is stored
// under a launch's guards, so one replica takes it. The result is stored sealed, is used for every send, and is erased when
// the worker has started or the lease ends. If none is stored within the call timeout, any replica makes the lease due again.
//
// # Failures
//
//   - If a provisioner has no capacity or is unavailable, and no other takes the job, the lease waits, and spends no try.
//   - If every provisioner refuses for another cause, or makes a worker that never starts, that spends a try
//     (rotation.go). A lease that is out of tries ends with a compensation receipt.
//   - If the asker cancels, no new run is named, and the lease is retired like any other. A stop notice does the
//     same when its grace is over, or as soon as the lease has no run that could have a worker.
//   - If a step fails on this replica, that lease backs off, and delays no other.
//   - If a launch, a worker or a receipt stays in doubt past its timeout, the lease fails and the pool
//     freezes. The saga still watches and terminates its worker, and leaves the slot to the operator, who has the [Inspector].
//   - With on_failure: quarantine the pool stays open instead, and the saga goes on trying, with its backoff. The
//     lease is held again if its worker is seen at work, and is retired if that is proven gone (quarantine.go).
//   - If one run has two workers, the pool freezes in either mode.
//   - If a provisioner lists a worker or a volume that has no lease, the pool freezes.
//
// # Goroutines and locks
//
// One watcher (saga.go) reads the mirror when it changes. For each pool (poolsaga.go) it runs an orphan
// scanner (orphanscanner.go), and a goroutine for each held lease (leasesaga.go). That goroutine calls the
// provisioner (launch.go, poll.go, retire.go), works out the next state without I/O (draft.go), and commits it
// (commands.go).
//
// One mutex guards the cache of provisioners and the signer (clients.go), and no other lock is taken under
// it. A lookout's mutex is held during its calls, and the mirror's read lock is taken under it. That lock is held
// inside [Reader.View], which never calls a provisioner or commits. Each pool has semaphores, which are taken
// in this order: a queue for launches, the one for retries, the one for calls.
package saga
