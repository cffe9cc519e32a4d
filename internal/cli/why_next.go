package cli

import (
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
)

// quarantineExit says what can end a quarantined lease.
func quarantineExit(l lease.Info) string {
	reconcile := render.CommandLine("reconcile", l.Pool)
	attest := render.CommandLine("reconcile", l.Pool, "--lease", render.ShellWord(string(l.ID)), "--attest", render.ShellWord(attestationPlaceholder))
	switch {
	case l.Provisioned:
		return fmt.Sprintf("The replicas go on trying, and reopen its slot once its worker is seen gone. An operator can look with '%s'.", reconcile)
	case l.Reopen == lease.ReopenProof:
		return "Its holder can still retire it with good evidence. Or, once its worker is gone, an operator can run: " + attest
	default:
		return "Once its worker is gone, an operator can run: " + attest
	}
}

const nextResource = "It moves on when a resource that matches is given back and cleaned, or is enabled, or 'leasehold apply' adds one."

// nextStepInPool is [nextStep], given what the lease's pool shows.
func (e explanation) nextStepInPool() string {
	switch {
	case e.Lease.Evicting != nil:
	case e.seesFreeRoom():
		return "What is free is not for it yet. It moves on when the waiters before it are served, or a holder gives a slot back."
	case e.waitsForResource():
		return nextResource
	}
	return nextStep(e.Lease)
}

// seesFreeRoom reports whether a lease waits for a slot or a resource, although the explanation shows one that is free.
func (e explanation) seesFreeRoom() bool {
	if e.waitsForResource() {
		return slices.ContainsFunc(e.Resources, func(r lease.ResourceInfo) bool { return r.State == lease.ResourceFree })
	}
	return e.Lease.Reason == lease.ReasonPoolFull && e.Pool != nil && e.Pool.Held < e.Pool.Slots
}

// nextStep says what would move a lease on from where it stands. It is empty if there is nothing to say.
func nextStep(l lease.Info) string {
	if l.Evicting != nil {
		return "It moves on when the leases that were told to stop have gone. Nobody else gets that room. " +
			"A holder that ignores its notice keeps its slot for up to a ttl after its grace."
	}
	if slices.Contains(quotaReasons, l.Reason) && l.WaitsFor != "" {
		return "It moves on when that limit has room for all its leases that count against it, or 'leasehold apply' raises it."
	}
	if slices.Contains(quotaReasons, l.Reason) {
		return fmt.Sprintf("It moves on when that limit has room for its units (%d), or 'leasehold apply' raises it.", l.Units)
	}
	switch l.Reason {
	case lease.ReasonPoolFull:
		return "It moves on when a holder gives a slot back, or 'leasehold apply' adds slots."
	case lease.ReasonNoResource:
		return nextResource
	case lease.ReasonRateLimit:
		return "It moves on by itself once enough of the earlier grants have left the rate's window."
	case lease.ReasonBudgetSpent:
		return "It moves on by itself when the budget's period turns, or when 'leasehold apply' raises or removes the budget."
	case lease.ReasonNoWorker:
		return "It moves on when a worker that meets its constraints registers, recovers or has room."
	case lease.ReasonWaitingForCapacity:
		return "Nothing is wrong: the launch is asked for again until there is capacity."
	case lease.ReasonPoolFrozen:
		if l.Provisioned {
			return "It keeps its place, and moves on once the freeze is lifted."
		}
		return "It keeps its place for as long as it is renewed, and moves on once the freeze is lifted."
	case lease.ReasonQuarantined:
		return quarantineExit(l)
	case lease.ReasonWaitingForProvider:
		if l.Runner != nil {
			return "It waits for its CI system or its provider to answer. 'leasehold runners' shows how its set is doing."
		}
		return "The launch is asked for again until the provider answers."
	case lease.ReasonHolderSilent:
		if l.Stop != nil && l.Stop.In == 0 {
			return fmt.Sprintf("Its holder can no longer renew it, but can retire it. If the holder is dead, 'leasehold recover %s' takes it over, to retire it.", l.ID)
		}
		return fmt.Sprintf("Its holder can still renew it. If the holder is dead, 'leasehold recover %s' takes it over, to retire it.", l.ID)
	}
	return ""
}
