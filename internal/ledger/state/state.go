package state

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// State is the ledger at one revision.
type State struct {
	revision int64
	settings *Settings
	// configKeys has the config's version key and all stored parts, also those that are not in force.
	configKeys map[keys.Key]store.Entry
	// all is the installation, which has a freeze key, a head and events as a pool does.
	all    *Pool
	byName map[lease.PoolName]*Pool
	// pools is sorted by name, and starts with all.
	pools []*Pool
	board *schedule.Board
	// spendingFrom is the revision after which the board has been given each ending, for its budgets.
	spendingFrom int64
	// runs maps the latest run of each live lease to that lease.
	runs map[lease.RunID]lease.ID
	// runners has the live leases of each runner set that has any.
	runners map[RunnerSet]map[lease.ID]*Lease
	// tenures has the admitted leases of the pools with preemption, and minRuns the timers of those that are not past min_run.
	tenures map[lease.ID]tenure
	minRuns timers
	// changedLeases has the leases that the latest revision changed.
	changedLeases []lease.ID
	// changedWorkers is what [State.ChangedWorkers] returns.
	changedWorkers []WorkerName
	// withheld is [Input.AdmitNothing], for the length of a decision.
	withheld bool
	// deciding is set for the length of a decision.
	deciding bool

	// These indexes find the pools that may need something done, so that no decision looks at the idle ones.
	// firstTimers has the pools with a running timer, soonest first, and offering those with offers.
	firstTimers *btree.BTreeG[firstTimer]
	offering    map[*Pool]struct{}
	// tampered has the pools that have drifted, or were frozen by hand.
	tampered map[*Pool]struct{}

	// visits is nil except in tests, which count the leases, slots and workers that a read looks at.
	visits *int
}

// New returns the state of an empty store.
func New() *State {
	s := &State{
		configKeys: map[keys.Key]store.Entry{}, byName: map[lease.PoolName]*Pool{},
		board: schedule.New(), runs: map[lease.RunID]lease.ID{}, runners: map[RunnerSet]map[lease.ID]*Lease{},
		firstTimers: newFirstTimers(), offering: map[*Pool]struct{}{}, tampered: map[*Pool]struct{}{},
	}
	s.all = s.poolNamed(keys.All)
	s.configure(time.Time{})
	return s
}

// Revision returns the etcd revision that the state shows.
func (s *State) Revision() int64 { return s.revision }

// Settings returns the config in force. It is never changed, so it may be kept.
func (s *State) Settings() *Settings { return s.settings }

// Pool returns a pool that has keys or is configured, or nil. [keys.All] names the installation.
func (s *State) Pool(name lease.PoolName) *Pool { return s.byName[name] }

// Pools returns the installation, and then every pool that has keys or is configured, by name.
func (s *State) Pools() iter.Seq[*Pool] { return slices.Values(s.pools) }

// Lease returns a live lease, or nil.
func (s *State) Lease(id lease.ID) *Lease {
	p, ok := s.byName[id.Pool()]
	if ok {
		return p.leases[id]
	}
	return nil
}

// poolNamed returns a pool, and adds it if it is new.
func (s *State) poolNamed(name lease.PoolName) *Pool {
	p, ok := s.byName[name]
	if ok {
		return p
	}
	p = newPool(s, name)
	at, _ := slices.BinarySearchFunc(s.pools, name, func(p *Pool, name lease.PoolName) int { return cmp.Compare(p.name, name) })
	s.pools = slices.Insert(s.pools, at, p)
	s.byName[name] = p
	return p
}

func comparePools(a, b *Pool) int { return cmp.Compare(a.name, b.name) }

// NextDue returns the first time after now at which a timer runs out, a rate's window moves on, or a budget changes.
func (s *State) NextDue(now time.Time) (due time.Time, ok bool) {
	due, ok = s.board.NextAdvance(now)
	changes, hasBudgets := s.board.NextBudgetChange()
	if hasBudgets && (!ok || changes.Before(due)) {
		due, ok = changes, true
	}
	passes, running := s.minRuns.after(now)
	if running && (!ok || passes.Before(due)) {
		due, ok = passes, true
	}
	for first := range s.firstTimers.Scan {
		at, found := first.pool.timers.after(now)
		if found && (!ok || at.Before(due)) {
			due, ok = at, true
		}
		if first.at.After(now) {
			break // No later pool has an earlier timer.
		}
	}
	return due, ok
}
