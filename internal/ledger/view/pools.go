package view

import (
	"cmp"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// VisiblePools returns the configured pools that a caller may use, by name. If only is not empty, it
// returns at most that one.
func VisiblePools(s *state.State, caller lease.Caller, only lease.PoolName) []*state.Pool {
	pools := s.Pools()
	if only != "" {
		pools = slices.Values([]*state.Pool{s.Pool(only)})
	}
	var visible []*state.Pool
	for p := range pools {
		if p != nil && p.Config() != nil && caller.ReachesPool(p.Name()) {
			visible = append(visible, p)
		}
	}
	return visible
}

// PoolNamed is [Pool] for a pool that a caller names. One that the caller may not use is not found.
func PoolNamed(s *state.State, name lease.PoolName, caller lease.Caller) (lease.PoolInfo, error) {
	p, err := configuredPool(s, name, caller)
	if err != nil {
		return lease.PoolInfo{}, err
	}
	return Pool(s, p, caller), nil
}

// Pool returns what a caller may see of a configured pool. Held counts everyone's slots, and the
// other counts only the caller's own leases.
func Pool(s *state.State, p *state.Pool, caller lease.Caller) lease.PoolInfo {
	cfg, ownFreeze, allPoolsFreeze := p.Config(), p.Freeze(), s.Pool(keys.All).Freeze()
	info := lease.PoolInfo{
		Name: p.Name(), Slots: cfg.Size(), Resources: p.ResourceCounts(), Held: p.Taken(), Queued: p.Queued(caller.Tenant, caller.Workspace),
		Frozen: p.Frozen(), FreezeReason: cmp.Or(ownFreeze.Reason(), allPoolsFreeze.Reason()),
		Freeze: freezeFor(ownFreeze, caller), AllPoolsFreeze: freezeFor(allPoolsFreeze, caller),
		Reopen: cfg.Reopen, TTL: cfg.TTL, MaxTTL: cfg.MaxTTL, Owner: cfg.Owner, Provider: cfg.Provider, Runtime: cfg.Runtime, Provisioned: cfg.Provisioned(),
		Placed: cfg.Placement == config.PlaceWorkers, NeedsApproval: len(cfg.ApproverKeys) > 0,
	}
	if cfg.Preemption.Enabled() {
		info.MinRun = cfg.Preemption.MinRun
	}
	stalled := p.Stalled(caller.Tenant, caller.Workspace)
	info.Failed, info.Lapsed, info.WaitingForCapacity = stalled.Failed, stalled.Lapsed, stalled.WaitingForCapacity
	info.Quarantined = stalled.Quarantined
	return info
}

// Pools is [Pool] for several pools. The causes of their freezes share one [Budget], and a freeze whose
// causes no longer fit it shows only its first.
func Pools(s *state.State, pools []*state.Pool, caller lease.Caller) []lease.PoolInfo {
	infos := make([]lease.PoolInfo, len(pools))
	var budget Budget
	for i, p := range pools {
		info := Pool(s, p, caller)
		fitCauses := func(field lease.Field, status *freeze.Status) {
			if status == nil || len(status.Causes) < 2 {
				return
			}
			if !budget.take(causesBytes(status.Causes)) {
				status.Causes = slices.Clone(status.Causes[:1])
				info.Truncated = append(info.Truncated, field)
			}
		}
		fitCauses(lease.FieldAllPoolsFreeze, info.AllPoolsFreeze)
		fitCauses(lease.FieldFreeze, info.Freeze)
		infos[i] = info
	}
	return infos
}

// freezeFor returns what a caller may see of a freeze key, or nil if it is not frozen. A cause can name
// another tenant's lease or a provider's resource, so a tenant gets only its reason and time.
func freezeFor(status freeze.Status, caller lease.Caller) *freeze.Status {
	if !status.Frozen {
		return nil
	}
	status.Causes = slices.Clone(status.Causes)
	if caller.Scoped() {
		for i, cause := range status.Causes {
			status.Causes[i] = freeze.Cause{Reason: cause.Reason, At: cause.At}
		}
	}
	return &status
}
