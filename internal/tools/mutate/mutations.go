package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mutation removes one safety check from the source.
type mutation struct {
	name string
	edit edit
	// judges are the tests that may notice. They are run in order, until one does.
	judges []judge
}

// edit replaces text that occurs exactly once in a file. The path is relative to the module's root.
type edit struct{ path, from, to string }

// judge is the one test, or subtest, that has to notice. Its first words have to match says, unless that is empty.
type judge struct{ pkg, test, says string }

// The simulation judges all that it can, so that this also shows that its checks can fail. Only a
// schedule that breaks a rule counts. It is given evidence that has been verified, so signatures are
// left to a conformance case.
var (
	simulation  = []judge{{"./internal/testing/sim", "TestSchedules", `^seed \d+, at `}}
	conformance = []judge{{"./lease", "TestConformance/RFCC-19", ""}}
)

// simulationOr puts a scripted race behind the simulation, because any change to the code changes what each seed does.
func simulationOr(test string) []judge {
	return slices.Concat(simulation, []judge{{"./internal/ledger/state", test, ""}})
}

// script has one of the state's scripts judge.
func script(name string) []judge {
	return []judge{{"./internal/ledger/state", "TestScripts/" + name, ""}}
}

// rollUpTest has one of the tests of the roll-up judge.
func rollUpTest(name string) []judge { return []judge{{"./internal/ledger/history", name, ""}} }

var mutations = slices.Concat(ledgerMutations, serviceMutations)

