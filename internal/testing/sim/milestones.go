package sim

// Milestone is a situation that the checks are there for. A run of many schedules has to reach each.
type Milestone string

// The milestones. A lost holder is one of format 2 whose slot was edited or deleted by hand.
const (
	GrantInFormat1            Milestone = "grant in a store of format 1"
	GrantInFormat2            Milestone = "grant of a lease of format 2"
	GrantAcrossUpgrade        Milestone = "grant to a waiter from before the upgrade"
	ConfirmedByWatch          Milestone = "answer in a release pool that only the watch confirmed"
	UpgradeUnderLoad          Milestone = "upgrade beside holders and waiters"
	UpgradeBesideStaleReplica Milestone = "upgrade while a stale replica has calls"
	UpgradeDuringSweep        Milestone = "upgrade while a sweep is in flight"
	UpgradeRepeated           Milestone = "upgrade sent again after it applied"
	ReplayOfFormat2           Milestone = "replay of an ended lease of format 2 refused"
	ReplayAcrossUpgrade       Milestone = "replay of an ended lease of format 1 refused after the upgrade"
	Format1Forgotten          Milestone = "format1_until cleared"
	FoundAfterFirstEvents     Milestone = "ended lease found after its first events were swept"
	AnsweredAfterFirstEvents  Milestone = "call answered about such a lease"
	LostHolderWatched         Milestone = "lost holder counted by a replica that watched"
	LostHolderLoaded          Milestone = "lost holder counted by a replica that loaded"
	LostHolderCarried         Milestone = "lost holder loaded after all its events were swept"
	LostHolderDuringRepair    Milestone = "lost holder counted between the commits of a repair"
	LostHolderFillsQuota      Milestone = "ask refused for a quota that only a lost holder fills"
	LostHolderRebuilt         Milestone = "lost holder rebuilt by a repair"

	QuarantineOfFormat1        Milestone = "lease from before the upgrade quarantined"
	QuarantineRetired          Milestone = "quarantined lease retired by its holder"
	QuarantineCleared          Milestone = "quarantined lease cleared in an open pool"
	QuarantineEscalated        Milestone = "pool frozen for a lease that was quarantined"
	UnfrozenAroundQuarantine   Milestone = "pool unfrozen with a quarantined lease"
	GrantAfterWaitingOutFreeze Milestone = "grant to a lease that was asked for during a freeze"
	QuarantineInGrace          Milestone = "lease with a stop notice quarantined"
	RevokedWaitingOutFreeze    Milestone = "revocation of a lease that was asked for during a freeze, and still waits"

	RenewedInGrace        Milestone = "renewal within a grace"
	RefusedAfterGrace     Milestone = "renewal refused after a grace"
	GraceShortened        Milestone = "second stop notice with a shorter grace"
	StopInFrozenPool      Milestone = "stop notice in a frozen pool"
	StopAcrossUpgrade     Milestone = "stop notice for a lease from before the upgrade"
	StoppedHolderExpired  Milestone = "slot of a stopped holder reopened by expiry"
	StoppedLeaseRecovered Milestone = "lease with a stop notice recovered"

	GrantOfCleanedResource Milestone = "grant of a resource that an earlier lease had"
	CleanerDropped         Milestone = "cleaner dropped because it was not renewed"
	ResourceQuarantined    Milestone = "resource quarantined"

	StaleListenerRefused Milestone = "command of a listener whose term was over refused"
	RunnerScaledDown     Milestone = "runner stopped by its listener"
	RunnerForgotten      Milestone = "runner taken off the roster"

	LaunchedWorkerRetired Milestone = "lease retired by the saga after its job"
	CancelledBeforeLaunch Milestone = "lease retired by the saga with no launch"

	GrantInLaterWindow Milestone = "grant that a rate allowed only once its window had moved on"

	RolledUp            Milestone = "roll-up that leaves totals"
	UsageReadAfterSweep Milestone = "usage read after its history was swept"

	GrantAfterBudgetTurned  Milestone = "grant under a budget that was spent the day before"
	BudgetAddedWithinPeriod Milestone = "budget added after leases had been held"

	EvictionForPriority  Milestone = "eviction for a waiter of higher priority"
	EvictionForGuarantee Milestone = "eviction for another tenant's guarantee"
	EvictionAcrossPools  Milestone = "eviction for a waiter of another pool"
	BoundWaiterGranted   Milestone = "grant to a bound waiter"
	BoundWaiterLeft      Milestone = "end of a bound waiter"

	JointWaiterGranted  Milestone = "grant to a joint claim that had waited"
	JointOffersReturned Milestone = "offers of a joint claim taken back"
	JointMemberLost     Milestone = "renewal refused for a member that was lost"
	JointClaimEvicted   Milestone = "lease stopped because another of its joint claim was evicted"

	GrantBesideOpenCircuit  Milestone = "grant on a worker whose circuit is open for another tenant"
	SharedCircuitOpened     Milestone = "shared circuit opened by the failures of several tenants"
	RegisteredWhileDraining Milestone = "worker registered again while it drains"
)

// Milestones lists every milestone.
func Milestones() []Milestone {
	return []Milestone{
		GrantInFormat1, GrantInFormat2, GrantAcrossUpgrade, ConfirmedByWatch,
		UpgradeUnderLoad, UpgradeBesideStaleReplica, UpgradeDuringSweep,
		UpgradeRepeated, ReplayOfFormat2, ReplayAcrossUpgrade, Format1Forgotten, FoundAfterFirstEvents, AnsweredAfterFirstEvents,
		LostHolderWatched, LostHolderLoaded, LostHolderCarried, LostHolderDuringRepair, LostHolderFillsQuota, LostHolderRebuilt,
		QuarantineOfFormat1, QuarantineRetired, QuarantineCleared, QuarantineEscalated, UnfrozenAroundQuarantine,
		GrantAfterWaitingOutFreeze, QuarantineInGrace, RevokedWaitingOutFreeze,
		RenewedInGrace, RefusedAfterGrace, GraceShortened, StopInFrozenPool, StopAcrossUpgrade, StoppedHolderExpired, StoppedLeaseRecovered,
		JointWaiterGranted, JointOffersReturned, JointMemberLost, JointClaimEvicted,
		GrantOfCleanedResource, CleanerDropped, ResourceQuarantined,
		RolledUp, UsageReadAfterSweep,
		StaleListenerRefused, RunnerScaledDown, RunnerForgotten, LaunchedWorkerRetired, CancelledBeforeLaunch,
		EvictionForPriority, EvictionForGuarantee, EvictionAcrossPools, BoundWaiterGranted, BoundWaiterLeft,
		GrantAfterBudgetTurned, BudgetAddedWithinPeriod,
		GrantInLaterWindow, GrantBesideOpenCircuit, SharedCircuitOpened, RegisteredWhileDraining,
	}
}

func (s *schedule) reachIf(reached bool, milestone Milestone) {
	if reached {
		s.stats.Reached[milestone]++
	}
}
