package state

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// planName is one of [keys.Plans], in its scope.
type planName struct {
	tenant    lease.Tenant
	workspace lease.Workspace
	name      string
}

func planNames(w *record.Work) []planName {
	plans := keys.Plans(w.Plan, w.Job, w.Attempt)
	names := make([]planName, len(plans))
	for i, plan := range plans {
		names[i] = planName{w.Tenant, w.Workspace, plan}
	}
	return names
}

// liveWithPlan returns the live lease that has some work's plan or job attempt, or nil.
func (p *Pool) liveWithPlan(w *record.Work) *Lease {
	for _, name := range planNames(w) {
		id, live := p.byPlan[name]
		if live {
			return p.leases[id]
		}
	}
	return nil
}

// resendOrReplay answers an ask whose plan or job attempt already has a live lease. With that lease's secret
// and the same request it is a resend, which counts as a renewal. Any other ask is refused as a replay.
func (c *Ask) resendOrReplay(tx *Tx, pool *PoolTx, l *Lease, scope lease.Scope) (Result, error) {
	resend := l.HolderHash.Equal(c.Secret) && l.SameRequest(&c.Request, scope)
	if !resend || l.State == lease.StateFailed {
		return Result{}, replay(l.ID(), l.State)
	}
	if err := checkRenewable(l); err != nil {
		return Result{}, err
	}
	result, err := tx.renew(pool, l, c.Caller)
	result.Repeated = true
	return result, err
}

// replay is the refusal of an ask whose plan or job attempt has a lease already.
func replay(id lease.ID, state lease.State) error {
	refusal := refuse(lease.ErrReplay, lease.ReasonReplay,
		"this plan or job attempt already has lease %s, which is %s; to run it again, use the next attempt number", id, state)
	refusal.Code, refusal.Lease, refusal.State = lease.CodeReplay, id, state
	return refusal
}

// replayOfEnded is [replay] for a lease that has ended, given its replay record. A record that does not parse
// still refuses the ask.
func replayOfEnded(stored []byte) error {
	used, err := record.Decode[record.Replay](stored)
	if err != nil {
		used = &record.Replay{}
	}
	return replay(used.Lease, lease.StateEnded)
}
