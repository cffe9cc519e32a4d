package judge

// promises returns, for each lease, the time until which its holder was told that it has its slot.
func (t *trial) promises() map[string]Instant {
	until := map[string]Instant{}
	for _, op := range t.Ops {
		if op.Answer == Held {
			until[op.Lease] = max(until[op.Lease], op.Call+op.TTL)
		}
	}
	return until
}

// checkStops checks that a stop notice cuts no ttl short, and that its grace ends the renewals.
func (t *trial) checkStops() {
	for id, facts := range t.ledger.AllLeaseFacts() {
		if facts.StoppedAt != 0 && facts.Ending == "expired" {
			early := t.promised[id] - t.seen[facts.EndedAt]
			t.check(early <= 0, Stopped, "lease %s lost its slot %s before its ttl was over", id, early)
		}
	}
	for _, op := range t.Ops {
		facts, _ := t.ledger.LeaseFacts(op.Lease)
		if op.Kind == Renew && op.Answer == Held && facts.GraceOverAt != 0 {
			t.check(op.Call <= t.seen[facts.GraceOverAt], Stopped, "lease %s was renewed after its grace", op.Lease)
		}
	}
}

// checkVisits checks that no holder met the file of an earlier one, or lost its own. What a holder does after its ttl proves
// nothing, since it may have been paused.
func (t *trial) checkVisits() {
	wroteInTime := map[string]bool{}
	for _, v := range t.Visits {
		wroteInTime[v.Lease] = v.Wrote < t.promised[v.Lease]
	}
	for _, v := range t.Visits {
		if !wroteInTime[v.Lease] {
			continue
		}
		t.Summary.Visits++
		for _, other := range v.Met {
			t.check(!wroteInTime[other], Clean, "lease %s met the file of lease %s on %s", v.Lease, other, v.Resource)
		}
		t.check(!v.Wiped || v.Left >= t.promised[v.Lease], Clean, "%s was wiped under lease %s", v.Resource, v.Lease)
	}
}
