package judge

import "slices"

// withMembers adds what each call on the first lease of a joint claim did to its members, so that the models judge
// those like any other lease.
func withMembers(ops []Op) []Op {
	ops, members := slices.Clone(ops), map[string][]Member{}
	for _, op := range ops {
		if op.Answer != Held || len(op.With) == 0 {
			continue
		}
		members[op.Lease] = op.With
		for _, m := range op.With {
			if m.Held {
				ops = append(ops, Op{Kind: op.Kind, Answer: Held, Call: op.Call, Return: op.Return, Pool: m.Pool, Job: op.Job, Lease: m.Lease, Claim: m.Claim, TTL: op.TTL})
			}
		}
	}
	for _, op := range ops {
		if op.Kind != End {
			continue
		}
		// The ledger says whether the member was still there to be given back.
		for _, m := range members[op.Lease] {
			ops = append(ops, Op{Kind: End, Answer: Unknown, Call: op.Call, Return: op.Return, Pool: m.Pool, Lease: m.Lease})
		}
	}
	return ops
}

// checkJointClaims checks that whoever was told that it holds a joint claim had every slot of it, from the same revision on.
func (t *trial) checkJointClaims() {
	for _, op := range t.Ops {
		if op.Answer != Held {
			continue
		}
		first, _ := t.ledger.LeaseFacts(op.Lease)
		t.check(len(op.With) == first.Members, Whole, "lease %s was held with %d of its %d members", op.Lease, len(op.With), first.Members)
		for _, m := range op.With {
			member, _ := t.ledger.LeaseFacts(m.Lease)
			t.check(m.Held && member.HeldAt == first.HeldAt, Whole, "lease %s was held without %+v", op.Lease, m)
		}
	}
}
