package history

import (
	"context"

	"github.com/jonboulle/clockwork"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
)

// SweepingReplica is what [Sweep] needs of its replica.
type SweepingReplica interface {
	Ledger
	ConfigChanged() <-chan struct{}
	Clock() clockwork.Clock
	Logger() *zap.Logger
	Unsaved() *usage.Unsaved
}

// Sweep rolls up usage, and deletes what is older than the retention window, until ctx ends. Every replica may do so at once.
func Sweep(ctx context.Context, replica SweepingReplica) {
	clock, sweeper := replica.Clock(), NewSweeper(replica, replica.Clock().Now).InParallel().Saving(replica.Unsaved())
	var configured <-chan struct{}
	for nextPass, nextRollUp := clock.Now(), clock.Now().Add(rollUpEvery); ; {
		if !clock.Now().Before(nextRollUp) {
			if err := sweeper.RollUp(ctx); err != nil {
				replica.Logger().Debug("cannot roll up usage", zap.Error(err))
			}
			nextRollUp = clock.Now().Add(rollUpEvery)
		}
		if !clock.Now().Before(nextPass) {
			configured = replica.ConfigChanged()
			pause, err := sweeper.Pass(ctx)
			if err != nil {
				replica.Logger().Debug("cannot delete old history", zap.Error(err))
			}
			nextPass = clock.Now().Add(pause)
		}
		timer := clock.NewTimer(min(clock.Until(nextPass), clock.Until(nextRollUp)))
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-configured:
			timer.Stop()
			nextPass = clock.Now()
		case <-timer.Chan():
		}
	}
}
