package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/clip"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxWhereBytes keeps a long hint from widening every row of a table.
const maxWhereBytes = 80

// where returns the worker that a lease's job runs on, or else where its holder says that it runs.
func where(l lease.Info) string {
	return cmp.Or(string(l.Worker), clip.Text(l.Hints.Text(lease.HintHeldOn), maxWhereBytes))
}

// TrimForTable returns a lease without the large fields that [LeaseTable] does not show.
func TrimForTable(l lease.Info) lease.Info {
	heldOn, _ := json.Marshal(clip.Text(l.Hints.Text(lease.HintHeldOn), maxWhereBytes)) // A string always marshals.
	l.Hints, l.Residency, l.Secrets, l.Evidence = lease.Values{lease.HintHeldOn: heldOn}, nil, nil, nil
	return l
}

// Grace shows what is left of a grace, to the nearest tenth of a second.
func Grace(left lease.Duration) string { return left.Std().Round(100 * time.Millisecond).String() }

func stopText(l lease.Info) string {
	if l.Stop == nil {
		return ""
	}
	text := string(l.Stop.Reason) + Labelled(", note=", quotedIfNeeded(l.Stop.Note))
	switch {
	case l.State == lease.StateEnded, StopsOnceDeregistered(l):
		return text
	case l.Stop.In == 0:
		return text + "; its grace is over"
	}
	return text + "; its grace ends in " + Grace(l.Stop.In)
}

func evictingText(e *lease.Eviction) string {
	if e == nil || len(e.Victims) == 0 && !e.More {
		return ""
	}
	victims := slices.Clone(e.Victims)
	if e.More {
		victims = append(victims, "leases that are not shown")
	}
	if e.In == 0 {
		return enum.List(victims) + "; the grace is over"
	}
	return enum.List(victims) + "; the grace ends in " + Grace(e.In)
}

// Lease adds a line for each field of a lease that is set.
func Lease(p *Page, l lease.Info) {
	first := [][2]string{
		{"lease", string(l.ID)},
		{"state", fmt.Sprintf("%s (%s): %s", l.State, l.Reason, l.Message)},
		{"stop", stopText(l)},
		{"evicting", evictingText(l.Evicting)},
		{"quarantined for", string(l.QuarantinedFor)},
		{"position", unlessZero(l.Position)},
		{"pool", string(l.Pool)},
		{"job", fmt.Sprintf("%s, attempt %d", l.Job, l.Attempt)},
		{"member of", string(l.MemberOf)},
		{"waits for pool", string(l.WaitsFor)},
	}
	for _, member := range l.With {
		first = append(first, [2]string{"with", memberText(member)})
	}
	rest := [][2]string{
		{"scope", scopeText(l.Tenant, l.Workspace)},
		{"key", string(l.Key)},
		{"slot", Number(l.Slot)},
		{"generation", Number(l.Generation)},
		{"fence", unlessZero(l.Fence)},
		{"ttl", l.TTL.String()},
		{"holder", string(l.Holder)},
		{"held on", l.Hints.Text(lease.HintHeldOn)},
		{"worker", strings.TrimSpace(string(l.Worker) + " " + string(l.WorkerState))},
		{"provisioner", string(l.Provisioner)},
		{"instance type", string(l.InstanceType)},
		{"market", string(l.Market)},
		{"started", Timestamp(l.StartedAt)},
		{"cause", string(l.Cause)},
		{"exit status", Number(l.ExitStatus)},
		{"detail", l.Detail},
		{"run", strings.TrimSpace(string(l.Run) + " " + string(l.RunState))},
		{"failed launches", unlessZero(l.FailedLaunches)},
		{"next launch", Timestamp(l.LaunchAfter)},
		{"volumes", enum.List(l.Volumes)},
		{"residency", enum.List(l.Residency)},
		{"hints", valuesText(l.Hints)},
		{"truncated", enum.List(l.Truncated)},
		{"outcome", string(l.Outcome)},
		{"receipt", string(l.Receipt)},
	}
	p.Fields(slices.Concat(first, runnerFields(l.Runner), resourceFields(l), rest)...)
}

func memberText(l lease.Info) string {
	text := fmt.Sprintf("%s, %s", l.ID, l.State)
	if l.State.Occupies() {
		text += fmt.Sprintf(", slot %s, fence %d", Number(l.Slot), l.Fence)
	}
	if l.Resource != nil {
		text += ", resource " + string(l.Resource.Name)
	}
	return text
}

// LineOf names the line that a waiter's position is in. That is only its tenant's, so number 1 need not be next.
func LineOf(l lease.Info) string {
	if l.Tenant == lease.LocalTenant {
		return "line"
	}
	return fmt.Sprintf("%s's own line", l.Tenant)
}

// LeaseTable adds a row for each lease. AGE counts from the latest of when it asked, was admitted and ended.
func LeaseTable(p *Page, leases []lease.Info, now time.Time) {
	launched := slices.ContainsFunc(leases, func(l lease.Info) bool { return l.Provisioned })
	hasRunners := slices.ContainsFunc(leases, func(l lease.Info) bool { return l.Runner != nil })
	anyOver := slices.ContainsFunc(leases, func(l lease.Info) bool { return l.State == lease.StateEnded || l.State == lease.StateFailed })
	var rows [][]string
	for _, l := range leases {
		place := Number(l.Slot)
		if l.Resource != nil {
			place = string(l.Resource.Name)
		}
		if l.Position > 0 {
			place = fmt.Sprintf("#%d in %s", l.Position, LineOf(l))
		}
		row := []string{
			string(l.ID), string(l.State), place, Number(l.Generation), Age(now, cmp.Or(l.EndedAt, l.AdmittedAt, l.AskedAt)),
			string(l.Holder), where(l), string(l.Tenant), string(l.Reason),
		}
		if launched {
			row = append(row, jobCells(l, now)...)
		}
		if hasRunners {
			row = append(row, runnerCells(l.Runner)...)
		}
		if anyOver {
			row = append(row, outcomeText(l))
		}
		rows = append(rows, append(row, l.Job))
	}
	header := []string{"LEASE", "STATE", "SLOT", "GEN", "AGE", "HOLDER", "WHERE", "TENANT", "REASON"}
	if launched {
		header = append(header, jobHeader...)
	}
	if hasRunners {
		header = append(header, runnerHeader...)
	}
	if anyOver {
		header = append(header, "OUTCOME")
	}
	p.Table(append(header, "JOB"), rows)
}
