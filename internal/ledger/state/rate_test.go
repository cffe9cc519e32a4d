package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

func rateOf(units int, per time.Duration) config.Quota {
	return config.Quota{Rate: config.Rate{Units: units, Per: lease.Duration(per)}}
}

// cycle admits and releases a job each second.
func cycle(t *testing.T, s *sim.Scene, on *sim.Solo, jobs int) {
	for i := range jobs {
		s.Do(on, state.Release{Holder: s.Lease(on, "a", fmt.Sprint("job-", i), lease.StateHeld)})
		on.Pause(t.Context(), time.Second)
	}
}

// writesOfCycles counts the writes of some cycles under some quotas.
func writesOfCycles(t *testing.T, quotas ...config.Quota) (count int) {
	s := sim.NewScene(t, pools(1, quotas...))
	before := s.Revision()
	cycle(t, s, s.Replica(), 50)
	revisions, err := s.Since(before)
	require.NoError(t, err)
	for _, revision := range revisions {
		count += len(revision.Changes)
	}
	return count
}

func TestARateAddsNoWriteToACycle(t *testing.T) {
	assert.Equal(t, writesOfCycles(t), writesOfCycles(t, rateOf(100, time.Minute)))
}

func TestAReplicaThatLoadsCountsTheWindowAndLittleMore(t *testing.T) {
	const window = 80
	s := sim.NewScene(t, pools(1, rateOf(1000, window*time.Second)))
	cycle(t, s, s.Replica(), 5*window)
	head, err := record.Decode[record.Head](s.Entry(keys.Head("a")).Value)
	require.NoError(t, err)
	assert.Less(t, len(head.Rated), 12)

	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		loaded := s.Replica()
		loaded.Pause(t.Context(), skew)
		require.NoError(t, loaded.Reload(t.Context()))
		granted := func() (units int) {
			loaded.Mirror.View(func(st *state.State) {
				for use := range st.Quotas("", "", loaded.Now()) {
					if use.Rate != nil {
						units = use.Rate.Granted
					}
				}
			})
			return units
		}
		assert.GreaterOrEqual(t, granted(), window, "with a clock that is off by %s", skew)
		assert.LessOrEqual(t, granted(), window+window/8, "with a clock that is off by %s", skew)
	}
}
