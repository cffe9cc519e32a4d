package commit

import (
	"errors"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// Unsaved returns the usage that this replica has yet to add to the totals.
func (e *Engine) Unsaved() *usage.Unsaved { return &e.unsaved }

// countRefusals counts the asks that a commit rejected or deferred.
func (e *Engine) countRefusals(report Report) {
	for i, answer := range report.Answers {
		refusal, ok := errors.AsType[*lease.Error](answer.Err)
		if !ok || refusal.Decision == "" {
			continue
		}
		ask, ok := report.Calls[i].Command.(*state.Ask)
		if !ok {
			continue
		}
		scope, counts := ask.CountedScope(e.Settings())
		if counts {
			e.unsaved.AddRefusal(ask.Pool(), scope, e.options.Clock.Now())
		}
	}
}
