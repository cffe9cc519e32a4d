package history

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
)

// stalledLedger counts the commands that reach it, and answers none.
type stalledLedger struct {
	Ledger
	reached atomic.Int64
}

func (l *stalledLedger) Do(ctx context.Context, _ state.Command) (state.Result, error) {
	l.reached.Add(1)
	<-ctx.Done()
	return state.Result{}, ctx.Err()
}

func TestTheSweepsOfManyPoolsTakeTheRoomOfOne(t *testing.T) {
	for name, c := range map[string]struct {
		sweep  state.Sweep
		atOnce int64
	}{
		"many keys":     {state.Sweep{Keys: make([]keys.Key, state.SweepKeys/4)}, 4},
		"many runs":     {state.Sweep{Runs: make([]store.Entry, state.SweepRuns/2-1)}, 2},
		"too many keys": {state.Sweep{Keys: make([]keys.Key, 2*state.SweepKeys)}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			stalled := &stalledLedger{}
			shared := NewSweeper(stalled, nil).InParallel().ledger
			for range poolsPerRound {
				go func() { _, _ = shared.Do(t.Context(), &c.sweep) }()
			}
			synctest.Wait()
			assert.Equal(t, c.atOnce, stalled.reached.Load(), name)
		})
	}
}
