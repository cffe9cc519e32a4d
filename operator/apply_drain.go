package operator

import (
	"fmt"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// drainAdvice says how to empty a pool.
func drainAdvice(s *state.State, p *state.Pool) string {
	advice := runnerDrainAdvice(s, p)
	switch {
	case advice == "":
		advice = drainSteps(p)
	case hasLease(p, func(l *state.Lease) bool { return l.Runner == nil }):
		advice += "; for its other leases, " + drainSteps(p)
	}
	if p.LeasesIn(lease.StateLapsed)+p.LeasesIn(lease.StateFailed) == 0 {
		return advice
	}
	argument := string(p.Name())
	if strings.HasPrefix(argument, "-") {
		argument = "-- " + argument
	}
	return fmt.Sprintf("%s; it also has lapsed or failed leases, and 'leasehold reconcile %s' says how to clear those", advice, argument)
}

// drainSteps is for the leases that callers ask for. The waiters have to be revoked, because with no slots they would wait for ever.
func drainSteps(p *state.Pool) string {
	steps := []string{"first send new jobs elsewhere", "apply it as it was but with slots: 0"}
	if p.ResourceCounts() != nil {
		steps[1] = "apply it as it was but with resources: []"
	}
	if p.CheckStorableStop() != nil {
		steps = append(steps, "run 'leasehold upgrade', which revoke needs")
	}
	steps = append(steps,
		fmt.Sprintf("end its waiters with 'leasehold revoke --pool=%s --state=queued'", p.Name()),
		fmt.Sprintf("and let its holders end, or stop them with 'leasehold revoke --pool=%s'", p.Name()))
	return strings.Join(steps, ", ")
}

// runnerDrainAdvice says how to rid a pool of its runners, and is empty if it has neither those nor a set. Revoking alone
// would not do, because a set asks again.
func runnerDrainAdvice(s *state.State, p *state.Pool) string {
	var names []lease.RunnerSetName
	for _, set := range s.Settings().Runners {
		if set.Pool == p.Name() {
			names = append(names, set.Name)
		}
	}
	wait := fmt.Sprintf("wait until 'leasehold runners' lists no set of this pool, or end their jobs with 'leasehold revoke --pool=%s'", p.Name())
	switch {
	case len(names) > 0:
		return fmt.Sprintf("first remove only its runner sets (%s) and keep the pool as it is, then %s", enum.List(names), wait)
	case hasLease(p, func(l *state.Lease) bool { return l.Runner != nil }):
		return "its runner sets are winding down: " + wait
	}
	return ""
}

func hasLease(p *state.Pool, matches func(*state.Lease) bool) bool {
	for l := range p.Leases() {
		if matches(l) {
			return true
		}
	}
	return false
}
