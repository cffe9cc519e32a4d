package state

import (
	"slices"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// MaxBatch is the most commands that one decision looks at.
const MaxBatch = record.ArrivalsPerRevision

// maxBatchPools is how many pools' commands one decision looks at. Each pool costs three guards, so
// without a limit the renewals of many pools could leave no room for anything else. The pools of a joint claim
// all count, but only its first has to be within the limit, or other pools' commands could keep it out for ever.
const maxBatchPools = 16

// selectBatch returns the commands to decide, with nil in the place of those that have to wait. It takes
// the commands of the pools that come first in the list, which the sender has put in a fair order.
func (s *State) selectBatch(commands []Command) []Command {
	batch := slices.Clone(commands[:min(len(commands), MaxBatch)])
	var pools []lease.PoolName
	count := func(pool lease.PoolName) {
		if !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	for i, command := range batch {
		// A freeze is always taken. If it were left out, this commit could grant a slot in its pool.
		if len(pools) < maxBatchPools || command.Phase() == PhaseFreeze || slices.Contains(pools, command.Pool()) {
			count(command.Pool())
			for _, member := range s.membersFor(command) {
				count(member.Pool)
			}
		} else {
			batch[i] = nil
		}
	}
	return batch
}

// membersFor returns the members of the joint claim that a command asks for or is about, if any.
func (s *State) membersFor(command Command) []lease.Member {
	switch c := command.(type) {
	case *Ask:
		return c.Request.With
	case interface{ Lease() lease.ID }:
		l := s.Lease(c.Lease())
		if l != nil {
			return l.With
		}
	}
	return nil
}
