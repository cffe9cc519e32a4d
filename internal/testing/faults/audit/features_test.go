package audit_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

func put(key, value string) audit.Change {
	return audit.Change{Key: "/leasehold/v1/" + key, Value: []byte(value)}
}

// under applies a config, and then each change as a revision of its own. Those are no whole commits, and so break rules
// other than the one that a test looks at.
func under(ledger *audit.Ledger, config string, changes ...audit.Change) error {
	broken := ledger.Apply(2, []audit.Change{put("config/parts/s/000", config), put("config/version", `{"format":2,"stage":"s","parts":1}`)})
	for i, change := range changes {
		broken = errors.Join(broken, ledger.Apply(int64(3+i), []audit.Change{change}))
	}
	return broken
}

func TestALeaseIsPlacedOnlyOnAWorkerThatHasRoom(t *testing.T) {
	place := func(id, worker string) error {
		const held = `{"state":"held","units":1,"worker":"w","claim":{}}`
		return under(audit.New(), `{"pools":[{"name":"p","placement":"workers"}]}`,
			put("pools/p/workers/"+id, worker), put("pools/p/leases/x", held), put("pools/p/leases/y", held))
	}
	assert.NotErrorIs(t, place("w", `{"capacity":2}`), audit.Placement)
	assert.ErrorIs(t, place("w", `{"capacity":1}`), audit.Placement)
	assert.ErrorIs(t, place("w", `{"capacity":2,"draining":true}`), audit.Placement)
	assert.ErrorIs(t, place("v", `{"capacity":2}`), audit.Placement)
}

func TestARateHoldsAcrossReplicasWhoseClocksAreKnown(t *testing.T) {
	grant := func(by, at string) audit.Change {
		return put("pools/p/events/1", fmt.Sprintf(`{"format":2,"by":%q,"at":"2030-01-01T%sZ","events":[{"kind":"admitted"}]}`, by, at))
	}
	secondAt := func(at string) error {
		ledger := audit.New()
		ledger.Skews = map[string]time.Duration{"true": 0, "fast": time.Hour}
		return under(ledger, `{"quotas":[{"rate":{"units":1,"per":"1m"}}]}`, grant("true", "00:00:00"), grant("fast", at))
	}
	assert.NotErrorIs(t, secondAt("01:01:00"), audit.Limits)
	assert.ErrorIs(t, secondAt("01:00:59"), audit.Limits)
}
