// Package doctor reports how ready an installation is for production.
//
// It states only what it observed. What it could not observe is unknown, which does not pass, and
// what people have put on record in the config is shown as their word. It writes no key: rights are
// probed with a Txn whose writes lie in a branch that never runs. The identity that it judges is the
// one that it runs under.
package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

// Report is what one run observed.
type Report struct {
	// Ready is set when every prerequisite is met.
	Ready    bool      `json:"ready"`
	At       time.Time `json:"at"`
	Revision int64     `json:"revision"`
	// Driver names the slot driver that runs.
	Driver        string         `json:"driver"`
	Pools         []PoolActivity `json:"pools"`
	Prerequisites []Prerequisite `json:"prerequisites"`
}

// PoolActivity is how a pool stands, and what its latest events show.
type PoolActivity struct {
	Name         lease.PoolName `json:"name"`
	Slots        int            `json:"slots"`
	Held         int            `json:"held"`
	Frozen       bool           `json:"frozen"`
	FreezeReason freeze.Reason  `json:"freeze_reason,omitempty"`
	// These count the events that were read. A replacement is a held slot that reopened.
	Acquisitions int `json:"acquisitions"`
	Replacements int `json:"replacements"`
	Freezes      int `json:"freezes"`
	// Since is the time of the oldest event that was read.
	Since time.Time `json:"since,omitzero"`
}

// Verdict is how a prerequisite stands.
type Verdict string

// The verdicts.
const (
	Met     Verdict = "met"
	Unmet   Verdict = "unmet"
	Unknown Verdict = "unknown"
)

// CheckID names a prerequisite.
type CheckID string

// The prerequisites, in the order of a report.
const (
	EtcdReplicated  CheckID = "etcd_replicated"
	EtcdDurable     CheckID = "etcd_durable"
	EtcdVersion     CheckID = "etcd_version"
	EtcdCompaction  CheckID = "etcd_compaction"
	EtcdRoom        CheckID = "etcd_room"
	RealDriver      CheckID = "real_driver"
	RuntimeConfined CheckID = "runtime_confined"
	CannotUnfreeze  CheckID = "runtime_cannot_unfreeze"
	ReceiptKeys     CheckID = "receipt_keys"
	LaunchPath      CheckID = "launch_path"
	Alerts          CheckID = "alerts"
	Runbook         CheckID = "runbook"
	OnCallOwner     CheckID = "on_call_owner"
	ApproverKeys    CheckID = "approver_keys"
	SignOffs        CheckID = "sign_offs"
)

// Prerequisite is one thing that production needs.
type Prerequisite struct {
	ID       CheckID `json:"id"`
	Status   Verdict `json:"status" enum:"met,unmet,unknown"`
	Observed string  `json:"observed"`
	// Fix is empty once it is met.
	Fix string `json:"fix,omitempty"`
}

// check words the verdicts on one prerequisite.
type check struct {
	id  CheckID
	fix string
}

func (c check) met(format string, args ...any) Prerequisite {
	return Prerequisite{ID: c.id, Status: Met, Observed: fmt.Sprintf(format, args...)}
}

func (c check) unmet(format string, args ...any) Prerequisite {
	return Prerequisite{ID: c.id, Status: Unmet, Observed: fmt.Sprintf(format, args...), Fix: c.fix}
}

func (c check) unknown(format string, args ...any) Prerequisite {
	return Prerequisite{ID: c.id, Status: Unknown, Observed: fmt.Sprintf(format, args...), Fix: c.fix}
}

// some lists the first few names.
func some[T ~string](names []T) string {
	const most = 5
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, string(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
