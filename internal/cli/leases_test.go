package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestLeasesJoinsPagesThatEndEarly(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	api := apiAt(t, u.Serve())
	listed := func(flags ...string) lease.LeasePage {
		text := u.Run(append([]string{"leases", "-o", "json"}, flags...)...)
		all := printedAs[lease.LeasePage](t, text)
		var whole strings.Builder
		require.NoError(t, render.JSON(&whole, all, "  "))
		require.True(t, whole.String() == text, "it is laid out as any other JSON result: %.500s", text)
		return all
	}
	require.Empty(t, listed().Leases)

	const count = 80
	for range count {
		_, err := api.Ask(t.Context(), bulkyRequest(), lease.NewSecret(), 0)
		require.NoError(t, err)
	}
	first, err := api.Leases(t.Context(), lease.Filter{})
	require.NoError(t, err)
	require.Less(t, len(first.Leases), count-1)

	require.Equal(t, count, strings.Count(u.Run("leases"), "\ndefault-"))
	require.Equal(t, count, len(listed().Leases))
	most := listed("--limit=79")
	require.Equal(t, count-1, len(most.Leases))
	require.NotEmpty(t, most.Next)
}

func TestLeasesSaysWhereAHolderRuns(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	request := lease.Request{Pool: "default", Job: "build", Hints: lease.Values{lease.HintHeldOn: json.RawMessage(`"build-7:4711"`)}}
	_, err := apiAt(t, u.Serve()).Ask(t.Context(), request, lease.NewSecret(), 0)
	require.NoError(t, err)
	require.Contains(t, u.Run("leases"), " build-7:4711 ")
}
