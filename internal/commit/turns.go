package commit

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/record"
	"github.com/leasehold-dev/leasehold/internal/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// The replica that committed last has the freshest mirror, so under load it would win every race.
// One that loses twice therefore says so, in the failing branch of its Txn, and the others let it go
// next. That is a courtesy: the guards alone decide, whoever ignores it.

const (
	// maxTurn bounds how long one replica is waited for.
	maxTurn = 250 * time.Millisecond
	// busyBatch is how many calls in one batch suggest that more will follow at once.
	busyBatch = 8
)

// pace is what a committer's last attempt touched, and how long it took.
type pace struct {
	pools []lease.PoolName
	took  time.Duration
}

// askForTurn adds the request to a Txn. A busy replica that has rivals gets back in line as it commits.
func (c *Committer) askForTurn(a *attempt) {
	c.pace.pools = c.pace.pools[:0]
	everywhere := false
	for _, guard := range a.plan.Txn.Guards {
		everywhere = everywhere || guard.End != ""
	}
	for _, pool := range a.plan.Pools {
		c.pace.pools = append(c.pace.pools, pool.Name)
	}
	if len(a.plan.Pools) == 0 && len(a.calls) > 0 {
		c.pace.pools = append(c.pace.pools, a.calls[0].Command.Pool())
	}
	again := len(a.calls) >= busyBatch && len(a.plan.Pools) > 0 && (c.conflicts > 0 || c.rival(false) != nil)
	if c.conflicts == 0 && !again {
		return
	}
	// It has to catch up, decide and commit. Each loss shows that it needs longer than it said.
	needs := min(time.Duration(3+c.conflicts)*c.pace.took, maxTurn).Round(time.Microsecond)
	turn := &record.Turn{Replica: c.options.Replica, Pools: c.pace.pools, Needs: lease.Duration(needs)}
	if everywhere || slices.Contains(turn.Pools, keys.All) {
		turn.Pools = nil
	}
	request := store.Write{Key: keys.Turn, Value: record.Encode(turn)}
	if a.plan.Txn.Instead = &request; again {
		a.plan.Txn.Writes = append(a.plan.Txn.Writes, request)
	}
}

// rival returns the first replica in line whose commit this one's would spoil, or nil. With ahead
// set, it looks only at those before this one.
func (c *Committer) rival(ahead bool) *record.Turn {
	for _, turn := range c.mirror.Turns() {
		if turn.Replica == c.options.Replica {
			if ahead {
				return nil
			}
			continue
		}
		if len(turn.Pools) == 0 || slices.ContainsFunc(turn.Pools, func(pool lease.PoolName) bool { return slices.Contains(c.pace.pools, pool) }) {
			return turn
		}
	}
	return nil
}

// awaitTurn lets those ahead in line commit, each for as long as it said it needs.
func (e *Engine) awaitTurn() {
	var first *record.Turn
	var timeout <-chan time.Time
	for e.committer.rival(true) != nil {
		changed := e.mirror.Changed()
		turn := e.committer.rival(true)
		if turn == nil {
			return
		}
		if first == nil || turn.Replica != first.Replica {
			first, timeout = turn, time.After(min(turn.Needs.Std(), maxTurn))
		}
		select {
		case <-changed:
		case <-timeout:
			e.mirror.Skip(turn)
			first = nil
		case <-e.life.Done():
			return
		}
	}
}
