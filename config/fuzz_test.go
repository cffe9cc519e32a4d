package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	sampleKeys = "../fixtures/keys"
	everything = "../fixtures/configs/everything.yaml"
)

// The fuzzers start from the samples, so a key that none of them has would hardly ever be tried.
func TestOneSampleHasEveryKey(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(everything)
	require.NoError(t, err)
	c, err := Read(everything)
	require.NoError(t, err)

	used := map[string]bool{}
	var walk func(at string, v reflect.Value)
	walk = func(at string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(at, v.Index(i))
			}
		case isRecord(v.Type()):
			for _, f := range fieldsOf(v.Type()) {
				// The text tells a key that was given from a default.
				given := !v.Field(f.index).IsZero() && strings.Contains(string(text), f.name+":")
				used[at+f.name] = used[at+f.name] || given
				walk(at+f.name+".", v.Field(f.index))
			}
		}
	}
	walk("", reflect.ValueOf(c))
	require.Contains(t, used, "runners.github.app.key_file")
	for key, given := range used {
		assert.True(t, given, "%s lacks %s", everything, key)
	}
}

var (
	// pathEscapes are what could lead a public key's path out of the samples' folder: dots, and escapes that make any character.
	pathEscapes = regexp.MustCompile(`\.\.|\\[xuU/]`)
	// slashes has what comes before them, which tells those of a URL or a relative path from those that begin an absolute one.
	slashes = regexp.MustCompile(`(\w:?)?/+`)
)

// confined keeps the files that a config reads among the sample keys.
func confined(text string) string {
	for before := ""; text != before; {
		before = text
		text = slashes.ReplaceAllStringFunc(pathEscapes.ReplaceAllString(text, ""), func(match string) string {
			if match[0] == '/' {
				return ""
			}
			return match
		})
	}
	return text
}

// addSamples seeds a fuzzer with the samples. Each is still valid when it has been confined, or it would reach only the errors.
func addSamples(f *testing.F) {
	files, err := filepath.Glob("../fixtures/configs/*.yaml")
	require.NoError(f, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(f, err)
		seed := confined(strings.ReplaceAll(string(text), "../keys/", ""))
		_, err = Parse([]byte(seed), file, sampleKeys)
		require.NoError(f, err)
		f.Add(seed)
	}
}

// RequireStorable takes a config through JSON, as storing it does. The external tests use it too.
func RequireStorable(t *testing.T, c Config) {
	t.Helper()
	text, err := json.Marshal(c)
	require.NoError(t, err)
	var stored Config
	require.NoError(t, json.Unmarshal(text, &stored))
	require.NoError(t, stored.Validate())
	require.Equal(t, c, stored.WithDefaults())
	require.Equal(t, lease.DigestOf(text), stored.Digest())
	require.Empty(t, Diff(c, stored))
}

func requireClearError(t *testing.T, err error) {
	t.Helper()
	var bad *Error
	require.ErrorAs(t, err, &bad)
	require.NotEmpty(t, bad.Problems)
	require.Equal(t, len(bad.Problems)-1, strings.Count(err.Error(), "\n"), "each problem is one line")
	require.NotContains(t, err.Error(), "\x1b")
}

// FuzzParse reads any text as a config. What is accepted has to survive being stored, and being printed.
func FuzzParse(f *testing.F) {
	addSamples(f)
	f.Add(`{"pools": [&a {"name": "a", "slots": 1, "reopen": "release"}, {<<: *a, name: b}]} # c`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse([]byte(confined(text)), "f.yaml", sampleKeys)
		if err != nil {
			requireClearError(t, err)
			return
		}
		RequireStorable(t, c)
		requireReadsBack(t, c)
	})
}

// FuzzPatch merges any text into a config that has every key, and removes it from that.
func FuzzPatch(f *testing.F) {
	addSamples(f)
	for _, patch := range []string{
		"quotas: [{tenant: acme, budget: {unit_hours: 2, per: day}}]", "pools: [vms]", "runners: [lab]", "identities: [{name: agents}]",
		"pools: [{name: phones, reopen: release, resources: [{name: a}]}]", "readiness: {sign_offs: {cost: null}}", "class_order: []",
	} {
		f.Add(patch)
	}
	base, err := Read(everything)
	require.NoError(f, err)
	digest := base.Digest()
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []patchParser{ParseMerge, ParseRemove} {
			patch, err := parse([]byte(confined(text)), "f.yaml", sampleKeys)
			var c Config
			if err == nil {
				c, err = patch.ApplyTo(base)
			}
			if err != nil {
				requireClearError(t, err)
			} else {
				RequireStorable(t, c.WithDefaults())
			}
			require.Equal(t, digest, base.Digest(), "the patch changed the config that it was applied to")
		}
	})
}
