package saga

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestATenantHoldsOnlyItsShareOfThePlacesAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newTenantSemaphore(4, 2)
		var held []func()
		enters := func(tenant lease.Tenant) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			leave, entered := p.enter(ctx, tenant, nil)
			if entered {
				held = append(held, leave)
			}
			return entered
		}
		require.Equal(t, []bool{true, true, false}, []bool{enters("acme"), enters("acme"), enters("acme")})
		require.Equal(t, []bool{true, true, false}, []bool{enters("bolt"), enters("core"), enters("core")})
		held[0]()
		require.True(t, enters("core"))
		for _, leave := range held[1:] {
			leave()
		}
		require.Empty(t, p.shares)
		require.Empty(t, p.all)
	})
}
