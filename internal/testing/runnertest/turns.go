package runnertest

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

// Turns ends a site's jobs one at a time, and each only once the tenants have queued for its slot.
//
// A real job lasts far longer than a listener needs to hear of the next. A job that ends at once does not: while one
// listener repeats a call, another tenant rightly gets slot after slot, and the order shows nothing of fairness.
type Turns struct {
	site *Site
	// jobs is how many each tenant runs in all.
	jobs map[lease.Tenant]int
}

// Turns returns the turns of tenants that run so many jobs in all.
func (s *Site) Turns(jobs map[lease.Tenant]int) Turns { return Turns{s, jobs} }

// AllowJobs raises the limit of [Records.AllowJobs] to n, by one at a time.
func (t Turns) AllowJobs(n int) {
	s := t.site
	s.tb.Helper()
	for s.allowed < n {
		clitest.Until(s.tb, fmt.Sprintf("every tenant has queued for the slot of job %d", s.allowed+1), t.allHaveQueued)
		s.AllowJobs(s.allowed + 1)
	}
}

// allHaveQueued reports whether every slot runs a job, and each tenant that has jobs to come has a runner queued or has every slot.
// It is also true once no job is to come.
func (t Turns) allHaveQueued() bool {
	slots, taken := t.site.options.Slots, only(TookJob, t.site.All())
	took, holding, queued := map[lease.Tenant]int{}, map[lease.Tenant]int{}, map[lease.Tenant]bool{}
	for _, job := range taken {
		took[job.Tenant]++
	}
	for _, l := range t.site.LiveLeases() {
		if l.State.Waits() {
			queued[l.Tenant] = true
		} else {
			holding[l.Tenant]++
		}
	}
	slotsAreBusy := len(taken) >= t.site.allowed+slots
	for tenant, jobs := range t.jobs {
		isReady := slotsAreBusy && (queued[tenant] || holding[tenant] == slots)
		if took[tenant] < jobs && !isReady {
			return false
		}
	}
	return true
}
