package sim

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

const (
	proofPool   lease.PoolName = "proof"
	releasePool lease.PoolName = "release"
	placedPool  lease.PoolName = "placed"
)

func needsProof(pool lease.PoolName) bool { return pool == proofPool || pool == runnerPool }

// Fixed Ed25519 keys give the same signatures in every run.
var receiptKey, witnessKey = fixedKey(1), fixedKey(2)

func fixedKey(fill byte) verify.PrivateKey {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{fill}, ed25519.SeedSize)))
	if err != nil {
		panic(err)
	}
	key, err := verify.ParsePrivateKey(der)
	if err != nil {
		panic(err)
	}
	return key
}

// ProofPool returns a proof pool that pins the simulation's keys.
func ProofPool(name lease.PoolName, slots int) config.Pool {
	return config.Pool{
		Name: name, Slots: slots, Reopen: lease.ReopenProof, TTL: lease.Duration(ttl),
		ReceiptKeys: []verify.PublicKey{receiptKey.Public()}, WitnessKeys: []verify.PublicKey{witnessKey.Public()},
	}
}

// ReleasePool returns a release pool.
func ReleasePool(name lease.PoolName, slots int) config.Pool {
	return config.Pool{Name: name, Slots: slots, Reopen: lease.ReopenRelease, TTL: lease.Duration(ttl)}
}

func (s *schedule) drawConfig() config.Config {
	cfg := config.Config{Pools: []config.Pool{ProofPool(proofPool, 1+s.IntN(2)), ReleasePool(releasePool, 1+s.IntN(2))}, Quotas: s.drawQuotas()}
	if s.oneIn(3) {
		cfg.Retention = lease.Duration(shortRetention)
		if s.ledger.format >= record.Format2 && s.oneIn(2) {
			// The first pool is never removed, so it keeps its own window throughout.
			cfg.Pools[0].Retention = lease.Duration(longerRetention)
		}
	}
	cfg.Pools[0].Launch.StartTimeout = lease.Duration(time.Second)
	if s.oneIn(4) {
		placed := ReleasePool(placedPool, 3)
		placed.Placement = config.PlaceWorkers
		placed.Workers = config.Workers{HeartbeatTimeout: lease.Duration(3 * time.Second), CircuitFailures: 1, CircuitCooldown: lease.Duration(time.Second)}
		cfg.Pools = append(cfg.Pools, placed)
	}
	s.drawScheduling(&cfg)
	s.drawDevices(&cfg)
	s.drawRunners(&cfg)
	s.drawTroubleSettings(cfg.Pools)
	s.drawHoldAfter(&cfg)
	s.drawPreemption(cfg.Pools)
	return cfg
}

func (s *schedule) reconfigure() {
	next := s.config
	next.Pools = slices.Clone(next.Pools)
	if s.oneIn(2) {
		next.Quotas = s.drawQuotas()
	} else {
		s.resize(&next.Pools[s.IntN(len(next.Pools))])
	}
	if !s.memory.Full {
		s.configure(next)
	}
}

func (s *schedule) configure(cfg config.Config) {
	if s.options.Operator != nil && s.injecting {
		s.apply(cfg)
		return
	}
	operator := s.operator()
	s.config = cfg
	_, err := operator.Do(Configure{cfg})
	s.must("storing the config", err)
}

// operator reads the ledger afresh, as each of an operator's commands does.
func (s *schedule) operator() *Solo {
	solo, err := NewSolo(s.memory, commit.Options{Replica: operatorName, Passive: true})
	s.must("loading the ledger", err)
	s.ledger.checkLostHolders(solo.Mirror, operatorName, LostHolderLoaded)
	solo.now, solo.stats = epoch.Add(s.now), s.stats
	if s.hasRate() {
		// Its clock has just jumped, as no real one does, which would make the admissions that it loaded look older.
		s.must("loading the ledger", solo.Reload(context.Background()))
	}
	return solo
}
