package parse_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestParsingLabels(t *testing.T) {
	t.Parallel()
	labels, err := parse.Labels("--label", []string{"model=Pixel 8", "tag=a=b"})
	require.NoError(t, err)
	assert.Equal(t, lease.Labels{"model": "Pixel 8", "tag": "a=b"}, labels)

	var many []string
	for i := range lease.MaxLabels + 1 {
		many = append(many, "k"+strconv.Itoa(i)+"=v")
	}
	_, err = parse.Labels("--label", many[1:])
	require.NoError(t, err)
	for want, entries := range map[string][]string{
		"must be KEY=VALUE":           {"model"},
		`gives "a" twice`:             {"a=1", "a=1"},
		"a key of --label is missing": {"=1"},
		"must be made of":             {"a b=1"},
		"--label.a is missing":        {"a="},
		"printable":                   {"a=\x1b"},
		"limit of 256 bytes":          {"a=" + strings.Repeat("x", 257)},
		"limit of 32 entries":         many,
	} {
		_, err := parse.Labels("--label", entries)
		assert.ErrorContains(t, err, want)
	}
}
