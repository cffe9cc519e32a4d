package record

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Amounts are the figures of usage. None is negative.
type Amounts struct {
	Leases  int64 `json:"leases,omitempty"`
	Failed  int64 `json:"failed,omitempty"`
	Refused int64 `json:"refused,omitempty"`
	// UnitMillis is the milliseconds that leases were held, each multiplied by its units.
	UnitMillis   int64 `json:"unit_ms,omitempty"`
	WaitedMillis int64 `json:"waited_ms,omitempty"`
}

// Plus returns the sum. A figure that would overflow stays at the highest that it can have.
func (a Amounts) Plus(b Amounts) Amounts {
	sum := func(x, y int64) int64 { return x + min(y, math.MaxInt64-x) }
	return Amounts{
		sum(a.Leases, b.Leases), sum(a.Failed, b.Failed), sum(a.Refused, b.Refused),
		sum(a.UnitMillis, b.UnitMillis), sum(a.WaitedMillis, b.WaitedMillis),
	}
}

// Times returns the sum of n copies, where n is at least 1.
func (a Amounts) Times(n int64) Amounts {
	times := func(x int64) int64 {
		if x > math.MaxInt64/n {
			return math.MaxInt64
		}
		return x * n
	}
	return Amounts{times(a.Leases), times(a.Failed), times(a.Refused), times(a.UnitMillis), times(a.WaitedMillis)}
}

// Totals is what one tenant used of one pool in one hour.
type Totals struct {
	Rows []TotalsRow `json:"rows"`
}

// TotalsRow is the part of some [Totals] that one workspace used on one provisioner.
type TotalsRow struct {
	Workspace   lease.Workspace   `json:"workspace"`
	Provisioner lease.Provisioner `json:"provisioner,omitempty"`
	Amounts
}

func (t *Totals) check() error {
	isInvalid := func(r TotalsRow) bool {
		return r.Workspace == "" || min(r.Leases, r.Failed, r.Refused, r.UnitMillis, r.WaitedMillis) < 0
	}
	return require(!slices.ContainsFunc(t.Rows, isInvalid), "a row names no workspace, or has a negative figure")
}

// UsageCursor says how far a pool's commits have been counted into its [Totals]. Every write of totals compares and
// writes it.
type UsageCursor struct {
	// Through is the number of the last events key that is counted, and Revision is that key's. The revision tells
	// what is counted if the numbers start again, as they do when a pool loses both its head and its events.
	Through  int64 `json:"through"`
	Revision int64 `json:"revision"`
	// Partial is set while the next commits are counted in part, because their totals did not fit one Txn.
	Partial *PartialCount `json:"partial,omitempty"`
	// By is the replica that wrote the cursor.
	By lease.Actor `json:"by"`
}

// PartialCount says that the commits up to Through are counted in the totals that sort before those of Hour and Tenant.
type PartialCount struct {
	Through int64        `json:"through"`
	Hour    time.Time    `json:"hour"`
	Tenant  lease.Tenant `json:"tenant"`
}

func (c *UsageCursor) check() error {
	return cmp.Or(
		require(c.Through >= 0 && c.Revision >= 0, "it is not a cursor"),
		require(c.Partial == nil || c.Partial.Through > c.Through, "what it has counted in part is counted already"),
	)
}
