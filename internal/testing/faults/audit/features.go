package audit

import "maps"

// Feature is a part of the product, named by what the ledger shows when it was put to work.
type Feature string

// The features that a store of any format has.
const (
	RunNamed       Feature = "a run was named"
	RunStarted     Feature = "a run started"
	RunRefused     Feature = "a run was refused"
	RunEnded       Feature = "a run ended"
	LeaseSwept     Feature = "an ended lease was swept"
	ReplaySwept    Feature = "a replay record was swept"
	RunSwept       Feature = "a run's record was swept"
	WorkerLaunched Feature = "a launched worker was retired"
	WorkerFull     Feature = "a registered worker was filled to its capacity"
)

// The features that need format 2.
const (
	WorkerDrained      Feature = "a registered worker was drained"
	Revoked            Feature = "a holder was revoked"
	Evicted            Feature = "a holder was evicted"
	StoppedExpired     Feature = "a holder with a stop notice expired"
	QuarantineRetired  Feature = "a quarantined lease was retired"
	RateUsedUp         Feature = "a grant used up a rate"
	BudgetSpent        Feature = "a budget was spent"
	ResourceCleaned    Feature = "a resource was cleaned"
	ResourceUncleaned  Feature = "a resource was quarantined"
	JointClaimAdmitted Feature = "a joint claim was admitted"
	RunnerJobSucceeded Feature = "a runner's job succeeded"
)

// Features returns those that a store of a format has.
func Features(format int) []Feature {
	features := []Feature{RunNamed, RunStarted, RunRefused, RunEnded, LeaseSwept, ReplaySwept, RunSwept, WorkerLaunched, WorkerFull}
	if format < 2 {
		return features
	}
	return append(features,
		WorkerDrained, Revoked, Evicted, StoppedExpired, QuarantineRetired, RateUsedUp, BudgetSpent,
		ResourceCleaned, ResourceUncleaned, JointClaimAdmitted, RunnerJobSucceeded)
}

// Uses returns how often each feature was used so far.
func (l *Ledger) Uses() map[Feature]int {
	uses := maps.Clone(l.uses)
	uses[LeaseSwept], uses[ReplaySwept], uses[RunSwept] = l.swept.Leases, l.swept.Replays, l.swept.Runs
	for feature, kind := range map[Feature]string{
		RunNamed: "run_named", RunStarted: "run_started", RunRefused: "run_refused", RunEnded: "run_ended",
		ResourceCleaned: "cleaned", ResourceUncleaned: "resource_quarantined", BudgetSpent: "budget_spent",
	} {
		uses[feature] = l.events[kind]
	}
	return uses
}

func (l *Ledger) useIf(used bool, feature Feature) {
	if used {
		l.uses[feature]++
	}
}

// noteTrouble keeps when a lease was told to stop, or was quarantined.
func (l *Ledger) noteTrouble(facts *LeaseFacts, v leaseValue) {
	if v.Stop != nil && facts.StoppedAt == 0 {
		facts.StoppedAt = l.revision
		l.useIf(facts.HeldAt != 0 && v.Stop.Reason == "revoked", Revoked)
		l.useIf(facts.HeldAt != 0 && v.Stop.Reason == "preempted", Evicted)
	}
	if v.Stop != nil && v.Stop.Grace == "" && facts.GraceOverAt == 0 {
		facts.GraceOverAt = l.revision
	}
	if v.State == failed && v.QuarantinedFor != "" && facts.QuarantinedAt == 0 {
		facts.QuarantinedAt = l.revision
	}
}

// noteEnding keeps how a lease has ended. last is its last live value.
func (l *Ledger) noteEnding(c *commit, id string, facts *LeaseFacts, last, v leaseValue) {
	facts.Reason, facts.EndedAt, facts.HeldUntil = v.Reason, l.revision, c.at
	for _, e := range c.events {
		if e.Lease == id && e.State == ended {
			facts.Ending = e.Kind
		}
	}
	l.useIf(facts.Ending == "expired" && facts.HeldAt != 0 && facts.StoppedAt != 0, StoppedExpired)
	l.useIf(facts.Ending == "retired" && facts.QuarantinedAt != 0, QuarantineRetired)
	l.useIf(facts.Ending == "retired" && last.Launch.Run != "" && last.Provisioned, WorkerLaunched)
	l.useIf(last.Runner != nil && v.Outcome == "success", RunnerJobSucceeded)
}
