package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/clip"
	"github.com/leasehold-dev/leasehold/lease"
)

const noRunnerSets = "There are no runner sets that you may see. An operator adds one under 'runners' in the config, with 'leasehold apply'."

// RunnerSets adds a row for each set, and then what is wrong with any, or with its pool.
func RunnerSets(p *Page, sets []lease.RunnerSetInfo, pools []lease.PoolInfo, now time.Time) {
	if len(sets) == 0 {
		p.Linef(noRunnerSets)
		return
	}
	var rows [][]string
	for _, set := range sets {
		row := []string{string(set.Name), string(set.State), string(set.Pool)}
		for _, n := range []int{set.Demand, set.Runners.Queued, set.Runners.Starting, set.Runners.Idle, set.Runners.Busy, set.Runners.Done, set.Max} {
			row = append(row, strconv.Itoa(n))
		}
		rows = append(rows, append(row, string(set.Listener), set.URL))
	}
	p.Table([]string{"SET", "STATE", "POOL", "JOBS", "QUEUED", "STARTING", "IDLE", "BUSY", "DONE", "MAX", "LISTENER", "URL"}, rows)
	for _, set := range sets {
		runnerSetTrouble(p, set, now)
		if !set.BudgetSpentUntil.IsZero() {
			p.Gap()
			p.Linef("Set %s launches no runners until %s, because its budget is spent. Running jobs go on.", set.Name, Timestamp(set.BudgetSpentUntil))
			p.Linef("    To see the budget: leasehold quotas --tenant=%s", set.Tenant)
		}
	}
	frozenRunnerPools(p, sets, pools)
}

// frozenRunnerPools names the sets whose pools are frozen, and the way back. Such a set goes on listening, so its state does not show it.
func frozenRunnerPools(p *Page, sets []lease.RunnerSetInfo, pools []lease.PoolInfo) {
	var frozen []lease.PoolInfo
	for _, pool := range pools {
		inPool := func(set lease.RunnerSetInfo) bool { return set.Pool == pool.Name }
		if pool.Frozen && slices.ContainsFunc(sets, inPool) {
			frozen = append(frozen, pool)
		}
	}
	for _, set := range sets {
		if slices.ContainsFunc(frozen, func(pool lease.PoolInfo) bool { return pool.Name == set.Pool }) {
			p.Gap()
			p.Linef("Set %s launches no runners while its pool %s is frozen. Running jobs go on.", set.Name, set.Pool)
		}
	}
	Freezes(p, frozen)
}

// runnerSetTrouble says why a set does not simply listen, and what to do about that.
func runnerSetTrouble(p *Page, set lease.RunnerSetInfo, now time.Time) {
	scope := fmt.Sprintf("--pool=%s --tenant=%s --workspace=%s", set.Pool, set.Tenant, set.Workspace)
	if set.State == lease.RunnerSetListening || set.State == lease.RunnerSetStarting && set.Listener != "" {
		return
	}
	p.Gap()
	switch set.State {
	case lease.RunnerSetWindingDown:
		p.Linef("Set %s is no longer in the config. It is listed until its jobs have ended and its runners are deregistered.", set.Name)
		p.Linef("    To see what is left: leasehold leases %s", scope)
	case lease.RunnerSetBackingOff:
		p.Linef("Set %s backs off: %d runners in a row failed without taking a job. It tries one at a time, with pauses.", set.Name, set.Failures)
		p.Linef("    To find them, for 'leasehold why' and 'leasehold logs': leasehold leases %s --state=ended", scope)
	}
	if set.LastError != "" {
		p.Linef("Set %s has been failing for %s: %s", set.Name, Age(now, set.ErrorSince), set.LastError)
		p.Linef("    It keeps trying, and running jobs go on. A token or a key can be replaced in its file, with no restart.")
	}
	if set.State == lease.RunnerSetFailing {
		p.Linef("    To try its credentials: leasehold runners --check")
	}
	if set.Listener == "" {
		p.Linef("No replica listens for set %s. If that lasts over a few seconds, start one whose --pools includes %s.", set.Name, set.Pool)
	}
}

// RunnerChecks adds a row for each set that was checked.
func RunnerChecks(p *Page, checks []lease.RunnerCheck) {
	if len(checks) == 0 {
		p.Linef(noRunnerSets)
		return
	}
	var rows [][]string
	failed := 0
	for _, check := range checks {
		if check.OK {
			rows = append(rows, []string{string(check.Name), "ok", "registered a runner, and removed it"})
		} else {
			rows = append(rows, []string{string(check.Name), "FAILED", check.Error})
			failed++
		}
	}
	p.Table([]string{"SET", "CHECK", "DETAIL"}, rows)
	if failed > 0 {
		p.Gap()
		p.Linef("%d of %d failed. Check the set's url, and its token or key on this replica. Replacing that file needs no restart.", failed, len(checks))
	}
}

// runnerFields returns the lines that a lease has for its runner.
func runnerFields(runner *lease.Runner) [][2]string {
	if runner == nil {
		return nil
	}
	job := cmp.Or(runner.Job, &lease.RunnerJob{})
	return [][2]string{
		{"runner set", string(runner.Set)},
		{"runner", string(runner.State)},
		{"repository", job.Repository},
		{"CI job", job.Name},
		{"CI job's page", job.URL},
		{"CI job's result", string(job.Result)},
	}
}

// runnerHeader names the columns that a table gains when it has a runner's lease.
var runnerHeader = []string{"SET", "RUNNER", "TOOK"}

func runnerCells(runner *lease.Runner) []string {
	if runner == nil {
		return make([]string, len(runnerHeader))
	}
	job := cmp.Or(runner.Job, &lease.RunnerJob{})
	took := quotedIfNeeded(clip.Text(job.Repository, maxWhereBytes)) + Labelled(":", quotedIfNeeded(clip.Text(job.Name, maxWhereBytes)))
	return []string{string(runner.Set), string(runner.State) + Labelled(":", string(job.Result)), took}
}

// StopsOnceDeregistered reports whether a lease has a stop notice of its runner set. That has no grace, and takes effect
// when the runner's registration is removed.
func StopsOnceDeregistered(l lease.Info) bool {
	return l.Runner != nil && l.Stop != nil && l.Stop.Reason != lease.ReasonRevoked
}
