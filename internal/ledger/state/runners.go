package state

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// RunnerSet names a set of runners in one pool.
type RunnerSet struct {
	PoolName lease.PoolName
	ID       record.RunnerSetID
}

// RunnerSetOf returns the name of a set in the config.
func RunnerSetOf(set config.RunnerSet) RunnerSet {
	return RunnerSet{set.Pool, record.RunnerSetIDOf(set)}
}

// ElectionKey returns the key that the set's listener holds.
func (s RunnerSet) ElectionKey() keys.Key { return keys.Listener(s.PoolName, string(s.ID)) }

// Key returns the key of the set's [record.RunnerSet].
func (s RunnerSet) Key() keys.Key { return keys.RunnerSets(s.PoolName) + keys.Key(s.ID) }

// Roster returns the prefix of the set's [record.RosterEntry] keys. Each ends in a runner's name.
func (s RunnerSet) Roster() keys.Key { return keys.Roster(s.PoolName, string(s.ID)) }

// RunnerSet returns the set in the config that has an id, in whichever pool.
func (s *Settings) RunnerSet(id record.RunnerSetID) (config.RunnerSet, bool) {
	i := slices.IndexFunc(s.Runners, func(set config.RunnerSet) bool { return set.Name == id.Name() })
	if i < 0 || record.RunnerSetIDOf(s.Runners[i]) != id {
		return config.RunnerSet{}, false
	}
	return s.Runners[i], true
}

// Runners returns a set's live leases, in no order.
func (s *State) Runners(set RunnerSet) iter.Seq[*Lease] { return maps.Values(s.runners[set]) }

func (l *Lease) runnerSet() RunnerSet { return RunnerSet{l.demand.Pool, l.Runner.Set} }

func (s *State) indexRunner(l *Lease) {
	set := l.runnerSet()
	if s.runners[set] == nil {
		s.runners[set] = map[lease.ID]*Lease{}
	}
	s.runners[set][l.ID()] = l
}

func (s *State) unindexRunner(l *Lease) {
	set := l.runnerSet()
	delete(s.runners[set], l.ID())
	if len(s.runners[set]) == 0 {
		delete(s.runners, set)
	}
}

// runnerDemand returns what each of a set's runners asks for.
func runnerDemand(set config.RunnerSet) *schedule.Demand {
	r := record.Lease{Work: record.Work{Units: 1}, Class: lease.ClassWorkflowPhase}
	r.Tenant, r.Workspace = set.Tenant, set.Workspace
	return new(demandOf(set.Pool, "", &r))
}

// RoomForRunners returns how many more runners of a set would fit now, and how many could ever run at once.
func (s *State) RoomForRunners(set config.RunnerSet) (now, atMost int) {
	return s.board.Room(runnerDemand(set))
}

// RunnersBudgetSpentUntil returns when the spent budget turns that keeps a set from launching runners. It is zero if there is none.
func (s *State) RunnersBudgetSpentUntil(set config.RunnerSet) time.Time {
	return s.board.BudgetSpentUntil(runnerDemand(set))
}

// JobsKeptWaitingBy counts the queued runners of other sets that wait for the room which a set's runners take. Each
// stands for a job, because a runner that is only to be kept ready is never queued.
func (s *State) JobsKeptWaitingBy(set config.RunnerSet) (jobs int) {
	own, holder := RunnerSetOf(set), runnerDemand(set)
	for other, runners := range s.runners {
		if other == own {
			continue
		}
		var example *Lease
		queued := 0
		for _, l := range runners {
			if l.State == lease.StateQueued {
				example, queued = l, queued+1
			}
		}
		if example != nil && s.board.Blocks(holder, &example.demand) {
			jobs += queued
		}
	}
	return jobs
}

// ErrNotListener refuses a command of a replica that is no longer a set's listener.
var ErrNotListener = errors.New("another replica listens for this runner set now")

// Listener is the sender of a command about a runner set. Every such command is fenced by the set's election key, so
// a replica that only believes that it listens changes nothing.
type Listener struct {
	RunnerSet
	// Term is the revision at which the sender was elected.
	Term int64
}

// Pool implements [Command].
func (l Listener) Pool() lease.PoolName { return l.PoolName }

// Phase implements [Command].
func (Listener) Phase() Phase { return PhaseHolder }

// Actor returns the name that the set has in leases and events.
func (l Listener) Actor() lease.Actor { return "runners:" + lease.Actor(l.ID.Name()) }

// use checks the fence, and returns the set's pool. That may have been removed from the config.
func (l Listener) use(tx *Tx) (*PoolTx, error) {
	p := tx.state.byName[l.PoolName]
	switch {
	case p == nil:
		return nil, NoPool(l.PoolName)
	case !tx.unchanged(store.Entry{Key: l.ElectionKey(), Revision: l.Term}):
		return nil, ErrNotListener
	}
	pool := tx.Use(p)
	return pool, pool.CheckStorableStop()
}

// runner returns one of the set's live leases.
func (l Listener) runner(tx *Tx, id lease.ID) (*PoolTx, *Lease, error) {
	pool, err := l.use(tx)
	if err != nil {
		return nil, nil, err
	}
	runner := tx.state.runners[l.RunnerSet][id]
	if runner == nil || !pool.sound(runner) {
		return nil, nil, NoLease(id)
	}
	return pool, runner, nil
}

// checkAsk refuses an ask for a runner unless its set is still in the config, in this pool.
func (l Listener) checkAsk(tx *Tx) error {
	if _, err := l.use(tx); err != nil {
		return err
	}
	set, configured := tx.state.settings.RunnerSet(l.ID)
	if !configured || set.Pool != l.PoolName {
		return refuse(lease.ErrNotFound, lease.ReasonNotFound, "runner set %s is no longer in the config", l.ID.Name())
	}
	return nil
}

func (l Listener) rosterKey(runner string) keys.Key { return l.Roster() + keys.Key(runner) }
