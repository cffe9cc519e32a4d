package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestUsageSaysWhenItsPeriodBeginsBeforeTheTotals(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	u.Serve()
	u.Run("run", "--job=build", "--", "true")

	kept, older := u.Try("usage", "--since=399d", "--output=csv"), u.Try("usage", "--since=401d", "--output=csv")
	assert.Empty(t, kept.Stderr)
	assert.Contains(t, older.Stderr, "usage is kept for 400 days, so nothing before")
	for _, result := range []clitest.Result{kept, older} {
		assert.Zero(t, result.Code)
		assert.Regexp(t, `^tenant,pool,start,.*\nlocal,default,[^,]+,1,0,0,.*\n$`, result.Stdout)
	}
}

func TestUsageTakesTheFirstAndTheLastTimeThatCanBeWritten(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	u.Serve()
	u.Run("run", "--job=build", "--", "true")

	assert.Regexp(t, `\nlocal +default +1 `, u.Run("usage", "--since=0000-01-01", "--until=9999-12-31T23:59:59Z"))
	assert.Empty(t, printedAs[lease.Usage](t, u.Run("usage", "--since=9999-12-31T23:30:00Z", "--output=json")).Rows)
}
