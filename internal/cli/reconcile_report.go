package cli

import (
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

func describeReport(p *render.Page, report operator.Report) {
	if report.Freeze.Frozen {
		p.Linef("Pool %s is FROZEN: %s", report.Pool, report.Freeze.Reason())
		render.Causes(p, report.Freeze.Causes)
	} else {
		p.Linef("Pool %s has no freeze of its own.", report.Pool)
	}
	p.Linef("  slots: %d, of which %d not open", report.Slots, report.Held)
	if report.Digest != "" {
		p.Linef("  report: %s, by %s at %s%s", report.Digest, report.By, render.Timestamp(report.At), render.Labelled(", signed by ", string(report.Signer)))
	}
	for _, finding := range report.Findings {
		p.Gap()
		p.Linef("%-8s  %s %s%s", strings.ToUpper(string(finding.Standing)), finding.Kind, finding.Subject, render.Labelled(", slot ", render.Number(finding.Slot)))
		p.Linef("          %s", finding.Seen)
		p.Linef("          -> %s", finding.Outcome)
	}
	p.Gap()
	if report.Omitted > 0 {
		p.Linef("%d more findings did not fit the stored report. 'leasehold events' has all that were resolved.", report.Omitted)
	} else if len(report.Findings) == 0 {
		p.Linef("Nothing is uncertain.")
	} else {
		p.Linef("Findings: %d, of which %d blocking.", len(report.Findings), report.Blocking)
	}
}

func (f *reconcileFlags) describeNext(p *render.Page, report operator.Report) {
	next := func(name string, flags ...string) {
		p.Linef("Next: %s", f.etcd.poolCommand(name, report.Pool, flags...))
	}
	switch {
	case f.options.DryRun:
		p.Linef("Dry run: nothing was changed or stored.")
	case report.Blocking > 0:
		f.describeRemedies(p, report)
	case report.Freeze.Frozen && report.NeedsApproval && report.Signer == "":
		next("reconcile", "--key", "FIRST-APPROVER.key")
	case report.Freeze.Frozen && report.NeedsApproval:
		next("approve", "--report", string(report.Digest), "--key", "SECOND-APPROVER.key")
	case report.Freeze.Frozen:
		next("unfreeze")
	case report.AllPoolsFrozen:
		p.Linef("All pools are frozen. Next: %s", f.etcd.poolCommand("unfreeze", "", "--all"))
		f.describeClosedSlots(p, report)
	default:
		p.Linef("The pool is open.")
		f.describeClosedSlots(p, report)
	}
}

func isBlocking(f operator.Finding) bool { return f.Standing == operator.Blocking }

// keepsSlotClosed is true of a quarantined or lapsed lease. It blocks nothing, but may never end without an operator.
func keepsSlotClosed(f operator.Finding) bool {
	return f.Standing == operator.Counted && (f.LeaseState == lease.StateFailed || f.LeaseState == lease.StateLapsed)
}

func (f *reconcileFlags) describeClosedSlots(p *render.Page, report operator.Report) {
	if slices.ContainsFunc(report.Findings, keepsSlotClosed) {
		f.describeRemediesFor(p, report, "Next, to reopen the slot of a quarantined or lapsed lease:", keepsSlotClosed)
	}
}

func (f *reconcileFlags) describeRemedies(p *render.Page, report operator.Report) {
	f.describeRemediesFor(p, report, "Next, for what is blocking:", isBlocking)
}

// describeRemediesFor prints the commands that can clear the findings that it is to cover.
func (f *reconcileFlags) describeRemediesFor(p *render.Page, report operator.Report, heading string, covers func(operator.Finding) bool) {
	first := func(matches func(operator.Finding) bool) int {
		return slices.IndexFunc(report.Findings, func(f operator.Finding) bool { return covers(f) && matches(f) })
	}
	remedy := func(when string, flags ...string) {
		p.Linef("  %s:", when)
		p.Linef("    %s", f.etcd.poolCommand("reconcile", report.Pool, flags...))
	}
	terminatingHelps := func(f operator.Finding) bool {
		observableLease := f.Kind == operator.FoundLease && report.Provisioned && f.OnlyRemedy != operator.RemedyAttest
		return f.Kind == operator.FoundOrphan || observableLease
	}
	wordEndsLease := func(f operator.Finding) bool {
		return f.Kind == operator.FoundLease && f.OnlyRemedy != operator.RemedyTerminate
	}
	wordCovers := func(f operator.Finding) bool { return f.Kind == operator.FoundDrift || f.Kind == operator.FoundUnseen }

	p.Linef("%s", heading)
	if first(terminatingHelps) >= 0 {
		remedy("to terminate orphans, and the workers of failed and lapsed leases", "--terminate-orphans")
	}
	firstLease := first(wordEndsLease)
	if firstLease >= 0 && report.Reopen == lease.ReopenProof && !report.Provisioned {
		remedy("with evidence that a lease's worker is gone", "--receipt", "FILE", "--worker-proof", "FILE")
	}
	if firstLease >= 0 {
		remedy("on your word that a lease's worker is gone", "--lease", render.ShellWord(report.Findings[firstLease].Subject), "--attest", render.ShellWord(attestationPlaceholder))
	}
	if first(wordCovers) >= 0 {
		remedy("on your word that no unknown worker exists", "--attest", render.ShellWord(attestationPlaceholder))
	}
}
