package lease_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestAPeriodTurnsAtMidnightUTC(t *testing.T) {
	for _, c := range []struct {
		per                lease.BudgetPeriod
		at, since, turnsAt string
	}{
		{lease.PerDay, "2028-02-28T23:30:00-05:00", "2028-02-29", "2028-03-01"},
		{lease.PerWeek, "2030-01-06T23:59:59Z", "2029-12-31", "2030-01-07"},
		{lease.PerWeek, "2030-01-07T00:00:00Z", "2030-01-07", "2030-01-14"},
		{lease.PerMonth, "2030-01-31T12:00:00Z", "2030-01-01", "2030-02-01"},
		{lease.PerMonth, "2030-01-01T00:30:00+01:00", "2029-12-01", "2030-01-01"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		since, turnsAt := c.per.Around(at)
		assert.Equal(t, c.since+"T00:00:00Z", since.Format(time.RFC3339), c.at)
		assert.Equal(t, c.turnsAt+"T00:00:00Z", turnsAt.Format(time.RFC3339), c.at)
	}
}
