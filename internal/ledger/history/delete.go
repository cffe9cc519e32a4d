package history

import (
	"context"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// deleteCommits deletes commits, oldest first, with the records that they were the last to mention.
func (s *poolSweeper) deleteCommits(ctx context.Context, commits []storedCommit) error {
	for len(commits) > 0 {
		n := s.countForOneSweep(commits)
		if err := s.deleteInOneSweep(ctx, commits[:n], false); err != nil {
			return err
		}
		commits = commits[n:]
	}
	return nil
}

// countForOneSweep returns how many of the first commits one command should delete. That is at least one.
func (s *poolSweeper) countForOneSweep(commits []storedCommit) int {
	keyCount, runs := 0, map[keys.Key]bool{}
	for i, commit := range commits {
		keyCount += len(s.keysDeletedWith(commit))
		s.addRuns(runs, commit)
		tooMany := keyCount > state.SweepKeys || len(runs) > state.SweepRuns
		if tooMany && i > 0 {
			return i
		}
	}
	return len(commits)
}

// deleteInOneSweep deletes commits that fit one command. uncounted is [state.Sweep.Uncounted].
func (s *poolSweeper) deleteInOneSweep(ctx context.Context, commits []storedCommit, uncounted bool) error {
	runs, err := s.expiredRuns(ctx, commits)
	if err != nil {
		return err
	}
	// A run's record is found only through the events that name it. So if the runs do not all fit one
	// sweep with the commits, the rest are deleted first, while their events still exist.
	for ; len(runs) > state.SweepRuns; runs = runs[state.SweepRuns:] {
		if err := s.send(ctx, state.Sweep{PoolName: s.pool, Runs: runs[:state.SweepRuns]}); err != nil {
			return err
		}
	}
	sweep := state.Sweep{
		PoolName: s.pool, Oldest: store.Entry{Key: commits[0].key, Revision: commits[0].revision}, Through: commits[len(commits)-1].number,
		Cursor: s.cursor.Stored, Uncounted: uncounted, Runs: runs, Carried: carriedEvents(s.pool, commits),
	}
	if slices.ContainsFunc(commits, storedCommit.repairs) {
		sweep.Carried, err = s.dropLostLeases(ctx, sweep.Carried)
		if err != nil {
			return err
		}
	}
	for _, commit := range commits {
		sweep.Keys = append(sweep.Keys, s.keysDeletedWith(commit)...)
	}
	// The same goes for the events that are carried over.
	for len(sweep.Carried) > 0 && len(sweep.Keys)+len(sweep.Carried) > state.SweepKeys {
		n := min(len(sweep.Carried), state.SweepKeys)
		if err := s.send(ctx, state.Sweep{PoolName: s.pool, Oldest: sweep.Oldest, Carried: sweep.Carried[:n]}); err != nil {
			return err
		}
		sweep.Carried = sweep.Carried[n:]
	}
	return s.send(ctx, sweep)
}

// send commits a sweep. A full etcd refuses any Txn that has a put. Making room then matters most, so the sweep
// is sent again, alone in its Txn, and carries nothing over.
func (s *poolSweeper) send(ctx context.Context, sweep state.Sweep) error {
	_, err := s.ledger.Do(ctx, &sweep)
	if lease.ReasonOf(err) == lease.ReasonStoreFull {
		alone := sweep
		alone.Alone, alone.Carried = true, nil
		_, err = s.ledger.Do(ctx, &alone)
	}
	return err
}

// keysDeletedWith returns a commit's own key, and what is stored of each lease that it ended.
func (s *poolSweeper) keysDeletedWith(commit storedCommit) []keys.Key {
	deleted := []keys.Key{commit.key}
	for i := range commit.events {
		if commit.events[i].State == lease.StateEnded {
			deleted = append(deleted, state.HistoryKeys(s.pool, &commit.events[i])...)
		}
	}
	return deleted
}

// addRuns adds the keys of the runs that a commit's events name.
func (s *poolSweeper) addRuns(runs map[keys.Key]bool, commit storedCommit) {
	for _, event := range commit.events {
		if event.Run != "" {
			runs[keys.Run(s.pool, event.Run)] = true
		}
	}
}

// expiredRuns returns the records of the runs that the commits name, unless a later commit wrote them.
func (s *poolSweeper) expiredRuns(ctx context.Context, commits []storedCommit) ([]store.Entry, error) {
	named := map[keys.Key]bool{}
	for _, commit := range commits {
		s.addRuns(named, commit)
	}
	var old []store.Entry
	for wanted := range slices.Chunk(slices.Sorted(maps.Keys(named)), store.MaxReads) {
		reply, err := s.ledger.Get(ctx, wanted...)
		if err != nil {
			return nil, err
		}
		for _, run := range reply.Entries {
			if run.Exists() && run.Revision <= commits[len(commits)-1].revision {
				old = append(old, run)
			}
		}
	}
	return old, nil
}

// deleteLeftovers deletes the live keys that are older than all of the pool's history: workers that have
// been silent since before it begins, and the slots of a pool that was removed from the config.
func (s *poolSweeper) deleteLeftovers(ctx context.Context) error {
	keptFrom, historyGone := s.oldest.revision, s.oldest.number >= s.end
	if historyGone {
		keptFrom = s.headRevision + 1
	}
	for s.poolSatisfies(func(p *state.Pool) bool { return len(p.StaleWorkers(keptFrom)) > 0 }) {
		if _, err := s.ledger.Do(ctx, state.ForgetWorkers{PoolName: s.pool, KeptFrom: keptFrom}); err != nil {
			return err
		}
	}
	if historyGone && s.poolSatisfies((*state.Pool).HasSlotsToDelete) {
		_, err := s.ledger.Do(ctx, state.DeleteSlots{PoolName: s.pool})
		return err
	}
	return nil
}

// poolSatisfies reports whether a condition is true of the pool as the mirror has it.
func (s *poolSweeper) poolSatisfies(condition func(*state.Pool) bool) (satisfied bool) {
	s.ledger.View(func(st *state.State) {
		p := st.Pool(s.pool)
		satisfied = p != nil && condition(p)
	})
	return satisfied
}
