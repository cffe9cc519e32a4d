package operator_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/unwrap"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

func (s *scene) version() *record.Version {
	text, _ := s.get(keys.ConfigVersion)
	version, err := record.Decode[record.Version]([]byte(text))
	require.NoError(s, err)
	return version
}

// requireStored reads the config afresh, and requires that no other parts are left.
func (s *scene) requireStored(want config.Config) {
	s.Helper()
	got, stored, err := s.Operator(s).Config(s.Context())
	require.NoError(s, err)
	require.True(s, stored)
	require.Equal(s, want.Digest(), got.Digest())
	parts, err := s.etcd.Get(s.Context(), string(keys.ConfigParts), clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(s, err)
	require.EqualValues(s, s.version().Parts, parts.Count)
}

func manyPools(n int) []config.Pool {
	pools := make([]config.Pool, n)
	for i := range pools {
		pools[i] = releasePool(lease.PoolName(fmt.Sprintf("pool-%04d", i)), 1)
	}
	return pools
}

// largeConfig has about 300 bytes for each identity.
func largeConfig(label string, identities int) config.Config {
	cfg := config.Config{Pools: []config.Pool{releasePool("ci", 1)}}
	for i := range identities {
		name := fmt.Sprint(label, strings.Repeat("x", 110), i)
		cfg.Identities = append(cfg.Identities, config.Identity{Name: lease.Actor(name), TokenSHA256: lease.DigestOf([]byte(name)), Grants: []config.Grant{config.GrantRead}})
	}
	return cfg
}

func TestApplyOpensPoolsAndAnUnchangedConfigWritesNothing(t *testing.T) {
	s := newScene(t)
	_, stored, err := s.op.Config(t.Context())
	require.NoError(t, err)
	require.False(t, stored)
	cfg, empty := config.Config{Pools: []config.Pool{releasePool("ci", 1)}}, s.revision()

	would, err := s.op.Apply(t.Context(), cfg, operator.ApplyOptions{DryRun: true})
	require.NoError(t, err)
	require.True(t, would.Changed)
	require.ErrorIs(t, s.apply(config.Pool{Name: "ci", Slots: -1}), lease.ErrInvalid)
	require.Equal(t, empty, s.revision())

	require.NoError(t, s.apply(cfg.Pools...))
	s.requireStored(cfg)
	s.hold("ci")
	mark, before := s.version().Installation, s.revision()
	require.NoError(t, lease.CheckName("mark", mark))
	again, err := s.op.Apply(t.Context(), cfg.WithDefaults(), operator.ApplyOptions{})
	require.NoError(t, err)
	require.False(t, again.Changed)
	require.Equal(t, before, s.revision())

	_, permit := s.get(keys.Permit("ci"))
	require.NoError(t, s.apply(releasePool("ci", 2), releasePool("gpu", 1)))
	s.hold("ci")
	s.hold("gpu")
	_, permitNow := s.get(keys.Permit("ci"))
	require.Equal(t, permit, permitNow)
	require.Equal(t, mark, s.version().Installation)
	require.Len(t, s.events(lease.EventConfigApplied), 4, "two configs and two new pools")
	require.Empty(t, s.events(lease.EventFrozen))
}

func TestAServedConfigNeverUndoesAnApply(t *testing.T) {
	s := newScene(t, releasePool("ci", 1))
	serve := func(slots int) bool {
		applied, err := s.op.Apply(t.Context(), config.Config{Pools: []config.Pool{releasePool("ci", slots)}}, operator.ApplyOptions{Served: true})
		require.NoError(t, err)
		return applied.Changed
	}
	require.False(t, serve(1))
	require.NoError(t, s.apply(releasePool("ci", 5)))
	require.False(t, serve(1))
	s.requireStored(config.Config{Pools: []config.Pool{releasePool("ci", 5)}})
	require.True(t, serve(2))
}

func TestApplyTakesTheMostPools(t *testing.T) {
	pools := manyPools(lease.MaxPools)
	s := newScene(t, pools...)
	require.True(t, s.open("pool-0999"))
	permits, err := s.etcd.Get(t.Context(), string(keys.Permits), clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(t, err)
	require.EqualValues(t, lease.MaxPools+1, permits.Count)
}

func TestApplyTakesAConfigLargerThanOneTxn(t *testing.T) {
	s, cfg := newScene(t), largeConfig("a", 16_300)
	_, err := s.op.Apply(t.Context(), cfg, operator.ApplyOptions{})
	require.NoError(t, err)
	require.Greater(t, s.version().Parts, 16, "more than 4 MiB")
	s.requireStored(cfg)
}

func TestOnlyThePartsInForceMakeAReplicaReadItsConfigAgain(t *testing.T) {
	s := newScene(t, releasePool("ci", 1))
	engine := unwrap.Engine(s.replica().Ledger())
	settings := func() *state.Settings {
		require.NoError(t, engine.Sync(t.Context()))
		return engine.Settings()
	}
	before := settings()
	s.put(keys.ConfigPart("next", 1), "{")
	require.Same(t, before, settings())
	s.put(keys.ConfigPart(s.version().Stage, 0), "{")
	require.Error(t, settings().Err)
	require.NoError(t, s.apply(releasePool("ci", 1)))
	require.NoError(t, settings().Err)
	s.requireStored(before.Config)
}

func TestAnApplyWhosePartsAnotherDeletedStagesThemAgain(t *testing.T) {
	s := newScene(t, releasePool("ci", 1))
	large := largeConfig("a", 1000)
	s.before(keys.ConfigVersion, func() {
		_, err := s.etcd.Delete(t.Context(), string(keys.ConfigParts), clientv3.WithPrefix())
		assert.NoError(t, err)
	})
	_, err := s.op.Apply(t.Context(), large, operator.ApplyOptions{})
	require.NoError(t, err)
	require.Equal(t, 2, s.version().Parts)
	s.requireStored(large)
}

func TestOfConcurrentAppliesOneWinsWhole(t *testing.T) {
	s := newScene(t)
	configs := map[lease.Digest]config.Config{}
	var applying sync.WaitGroup
	for _, label := range []string{"a", "b", "c"} {
		cfg, op := largeConfig(label, 1000), s.Operator(t)
		configs[cfg.Digest()] = cfg
		applying.Go(func() {
			_, err := op.Apply(t.Context(), cfg, operator.ApplyOptions{})
			assert.NoError(t, err)
		})
	}
	applying.Wait()
	s.requireStored(configs[s.version().Digest])
	s.hold("ci")
}

func TestApplyStrandsNoLeaseAndDropsNoFreeze(t *testing.T) {
	proof, other := integration.NewKeys(t).Pool("ci", 1), releasePool("other", 1)
	placed, provisioned := releasePool("other", 1), proof
	placed.Placement = config.PlaceWorkers
	provisioned.Provisioners, provisioned.Signer = []config.Provisioner{{Type: config.Custom}}, config.Signer{KMSKey: "alias/test"}
	s := newScene(t, proof, other, releasePool("idle", 1))
	s.hold("ci")
	s.hold("other")
	s.freeze("idle", freeze.Operator)
	before, idle := s.revision(), releasePool("idle", 1)
	require.ErrorContains(t, s.apply(other, idle), "pool ci has leases and cannot be removed")
	require.ErrorContains(t, s.apply(proof, other), "pool idle is frozen and cannot be removed")
	require.ErrorContains(t, s.apply(releasePool("ci", 1), other, idle, releasePool("new", 1)), "reopen cannot change")
	require.ErrorContains(t, s.apply(proof, placed, idle), "placement cannot change")
	require.ErrorContains(t, s.apply(provisioned, other, idle), "whether it has provisioners cannot change")
	require.Equal(t, before, s.revision())

	require.NoError(t, s.apply(proof, other, releasePool("idle", 9)))
	require.False(t, s.open("idle"))
}

func TestTheRefusalsHoldAtTheSwitch(t *testing.T) {
	for _, pools := range []int{2, 45} {
		t.Run(fmt.Sprint(pools, " pools"), func(t *testing.T) {
			all := manyPools(pools)
			s, last := newScene(t, all...), all[pools-1].Name
			s.replica()
			s.before(keys.ConfigVersion, func() {
				_, err := s.ask(last)
				assert.NoError(t, err)
			})
			require.ErrorContains(t, s.apply(all[0]), "has leases and cannot be removed")
			s.requireStored(config.Config{Pools: all})
		})
	}
}

func TestApplyNeverOpensAGateThatWasClosed(t *testing.T) {
	s := newScene(t, releasePool("ci", 1), releasePool("old", 1))
	require.NoError(t, s.apply(releasePool("ci", 1)))
	resume := s.stopAll()
	for _, pool := range []lease.PoolName{"old", keys.All} {
		s.delete(keys.Freeze(pool))
		s.delete(keys.Permit(pool))
	}
	s.delete(keys.ConfigVersion)
	s.put(keys.Freeze("unborn"), "not yet")
	resume()
	require.NoError(t, s.apply(releasePool("ci", 1), releasePool("old", 1), releasePool("unborn", 1), releasePool("new", 1)))
	for pool, open := range map[lease.PoolName]bool{"ci": true, "new": true, "old": false, "unborn": false, keys.All: false} {
		assert.Equal(t, open, s.open(pool), pool)
	}
	s.reconcile("unborn", operator.ReconcileOptions{})
	s.unfreeze("unborn")
}

func TestApplyRepairsAConfigThatCannotBeRead(t *testing.T) {
	s := newScene(t, releasePool("ci", 2), releasePool("gpu", 1))
	s.hold("ci")
	mark, resume := s.version().Installation, s.stopAll()
	s.put(keys.ConfigVersion, "junk")
	resume()
	_, _, err := s.op.Config(t.Context())
	require.Equal(t, lease.CodeConfig, lease.CodeOf(err))
	require.ErrorContains(t, s.apply(releasePool("gpu", 1)), "pool ci has leases and cannot be removed")
	require.ErrorContains(t, s.apply(integration.NewKeys(t).Pool("ci", 2)), "reopen cannot change")

	applied, err := s.op.Apply(t.Context(), config.Config{Pools: []config.Pool{releasePool("ci", 2)}}, operator.ApplyOptions{})
	require.NoError(t, err)
	require.True(t, applied.Repaired)
	require.Equal(t, mark, s.version().Installation)
	s.hold("ci")
}

func TestApplyLeavesANewerFormatAlone(t *testing.T) {
	s := newScene(t, releasePool("ci", 1))
	s.put(keys.ConfigVersion, fmt.Sprintf(`{"format":%d}`, record.Newest+1))
	before := s.revision()
	require.ErrorContains(t, s.apply(releasePool("ci", 2), releasePool("new", 1)), "upgrade Leasehold")
	require.Equal(t, before, s.revision())
}

// A removed pool's keys are swept, so the resource would come back as if it were clean.
func TestApplyDropsNoQuarantine(t *testing.T) {
	lab, other := releasePool("lab", 0), releasePool("other", 1)
	lab.Resources, lab.Clean = []lease.Resource{{Name: "pixel"}}, config.Clean{Command: []string{"sh", "-c", "exit 1"}, Tries: 1}
	s := newScene(t, lab, other)
	c := s.replica()
	_, err := c.EnableResource(t.Context(), "lab", "pixel", "")
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		page, err := c.Resources(t.Context(), "lab", "")
		return err == nil && page.Resources[0].State == lease.ResourceQuarantined
	}, time.Minute, 10*time.Millisecond)
	require.ErrorContains(t, s.apply(other), "pool lab has quarantined resources and cannot be removed")

	lab.Resources = nil
	require.NoError(t, s.apply(lab, other))
	require.NoError(t, s.apply(other))
}
