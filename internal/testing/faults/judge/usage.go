package judge

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// UsageRow is what a replica reported for one hour, once every lease had ended.
type UsageRow struct {
	Pool, Tenant, Workspace    string
	Start                      time.Time
	Leases, Failed             int64
	UnitSeconds, WaitedSeconds float64
}

// billLine names one row of a bill.
type billLine struct {
	pool, tenant, workspace string
	hour                    int64
}

type billFigures struct {
	leases, failed int64
	held, waited   time.Duration
}

type bill map[billLine]*billFigures

func (b bill) at(pool, tenant, workspace string, at time.Time) *billFigures {
	line := billLine{pool, tenant, workspace, at.Truncate(time.Hour).Unix()}
	b[line] = cmp.Or(b[line], &billFigures{})
	return b[line]
}

// billedLease is a lease as the revisions tell of it. Its times are those of its events' commits, and not the ones in
// its own value, which the product goes by.
type billedLease struct {
	pool, tenant, workspace string
	asked, admitted, ended  time.Time
	units                   int
	failed                  bool
	// lastEvents is the key with its ending. If a store of format 1 swept that, the lease is forgotten.
	lastEvents string
}

// usageReplay follows a run's revisions, for nothing but its usage.
type usageReplay struct {
	format    int
	leases    map[string]*billedLease
	forgotten map[string]bool
}

// checkUsage compares the reported usage with a replay of every revision. A run that ends in format 1 has none.
func (t *trial) checkUsage() {
	if t.Usage == nil {
		return
	}
	replay := &usageReplay{leases: map[string]*billedLease{}, forgotten: map[string]bool{}}
	for _, revision := range t.Revisions {
		for _, change := range revision.Changes {
			err := replay.apply(change)
			t.check(err == nil, Metered, "%s does not parse: %v", change.Key, err)
		}
	}
	want, got := replay.bill(), bill{}
	for _, row := range t.Usage {
		millis := func(seconds float64) time.Duration { return time.Duration(math.Round(seconds*1000)) * time.Millisecond }
		*got.at(row.Pool, row.Tenant, row.Workspace, row.Start) = billFigures{row.Leases, row.Failed, millis(row.UnitSeconds), millis(row.WaitedSeconds)}
		want.at(row.Pool, row.Tenant, row.Workspace, row.Start)
		t.Summary.MeteredLeases += int(row.Leases)
	}
	for line, figures := range want {
		reported := cmp.Or(got[line], &billFigures{})
		t.check(*reported == *figures, Metered, "%+v is %+v, and the replay adds up to %+v", line, *reported, *figures)
	}
}

func (r *usageReplay) lease(id string) *billedLease {
	r.leases[id] = cmp.Or(r.leases[id], &billedLease{})
	return r.leases[id]
}

func (r *usageReplay) apply(change audit.Change) error {
	path := strings.TrimPrefix(change.Key, "/leasehold/v1/")
	if path == "config/version" && !change.Deleted {
		var version struct{ Format int }
		err := json.Unmarshal(change.Value, &version)
		r.format = version.Format
		return err
	}
	parts := strings.SplitN(path, "/", 4)
	if len(parts) < 4 || parts[0] != "pools" {
		return nil
	}
	pool, folder, name := parts[1], parts[2], parts[3]
	switch {
	case change.Deleted:
		r.forgotten[change.Key] = folder == "events" && r.format == 1
	case folder == "events":
		return r.applyEvents(pool, change)
	case folder == "ended", folder == "attempts":
		var value struct {
			Lease, Reason, Outcome string
			Units                  int
		}
		err := json.Unmarshal(change.Value, &value)
		// The record of a plan has only the id.
		if value.Reason != "" {
			l := r.lease(cmp.Or(value.Lease, name[strings.LastIndex(name, "/")+1:]))
			unreported := value.Outcome == "" && (value.Reason == "expired" || value.Reason == "attested")
			l.units, l.failed = cmp.Or(value.Units, 1), value.Outcome == "failure" || unreported
		}
		return err
	}
	return nil
}

func (r *usageReplay) applyEvents(pool string, change audit.Change) error {
	var commit struct {
		At     time.Time
		Events []struct{ Kind, Lease, Tenant, Workspace string }
	}
	err := json.Unmarshal(change.Value, &commit)
	for _, event := range commit.Events {
		if event.Lease == "" {
			continue
		}
		l := r.lease(event.Lease)
		if l.asked.IsZero() {
			l.pool, l.tenant, l.workspace, l.asked = pool, event.Tenant, cmp.Or(event.Workspace, "local-workspace"), commit.At
		}
		switch event.Kind {
		case "admitted":
			l.admitted = commit.At
		case "withdrawn", "released", "retired", "expired", "attested":
			l.ended, l.lastEvents = commit.At, change.Key
		}
	}
	return err
}

func (r *usageReplay) bill() bill {
	b := bill{}
	for _, l := range r.leases {
		if r.forgotten[l.lastEvents] {
			continue
		}
		at := func(t time.Time) *billFigures { return b.at(l.pool, l.tenant, l.workspace, t) }
		eachHour(l.asked, cmp.Or(l.admitted, l.ended), func(from time.Time, d time.Duration) { at(from).waited += d })
		if l.admitted.IsZero() {
			continue
		}
		at(l.admitted).leases++
		eachHour(l.admitted, l.ended, func(from time.Time, d time.Duration) { at(from).held += d * time.Duration(l.units) })
		if l.failed {
			at(l.ended).failed++
		}
	}
	return b
}

// eachHour cuts a span where each hour ends.
func eachHour(from, to time.Time, take func(from time.Time, length time.Duration)) {
	for from.Before(to) {
		length := min(to.Sub(from), from.Truncate(time.Hour).Add(time.Hour).Sub(from))
		take(from, length)
		from = from.Add(length)
	}
}
