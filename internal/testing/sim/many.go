package sim

import (
	"runtime"
	"sync"

	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// Stats counts what happened, so that a test can tell a run that proved little.
type Stats struct {
	Revisions, Answers, Settled int
	Faults                      map[Fault]int
	Outcomes                    map[commit.Outcome]int
	Events                      map[lease.EventKind]int
	Refusals                    map[lease.Reason]int
	Swept                       map[keys.Kind]int
	Reached                     map[Milestone]int
	// Commands counts those that succeeded.
	Commands map[CommandName]int
}

// NewStats returns empty counts.
func NewStats() *Stats {
	return &Stats{
		Faults: map[Fault]int{}, Outcomes: map[commit.Outcome]int{}, Events: map[lease.EventKind]int{},
		Refusals: map[lease.Reason]int{}, Swept: map[keys.Kind]int{}, Reached: map[Milestone]int{}, Commands: map[CommandName]int{},
	}
}

func (s *Stats) add(other *Stats) {
	s.Revisions, s.Answers, s.Settled = s.Revisions+other.Revisions, s.Answers+other.Answers, s.Settled+other.Settled
	addCounts(s.Faults, other.Faults)
	addCounts(s.Outcomes, other.Outcomes)
	addCounts(s.Events, other.Events)
	addCounts(s.Refusals, other.Refusals)
	addCounts(s.Swept, other.Swept)
	addCounts(s.Reached, other.Reached)
	addCounts(s.Commands, other.Commands)
}

func addCounts[K comparable](to, from map[K]int) {
	for key, n := range from {
		to[key] += n
	}
}

// RunMany plays the schedules of consecutive seeds on every core. Of those that fail, it returns the first.
func RunMany(first, count uint64) (total *Stats, failure error) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	total = NewStats()
	next, end := first, first+count
	take := func() (uint64, bool) {
		mu.Lock()
		defer mu.Unlock()
		next++
		return next - 1, next <= end
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, ok := take(); ok; seed, ok = take() {
				stats := NewStats()
				err := Run(seed, Options{Stats: stats})
				mu.Lock()
				total.add(stats)
				if err != nil && seed < end {
					failure, end = err, seed
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return total, failure
}
