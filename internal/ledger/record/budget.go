package record

import (
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// BudgetMark says that the event of a budget's crossing has been stored. Only its key counts. The value is for people.
type BudgetMark struct {
	Tenant    lease.Tenant    `json:"tenant,omitempty"`
	Workspace lease.Workspace `json:"workspace,omitempty"`
	At        time.Time       `json:"at"`
}

func (m *BudgetMark) check() error { return require(!m.At.IsZero(), "it has no time") }
