package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// The most keys and runs that a sender should put into one [Sweep], so that other calls fit its commit too.
const (
	SweepKeys = 512
	SweepRuns = 48
)

// Sweep deletes the oldest part of a pool's history. The state does not hold history, so the sender
// has read it, and the commit compares what the sender read.
//
// A sweep leaves no event, because that would have to be swept in turn, without end. If it deletes events it
// seldom writes the pool's head either, so it makes no other replica lose a race.
type Sweep struct {
	PoolName lease.PoolName
	// Oldest is the first events key among Keys. History is deleted from its start, so while that key
	// is there, nobody has swept the others, and each replay record still belongs to the lease that ended.
	Oldest store.Entry
	// Keys are events keys, and the ended leases and replay records that go with them.
	Keys []keys.Key
	// Carried are the events to keep of leases that outlive this history. They may be sent ahead, without Keys.
	// One with no value deletes the event of a lease that was lost.
	Carried []store.Write
	// Through is the number of the last events key among Keys.
	Through int64
	// Cursor is the key of the pool's usage cursor, as the sender last knew it. No commit is deleted before it is counted,
	// unless Uncounted is set. The sender then has the usage that the totals lack as long as that key is unchanged.
	Cursor    store.Entry
	Uncounted bool
	// Runs are run records. A run can be reported on at any time, so each is kept if it has changed.
	Runs []store.Entry
	// Alone keeps all other work out of the commit. A full etcd refuses a Txn that has any put in it.
	Alone bool
}

// Pool implements [Command].
func (c *Sweep) Pool() lease.PoolName { return c.PoolName }

// Phase implements [Command].
func (*Sweep) Phase() Phase { return PhaseSweep }

// Apply implements [Command].
func (c *Sweep) Apply(tx *Tx) (Result, error) {
	p := tx.state.byName[c.PoolName]
	switch {
	case p == nil:
		return Result{}, NoPool(c.PoolName)
	case c.Oldest.Key != "" && !tx.unchanged(c.Oldest):
		return Result{}, refuse(lease.ErrNotFound, lease.ReasonNotFound, "another replica has swept %s", c.Oldest.Key)
	case p.Metered() && c.Through > 0 && !c.losesNoUsage(tx):
		return Result{}, refuse(lease.ErrNotFound, lease.ReasonNotFound, "the usage of %s is not counted yet", keys.Events(p.name, c.Through))
	}
	for _, key := range c.Keys {
		tx.Put(key, nil)
	}
	wrote := len(c.Carried) > 0
	for _, event := range c.Carried {
		tx.Put(event.Key, event.Value)
	}
	for _, run := range c.Runs {
		if tx.unchanged(run) {
			tx.Put(run.Key, nil)
			wrote = true
		}
	}
	if wrote && len(c.Keys) == 0 {
		// A change to history counts as drift, unless it comes with a head or with deleted events.
		tx.touchHead(tx.Use(p))
	}
	if !c.Alone {
		tx.noteSwept(p, c.Through)
	}
	return Result{}, nil
}

// losesNoUsage reports whether the commits to delete are counted, in the totals or by the sender.
func (c *Sweep) losesNoUsage(tx *Tx) bool {
	read := c.Cursor
	read.Key = keys.UsageCursor(c.PoolName)
	if c.Uncounted {
		return tx.unchanged(read)
	}
	current := tx.assume(read)
	return tx.unchanged(current) && usage.ParseCursor(c.PoolName, current).Through >= c.Through
}

// sweepAlone looks for a sweep that has to be alone. It returns the commands with nil in the place of all others.
func sweepAlone(commands []Command) (only []Command, found bool) {
	for i, command := range commands {
		sweep, ok := command.(*Sweep)
		if ok && sweep.Alone {
			only = make([]Command, len(commands))
			only[i] = sweep
			return only, true
		}
	}
	return nil, false
}
