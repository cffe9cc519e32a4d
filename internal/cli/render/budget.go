package render

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// budgetText returns such as "4012.5 of 5000 unit-hours (80%) until 2030-02-01", or "" for nil.
func budgetText(b *lease.BudgetUse) string {
	if b == nil {
		return ""
	}
	// Both are rounded down, so that a budget which is not spent never looks as if it were.
	part := fmt.Sprintf("%.0f%%", math.Floor(b.Spent*100/b.UnitHours))
	if b.Spent >= b.UnitHours {
		part = "spent"
	}
	scale := 100.0
	if b.UnitHours < 1 {
		scale = 10_000
	}
	spent := math.Floor(b.Spent*scale+1e-6) / scale
	return fmt.Sprintf("%s of %s unit-hours (%s) until %s", decimal(spent), decimal(b.UnitHours), part, b.TurnsAt.UTC().Format(time.DateOnly))
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// budgetLabels returns what an event says of a budget, or "" for an event about anything else.
func budgetLabels(e lease.Event) string {
	if e.Budget == nil || e.Quota == nil {
		return ""
	}
	return Labelled(" tenant=", scopeText(e.Tenant, e.Workspace)) + " quota=" + quotedIfNeeded(e.Quota.String()) + " budget=" + quotedIfNeeded(budgetText(e.Budget))
}
