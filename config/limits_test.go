package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func laughs(format string) string {
	text := "a0: &a0 {k: ha}\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%d "+format+"\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func allocatedMiB(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestLimitsRefuseInLittleMemory(t *testing.T) {
	const pool = "- {name: p%d, slots: 1, reopen: release}\n"
	for name, c := range map[string]struct{ text, want string }{
		"size":          {strings.Repeat("#", config.MaxFileBytes+1), "limit of 4 MiB"},
		"pools":         {"pools:\n" + numbered(lease.MaxPools+1, pool), "limit of 1000"},
		"aliases":       {laughs("[%s]"), "aliases expand to more than the limit"},
		"merges":        {laughs("{<<: [%s]}"), "aliases expand to more than the limit"},
		"long alias":    {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 200) + "]", "aliases expand"},
		"open brackets": {strings.Repeat("[", 500_000), "nested deeper"},
		"brackets":      {strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested deeper"},
		"dashes":        {strings.Repeat("- ", 20_000) + "a", "nested deeper"},
		"tiny values":   {"a: [" + strings.Repeat("1,", 1_100_000) + "]", "punctuation marks"},
		"keys":          {numbered(10_000, "k%d: 1\n"), "limit of 1000 keys"},
		"long key":      {strings.Repeat("k", 50_000) + ": [" + numbered(5000, "%d,") + "]", "a key is longer"},
		"empty entries": {strings.Repeat("-\n", 20_000), "with no value"},
		"documents":     {strings.Repeat("---\na: 1\n", 10_000), "many documents"},
		"tabs":          {`a: "x` + strings.Repeat("\t", 10_000) + `x"`, "limit of 256 tabs"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			assert.Less(t, allocatedMiB(func() { _, err = parse(c.text) }), uint64(64))
			assert.ErrorContains(t, err, c.want)
		})
	}
	assert.Len(t, mustParse(t, "pools:\n"+numbered(lease.MaxPools, pool)).Pools, lease.MaxPools)
}

func TestAHugeFileIsNotReadWhole(t *testing.T) {
	file := filepath.Join(t.TempDir(), "huge.yaml")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Truncate(file, 1<<30))
	var err error
	assert.Less(t, allocatedMiB(func() { _, err = config.Read(file) }), uint64(64))
	assert.EqualError(t, err, file+": the file is larger than the limit of 4 MiB")
}

func TestOneMistakeManyTimesGivesAShortMessage(t *testing.T) {
	_, err := parse("pools:\n" + numbered(500, "- {name: p%d}\n"))
	var bad *config.Error
	require.ErrorAs(t, err, &bad)
	require.Len(t, bad.Problems, 20)
	assert.Equal(t, config.Problem{Line: 21, Field: "pools[19].slots", Message: "pools[19].slots is missing"}, bad.Problems[19])
}
