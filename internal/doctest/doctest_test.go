package doctest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/clitest"
)

func TestAPagePassesOnlyIfItIsTrue(t *testing.T) {
	for name, c := range map[string]struct {
		page, problem string
		headings      []string
	}{
		"variables carry over":   {page: "~sh\nx=1\n~\n  ~sh\n  test $x = 1\n  ~"},
		"a command fails":        {page: "~sh\ntrue\n~\n~sh\nfalse\ntrue\n~", problem: ":4: the block stopped with status 1"},
		"a pipe fails":           {page: "~sh\nfalse | cat\n~", problem: "status 1"},
		"the shell leaves early": {page: "~sh\nexit 0\n~", problem: "should finish"},
		"an expected failure":    {page: "<!-- doctest: exit 3 -->\n~sh\n(exit 3)\ntrue\n~"},
		"an unexpected success":  {page: "<!-- doctest: exit 3 -->\n~sh\ntrue\n~", problem: "should finish with 3"},
		"a file":                 {page: "<!-- doctest: file a/b -->\n~yaml\nit's $x\n~\n~sh\ncat a/b\n~\n<!-- doctest: output -->\n~\nit's   $…\n~"},
		"output out of order":    {page: "~sh\necho a; echo b\n~\n<!-- doctest: output -->\n~\nb\na\n~", problem: `lacks "a"`},
		"only skipped blocks":    {page: "<!-- doctest: skip -->\n~sh\nfalse\n~\n~go\nfalse\n~", problem: "nothing to run"},
		"a misspelt directive":   {page: "<!-- doctest: skp -->\n~sh\ntrue\n~", problem: "unknown directive"},
		"a serve":                {page: "~sh\necho leasehold serve\n~", problem: "default ports"},
		"one section":            {page: "# T\n## A\n### B\n~sh\n# C\ntrue\n~\n## C\n~sh\nfalse\n~", headings: []string{"A"}},
		"a missing section":      {page: "# T\n~sh\ntrue\n~", headings: []string{"A"}, problem: `under the heading "A"`},
	} {
		t.Run(name, func(t *testing.T) {
			user := clitest.NewUser(t)
			user.Write("page.md", strings.ReplaceAll(c.page, "~", "```"))
			err := run(user, t.TempDir(), user.Path("page.md"), c.headings)
			if c.problem == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.problem)
			}
		})
	}
}
