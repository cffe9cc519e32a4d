package backup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// freezeEveryPool freezes the pools through the same deciding code as a replica, so that each freeze is stored
// with its event and its head. It returns once a fresh read shows every pool frozen.
func freezeEveryPool(ctx context.Context, db *offline, restored Restored, o Options) ([]lease.PoolName, error) {
	command := state.FreezeEachPool{Cause: freeze.Cause{
		Reason: freeze.Restored, Subject: fmt.Sprintf("restore-%d", restored.Revision), By: string(o.By),
		Note: fmt.Sprintf("restored from a snapshot of revision %d; workers may exist that it does not know", restored.From.Revision),
	}}
	for {
		ledger := mirror.New(func() time.Time { return o.Now })
		if err := cmp.Or(ctx.Err(), ledger.Load(ctx, db)); err != nil {
			return nil, err
		}
		var names []lease.PoolName
		ledger.View(func(s *state.State) {
			for _, p := range s.KnownPools() {
				names = append(names, p.Name())
			}
		})
		loaded := ledger.Revision()
		err := commitAll(ctx, db, ledger, command, o)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w %s: %w", ErrBadSnapshot, restored.From.Path, err)
		case len(names) == 0 && ledger.Settings().Revision == 0:
			return nil, fmt.Errorf("%w %s: it holds no Leasehold data", ErrBadSnapshot, restored.From.Path)
		case db.kv.Rev() == loaded:
			return names, nil
		}
	}
}

// commitAll commits a command again and again, until it has nothing left to write or the mirror cannot follow.
func commitAll(ctx context.Context, db *offline, ledger *mirror.Mirror, command state.Command, o Options) error {
	for ledger.Revision() == db.kv.Rev() {
		proposal := ledger.Decide(func(s *state.State, _ bool) *state.Proposal {
			return s.Decide(state.Input{
				Commands: []state.Command{command}, Now: o.Now, Commit: record.NewCommitID(), Replica: o.By,
				Writable: func(lease.PoolName) bool { return false }, Passive: true,
			})
		})
		if len(proposal.Txn.Writes) == 0 || proposal.Answers[0].Err != nil {
			return proposal.Answers[0].Err
		}
		reply, err := db.Commit(ctx, proposal.Txn)
		if err != nil {
			return err
		}
		ledger.ApplyOwn(proposal, reply.Revision)
	}
	return nil
}
