package state

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/freezekey"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// KnownPools returns the configured pools. If the config is missing or unreadable, it returns every pool that has keys.
func (s *State) KnownPools() []*Pool {
	var pools []*Pool
	configIsUnknown := s.settings.Err != nil || s.settings.Revision == 0
	for p := range s.Pools() {
		if p.name != keys.All && (p.config != nil || configIsUnknown) {
			pools = append(pools, p)
		}
	}
	return pools
}

// FreezeEachPool freezes as many of the known pools as fit one Txn. A restore sends it until it writes nothing.
type FreezeEachPool struct{ Cause freeze.Cause }

// Pool implements [Command].
func (FreezeEachPool) Pool() lease.PoolName { return keys.All }

// Phase implements [Command].
func (FreezeEachPool) Phase() Phase { return PhaseFreeze }

// Apply implements [Command].
func (c FreezeEachPool) Apply(tx *Tx) (Result, error) {
	for _, p := range tx.state.KnownPools() {
		head, _ := p.Head()
		if head.Format > record.Newest {
			return Result{}, fmt.Errorf("pool %s has format %d, and this release reads formats up to %d", p.Name(), head.Format, record.Newest)
		}
		if !freezekey.Shows(p.Freeze(), c.Cause) {
			tx.Try(func() { tx.Freeze(tx.Use(p), c.Cause) })
		}
	}
	return Result{}, nil
}
