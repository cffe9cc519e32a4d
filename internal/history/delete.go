package history

import (
	"context"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// sweepWrites keeps one Txn from holding up the commits.
const sweepWrites = 512

// delete guards each Txn by its first commit. Otherwise a replica that paused could delete the
// replay record of a later lease for the same job.
func (t *trail) delete(ctx context.Context, commits []stored) (done bool, err error) {
	// Runs go first, because only their commits say that they exist.
	if done, err := t.deleteRuns(ctx, commits); !done {
		return false, err
	}
	for len(commits) > 0 {
		txn := store.Txn{Guards: []store.Guard{{Key: commits[0].key, Revision: commits[0].revision}}}
		for ; len(commits) > 0 && len(txn.Writes) < sweepWrites; commits = commits[1:] {
			for _, key := range t.belongings(commits[0]) {
				txn.Writes = append(txn.Writes, store.Write{Key: key})
			}
		}
		if done, err := t.commit(ctx, txn); !done {
			return false, err
		}
	}
	return true, nil
}

// belongings returns a commit's key, and the keys of the leases that it ended.
func (t *trail) belongings(commit stored) []keys.Key {
	doomed := []keys.Key{commit.key}
	for _, event := range commit.events {
		if event.State == lease.StateEnded {
			doomed = append(doomed, keys.Ended(t.pool, event.Lease))
		}
		if event.Kind.EndsHold() {
			doomed = append(doomed, keys.Replays(t.pool, event.Scope, event.Plan, event.Job, event.Attempt)...)
		}
	}
	return doomed
}

// deleteRuns deletes the records of the runs that the commits name, unless a later one wrote them.
// A run can be reported on at any time, so each is guarded.
func (t *trail) deleteRuns(ctx context.Context, commits []stored) (done bool, err error) {
	var runs []keys.Key
	for _, commit := range commits {
		for _, event := range commit.events {
			if event.Run != "" {
				runs = append(runs, keys.Run(t.pool, event.Run))
			}
		}
	}
	slices.Sort(runs)
	for wanted := range slices.Chunk(slices.Compact(runs), store.MaxGuards) {
		reply, err := t.engine.Get(ctx, wanted...)
		if err != nil {
			return false, err
		}
		var txn store.Txn
		for _, run := range reply.Entries {
			if run.Exists() && run.Revision <= commits[len(commits)-1].revision {
				txn.Guards = append(txn.Guards, store.Guard{Key: run.Key, Revision: run.Revision})
				txn.Writes = append(txn.Writes, store.Write{Key: run.Key})
			}
		}
		if done, err := t.commit(ctx, txn); !done {
			return false, err
		}
	}
	return true, nil
}

func (t *trail) commit(ctx context.Context, txn store.Txn) (done bool, err error) {
	if len(txn.Writes) == 0 {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, store.Timeout(4))
	defer cancel()
	reply, err := t.engine.Store().Commit(ctx, txn)
	return err == nil && reply.Succeeded, err
}
