package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jonboulle/clockwork"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file lets the tests of package operator put the real operator in the place of [Configure] and [Solo.Unfreeze]. Its
// commands are not exported, and nothing else can give it another engine than etcd's.

// Operator is what a schedule asks of the real operator.
type Operator interface {
	// Apply stores a config.
	Apply(config.Config) error
	// Unfreeze reconciles a pool, and lifts its freeze.
	Unfreeze(lease.PoolName) error
}

// Engine is a [Solo] with the calls that an operator makes.
type Engine struct {
	solo *Solo
	// killed, if it is set, says whether the operator dies before its next command.
	killed func() bool
}

var errKilled = errors.New("the operator was killed")

// Do runs rounds until a command has its answer.
func (e Engine) Do(_ context.Context, command state.Command) (state.Result, error) {
	if e.killed != nil && e.killed() {
		return state.Result{}, errKilled
	}
	return e.solo.Do(command)
}

// View calls read with the mirror's state.
func (e Engine) View(read func(*state.State)) { e.solo.Mirror.View(read) }

// Sync catches up with the store.
func (e Engine) Sync(ctx context.Context) error { return e.solo.Reach(ctx, 0) }

// Get reads keys from the store.
func (e Engine) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	return e.solo.Store.Get(ctx, 0, wanted...)
}

// Clock returns the simulated clock.
func (e Engine) Clock() clockwork.Clock { return clock{now: e.solo.Now} }

// Close does nothing.
func (Engine) Close() error { return nil }

// apply stores a config with the real operator, sometimes after an apply that was killed.
func (s *schedule) apply(cfg config.Config) {
	if s.oneIn(2) {
		s.killLargeApply(cfg)
	}
	s.config = cfg
	s.must("applying the config", s.options.Operator(Engine{solo: s.operator()}).Apply(cfg))
	if s.configParts() != 1 {
		s.failf("an apply left parts of another config")
	}
}

func (s *schedule) configParts() int {
	parts := keys.Under(keys.ConfigParts)
	return len(s.memory.within(parts.From, parts.To, s.memory.Revision()))
}

// killLargeApply leaves a new pool and a staged part of a config that never came into force.
func (s *schedule) killLargeApply(cfg config.Config) {
	cfg.Pools = append(slices.Clone(cfg.Pools), ReleasePool(lease.PoolName(fmt.Sprint("new-", s.serial())), 1))
	for n := range 1500 {
		name := fmt.Sprintf("%0100d", n)
		cfg.Identities = append(cfg.Identities, config.Identity{Name: lease.Actor(name), CertName: name, Grants: []config.Grant{config.GrantRead}})
	}
	before := s.memory.Entry(keys.ConfigVersion).Revision
	staged := func() bool { return s.configParts() > 1 }
	if staged() {
		return
	}
	err := s.options.Operator(Engine{solo: s.operator(), killed: staged}).Apply(cfg)
	if !errors.Is(err, errKilled) || s.memory.Entry(keys.ConfigVersion).Revision != before {
		s.failf("an apply that was killed halfway has switched the config, or ended with %v", err)
	}
}

// unfreeze leaves a pool to the real operator, if there is one, unless somebody has to vouch for a slot.
func (s *schedule) unfreeze(pool lease.PoolName) error {
	hasFailed := slices.ContainsFunc(s.ledger.in(lease.StateFailed), func(id lease.ID) bool { return id.Pool() == pool })
	if s.options.Operator == nil || pool == keys.All || pool == runnerPool || hasFailed || s.ledger.drifted(pool) {
		return s.operator().Unfreeze(pool)
	}
	return s.options.Operator(Engine{solo: s.operator()}).Unfreeze(pool)
}
