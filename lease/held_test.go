package lease_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestAHolderGivesUpAFifthOfItsTTLEarlyCountedFromWhenItSent(t *testing.T) {
	slow := after(5*time.Second, is(lease.StateHeld))
	for name, c := range map[string]struct {
		renew    *script
		lastSent time.Duration
	}{
		"renewals fail":         {inTurn(fails(errDown)), 0},
		"renewals hang":         {inTurn(hangs()), 0},
		"one is answered, late": {inTurn(slow, hangs()), scriptedTTL / 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sent := time.Now().Add(c.lastSent)
				held := scriptedDesk{ask: inTurn(slow), renew: c.renew}.hold(t)
				<-held.Context().Done()
				assert.Equal(t, scriptedTTL*4/5, time.Since(sent))
				assert.Equal(t, scriptedTTL, held.Deadline().Sub(sent))
				require.ErrorIs(t, context.Cause(held.Context()), lease.ErrLost)
				assert.Equal(t, lease.ReasonUnreachable, lease.ReasonOf(context.Cause(held.Context())))
			})
		})
	}
}

func TestARenewalThatHangsLeavesTimeForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := scriptedDesk{ask: inTurn(is(lease.StateHeld)), renew: inTurn(hangs(), fails(errDown), is(lease.StateHeld))}.hold(t)
		time.Sleep(10 * scriptedTTL)
		require.NoError(t, context.Cause(held.Context()))
	})
}

func TestARefusedRenewalLosesTheLeaseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		held := scriptedDesk{ask: inTurn(is(lease.StateHeld)), renew: inTurn(fails(errOver))}.hold(t)
		<-held.Context().Done()
		assert.Equal(t, scriptedTTL/3, time.Since(start))
		require.ErrorIs(t, context.Cause(held.Context()), lease.ErrLost)
		assert.Equal(t, lease.ReasonLeaseEnded, lease.ReasonOf(context.Cause(held.Context())))
	})
}

func TestWorkIsToldToStopBeforeTheSlotIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk := scriptedDesk{ask: inTurn(is(lease.StateHeld)), renew: inTurn(is(lease.StateHeld)), release: inTurn()}
		held := desk.hold(t)
		require.ErrorIs(t, held.Finish(t.Context(), "splendid"), lease.ErrInvalid)
		require.ErrorIs(t, held.Retire(t.Context(), lease.Evidence{}), lease.ErrInvalid)
		require.ErrorIs(t, held.Fail(t.Context(), "it looked odd", ""), lease.ErrInvalid)
		require.NoError(t, held.Context().Err(), "a call that is not well-formed ended the lease")

		desk.release.replies = []reply{func(ctx context.Context) (lease.Info, error) {
			assert.Equal(t, context.Canceled, context.Cause(held.Context()))
			return is(lease.StateEnded)(ctx)
		}}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, held.Release(gone))
		assert.Equal(t, lease.StateEnded, held.Info().State)
		time.Sleep(scriptedTTL)
		assert.Zero(t, desk.renew.calls.Load())
	})
}

func TestGivingBackUnderTheLeasesOwnContextIsStillRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := scriptedDesk{ask: inTurn(is(lease.StateHeld)), release: inTurn(fails(errDown), is(lease.StateEnded))}.hold(t)
		require.NoError(t, held.Release(held.Context()))
	})
}
