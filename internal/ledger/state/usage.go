package state

import (
	"bytes"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/storable"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// RollUp adds to a pool's totals, and moves its cursor. The state holds neither, so the sender has read both, and worked
// out the sums. It leaves no event and writes no head, so it makes no other commit lose a race.
type RollUp struct {
	PoolName lease.PoolName
	// From is the cursor's key as the sender read it, before it read the totals. Every roll-up writes that key, so while it
	// is unchanged, so are they.
	From store.Entry
	To   record.UsageCursor
	// Counted are the first and the last events key that the sender counted, if any. While they are unchanged, no sweep in
	// a full etcd has taken those commits over, and no restore has undone them.
	Counted []store.Entry
	Totals  []store.Write
}

// Pool implements [Command].
func (c *RollUp) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (*RollUp) Phase() Phase { return PhaseSweep }

// Apply implements [Command].
func (c *RollUp) Apply(tx *Tx) (Result, error) {
	if err := tx.state.CheckMetered(); err != nil {
		return Result{}, err
	}
	to := c.To
	to.By = tx.in.Replica
	encoded, current := record.Encode(&to), tx.assume(c.From)
	if current.Revision > c.From.Revision && bytes.Equal(current.Value, encoded) {
		return Result{Repeated: true, Revision: current.Revision}, nil
	}
	changed := func(read store.Entry) bool { return !tx.unchanged(read) }
	if changed(c.From) || slices.ContainsFunc(c.Counted, changed) {
		return Result{}, refuse(lease.ErrNotFound, lease.ReasonNotFound, "another replica has counted the usage of pool %s", c.PoolName)
	}
	for _, totals := range c.Totals {
		tx.Put(totals.Key, totals.Value)
	}
	tx.Put(c.From.Key, encoded)
	return Result{}, nil
}

// ExpireTotals deletes a pool's totals of the hours before some hour.
type ExpireTotals struct {
	PoolName lease.PoolName
	Before   usage.Hour
}

// Pool implements [Command].
func (c ExpireTotals) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (ExpireTotals) Phase() Phase { return PhaseSweep }

// Range returns the keys that the command deletes.
func (c ExpireTotals) Range() keys.Range {
	return keys.TotalsBetween(c.PoolName, time.Time{}, c.Before.Start())
}

// Apply implements [Command].
func (c ExpireTotals) Apply(tx *Tx) (Result, error) {
	tx.DeleteRange(c.Range())
	return Result{}, nil
}

// CheckMetered refuses a store of format 1, which has no totals. A replica of the first release would sweep what they lack.
func (s *State) CheckMetered() error {
	if s.Format() == record.Format1 {
		return storable.RefuseUsage()
	}
	return nil
}

// Metered reports whether the pool's commits are counted into totals.
func (p *Pool) Metered() bool { return p.name != keys.All && p.state.Format() >= record.Format2 }

// Journal returns the commits that this replica has watched, and that it has not seen counted. It must not be changed.
func (p *Pool) Journal() *usage.Journal { return &p.journal }

// updateJournals adds a revision's commits to their pools' journals, and drops those that it counts or deletes.
func (s *State) updateJournals(changes []Change, pools map[lease.PoolName]poolRevision, now time.Time) {
	for i := range changes {
		c := &changes[i]
		if c.Kind != keys.KindEvents && c.Kind != keys.KindUsage {
			continue
		}
		p := s.byName[c.Pool]
		switch {
		case p == nil || !p.Metered():
		case c.Kind == keys.KindUsage:
			if c.Key == keys.UsageCursor(p.name) {
				p.journal.DropThrough(usage.ParseCursor(p.name, c.Entry).Through)
			}
		case c.Exists() && pools[p.name].hasHead:
			p.journal.Add(usage.Commit{Number: c.Sequence(), Revision: c.Revision, Pieces: usedByEndings(p.name, changes)}, now)
		default:
			p.journal.DropThrough(c.Sequence())
		}
	}
}

// usedByEndings returns what the leases had used that some changes end in a pool.
func usedByEndings(pool lease.PoolName, changes []Change) []usage.Piece {
	used := usage.Tally{}
	for i := range changes {
		c := &changes[i]
		if c.value.ended != nil && c.Pool == pool {
			used.AddEnded(c.value.ended)
		}
	}
	return slices.Collect(used.Pieces())
}

// CountedScope returns whose refusal it is if the ask is rejected. It returns false if that counts for nobody: when the
// caller may not make the ask at all, its pool is not in the config, or it is a runner set's, which is sent again and again.
func (c *Ask) CountedScope(settings *Settings) (lease.Scope, bool) {
	scope, err := c.scope(settings)
	_, configured := settings.Pool(c.Pool())
	return scope, err == nil && configured && c.Caller.ReachesPool(c.Pool()) && c.Listener == nil
}
