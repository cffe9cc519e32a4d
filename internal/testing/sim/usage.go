package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/usage"
	"github.com/leasehold-dev/leasehold/lease"
)

// The replicas' clocks lie on both sides of the epoch, which is a whole hour. So leases span hours, and some end
// before they began. No store here is full for long enough that a sweep may stop waiting for the roll-up.

// sums is a pool's usage, by hour and scope.
type sums map[sumKey]record.Amounts

type sumKey struct {
	hour      int64
	tenant    lease.Tenant
	workspace lease.Workspace
}

func (s sums) add(at time.Time, tenant lease.Tenant, workspace lease.Workspace, a record.Amounts) {
	key := sumKey{at.Truncate(time.Hour).Unix(), tenant, workspace}
	was := s[key]
	s[key] = record.Amounts{
		Leases: was.Leases + a.Leases, Failed: was.Failed + a.Failed,
		UnitMillis: was.UnitMillis + a.UnitMillis, WaitedMillis: was.WaitedMillis + a.WaitedMillis,
	}
}

// addLife adds what an ended lease used.
func (s sums) addLife(l *life) {
	eachHour := func(from, to time.Time, amounts func(millis int64) record.Amounts) {
		for ; from.Before(to); from = from.Truncate(time.Hour).Add(time.Hour) {
			length := min(to.Sub(from), time.Hour-from.Sub(from.Truncate(time.Hour)))
			s.add(from, l.Tenant, l.Workspace, amounts(length.Milliseconds()))
		}
	}
	waitedUntil := l.EndedAt
	if l.usedUp() {
		waitedUntil = cmp.Or(l.AdmittedAt, l.AskedAt)
		s.add(waitedUntil, l.Tenant, l.Workspace, record.Amounts{Leases: 1})
		eachHour(waitedUntil, l.EndedAt, func(millis int64) record.Amounts { return record.Amounts{UnitMillis: millis * int64(l.Units)} })
		unreported := l.Outcome == "" && (l.Reason == lease.ReasonExpired || l.Reason == lease.ReasonAttested)
		if l.Outcome == lease.Failure || unreported {
			s.add(l.EndedAt, l.Tenant, l.Workspace, record.Amounts{Failed: 1})
		}
	}
	eachHour(l.AskedAt, waitedUntil, func(millis int64) record.Amounts { return record.Amounts{WaitedMillis: millis} })
}

// usedUntil returns what the leases of a pool used that had ended at a revision. It leaves out those that were swept
// before the store was upgraded.
func (l *ledger) usedUntil(pool lease.PoolName, revision int64) sums {
	used := sums{}
	for _, life := range l.lives {
		if life.id.Pool() == pool && life.ended > l.sweptInFormat1[pool] && life.ended <= revision {
			used.addLife(life)
		}
	}
	return used
}

func (l *ledger) cursorOf(pool lease.PoolName) (cursor record.UsageCursor) {
	if stored := l.s.memory.Entry(keys.UsageCursor(pool)); stored.Exists() {
		l.s.must(string(stored.Key), json.Unmarshal(stored.Value, &cursor))
	}
	return cursor
}

// checkUsage checks a revision: that it sweeps only what is counted, and that the totals which it leaves hold exactly
// the leases up to their cursor.
func (l *ledger) checkUsage(revision store.Revision) {
	// A sweep that shares its commit with the upgrade is still one of format 1.
	upgrades := slices.ContainsFunc(revision.Changes, func(entry store.Entry) bool { return entry.Key == keys.ConfigVersion }) &&
		bytes.Contains(l.s.memory.at(keys.ConfigVersion, revision.Number-1).Value, []byte(`"format":1,`))
	inFormat1 := l.format == record.Format1 || upgrades
	var rolledUp []lease.PoolName
	for _, entry := range revision.Changes {
		key := keys.Parse(entry.Key)
		swept := key.Kind == keys.KindEvents && !entry.Exists() && key.Pool != keys.All
		switch {
		case key.Kind == keys.KindUsage && inFormat1:
			l.s.failf("%s was written to a store of format 1", entry.Key)
		case key.Kind == keys.KindUsage:
			rolledUp = append(rolledUp, key.Pool)
		case swept && inFormat1:
			l.sweptInFormat1[key.Pool] = l.s.memory.at(entry.Key, revision.Number-1).Revision
		case swept && key.Sequence() > l.cursorOf(key.Pool).Through:
			l.s.failf("%s was swept before it was counted", entry.Key)
		}
	}
	for _, pool := range slices.Compact(rolledUp) {
		got, want := l.totalsOf(pool), l.usedUntil(pool, l.cursorOf(pool).Revision)
		if !maps.Equal(got, want) {
			l.s.failf("the totals of pool %s are %+v, and its leases used %+v", pool, got, want)
		}
		l.s.reachIf(len(want) > 0, RolledUp)
	}
}

func (l *ledger) totalsOf(pool lease.PoolName) sums {
	totals, all := sums{}, keys.TotalsBetween(pool, epoch.Add(-24*time.Hour), epoch.Add(24*time.Hour))
	for _, entry := range l.s.memory.within(all.From, all.To, l.s.memory.Revision()) {
		var stored record.Totals
		l.s.must(string(entry.Key), json.Unmarshal(entry.Value, &stored))
		hour, tenant, _ := keys.ParseTotals(pool, entry.Key)
		for _, row := range stored.Rows {
			totals.add(hour, tenant, row.Workspace, row.Amounts)
		}
	}
	return totals
}

// checkUsageRead checks that a read finds every lease that has ever ended, however much is rolled up or swept.
func (s *schedule) checkUsageRead() {
	if s.ledger.format == record.Format1 {
		return
	}
	for _, pool := range s.config.Pools {
		got, query := sums{}, usage.Query{
			Revision: s.memory.Revision(), Pools: []lease.PoolName{pool.Name},
			Period: usage.Period{From: usage.HourOf(epoch) - 24, To: usage.HourOf(epoch) + 24},
		}
		s.must("reading usage", usage.ReadEnded(context.Background(), s.memory, query, func(_ lease.PoolName, piece usage.Piece) {
			for hour := piece.From; hour < piece.To; hour++ {
				got.add(hour.Start(), piece.Tenant, piece.Workspace, piece.Hourly)
			}
		}))
		if want := s.ledger.usedUntil(pool.Name, query.Revision); !maps.Equal(got, want) {
			s.failf("a read finds %+v in pool %s, and its leases used %+v", got, pool.Name, want)
		}
		s.reachIf(len(got) > 0 && s.ledger.sweptThrough[pool.Name] > 0, UsageReadAfterSweep)
	}
}