// ledgerMutations remove the checks of the ledger, its scheduler, and the runners and workers that it hands out.
var ledgerMutations = []mutation{
	{"head guard", edit{"internal/ledger/state/tx.go", "tx.Guard(keys.Head(p.name), p.headRevision)", ""},
		simulationOr("TestAStaleReplicaExpiresNoRenewedLease")},
	{"usage cursor compare", edit{"internal/ledger/state/usage.go", "changed(c.From) || ", ""},
		slices.Concat(simulation, rollUpTest("TestOfTwoRollUpsThatRaceOnlyOneCounts"))},
	{"counted commits compare", edit{"internal/ledger/state/usage.go", "slices.ContainsFunc(c.Counted, changed)", "false"},
		rollUpTest("TestARollUpCountsNothingThatARestoreHasUndone")},
	{"partial count", edit{"internal/ledger/usage/cursor.go", "c.Partial != nil && commit.Number <= c.Partial.Through", "false"},
		rollUpTest("TestLongLeasesAreCountedOnceThoughEachReplicaCrashesHalfway")},
	{"sweep's wait for the roll-up", edit{"internal/ledger/history/retention.go", "s.metered && commit.number > s.cursor.Through", "false"},
		rollUpTest("TestTotalsOutlastTheHistoryFor400Days")},
	{"sweep's compare of the usage cursor", edit{"internal/ledger/state/sweep.go", "!c.losesNoUsage(tx)", "false"},
		rollUpTest("TestTheSweepComparesTheCursor")},
	{"slot compare", edit{"internal/ledger/state/tx.go", "tx.Guard(key, pool.drift.stamps[key].revision)", ""},
		simulationOr("TestAStaleReplicaAdmitsNothingAfterADirectWrite")},
	{"freeze compare", edit{"internal/ledger/state/tx.go", "tx.Guard(keys.Freeze(p.name), p.gate.Revision)", ""},
		simulationOr("TestAStaleReplicaAdmitsNothingAfterADirectWrite")},
	{"replay check", edit{"internal/ledger/state/ask.go", "used.Exists() || used.Value != nil {", "false {"},
		simulationOr("TestAReplicaThatNeverSawAJobRefusesItsReplay")},
	{"dirty after a lease", edit{"internal/ledger/state/resources_put.go", "r.Dirty, r.Data = true, slot", "r.Dirty, r.Data = false, slot"},
		simulation},
	{"cleaner ttl", edit{"internal/ledger/state/clean.go", "now.Add(r.Cleaner.TTL.Std())", "now.Add(r.Cleaner.TTL.Std() / 4)"},
		simulation},
	{"cleaner renewal", edit{"internal/ledger/state/apply.go", "p.restartCleaner(name, now)", "_ = name"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"cleaner fence", edit{"internal/ledger/state/clean.go", "r.Cleaner.ID != t.ID || ", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"one cleaner", edit{"internal/ledger/state/clean.go", "!pool.resources.dirty.Contains(c.Name) || ", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"clean while frozen", edit{"internal/ledger/state/clean.go", "tx.CheckAdmits(pool); err != nil", "tx.CheckAdmits(pool); false"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"clean tries", edit{"internal/ledger/state/clean.go", "r.Failures >= pool.clean().Tries", "false"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"disable keeps fence", edit{"internal/ledger/state/resources_put.go", "slot = claimedBy(holder.ID(), holder.Lease, generation)", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"cleaning counts", edit{"internal/ledger/state/resources.go", "return isOutOfUse || p.isBeingCleaned(r)", "return isOutOfUse"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_list", ""}}},
	{"clean after restore", edit{"internal/ledger/state/freeze.go", "tx.doubtResources(pool)", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_restore", ""}}},
	{"clean after repair", edit{"internal/ledger/state/repair.go", "tx.doubtResources(pool)", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_drift", ""}}},
	{"lost cleaner", edit{"internal/ledger/state/resources_repair.go", "r != nil && r.Cleaner == nil && ", "false && "},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_drift", ""}}},
	{"data of a removed resource", edit{"internal/ledger/state/resources_put.go", "r.Data = listed.Data", "_ = listed"},
		script("resources_removed")},
	{"quarantine keeps its pool", edit{"operator/apply_rules.go", "counts.Quarantined > 0", "false"},
		[]judge{{"./operator", "TestApplyDropsNoQuarantine", ""}}},
	{"tenant disables", edit{"internal/ledger/state/resources_commands.go", "case c.Caller.Scoped():", "case false:"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources", ""}}},
	{"tenant sees holder", edit{"internal/ledger/state/resources_read.go", " && caller.Reaches(p.name, holder.Scope)", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/resources", ""}}},
	{"tenant sees output", edit{"internal/ledger/state/resources_read.go", "if !caller.Scoped() {", "if true {"},
		[]judge{{"./internal/ledger/state", "TestScripts/resources_clean", ""}}},
	{"victim matches", edit{"internal/ledger/schedule/evict_plan.go", "!r.takes(d) || r.handover", "r.handover"},
		[]judge{{"./internal/ledger/state", "TestScripts/preempt_resources", ""}}},
	{"cleaning on its way", edit{"internal/ledger/schedule/resources.go", "h.leaving++", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/preempt_resources", ""}}},
	{"late exit of clean", edit{"internal/cleaner/try.go", "case p.mayHaveRunOut():", "case false:"},
		[]judge{{"./internal/cleaner", "TestAnExitAfterTheDeadlineIsNoSuccess", ""}}},
	{"second watchdog", edit{"internal/cleaner/process.go", "if !p.watchdog.fire() {", "if !p.watchdog.fire() && false {"},
		[]judge{{"./internal/cleaner", "TestACommandThatKillsItsGroupLeavesNothing", ""}}},
	{"slow watch is spared", edit{"internal/ledger/mirror/follow.go", "min(2*spareFor, maxWatchAge)", "minWatchAge"},
		[]judge{{"./internal/ledger/mirror", "TestAFollowerCatchesUpThroughAWatchThatIsSlowToBegin", ""}}},
	{"live replay check", edit{"internal/ledger/state/replay.go", "if live {", "if live && false {"}, simulation},
	{"pool left behind", edit{"internal/ledger/state/share.go", "if othersWait && mustNotBePassed {", "if false && mustNotBePassed {"},
		simulationOr("TestAPoolGoesNoFurtherThanAStepThatYielded")},
	{"rate across pools", edit{"internal/ledger/schedule/policy.go", " || q.Queued != nil || hasRate", " || q.Queued != nil"},
		[]judge{{"./internal/ledger/state", "TestScripts/rates", ""}}},
	{"rate within a commit", edit{"internal/ledger/state/rate.go", "board.AddAdmission(&l.demand, tx.in.Now)", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/rates", ""}}},
	{"rate from the watch", edit{"internal/ledger/state/apply.go", "s.CountAdmissions(changes)", ""}, simulationOr("TestScripts/rates")},
	{"rate after a load", edit{"internal/ledger/mirror/load.go", "return l.countAdmissions(ctx)", "return nil"}, simulationOr("TestScripts/rates")},
	{"rate's events kept", edit{"internal/ledger/history/retention.go", " || commit.number >= s.firstRated", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/rates", ""}}},
	{"offers count against a rate", edit{"internal/ledger/state/lease.go", ", Offered: r.State == lease.StateOffered", ""},
		simulationOr("TestScripts/rates")},
	{"budget across pools", edit{"internal/ledger/schedule/policy.go", " || hasBudget || q.Guaranteed", " || q.Guaranteed"}, script("budgets_stale")},
	{"budget counts running leases", edit{"internal/ledger/schedule/board.go", "b.countRunning(d, change)", ""}, script("budgets")},
	{"budget from the watch", edit{"internal/ledger/state/budget.go", "s.board.AddEnded(SpentBy(c.Pool, piece))", "_ = piece"}, script("budgets")},
	{"budget after a load", edit{"internal/ledger/mirror/spending.go", "spending.AddEnded(state.SpentBy(pool, piece))", ""}, script("budgets_added")},
	{"spent budget is stuck", edit{"internal/ledger/schedule/budget.go", "usage{active: change, stuck: change}", "usage{active: change}"},
		[]judge{{"./internal/ledger/state", "TestARunnerSetHasNoRoomUnderASpentBudget", ""}}},
	{"no grant before the totals", edit{"internal/ledger/state/decide.go", " && !s.board.LacksSpending()", ""},
		[]judge{{"./internal/ledger/state", "TestNothingIsGrantedUntilAReplicaKnowsWhatIsSpent", ""}}},
	{"no ask before the totals", edit{"internal/ledger/state/ask.go", "tx.state.board.LacksSpending()", "false"},
		[]judge{{"./internal/ledger/state", "TestNothingIsGrantedUntilAReplicaKnowsWhatIsSpent", ""}}},
	{"budget after a clock's step", edit{"internal/ledger/schedule/budget.go", " || b.budgets.now.Sub(now) > maxClockStep", ""},
		[]judge{{"./internal/ledger/state", "TestAClockThatIsSetBackFindsThePeriodThatItHadLeft", ""}}},
	{"budget wakes a replica", edit{"internal/ledger/state/state.go", "if hasBudgets && (", "if false && hasBudgets && ("},
		[]judge{{"./internal/ledger/state", "TestAnIdleReplicaWakesForEachCrossingAndForTheTurn", ""}}},
	{"crossing announced once", edit{"internal/ledger/mirror/spending.go", "spending.AddAnnounced(schedule.CrossingID(marks[i].Name))", "_ = i"},
		script("budgets")},
	{"crossing compares all pools", edit{"internal/ledger/state/budget.go", "tx.GuardAllPools()", ""}, script("budgets_stale")},
	{"budget's event stays its tenant's", edit{"internal/ledger/history/budget.go", "return inScope && (", "return (inScope || true) && ("},
		[]judge{{"./internal/ledger/history", "TestOnlyItsOwnTenantSeesTheEventOfABudget", ""}}},
	{"key in events", edit{"internal/ledger/record/events.go", " Key: event.Key,", ""},
		[]judge{{"./internal/ledger/state", "TestScripts/drift_selectors", ""}}},
	{"spelling of a provider", edit{"internal/ledger/state/ask.go", "board.CheckSpelling(&demand); err != nil", "board.CheckSpelling(&demand); false"},
		[]judge{{"./internal/ledger/state", "TestScripts/drift_selectors", ""}}},
	{"pool's provider", edit{"internal/ledger/schedule/policy.go", "if len(p.countsAs) > 0 {", "if false {"},
		simulationOr("TestScripts/drift_selectors")},
	{"quota that waiters are due", edit{"internal/ledger/state/share.go", "return tx.due > 0 &&", "return false &&"},
		simulationOr("TestNoGrantTakesAQuotaFromAnEarlierWaiterOfAnotherPool")},
	{"settling step", edit{"internal/ledger/commit/settle.go", "return c.settle(ctx, d, sent.err)", "sent.outcome = Unsettled"}, simulation},
	{"signature check", edit{
		"verify/token.go", "content, err := signed.Verify(native)", "content, _ := signed.UnsafePayloadWithoutVerification(), native",
	}, conformance},
	{"range guard", edit{"internal/ledger/state/proposal.go", "if tx.shared {", "if false {"},
		simulationOr("TestAStaleReplicaKeepsAQuotaThatSpansPools")},
	{"config guard", edit{"internal/ledger/state/tx.go", "tx.Guard(keys.ConfigVersion, s.settings.Revision)", ""},
		simulationOr("TestAStaleReplicaFollowsTheNewConfig")},
	{"readback comparison", edit{
		"internal/ledger/commit/confirm.go", "return nil, fmt.Errorf(\"%w: %s at revision %d\", errContradicted, write.Key, revision)", "continue",
	}, simulation},
	{"owed freeze", edit{"internal/ledger/commit/owed.go", "o.list = append(o.list, &Call{Command: command})", ""}, simulation},
	{"sweep guard", edit{"internal/ledger/state/sweep.go", "!tx.unchanged(c.Oldest)", "false"},
		simulationOr("TestALateSweepKeepsTheReplayRecordOfALaterLease")},
	{"retention window", edit{"internal/ledger/history/retention.go", "now.Sub(s.checkpoints[0].at) >= window {", "now.Sub(s.checkpoints[0].at) >= window/2 {"}, simulation},
	{"pool's own retention", edit{"internal/ledger/state/retention.go", "cmp.Or(p.config.Retention, s.settings.Retention)", "cmp.Or(s.settings.Retention, p.config.Retention)"},
		simulationOr("TestScripts/retention")},
	{"second failing tenant", edit{"internal/ledger/state/circuit.go", "atLimit >= 2", "atLimit >= 1"}, simulation},
	{"max_ttl", edit{"internal/ledger/state/ask.go", "c.Request.TTL > pool.LongestTTL() {", "false {"},
		[]judge{{"./internal/ledger/state", "TestScripts/max_ttl", ""}}},
	{"first release's sweep", edit{"internal/ledger/state/apply.go", "return c.Exists()\n", "return c.Exists() || !swept\n"}, simulation},
	{"release pool's exemption", edit{"internal/ledger/commit/doubt.go", "&& pool.Reopen == lease.ReopenRelease", "&& false"}, simulation},
	{"proof pool's readback", edit{"internal/ledger/commit/watched.go", "pool.Reopen != lease.ReopenRelease ||", "pool.Reopen != lease.ReopenRelease && false ||"}, simulation},

	{"revoked holder's ttl", edit{
		"internal/ledger/state/stop.go", "lease.EventGraceEnded, Reason: r.Stop.Reason})",
		"lease.EventGraceEnded, Reason: r.Stop.Reason})\nif l.Reopen == lease.ReopenRelease && l.State == lease.StateHeld {\n" +
			"tx.End(pool, l, Ending{Kind: lease.EventExpired, Reason: lease.ReasonExpired})\n}",
	}, simulation},
	{"end of a grace", edit{"internal/ledger/state/stop.go", "if !l.PastGrace() {", "if true {"}, simulation},
	{"grace under a drifted slot", edit{"internal/ledger/state/stop.go", "p.sound(l) || hasIntactKey", "p.sound(l) || hasIntactKey && false"}, script("revoke_drift")},
	{"grace of a lease that was edited", edit{"internal/ledger/state/stop.go", "p.sound(l) || hasIntactKey", "hasIntactKey || true"}, script("revoke_drift")},

	{"eviction's range guard", edit{"internal/ledger/state/preempt.go", "tx.GuardAllPools() // The choice", "// The choice"},
		[]judge{{"./internal/ledger/state", "TestAStaleReplicaEvictsNobodyWhoseTenantIsBackWithinItsGuarantee", ""}}},
	{"bound room", edit{"internal/ledger/schedule/handover.go", "max(h.owed, h.bound-h.leaving)", "0"}, script("preempt_binding")},
	{"room on its way", edit{"internal/ledger/schedule/evict_plan.go", "return e.withoutReserved(g, g.spare())", "return e.roomNow(g)"}, script("preempt_binding")},
	{"min_run", edit{"internal/ledger/state/standing.go", "since.Add(p.preemption().MinRun.Std())", "since"}, script("preempt_min_run")},
	{"opting in", edit{"internal/ledger/state/standing.go", " && l.Preemptible", ""}, script("preempt_min_run")},
	{"guarantee before borrowers", edit{"internal/ledger/state/decide.go", "tx.reclaim()", ""}, script("preempt_before_borrowers")},
	{"victim's frozen pool", edit{"internal/ledger/state/preempt.go", " && p.admits()", ""}, script("preempt_pools")},
	{"slot that reopens later", edit{"internal/ledger/state/preempt.go", " && !tx.reopensLater(p)", ""}, script("preempt_proof")},
	{"busy runner", edit{"internal/ledger/state/standing.go", "return l.Runner == nil ||", "return true ||"},
		[]judge{{"./internal/runners", "TestAnIdleRunnerIsPreemptedAndABusyOneIsNot", ""}}},
	{"victim's guarantee", edit{"internal/ledger/preempt/choose.go", "return c.excessOf(name) > 0", "return true"},
		[]judge{{"./internal/ledger/preempt", "TestChoose", ""}}},
	{"sparing", edit{"internal/ledger/preempt/choose.go", "if isNeeded {", "if isNeeded || true {"},
		[]judge{{"./internal/ledger/schedule", "TestNoVictimIsNeedlessAndNoBoundRoomIsLost", ""}}},
	{"guarantee traded away", edit{"internal/ledger/schedule/evict.go", "return rivals > 0", "return rivals < 0"},
		[]judge{{"./internal/ledger/schedule", "TestTwoTenantsDoNotEvictEachOtherForEver", ""}}},

	{"patch's base", edit{"operator/apply.go", "next.patchOf != nil && next.patchOf.Revision != now.Revision", "false"},
		[]judge{{"./operator", "TestAPatchKeepsAChangeMadeWhileItOpensASigner", ""}}},
	{"expected config", edit{"operator/patch.go", "case stored.Version.Digest != a.Expect:", "case false:"},
		[]judge{{"./operator", "TestAnApplyIsRefusedIfTheExpectedConfigIsGone", ""}}},
	{"unknown settings", edit{"operator/patch.go", "stored.Revision != 0 && stored.Digest() != stored.Version.Digest", "false"},
		[]judge{{"./operator", "TestSettingsOfALaterReleaseAreNotDroppedUnnoticed", ""}}},
	{"unread report", edit{"operator/recovery_steps.go", `if read == "" && !a.DryRun {`, "if false {"},
		[]judge{{"./operator", "TestAnApprovalOfManyPoolsSignsOnlyWhatWasRead", ""}}},
	{"replaced report", edit{"operator/recovery_steps.go", "Report: read, ", ""},
		[]judge{{"./operator", "TestAnApprovalOfManyPoolsSignsOnlyWhatWasRead", ""}}},

	{"attempts lookup", edit{"internal/ledger/state/layout.go", "records = keys.Attempts(pool.name, w.Scope, w.Plan, w.Job, w.Attempt)", ""}, simulation},
	{"format 1 lookup", edit{"internal/ledger/state/format1.go", " || pool.endedFormat1 || pool.Format1Until() > 0", ""}, simulation},
	{"format1_until", edit{"internal/ledger/state/format1.go", "until > 0 && lastCommit >= until", "until > 0"}, simulation},
	{"holder's slot compare", edit{
		"internal/ledger/state/put.go", "tx.guardLive(pool, key)\n", "if r.Holder == nil || !r.Holder.Whole() {\ntx.guardLive(pool, key)\n}\n",
	}, simulation},
	{"remembered holder", edit{"internal/ledger/state/drift.go", "p.rememberHolder(n)", "_ = n"}, simulation},
	{"holder from events", edit{"internal/ledger/mirror/slots.go", "p.CheckSlots(history)", "_ = history"}, simulation},
	{"holder during repair", edit{"internal/ledger/state/drift.go", "repairGoesOn := len(p.head.Drift) > 0", "repairGoesOn := false"}, simulation},
	{"carrying over", edit{"internal/ledger/state/sweep.go", "tx.Put(event.Key, event.Value)", "_ = event"}, simulation},
	{"withdrawn lease's sweep", edit{"internal/ledger/state/layout.go", "{record.EndedKey(pool, ending), carried}", "{carried}"}, simulation},
	{"search's scope", edit{"internal/ledger/history/names.go", "!isJob || !inScope ||", "!isJob || false && !inScope ||"},
		[]judge{{"./internal/ledger/history", "TestEverySearchListsJustWhatPassesInTheDocumentedOrder", ""}}},
	{"unreported failure", edit{"internal/ledger/record/ended.go", `l.Outcome == "" && abandoned`, "false && abandoned"},
		[]judge{{"./internal/ledger/history", "TestASearchForFailuresFindsThoseThatNobodyReported", ""}}},
	{"search's cursor", edit{"internal/ledger/history/names_cursor.go", "last := aead.Seal(nil, nil, padded, []byte(s.own.encode()))", "last := padded"},
		[]judge{{"./internal/ledger/history", "TestAPageThatEndsAmongOthersJobsDoesNotNameThem", ""}}},
	{"carried key's sweep", edit{"internal/ledger/state/layout.go", "ending.Attempt), carried)", "ending.Attempt), keys.Ended(pool, ending.Lease))"}, simulation},
	{"listener's fence", edit{"internal/ledger/state/runners.go", "!tx.unchanged(store.Entry{Key: l.ElectionKey(), Revision: l.Term}):", "(store.Entry{}).Exists():"},
		simulation},
	{"two terms in a batch", edit{"internal/ledger/state/tx.go", "return slices.Contains(tx.guards,", "return true || slices.Contains(tx.guards,"}, simulation},
	{"roster entry", edit{"internal/ledger/state/ask.go", "if err == nil && c.Listener != nil {", "if false {"}, simulation},
	{"roster entry of a resent ask", edit{"internal/ledger/state/runners_commands.go", "if l.Job == c.Name {", "if l.Job == c.Name && false {"},
		[]judge{{"./internal/runners", "TestARunnerWithALiveLeaseStaysOnTheRoster", ""}}},
	{"removal before termination", edit{"internal/ledger/record/stop.go", "l.Stop == nil || l.AwaitsRemoval()", "l.Stop == nil"},
		[]judge{{"./internal/runners", "TestAShrinkKillsNoJob", ""}}},
	{"listener hidden from tenants", edit{"internal/runners/status.go", `caller.Scoped() && listener != ""`, "false"},
		[]judge{{"./coordinator/api", "TestATenantSeesAndChecksOnlyItsOwnRunnerSets", ""}}},
	{"bookmark after a move", edit{"internal/runners/winddown.go", "; !copied {", "; !copied && false {"},
		[]judge{{"./internal/runners", "TestAScaleSetIsStillLeaseholdsAfterAChangeOfPool", ""}}},
	{"scale set under a job", edit{"internal/runners/winddown.go", " && !l.hasRunnersInAnyPool()", ""},
		[]judge{{"./internal/runners", "TestAScaleSetOutlastsTheJobsInItsOldPool", ""}}},
	{"CI system's result", edit{"internal/saga/retire.go", "s.awaitsResult && ", "false && "},
		[]judge{{"./internal/runners", "TestTheOutcomeComesFromTheCISystem", ""}}},

	{"look before deleting", edit{"internal/runners/gitea/remove.go", "case busy:", "case busy && false:"}, onGitea("TestRemoveLeavesARunnerThatHasAJob")},
	{"look after deleting", edit{"internal/runners/gitea/remove.go", "case busyNow:", "case busyNow && false:"},
		onGitea("TestAJobThatWinsTheRaceWithTheDeleteKeepsItsWorker")},
	{"wait for a queued job", edit{"internal/runners/gitea/remove.go", "len(queued) > 0 &&", "len(queued) < 0 &&"},
		onGitea("TestRemoveWaitsForAConnectedRunnerToTakeAQueuedJob")},
	{"lost registration", edit{"internal/runners/gitea/register.go", "s.deleteAll(ctx, earlier)", "s.deleteAll(ctx, nil)"},
		onGitea("TestALostReplyLeavesNoRegistration")},
	{"connected namesake", edit{"internal/runners/gitea/register.go", "if slices.ContainsFunc(earlier,", "if false && slices.ContainsFunc(earlier,"},
		onGitea("TestALateRegistrationHarmsNoRunner")},
	{"missing with a job", edit{"internal/runners/gitea/finished.go", "for _, j := range running {", "clear(running)\nfor _, j := range running {"},
		onGitea("TestARunnerIsMissingOnlyWithoutARunningJob")},
	{"removal put off", edit{"internal/runners/removal.go", "if !errors.Is(r.try.failure, source.ErrMayTakeJob) {", "if true {"},
		[]judge{{"./internal/runners", "TestARemovalThatIsPutOffIsNoFailure", ""}}},

	{"zeroed statistics", edit{"internal/runners/github/demand.go", "if plausible || ", "if plausible || s.zeroed() || "}, onGitHub("TestWhichStatisticsAreBelieved")},
	{"zeroed message", edit{"internal/runners/github/listen.go", "isNew && !m.Statistics.zeroed()", "isNew"},
		onGitHub("TestZerosAreNotExplainedByAJobThatWasNeverCounted")},
	{"stale session", edit{"internal/runners/github/listen.go", "s.deleteSession(ctx, bookmark)", "ctx.Err()"}, onGitHub("TestADeadListenersSessionIsDeleted")},
	{"unlisted offers", edit{"internal/runners/github/offers.go", "l.acquireAll(ctx, unlisted)", "l.acquireAll(ctx, unlisted[:0])"},
		onGitHub("TestOffersThatNoListenerCouldFindAgainAreAcquired")},
	{"a proxy's 404", edit{"internal/runners/github/runners.go", "findErr == nil && id == 0 {", "findErr == nil || id == 0 {"},
		onGitHub("TestOnlyGitHubsOwnWordShowsARunnerGone")},
	{"another's scale set", edit{"internal/runners/github/scaleset.go", "if !bookmark.Made {", "if false {"},
		onGitHub("TestAScaleSetThatSomebodyElseMadeIsUsedAndKept")},
	{"quoted token", edit{"internal/runners/github/call.go", "if quotesPart(", "if false && quotesPart("}, onGitHub("TestAnErrorPageThatQuotesTheTokenIsNotShown")},
	{"draining worker", edit{"internal/ledger/schedule/fleet.go", "!w.Silent && !w.Draining", "!w.Silent"}, simulationOr("TestScripts/drain")},
	{"drain on registering", edit{"internal/ledger/state/workers.go", "w.Worker, w.Silent = c.Worker, false", "w.Worker, w.Silent, w.Draining = c.Worker, false, false"},
		simulationOr("TestScripts/drain")},
	{"drain in format 1", edit{"internal/ledger/state/workers.go", "if c.Draining && pool", "if false && pool"}, simulationOr("TestScripts/drain_upgrade")},
	{"drained and silent", edit{"internal/ledger/state/leftovers.go", "w.Silent && !w.Draining", "w.Silent"},
		[]judge{{"./internal/ledger/state", "TestScripts/drain", ""}}},
	{"worker's labels", edit{"internal/ledger/schedule/place.go", "g.matching(d.Labels)", "g.matching(nil)"},
		[]judge{{"./coordinator", "TestARequestGetsOnlyAWorkerWithAllItsLabels", ""}}},
	{"required region", edit{"internal/ledger/schedule/place.go", "return !p.requiresRegion", "return true"},
		[]judge{{"./coordinator", "TestWithRequireRegionAWorkerWithNoRegionsMeetsNoResidency", ""}}},
	{"heartbeat's wait", edit{"coordinator/heartbeat.go", "HeartbeatTimeout.Std() / 3", "HeartbeatTimeout.Std() + lease.MaxWait"},
		[]judge{{"./coordinator", "TestAWaitEndsInTimeForTheNextHeartbeat", ""}}},
	{"another's worker", edit{"internal/ledger/state/workers.go", "if !t.Caller.ReachesWorker(t.ID) {", "if false {"},
		[]judge{{"./coordinator/api", "TestAConfinedIdentityReachesNoOtherWorker", ""}}},
	{"another worker's run", edit{"internal/ledger/state/runs.go", "case !t.Caller.ReachesWorker(found.Worker):", "case false:"},
		[]judge{{"./coordinator/api", "TestAConfinedIdentityReachesNoOtherWorker", ""}}},
	{"heartbeat's params", edit{"internal/ledger/record/request.go", "if !caller.NoParams {", "if true {"},
		[]judge{{"./coordinator/api", "TestOnlyAnIdentityThatListsItsWorkersSeesParams", ""}}},
	{"heartbeat's leases", edit{"coordinator/heartbeat.go", "if c.caller.NoLeases {", "if false {"},
		[]judge{{"./coordinator/api", "TestOnlyAnIdentityThatListsItsWorkersSeesParams", ""}}},
	{"heartbeat's tenant", edit{"internal/ledger/view/workers.go", "Tenant: caller.Tenant, ", ""},
		[]judge{{"./coordinator/api", "TestATenantsWorkerShowsNoLeaseOfAnotherTenant", ""}}},
	{"members have to fit", edit{"internal/ledger/schedule/fit.go", "d.With != nil && !b.membersFit(d, reserved)", "false"},
		script("joint_quotas")},
	{"members count together", edit{"internal/ledger/schedule/joint.go", "_, sum.Units = b.together(claim, at, part)", ""},
		script("joint_quotas")},
	{"only a whole claim is granted", edit{"internal/ledger/schedule/joint.go", "return b.members[m.ID] == nil", "return false"},
		[]judge{{"./internal/ledger/schedule", "TestAClaimIsGrantedOnlyWhileItsMemberWaits", ""}}},
	{"slot kept for a joint claim", edit{"internal/ledger/schedule/joint_reservation.go", "p.freeSlots() > reserved.slotsIn(p)", "p.freeSlots() > 0"},
		script("joint_starvation")},
	{"resource kept for a joint claim", edit{"internal/ledger/schedule/joint_reservation.go", "k.resource = at.resource", "_ = at"},
		script("joint_starvation")},
	{"nothing kept in vain", edit{"internal/ledger/schedule/joint_reservation.go", "!b.canEverFitAlone(part, p)", "!b.canEverFitAlone(part, b.asIfOpen(p.name))"},
		script("joint_frozen_member")},
	{"joint claim evicts nobody", edit{"internal/ledger/schedule/evict.go", "!d.isJoint() && ", ""},
		script("joint_loss")},
	{"slot kept by a replica of one pool", edit{"internal/ledger/state/joint_grant.go", "!tx.unserved(&first.demand)", "false"},
		[]judge{{"./internal/ledger/state", "TestAReplicaOfOnePoolLeavesAJointClaimItsSlot", ""}}},
	{"a refusal's wait leaves members out", edit{"internal/ledger/schedule/retry.go", " && !front.Member", ""},
		script("joint_rates")},
	{"a bulk revocation counts members", edit{"coordinator/revoke.go", `AnyPool: revocation.Pool == ""`, "AnyPool: false"},
		[]judge{{"./coordinator", "TestABulkRevocationCountsJointClaimsAsItsDryRunDoes", ""}}},
	{"members' replay check", edit{"internal/ledger/state/joint_grant.go", "err = own.checkNew(tx, pool, &part.Lease)", ""},
		script("joint")},
	{"members' live attempts", edit{"internal/ledger/state/joint_grant.go", "if earlier != nil {", "if earlier != nil && false {"},
		script("joint")},
	{"joint quota guard", edit{"internal/ledger/state/joint_grant.go", "tx.GuardAllPools()", ""},
		script("joint_quotas")},
	{"offers for all members", edit{"internal/ledger/state/joint_grant.go", "slices.ContainsFunc(claim, (*Lease).collectsOffer)", "slices.ContainsFunc(claim[:1], (*Lease).collectsOffer)"},
		script("joint_offers")},
	{"members' pools served", edit{"internal/ledger/state/joint.go", "case !tx.in.Writable(name):", "case false:"},
		[]judge{{"./internal/ledger/state", "TestAReplicaThatLacksAMembersPoolSaysSo", ""}}},
	{"members' pools allowed", edit{"internal/ledger/state/joint.go", "case !caller.ReachesPool(name):", "case false:"},
		[]judge{{"./internal/ledger/state", "TestACallerNeedsEveryPoolOfAJointClaim", ""}}},
	{"ended member is lost", edit{"internal/ledger/state/joint.go", "first.State.Waits() || !found.WasGivenBack()", "first.State.Waits()"},
		script("joint_loss")},
	{"failed member is lost", edit{"internal/ledger/state/joint.go", "member.State == lease.StateFailed || outOfStep", "outOfStep"},
		script("joint_loss")},
	{"member's grace", edit{"internal/ledger/state/joint.go", "return checkRenewable(member)", "return nil"},
		[]judge{{"./internal/ledger/state", "TestAMemberThatAnotherReplicaStoppedStopsTheHolder", ""}}},
	{"recovered lease leaves its claim", edit{"internal/ledger/record/joint.go", "l.MemberOf != \"\") && !l.Recovered", "l.MemberOf != \"\")"},
		script("joint_loss")},
	{"release spares a proof member", edit{"internal/ledger/state/joint.go", "l.State == lease.StateHeld && l.Reopen == lease.ReopenRelease", "l.State == lease.StateHeld"},
		script("joint_offers")},
	{"provisioned member needs renewals", edit{"internal/ledger/state/timers.go", "(l.Joint() && !onItsWayOut", "(false && !onItsWayOut"},
		script("joint_provisioned")},
	{"probe after a joint refusal", edit{"internal/ledger/commit/committer.go", "Probe: included.probed(),", ""},
		[]judge{{"./internal/ledger/commit", "TestAJointClaimOnARefusedPoolStallsNoOther", ""}}},
	{"workbench keeps no old store's events", edit{"coordinator/workbench/assets/live.js", "cursor ?? await", "cursor ?? this.events.at(-1)?.cursor ?? await"},
		[]judge{{"./coordinator/workbench", "TestNothingOfAnotherStoreOrAStoppedReplicaIsCalledLive", ""}}},
	{"workbench offers revoking by grant", edit{"coordinator/workbench/assets/actions.js", "may('manage') && (holds", "(holds"},
		[]judge{{"./coordinator/workbench", "TestALab/every_page_works_for_reader", ""}}},
}

// onGitea is a test that needs gitea on PATH.
func onGitea(test string) []judge { return []judge{{"./internal/runners/gitea", test, ""}} }

func onGitHub(test string) []judge { return []judge{{"./internal/runners/github", test, ""}} }

// apply returns the file's changed text.
func (e edit) apply(root string) (string, error) {
	text, err := os.ReadFile(filepath.Join(root, e.path))
	if err != nil {
		return "", err
	}
	n := strings.Count(string(text), e.from)
	if n != 1 {
		return "", fmt.Errorf("%s has %q %d times, and the mutation needs it once", e.path, e.from, n)
	}
	return strings.Replace(string(text), e.from, e.to, 1), nil
}
