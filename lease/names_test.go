package lease_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestIDsDifferAndThoseOfOneMomentSortTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := map[lease.ID]bool{}
		var earlier lease.ID
		for range 3 {
			greatest := earlier
			for range 1000 {
				id := lease.NewID("ci-1")
				require.Equal(t, lease.PoolName("ci-1"), id.Pool())
				require.False(t, seen[id])
				require.Greater(t, id, earlier)
				seen[id], greatest = true, max(greatest, id)
			}
			earlier = greatest
			time.Sleep(time.Second)
		}
	})
}
