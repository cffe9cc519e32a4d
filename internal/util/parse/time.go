package parse

import (
	"fmt"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// timeLayouts are the forms of a date or a timestamp. Any that has seconds may have a fraction of one too.
var timeLayouts = []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"}

// Time reads a time as the API and the command line take it: a date, which stands for its start, a timestamp,
// or a [lease.Duration] before now. A date or a timestamp without a zone is in UTC.
func Time(text string, now time.Time) (time.Time, error) {
	trimmed := strings.ToUpper(strings.TrimSpace(text))
	for _, layout := range timeLayouts {
		parsed, err := time.Parse(layout, strings.Replace(trimmed, " ", "T", 1))
		// In a filter, the zero time would mean no time at all.
		if err == nil && !parsed.IsZero() {
			return parsed.UTC(), nil
		}
	}
	var ago lease.Duration
	if err := ago.UnmarshalText([]byte(strings.TrimSuffix(trimmed, "AGO"))); err != nil || ago < 0 {
		return time.Time{}, fmt.Errorf("%.64q is not a time: write a date, a timestamp or a duration ago, such as 2026-03-17, 2026-03-17T09:30:00Z or 36h", text)
	}
	return now.Add(-ago.Std()).UTC(), nil
}
