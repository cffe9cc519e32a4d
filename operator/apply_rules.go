package operator

import (
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/storable"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

func hasHead(p *state.Pool) bool {
	_, revision := p.Head()
	return revision != 0
}

func isUnopened(s *state.State, name lease.PoolName) bool {
	p := s.Pool(name)
	return p == nil || p.Config() == nil && !hasHead(p)
}

// unopened returns the new pools that have no head yet.
func (c *candidate) unopened(s *state.State) []lease.PoolName {
	var names []lease.PoolName
	for i := range c.Pools {
		if isUnopened(s, c.Pools[i].Name) {
			names = append(names, c.Pools[i].Name)
		}
	}
	return names
}

// configIsLost reports whether what a pool was configured as can no longer be read.
func configIsLost(s *state.State, p *state.Pool) bool {
	unreadable := s.Settings().Err != nil || s.Settings().Revision == 0
	return unreadable && p.Name() != keys.All && p.Config() == nil && hasHead(p)
}

// poolsToCheck returns the pools whose leases or freeze can make this config unsafe: those that it removes, changes in a
// way that leases cannot live through, or adds over existing leases, and those whose old config is lost.
func (c *candidate) poolsToCheck(s *state.State) []*state.Pool {
	var pools []*state.Pool
	for p := range s.Pools() {
		old, next := p.Config(), c.pools[p.Name()]
		removed := old != nil && next == nil
		changed := old != nil && next != nil && changedFixedSetting(old, next) != ""
		addedWithLeases := old == nil && next != nil && p.Occupied()
		if removed || changed || addedWithLeases || configIsLost(s, p) {
			pools = append(pools, p)
		}
	}
	return pools
}

// check refuses a config that the store's format cannot hold, or that would strand a lease, drop a freeze, or
// create a pool with an unusable name.
func (c *candidate) check(s *state.State) error {
	if s.Format() == record.Format1 {
		if err := storable.CheckConfig(&c.Config); err != nil {
			return err
		}
	}
	for _, p := range c.poolsToCheck(s) {
		if err := checkPool(s, p, c.pools[p.Name()]); err != nil {
			return err
		}
	}
	if err := c.checkResourceNames(s); err != nil {
		return err
	}
	return c.checkNewNames(s)
}

// checkResourceNames refuses resources for which their pool has no slots left, since each name keeps one for good.
func (c *candidate) checkResourceNames(s *state.State) error {
	for i := range c.Pools {
		p, next := s.Pool(c.Pools[i].Name), c.Pools[i].Resources
		if p != nil && len(next) > 0 && p.SlotsNeededFor(next) > lease.MaxSlots {
			return refuseConfig(lease.ErrWrongState,
				"pool %s would pass the limit of %d slots, because each resource that it ever had keeps one; use earlier names again, or a new pool",
				p.Name(), lease.MaxSlots)
		}
	}
	return nil
}

func checkPool(s *state.State, p *state.Pool, next *config.Pool) error {
	switch {
	case next == nil && (p.Freeze().Frozen || p.Drifted()):
		return refuseConfig(lease.ErrFrozen, "pool %s is frozen and cannot be removed; reconcile and unfreeze it first", p.Name())
	case next == nil && !p.Occupied() && hasQuarantined(p):
		return refuseConfig(lease.ErrWrongState,
			"pool %s has quarantined resources and cannot be removed, which would forget that they are not clean; enable them, or first apply it with resources: []", p.Name())
	case !p.Occupied():
		return nil
	case next == nil && p.LeaseCount() == 0:
		return refuseConfig(lease.ErrWrongState, "pool %s is cleaning resources and cannot be removed; 'leasehold resources' shows when it is done", p.Name())
	case next == nil:
		return refuseConfig(lease.ErrWrongState, "pool %s has leases and cannot be removed; %s", p.Name(), drainAdvice(s, p))
	}
	setting := settingThatStrandsLeases(p, next)
	if setting != "" {
		return refuseConfig(lease.ErrWrongState, "pool %s has leases, so %s cannot change; %s", p.Name(), setting, drainAdvice(s, p))
	}
	return nil
}

func hasQuarantined(p *state.Pool) bool {
	counts := p.ResourceCounts()
	return counts != nil && counts.Quarantined > 0
}

// settingThatStrandsLeases names a setting that the pool's leases could not live through a change of, and that
// next changes. It returns "" if there is none. If the pool's old config is lost, it reads the old settings off
// the leases.
func settingThatStrandsLeases(p *state.Pool, next *config.Pool) string {
	old := p.Config()
	if old != nil {
		return changedFixedSetting(old, next)
	}
	for l := range p.Leases() {
		old := config.Pool{Reopen: l.Reopen, Placement: next.Placement}
		if l.Provisioned {
			old.Provisioners = []config.Provisioner{{}}
		}
		if l.Claim != nil && l.Reopen == lease.ReopenRelease && l.Launch == nil {
			old.Placement = config.PlaceNone
			if l.Worker != "" {
				old.Placement = config.PlaceWorkers
			}
		}
		setting := changedFixedSetting(&old, next)
		if setting != "" {
			return setting
		}
	}
	return ""
}

// changedFixedSetting names the first difference that leases could not live through, if there is one.
func changedFixedSetting(old, next *config.Pool) string {
	switch {
	case old.Reopen != next.Reopen:
		return "reopen"
	case old.Placement != next.Placement:
		return "placement"
	case old.Provisioned() != next.Provisioned():
		return "whether it has provisioners"
	}
	return ""
}

// rekeyed returns the pools whose approver keys this config changes, or may change.
func (c *candidate) rekeyed(s *state.State) []*state.Pool {
	var pools []*state.Pool
	for p := range s.Pools() {
		old, next := p.Config(), c.pools[p.Name()]
		if next == nil {
			continue
		}
		keysDiffer := old != nil && !sameKeys(old.ApproverKeys, next.ApproverKeys)
		if keysDiffer || configIsLost(s, p) {
			pools = append(pools, p)
		}
	}
	return pools
}

func sameKeys(a, b []verify.PublicKey) bool {
	within := func(some, all []verify.PublicKey) bool {
		return !slices.ContainsFunc(some, func(key verify.PublicKey) bool { return !slices.Contains(all, key) })
	}
	return within(a, b) && within(b, a)
}

func refuseConfig(kind lease.Kind, format string, args ...any) error {
	return &lease.Error{Kind: kind, Reason: lease.ReasonConfig, Code: lease.CodeConfig, Message: fmt.Sprintf(format, args...)}
}
