package state_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file is all that the scripts know of the layout of keys and values.

var kindNames = map[keys.Kind]string{
	keys.KindHead: "head", keys.KindFreeze: "freeze", keys.KindPermit: "permit", keys.KindSlot: "slot", keys.KindLease: "lease",
	keys.KindWorker: "worker", keys.KindEnded: "ended", keys.KindReplay: "replay", keys.KindRun: "run", keys.KindEvents: "events",
	keys.KindAttempt: "attempt", keys.KindCarried: "carried", keys.KindConfig: "config",
}

// describeWrites returns a line for each key that one revision changed, and for each event that it stored. The
// lines are sorted by pool and kind, so that they do not depend on the order of the writes within the Txn.
func describeWrites(changes []store.Entry) (lines []string) {
	byPoolAndKind := func(a, b store.Entry) int {
		x, y := keys.Parse(a.Key), keys.Parse(b.Key)
		return cmp.Or(cmp.Compare(x.Pool, y.Pool), cmp.Compare(x.Kind, y.Kind), cmp.Compare(shownName(x), shownName(y)))
	}
	for _, entry := range slices.SortedFunc(slices.Values(changes), byPoolAndKind) {
		key := keys.Parse(entry.Key)
		pool := string(cmp.Or(key.Pool, "all"))
		name := words(pool, kindNames[key.Kind], shownName(key))
		switch {
		case key.Kind == keys.KindOther:
			lines = append(lines, "put "+string(entry.Key))
		case key.Kind == keys.KindBudgetMark:
			lines = append(lines, describeMark(entry, key.Name))
		case key.Kind == keys.KindEvents && !entry.Exists():
			lines = append(lines, fmt.Sprintf("delete %s events %d", pool, key.Sequence()))
		case !entry.Exists():
			lines = append(lines, "delete "+name)
		case key.Kind == keys.KindEvents:
			lines = append(lines, describeEvents(pool, entry.Value)...)
		default:
			// Every commit writes its pools' heads, so a head is shown only if it says something more.
			value := describeValue(entry)
			if value != "" {
				lines = append(lines, fmt.Sprintf("put %s: %s", name, value))
			}
		}
	}
	return lines
}

// shownName leaves the job out of the name of an ended lease, which the script has already told.
func shownName(key keys.Parsed) string {
	if key.Kind == keys.KindEnded {
		return string(key.Lease())
	}
	return key.Name
}

func describeEvents(pool string, value []byte) (lines []string) {
	stored, err := record.Decode[record.Events](value)
	if err != nil {
		return []string{"put " + pool + " events: " + notParsed}
	}
	for _, e := range stored.Events {
		about := cmp.Or(string(e.Lease), string(e.Run), string(e.Worker), string(e.Resource))
		line := fmt.Sprintf("event in %s: %s", pool, words(string(e.Kind), about))
		if e.Reason != "" && e.Reason != lease.ReasonAdmitted && string(e.Reason) != string(e.Kind) {
			line += " (" + string(e.Reason) + ")"
		}
		if (e.Kind == lease.EventWorkerChanged || e.Budget != nil) && e.Tenant != "" {
			line += " for " + string(e.Tenant)
		}
		lines = append(lines, line)
	}
	return lines
}

const notParsed = "does not parse"

