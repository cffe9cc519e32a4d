package parse_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/util/parse"
)

func TestATimeIsADateATimestampOrADurationAgo(t *testing.T) {
	now := time.Date(2026, 3, 17, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]string{
		"2026-03-10":                "2026-03-10T00:00:00Z",
		"2026-03-10T09:30:00Z":      "2026-03-10T09:30:00Z",
		"2026-03-10t09:30:00.25z":   "2026-03-10T09:30:00.25Z",
		"2026-03-10T09:30:00+02:00": "2026-03-10T07:30:00Z",
		"2026-03-10T09:30-02:00":    "2026-03-10T11:30:00Z",
		" 2026-03-10 09:30 ":        "2026-03-10T09:30:00Z",
		"2026-03-10 09:30:15":       "2026-03-10T09:30:15Z",
		"90m":                       "2026-03-17T09:30:00Z",
		"1d 12h ago":                "2026-03-15T23:00:00Z",
		"0s":                        "2026-03-17T11:00:00Z",
	} {
		parsed, err := parse.Time(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, want, parsed.Format(time.RFC3339Nano), text)
	}
	for _, text := range []string{"", "ago", "tuesday", "-1h", "17", "2026-02-30", "2026-03-10T25:00", "10/03/2026", "0001-01-01"} {
		_, err := parse.Time(text, now)
		assert.ErrorContains(t, err, "is not a time", text)
	}
}
