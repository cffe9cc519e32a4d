package runners

import (
	"cmp"
	"context"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

func reaches(caller lease.Caller, set config.RunnerSet) bool {
	return caller.Reaches(set.Pool, lease.Scope{Tenant: set.Tenant, Workspace: set.Workspace})
}

// Sets returns the runner sets that a caller may see, by name: those in the config, and those that are winding down.
func (m *Manager) Sets(ctx context.Context, caller lease.Caller) ([]lease.RunnerSetInfo, error) {
	if err := m.engine.Sync(ctx); err != nil {
		return nil, err
	}
	stored, err := m.listUnder(ctx, keys.RunnerSets, caller.ReachesPool)
	if err != nil {
		return nil, err
	}
	listeners, err := m.listUnder(ctx, keys.Listeners, caller.ReachesPool)
	if err != nil {
		return nil, err
	}
	records := map[state.RunnerSet]record.RunnerSet{}
	for set, entry := range stored {
		if r, ok := decodeRecord(set, entry.Value); ok {
			records[set] = r
		}
	}
	for _, entry := range m.engine.Settings().Runners {
		set := state.RunnerSetOf(entry)
		r := records[set]
		r.Config = entry
		records[set] = r
	}
	infos := []lease.RunnerSetInfo{}
	for set, r := range records {
		if reaches(caller, r.Config) {
			infos = append(infos, m.describe(set, r, lease.Actor(asText(string(listeners[set].Value))), caller))
		}
	}
	slices.SortFunc(infos, func(a, b lease.RunnerSetInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.URL, b.URL))
	})
	return infos, nil
}

func (m *Manager) describe(set state.RunnerSet, r record.RunnerSet, listener lease.Actor, caller lease.Caller) lease.RunnerSetInfo {
	c := r.Config
	info := lease.RunnerSetInfo{
		Name: c.Name, Pool: c.Pool, Tenant: c.Tenant, Workspace: c.Workspace, System: c.System(), URL: c.URL(), Labels: slices.Clone(c.Labels),
		Demand: r.Demand, Listener: listener, Failures: r.Failures, LastError: r.Error, ErrorSince: r.ErrorSince,
	}
	if caller.Scoped() && r.Error != "" {
		info.LastError = "a call to the CI system fails; an operator can see why"
	}
	if caller.Scoped() && listener != "" {
		info.Listener = "platform" // A replica's name can be a host's, which events keep from a tenant too.
	}
	_, configured := m.configOf(set)
	switch {
	case !configured:
		info.State = lease.RunnerSetWindingDown
	case r.Error != "":
		info.State = lease.RunnerSetFailing
	case backsOff(r):
		info.State = lease.RunnerSetBackingOff
	case listener == "" || !r.Heard:
		info.State = lease.RunnerSetStarting
	default:
		info.State = lease.RunnerSetListening
	}
	counts := map[lease.RunnerState]int{}
	m.engine.View(func(s *state.State) {
		for l := range s.Runners(set) {
			counts[l.RunnerState()]++
		}
		pool := s.Pool(c.Pool)
		if configured && pool != nil && pool.Config() != nil {
			info.Idle, info.Max = c.Idle, c.MaxIn(pool.Config().Slots)
			info.BudgetSpentUntil = s.RunnersBudgetSpentUntil(c)
		}
	})
	info.Runners = lease.RunnerCounts{
		Queued: counts[lease.RunnerQueued], Starting: counts[lease.RunnerStarting], Idle: counts[lease.RunnerIdle],
		Busy: counts[lease.RunnerBusy], Done: counts[lease.RunnerDone],
	}
	return info
}
