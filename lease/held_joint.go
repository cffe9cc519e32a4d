package lease

import (
	"context"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/freeze"
)

// ReleaseMember gives one member's slot back early, or calls its job off. The other leases go on, and so does
// [Held.Context]. The work must have stopped using that member.
func (h *Held) ReleaseMember(ctx context.Context, pool PoolName) error {
	return h.endMember(ctx, pool, func(ctx context.Context, member Info) (Info, error) {
		return giveBack(ctx, h.desk, member, h.secret, "")
	})
}

// RetireMember is [Held.Retire] for the member in a proof pool, which needs evidence about its own lease. It can come
// before or after the first lease is given back, and ends no other.
func (h *Held) RetireMember(ctx context.Context, pool PoolName, evidence Evidence) error {
	if err := evidence.Validate(); err != nil {
		return err
	}
	return h.endMember(ctx, pool, func(ctx context.Context, member Info) (Info, error) {
		return h.desk.Retire(ctx, member.ID, h.secret, evidence)
	})
}

// FailMember is [Held.Fail] for the member in a pool. That member is then lost, so [Held.Context] ends.
func (h *Held) FailMember(ctx context.Context, pool PoolName, reason freeze.Reason, note string) error {
	if err := CheckFreeze(reason, note); err != nil {
		return err
	}
	return h.endMember(ctx, pool, func(ctx context.Context, member Info) (Info, error) {
		h.lose(ReasonMemberLost, fmt.Sprintf("its holder reported that member %s has failed", member.ID), nil)
		return h.desk.Fail(ctx, member.ID, h.secret, reason, note)
	})
}

// endMember sends a step about one member, and takes the answer into [Held.Info].
func (h *Held) endMember(ctx context.Context, pool PoolName, step func(context.Context, Info) (Info, error)) error {
	member, found := h.Info().Member(pool)
	if !found {
		return Invalid("lease %s has no member in pool %.128q", h.ID(), pool)
	}
	answer, err := retryStep(ctx, func(ctx context.Context) (Info, error) { return step(ctx, member) })
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.info.With = slices.Clone(h.info.With) // Earlier copies of the info share the list.
	for i := range h.info.With {
		if h.info.With[i].ID == answer.ID {
			h.info.With[i] = answer
		}
	}
	if h.ctx.Err() == nil {
		h.renewal.Reset(0) // Until a renewal has seen the member go, each wait for a stop notice ends at once.
	}
	return nil
}
