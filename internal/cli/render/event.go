package render

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/lease"
)

// Event adds one line for an event. Its first columns have fixed widths, so that lines which are printed one
// at a time stay aligned.
func Event(p *Page, e lease.Event) {
	reason := string(e.Reason)
	if reason == string(e.Kind) {
		reason = ""
	}
	circuitTenant := ""
	if e.Kind == lease.EventWorkerChanged {
		circuitTenant = string(e.Tenant)
	}
	p.Linef("%s  %-14s %s%s%s%s%s%s%s%s%s%s%s%s", Timestamp(e.At), e.Kind, cmp.Or(string(e.Lease), string(e.Pool), "-"),
		Labelled(" job=", quotedIfNeeded(e.Job)), Labelled(" slot=", Number(e.Slot)), Labelled(" generation=", Number(e.Generation)),
		Labelled(" resource=", string(e.Resource)),
		Labelled(" worker=", quotedIfNeeded(string(e.Worker))), Labelled(" run=", quotedIfNeeded(string(e.Run))), Labelled(" reason=", reason),
		jobLabels(e), Labelled(" tenant=", circuitTenant)+budgetLabels(e), Labelled(" by=", quotedIfNeeded(string(e.By))), Labelled(" note=", quotedIfNeeded(e.Note)))
}
