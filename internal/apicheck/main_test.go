package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

const public = `package lib
import "tiny/internal/hidden"
const Limit = 2
var Default Pool
type Pool struct { Name string ` + "`json:\"name\"`" + `; base }
type base struct { Slots int }
func (Pool) Open(wait bool) error { return nil }
func (*Pool) Close() {}
type Driver interface { Claim() }
type Sealed interface { Read(); seal() }
type Report struct { Total int; raw hidden.Report }
func Each(visit func(name string)) {}
func Max[T any](a T) {}
`

const hidden = `package hidden
type Report struct { Count int }
func Helper() {}
`

func TestOnlyIncompatibleChangesFail(t *testing.T) {
	t.Chdir(t.TempDir())
	lay := func(from, to string) {
		require.NoError(t, os.RemoveAll("lib"))
		require.NoError(t, os.RemoveAll("internal"))
		require.NoError(t, os.CopyFS(".", fstest.MapFS{
			"lib/lib.go":                {Data: []byte(strings.Replace(public, from, to, 1))},
			"internal/hidden/hidden.go": {Data: []byte(strings.Replace(hidden, from, to, 1))},
		}))
	}
	require.NoError(t, os.WriteFile("go.mod", []byte("module tiny\n\ngo 1.26\n"), 0o600))
	lay("", "")
	require.ErrorIs(t, run("api.txt", false), os.ErrNotExist)
	require.NoError(t, os.WriteFile("api.txt", nil, 0o600))
	require.ErrorContains(t, run("api.txt", false), "is empty")
	require.NoError(t, run("api.txt", true))

	for _, c := range []struct{ from, to, broken string }{
		{"wait bool", "block bool", ""},
		{"func(name string)", "func(pool string)", ""},
		{"; base", "; base; Owner string", ""},
		{"(*Pool) Close", "(Pool) Close", ""},
		{"Read();", "Read(); Write();", ""},
		{"Helper", "Aide", ""},
		{"Limit = 2", "Limit = 3", "lib.Limit const untyped int = 2"},
		{"Default Pool", "Default *Pool", "lib.Default var lib.Pool"},
		{"wait bool", "wait int", "lib.Pool.Open method func(bool) error"},
		{"(Pool) Open", "(*Pool) Open", "lib.Pool.Open method"},
		{"Close", "Stop", "lib.Pool.Close pointer method"},
		{`"name"`, `"title"`, "lib.Pool.Name json name"},
		{"Slots int", "slots int", "lib.Pool.Slots field int"},
		{"; base", "; base; tags []string", "lib.Pool is comparable"},
		{"Claim()", "Claim(); Free()", "lib.Driver needs only {Claim}"},
		{"Total int", "Total uint", "lib.Report.Total field int"},
		{"raw hidden", "Raw hidden", "cannot name: internal/hidden.Report"},
		{"const Limit", "type Option func(*base); const Limit", "cannot name: lib.base"},
		{"T any", "T comparable", "lib.Max takes [T any]"},
	} {
		require.Contains(t, public+hidden, c.from)
		lay(c.from, c.to)
		if err := run("api.txt", false); c.broken == "" {
			require.NoError(t, err, c.to)
		} else {
			require.ErrorContains(t, err, c.broken)
		}
	}
}
