package lease_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

// fullDesk takes a while to say that its store is full.
type fullDesk struct{ lease.Desk }

func (fullDesk) Ask(ctx context.Context, _ lease.Request, _ lease.Secret, _ time.Duration) (lease.Info, error) {
	select {
	case <-time.After(3 * time.Second):
		return lease.Info{}, &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonStoreFull}
	case <-ctx.Done():
		return lease.Info{}, ctx.Err()
	}
}

func TestGivingUpMidAttemptStillNamesTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := lease.Acquire(t.Context(), fullDesk{}, lease.Request{Pool: "ci", Job: "build"})
		require.Equal(t, lease.ReasonStoreFull, lease.ReasonOf(err))
	})
}
