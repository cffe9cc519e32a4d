package operator

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

// simulated is the real operator on the simulation's store.
type simulated struct{ op *Operator }

func (s simulated) Apply(cfg config.Config) error {
	_, err := s.op.Apply(context.Background(), cfg, ApplyOptions{})
	return err
}

func (s simulated) Unfreeze(pool lease.PoolName) error {
	_, err := s.op.Reconcile(context.Background(), pool, ReconcileOptions{})
	if err == nil {
		_, err = s.op.Unfreeze(context.Background(), pool)
	}
	return err
}

func TestTheSimulationSendsEveryCommand(t *testing.T) {
	t.Parallel()
	commands, err := sim.Commands(".")
	require.NoError(t, err)
	require.NotEmpty(t, commands)
	require.NoError(t, sim.SendAll(commands, sim.Options{Operator: func(e sim.Engine) sim.Operator {
		return simulated{&Operator{name: "operator", engine: e, applying: make(chan struct{}, 1)}}
	}}))
}
