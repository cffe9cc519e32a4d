package history

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// visibleEvent returns one event of a commit as the reader's caller may see it. It reports false if the
// caller may not see the event at all, or the filter leaves it out.
func (r *reader) visibleEvent(commit *storedCommit, at position) (lease.Event, bool) {
	event := commit.events[at.index]
	// Everyone who may use a pool is told when it freezes and unfreezes, whoever caused that.
	aboutGate := event.Kind == lease.EventFrozen || event.Kind == lease.EventUnfrozen
	permitted := aboutGate || r.caller.Reaches(at.pool, event.Scope)
	if event.Quota != nil {
		permitted = showBudgetEvent(r.caller, &event)
	}
	ofWantedLease := r.filter.Lease == "" || r.filter.Lease == event.Lease
	searchedFor := view.MatchesJob(r.filter, event.Job) && view.MatchesTime(r.filter, commit.at)
	if !permitted || !ofWantedLease || !searchedFor || !view.Matches(r.filter, at.pool, event.Scope, event.Worker, event.State) {
		return event, false
	}
	event.Cursor, event.Revision, event.At, event.Pool = at.cursor(), at.revision, commit.at, at.pool
	if r.caller.Scoped() {
		// A note can name another tenant's lease, a path or a provider's resource, and an actor can name a host.
		// The note of a stop notice is meant for the holder, who finds it in the lease too.
		isStopNotice := event.Kind == lease.EventStopping || (event.Kind == lease.EventWithdrawn && event.Reason == lease.ReasonRevoked)
		if !isStopNotice {
			event.Note = ""
		}
		if event.By != r.caller.Name {
			event.By = hiddenActor
		}
	}
	return event, true
}

// hiddenActor is what a tenant is shown in place of every actor but its own identity.
const hiddenActor lease.Actor = "platform"
