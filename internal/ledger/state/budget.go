package state

import (
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// What a budget has spent has three parts. The scheduler counts the running leases by itself. The state passes it each ending
// that it sees, from the revision at which the config first had a budget, or at which the state was loaded. What had ended by
// that revision is read from the usage totals, by the mirror. Until then the state grants nothing.
//
// A crossing is announced in a commit of the installation, which any replica may write. That commit also stores a mark, and
// compares the installation's head, so no crossing is announced twice.

// maxMarksPerCommit bounds the marks that one commit stores, and those that it deletes.
const maxMarksPerCommit = 8

// SpendingWanted returns the revision as of which the state lacks what the ended leases have spent, if it does.
func (s *State) SpendingWanted() (revision int64, wanted bool) {
	return s.spendingFrom, s.board.LacksSpending()
}

// CompleteSpending gives the state what [State.SpendingWanted] asked for. It does nothing if that is no longer wanted.
func (s *State) CompleteSpending(revision int64, spending *schedule.Spending) {
	if s.board.LacksSpending() && revision == s.spendingFrom {
		s.board.CompleteSpending(spending)
	}
}

// AdvanceBudgets moves the budgets on to a time. The state must have all the changes of its revision.
func (s *State) AdvanceBudgets(now time.Time) {
	begun := s.board.AdvanceBudgets(now)
	if begun {
		s.spendingFrom = s.revision
	}
}

// countSpending passes the endings and the marks of a revision to the scheduler.
func (s *State) countSpending(changes []Change, pools map[lease.PoolName]poolRevision) {
	if !s.board.HasBudgets() {
		return
	}
	for i := range changes {
		c := &changes[i]
		switch {
		case c.Kind == keys.KindBudgetMark:
			s.board.SetAnnounced(schedule.CrossingID(c.Name), c.Exists())
		case c.value.ended != nil && pools[c.Pool].hasHead:
			for piece := range usage.Of(c.value.ended, c.value.ended.EndedAt) {
				s.board.AddEnded(SpentBy(c.Pool, piece))
			}
		}
	}
}

// SpentBy returns a piece of a pool's usage as budgets count it. What usage could not keep apart by tenant or by workspace
// counts only against the budgets that span those.
func SpentBy(pool lease.PoolName, piece usage.Piece) schedule.Ended {
	account := schedule.Account{Pool: pool, Tenant: piece.Tenant, Workspace: piece.Workspace}
	if account.Tenant == lease.OtherTenants {
		account.Tenant = ""
	}
	if account.Workspace == lease.OtherWorkspaces {
		account.Workspace = ""
	}
	return schedule.Ended{Account: account, From: piece.From.Start(), To: piece.To.Start(), HourlyUnitMillis: piece.Hourly.UnitMillis}
}

// announceCrossings stores an event and a mark for each budget that has reached 80% or 100%, and deletes old marks.
func (tx *Tx) announceCrossings() {
	s := tx.state
	if !s.board.HasBudgets() || !tx.mayWrite(s.all) {
		return
	}
	stored, deleted := 0, 0
	for crossing := range s.board.Unannounced() {
		if stored == maxMarksPerCommit || !tx.Try(func() { tx.announce(crossing) }) {
			break
		}
		stored++
	}
	for id := range s.board.OldCrossings() {
		if deleted == maxMarksPerCommit || !tx.Try(func() { tx.putMark(id, nil) }) {
			break
		}
		deleted++
	}
}

func (tx *Tx) announce(crossing schedule.Crossing) {
	// A replica that had missed an ending would count that lease as still running.
	tx.GuardAllPools()
	scope := lease.Scope{Tenant: crossing.Tenant, Workspace: crossing.Workspace}
	tx.Emit(tx.Use(tx.state.all), lease.Event{Kind: crossing.Kind, Scope: scope, Quota: crossing.Quota, Budget: crossing.Budget})
	tx.putMark(crossing.ID, record.Encode(&record.BudgetMark{Tenant: crossing.Tenant, Workspace: crossing.Workspace, At: tx.wall}))
}

// putMark stores a crossing's mark, or deletes it if the value is nil.
func (tx *Tx) putMark(id schedule.CrossingID, value []byte) {
	tx.Put(keys.BudgetMark(string(id)), value)
	tx.touchHead(tx.Use(tx.state.all))
}