func describeValue(entry store.Entry) string {
	value := entry.Value
	switch keys.Parse(entry.Key).Kind {
	case keys.KindHead:
		return describeAs(value, func(h *record.Head) string {
			return join(labelled("renewed", words(h.Renewed...)), labelled("heartbeats", words(h.Heartbeats...)),
				labelled("cleaners", words(h.Cleaners...)),
				flag("drifted", len(h.Drift) > 0), flag("repaired", h.Repaired), labelled("format 1 until", h.Format1Until))
		})
	case keys.KindSlot:
		return describeAs(value, func(s *record.Slot) string {
			if s.Holder != nil {
				return join(fmt.Sprintf("claimed by %s, generation %d", s.Holder.ID, s.Generation), string(s.Holder.State), flag("cancelled", s.Holder.Cancelled))
			}
			return join(fmt.Sprintf("open, generation %d", s.Generation), flag("with a receipt", s.Receipt != ""), describeStoredResource(s.Resource))
		})
	case keys.KindLease:
		return describeAs(value, func(l *record.Lease) string {
			return join(string(l.State), flag("cancelled", l.Cancelled), flag("bound", l.Binding != nil))
		})
	case keys.KindEnded:
		return describeAs(value, func(l *record.Lease) string { return join(string(l.Reason), string(l.Outcome)) })
	case keys.KindAttempt:
		a, err := record.DecodeAttempt(entry.Key, value)
		if err == nil {
			return join(string(a.ID), string(a.Reason), string(a.Outcome))
		}
		return describeAs(value, func(r *record.Replay) string { return string(r.Lease) })
	case keys.KindCarried:
		return describeAs(value, func(e *record.Events) string { return string(e.Events[0].Kind) })
	case keys.KindReplay:
		return describeAs(value, func(r *record.Replay) string { return string(r.Lease) })
	case keys.KindRun:
		return describeAs(value, func(r *record.Run) string { return join(string(r.State), labelled("of", r.Lease)) })
	case keys.KindWorker:
		return describeAs(value, func(w *record.Worker) string {
			text := join(string(w.Health), labelled("circuit", w.Circuit), labelled("trial lease", w.Trial), labelled("failures", w.Failures), flag("silent", w.Silent), flag("draining", w.Draining))
			for _, c := range w.TenantCircuits {
				text += fmt.Sprintf("; for %s %s", c.Tenant, join(string(c.Circuit), labelled("trial lease", c.Trial), labelled("failures", c.Failures)))
			}
			return text
		})
	case keys.KindFreeze:
		return describeFreeze(value)
	default:
		return "written"
	}
}

func describeAs[T any, V interface {
	*T
	record.Value
}](value []byte, describe func(V) string) string {
	parsed, err := record.Decode[T, V](value)
	if err != nil {
		return notParsed
	}
	return describe(parsed)
}

func describeFreeze(value []byte) string {
	var status freeze.Status
	if json.Unmarshal(value, &status) != nil {
		return notParsed
	}
	if !status.Frozen {
		return "open"
	}
	var reasons []string
	for _, cause := range status.Causes {
		reasons = append(reasons, string(cause.Reason))
	}
	return "frozen for " + join(reasons...)
}

// tamper writes the key that slot=N, lease=NAME, events=N, freeze, permit or head names, or deletes it if there is no value.
func (s *script) tamper(args *arguments, value string) {
	pool, slot, name := s.pool(args), args.take("slot"), args.take("lease")
	key := map[string]keys.Key{"freeze": keys.Freeze(pool), "permit": keys.Permit(pool), "head": keys.Head(pool)}[args.subject]
	if slot != "" {
		n, err := strconv.Atoi(slot)
		require.NoError(s.t, err)
		key = keys.Slot(pool, n)
	}
	commit := args.take("events")
	if commit != "" {
		n, err := strconv.ParseInt(commit, 10, 64)
		require.NoError(s.t, err)
		key = keys.Events(pool, n)
	}
	if name != "" {
		key = keys.Lease(s.lease(name).Pool, s.lease(name).ID)
	}
	require.NotEmpty(s.t, key, "tamper names no key")
	revision := args.take("as-of")
	if revision != "" {
		n, err := strconv.ParseInt(revision, 10, 64)
		require.NoError(s.t, err)
		earlier, err := s.scene.Get(s.t.Context(), n, key)
		require.NoError(s.t, err)
		value = string(earlier.Entries[0].Value)
	}
	if value == "" {
		s.scene.Put(key, nil)
	} else {
		s.scene.Put(key, []byte(value))
	}
}
