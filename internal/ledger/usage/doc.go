// Package usage adds up what leases have used. It has no clock, and writes nothing.
//
// # What is stored
//
// A pool has totals for each hour and tenant, and a cursor. The totals hold exactly the leases that ended in the commits
// up to the cursor. So at any one revision, all that the pool has used is the sum of three parts:
//
//  1. the totals (totals.go);
//  2. the leases that ended in the commits after the cursor (cursor.go, commits.go);
//  3. the live leases, up to the present.
//
// [ReadEnded] reads the first two. [Of] turns a lease into [Piece] values, which is all the arithmetic that there is.
//
// # How it gets there
//
// Package history rolls up: it adds the second part to the first, and moves the cursor in the same Txn. So that this
// need not read each ended lease back, a replica keeps a [Journal] of the commits that it has watched. That is only a
// cache. What it lacks is read from the pool's history, which the sweep keeps until it is counted.
//
// Refused asks leave nothing in the ledger. A replica keeps them in [Unsaved] until its next roll-up.
package usage
