package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// sweptLease is the ledger of lease x, for job x in pool "release": it is held, ends, and is swept at a time.
func sweptLease(at Instant) []Revision {
	const pool = "/leasehold/v1/pools/release/"
	const released = `{"events":[{"kind":"released","lease":"x","state":"ended"}]}`
	put := func(key, value string) audit.Change { return audit.Change{Key: pool + key, Value: []byte(value)} }
	deleted := func(key string) audit.Change { return audit.Change{Key: pool + key, Deleted: true} }
	return []Revision{
		{Number: 2, Changes: []audit.Change{put("leases/x", `{"state":"held","job":"x","claim":{}}`), put("replay///x#0", "{}")}},
		{Number: 3, Changes: []audit.Change{deleted("leases/x"), put("ended/x", `{"state":"ended","reason":"released"}`), put("events/1", released)}},
		{Number: 4, Seen: at, Changes: []audit.Change{deleted("ended/x"), deleted("events/1"), deleted("replay///x#0")}},
	}
}

func TestALeaseIsForgottenOnlyOnceItsRetentionIsOver(t *testing.T) {
	withRetention := setup
	withRetention.Retention = time.Minute
	judge := func(sweptAt, askedAt Instant, later Op) error {
		later.Call, later.Return = askedAt, askedAt+time.Second
		ops := append(script(held("release", "x", 0, 0, 2), told(End, Done, "release", "x")), later)
		_, err := Judge(History{Setup: withRetention, Ops: ops, Revisions: sweptLease(sweptAt)})
		return err
	}
	const early, late = 30 * time.Second, 2 * time.Minute
	again := with(held("release", "y", 0, 1, 7), func(op *Op) { op.Job = "x" })
	assert.NotErrorIs(t, judge(late, late, again), Linearizable)
	assert.ErrorIs(t, judge(late, early, again), Linearizable)

	unknown := told(Renew, Swept, "release", "x")
	assert.NotErrorIs(t, judge(late, late, unknown), Durable)
	assert.ErrorIs(t, judge(late, early, unknown), Durable)

	assert.NotErrorIs(t, judge(late, late, unknown), Retained)
	assert.ErrorIs(t, judge(early, late, unknown), Retained)
}

func TestOnlyAFullStoreMayBeSweptWithoutCarryingOver(t *testing.T) {
	const root = "/leasehold/v1/"
	put := func(key, value string) audit.Change { return audit.Change{Key: root + key, Value: []byte(value)} }
	judge := func(fills []Fill, sweep ...audit.Change) error {
		_, err := Judge(History{Setup: setup, Fills: fills, Revisions: []Revision{
			{Number: 2, Changes: []audit.Change{put("config/version", `{"format":2}`)}},
			{Number: 3, Changes: []audit.Change{put("pools/release/leases/x", `{"state":"queued"}`), put("pools/release/events/1", "{}")}},
			{Number: 4, Changes: append(sweep, audit.Change{Key: root + "pools/release/events/1", Deleted: true})},
		}})
		return err
	}
	assert.ErrorIs(t, judge(nil), Retained)
	assert.NotErrorIs(t, judge(nil, put("pools/release/carried/x", "{}")), Retained)
	assert.NotErrorIs(t, judge([]Fill{{From: 3, To: 4}}), Retained)
}

func TestAnAcknowledgedReportOfARunHasToBeInTheLedger(t *testing.T) {
	_, err := Judge(History{Setup: setup, Ops: script(Op{Kind: Take, Answer: Done, Pool: "release", Run: "run"})})
	assert.ErrorIs(t, err, Durable)
}
