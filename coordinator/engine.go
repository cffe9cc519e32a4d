package coordinator

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// engine is what a coordinator needs of its replica: all that reading history does, and the calls below.
type engine interface {
	history.Engine
	history.UsageSource
	Do(ctx context.Context, command state.Command) (state.Result, error)
	LeaseChanged(id lease.ID) (changed <-chan struct{}, done func())
	WorkerChanged(name state.WorkerName) (changed <-chan struct{}, done func())
	ReadAt(ctx context.Context, key keys.Key, revision int64, timeout time.Duration) (store.Entry, error)
	WatchedAt(ctx context.Context, key keys.Key, revision int64, timeout time.Duration) (store.Entry, error)
	Settings() *state.Settings
	ConfigChanged() <-chan struct{}
	Name() lease.Actor
	Serves(pool lease.PoolName) bool
	Clock() clockwork.Clock
	Shortage() *lease.Shortage
}
