package lease

import (
	"context"
)

// DriverFuncs is a [Driver] made of functions, for wrapping some calls of another.
type DriverFuncs struct {
	Acquire func(context.Context, Admission) (Slot, error)
	Replace func(context.Context, Replacement) (Slot, error)
	Freeze  func(context.Context, Containment) error
	Slot    func(context.Context, PoolName, int, int64) (Slot, error)
	Pool    func(context.Context, PoolName) (PoolInfo, error)
}

// FuncsOf returns the calls of d.
func FuncsOf(d Driver) DriverFuncs {
	return DriverFuncs{Acquire: d.AcquireSlot, Replace: d.ReplaceSlot, Freeze: d.FreezePool, Slot: d.ReadSlot, Pool: d.ReadPool}
}

// AcquireSlot implements [Driver].
func (d DriverFuncs) AcquireSlot(ctx context.Context, admission Admission) (Slot, error) {
	return d.Acquire(ctx, admission)
}

// ReplaceSlot implements [Driver].
func (d DriverFuncs) ReplaceSlot(ctx context.Context, replacement Replacement) (Slot, error) {
	return d.Replace(ctx, replacement)
}

// FreezePool implements [Driver].
func (d DriverFuncs) FreezePool(ctx context.Context, containment Containment) error {
	return d.Freeze(ctx, containment)
}

// ReadSlot implements [Driver].
func (d DriverFuncs) ReadSlot(ctx context.Context, pool PoolName, slot int, revision int64) (Slot, error) {
	return d.Slot(ctx, pool, slot, revision)
}

// ReadPool implements [Driver].
func (d DriverFuncs) ReadPool(ctx context.Context, pool PoolName) (PoolInfo, error) {
	return d.Pool(ctx, pool)
}

func (d DriverFuncs) complete() bool {
	return d.Acquire != nil && d.Replace != nil && d.Freeze != nil && d.Slot != nil && d.Pool != nil
}
