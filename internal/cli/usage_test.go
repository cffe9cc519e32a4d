package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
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
