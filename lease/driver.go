package lease

import (
	"context"
	"reflect"

	"github.com/leasehold-dev/leasehold/freeze"
)

// Driver is the controller's view of the ledger: three writes and two consistent reads. Package
// ledger has the real one.
//
// A driver settles a write that timed out before it returns. A claim is in doubt if it fails with
// [CodeAcquireUnavailable], or with anything but an [Error]. A replacement is in doubt unless it fails
// with an [Error] that has no code, [CodeState] or [CodeHandle].
type Driver interface {
	// AcquireSlot claims an open slot for the plan, without queueing.
	AcquireSlot(ctx context.Context, pool PoolName, plan Plan, secret Secret) (Slot, error)
	// ReplaceSlot reopens a slot at its next generation, if it still has this very claim.
	ReplaceSlot(ctx context.Context, replacement Replacement) (Slot, error)
	// FreezePool freezes a pool, and marks the claim's lease as failed.
	FreezePool(ctx context.Context, containment Containment) error
	// ReadSlot reads a slot as it was at a revision, or as it is now if that is 0.
	ReadSlot(ctx context.Context, pool PoolName, slot int, revision int64) (Slot, error)
	// ReadPool reads a pool as it is now.
	ReadPool(ctx context.Context, pool PoolName) (PoolInfo, error)
}

// Plan is an exact request for one slot and one job.
type Plan struct {
	// ID is the job, "#" and the attempt when empty.
	ID  string
	Job string
	// Attempt is 1 when 0.
	Attempt   int
	Tenant    Tenant
	Workspace Workspace
	// Slots and Jobs must both be 1.
	Slots int
	Jobs  int
}

// Slot is a slot as a driver reports it. An open slot has no lease.
type Slot struct {
	Claim
	// Receipt is the digest of the receipt that reopened it.
	Receipt Digest `json:"receipt_digest,omitempty"`
	// Revision is the etcd revision at which it was written.
	Revision int64 `json:"revision"`
}

// Replacement is a compare-and-swap on a claim's lease, generation, plan and job.
type Replacement struct {
	Claim    Claim
	Secret   Secret
	Caller   Caller
	Evidence Evidence
	Receipt  Receipt
}

// Containment is a freeze, with the claim that caused it. The claim has only a pool when it is not
// known whether anything was claimed.
type Containment struct {
	Claim  Claim
	Secret Secret
	Caller Caller
	Reason freeze.Reason
	Note   string
}

// DriverFuncs is a [Driver] made of functions, for wrapping some calls of another.
type DriverFuncs struct {
	Acquire func(context.Context, PoolName, Plan, Secret) (Slot, error)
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
func (d DriverFuncs) AcquireSlot(ctx context.Context, pool PoolName, plan Plan, secret Secret) (Slot, error) {
	return d.Acquire(ctx, pool, plan, secret)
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

func usable(d Driver) bool {
	if isNil(d) {
		return false
	}
	funcs, partial := d.(interface{ complete() bool })
	return !partial || funcs.complete()
}

// isNil also sees a nil pointer inside an interface.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
