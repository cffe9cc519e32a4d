package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/leasehold-dev/leasehold/lease"
)

// MaxRows is the most holders, and the most waiters, workers or events, that a summary lists.
const MaxRows = 20

// Status adds the pools, their freezes, their first leases, the quotas, the workers and the store's format.
func Status(p *Page, s lease.Snapshot) {
	if len(s.Pools) == 0 {
		p.Linef("There are no pools. 'leasehold apply' stores a config.")
		return
	}
	var rows [][]string
	for _, pool := range s.Pools {
		rows = append(rows, []string{
			string(pool.Name), PoolCondition(pool, s.Shortage), heldText(pool), strconv.Itoa(pool.Queued), string(pool.Reopen), pool.Owner,
		})
	}
	p.Table([]string{"POOL", "STATE", "HELD", "QUEUED", "REOPEN", "OWNER"}, rows)
	if s.Shortage != nil {
		p.Gap()
		p.Linef("%s.", s.Shortage.Message)
	}
	Freezes(p, s.Pools)
	describeLapses(p, s.Pools)
	describeResources(p, s.Pools)
	shown := FirstLeases(s.Leases)
	if len(shown) > 0 {
		p.Gap()
		LeaseTable(p, shown, s.At)
	}
	if len(shown) < len(s.Leases) || s.Truncated {
		p.Linef("There may be more than fit here: 'leasehold leases' lists them all.")
	}
	QuotaTable(p, s.Quotas)
	workerTable(p, s.Workers)
	if s.Format != 0 {
		p.Gap()
		p.Linef("The store has format %d.", s.Format)
	}
}

// describeLapses suggests reconcile for each pool with lapsed leases. It skips frozen pools, for which
// [Freezes] has suggested it already.
func describeLapses(p *Page, pools []lease.PoolInfo) {
	for _, pool := range pools {
		if pool.Lapsed > 0 && pool.Freeze == nil {
			p.Gap()
			p.Linef("Pool %s keeps a slot closed for each lapsed lease. To account for their workers, as an operator:", pool.Name)
			p.Linef("    %s", CommandLine("reconcile", pool.Name))
		}
	}
}

// PoolCondition sums up a pool in a few words, such as "open, 2 lapsed". shortage may be nil.
func PoolCondition(pool lease.PoolInfo, shortage *lease.Shortage) string {
	condition := "open"
	switch {
	case pool.Frozen:
		condition = "FROZEN"
	case shortage != nil && shortage.State == lease.StoreNearlyFull:
		condition = "STORE NEARLY FULL"
	case shortage != nil:
		condition = "STORE FULL"
	case pool.Slots == 0 && pool.Held > 0:
		condition = "draining"
	case pool.Slots == 0:
		condition = "drained"
	}
	resources := cmp.Or(pool.Resources, &lease.ResourceCounts{})
	for _, count := range [][2]string{
		{unlessZero(resources.Cleaning), "cleaning"}, {unlessZero(resources.Disabled), "disabled"},
		{unlessZero(pool.Failed - pool.Quarantined), "failed"}, {unlessZero(pool.Quarantined + resources.Quarantined), "quarantined"},
		{unlessZero(pool.Lapsed), "lapsed"}, {unlessZero(pool.WaitingForCapacity), "waiting for capacity"},
	} {
		if count[0] != "" {
			condition += ", " + count[0] + " " + count[1]
		}
	}
	return condition
}

// FirstLeases returns the first holders, those in trouble before the rest, and then the first waiters.
func FirstLeases(leases []lease.Info) []lease.Info {
	var troubled, holders, waiters []lease.Info
	for _, l := range leases {
		switch l.State {
		case lease.StateFailed, lease.StateLapsed:
			troubled = append(troubled, l)
		case lease.StateQueued:
			waiters = append(waiters, l)
		default:
			holders = append(holders, l)
		}
	}
	holders = slices.Concat(troubled, holders)
	return slices.Concat(holders[:min(len(holders), MaxRows)], waiters[:min(len(waiters), MaxRows)])
}

// QuotaTable adds a row for each quota that has a limit. Of those of keys it shows only the first. It reports whether it added any.
func QuotaTable(p *Page, quotas []lease.QuotaUse) bool {
	hasBudgets := slices.ContainsFunc(quotas, func(q lease.QuotaUse) bool { return q.Budget != nil })
	hasRates := slices.ContainsFunc(quotas, func(q lease.QuotaUse) bool { return q.Rate != nil })
	var rows [][]string
	keys := 0
	for _, q := range quotas {
		if q.Key != "" {
			keys++
		}
		hasLimit := q.ActiveLimit != nil || q.QueuedLimit != nil || q.Guaranteed > 0 || q.Rate != nil || q.Budget != nil
		if !hasLimit || q.Key != "" && keys > MaxRows {
			continue
		}
		row := []string{
			quotaName(q),
			strconv.Itoa(q.Active) + Labelled(" of ", Number(q.ActiveLimit)) + Labelled(", guaranteed ", unlessZero(q.Guaranteed)),
			strconv.Itoa(q.Queued) + Labelled(" of ", Number(q.QueuedLimit)),
		}
		if hasRates {
			row = append(row, rateText(q.Rate))
		}
		if hasBudgets {
			row = append(row, budgetText(q.Budget))
		}
		rows = append(rows, row)
	}
	headers := []string{"QUOTA", "ACTIVE", "QUEUED"}
	if hasRates {
		headers = append(headers, "RATE")
	}
	if hasBudgets {
		headers = append(headers, "BUDGET")
	}
	if rows != nil {
		p.Gap()
		p.Table(headers, rows)
	}
	if keys > MaxRows {
		p.Linef("More keys are in use: -o json lists them.")
	}
	return rows != nil
}

// quotaName says whose use a row shows. A quota that counts within each tenant by itself, as that of a key does,
// is told apart from one that names the tenant.
func quotaName(q lease.QuotaUse) string {
	rest := lease.Selector{Pools: q.Pools, Class: q.Class, Provider: q.Provider, Runtime: q.Runtime, Key: q.Key}
	scope := Labelled("tenant ", scopeText(q.Tenant, q.Workspace))
	switch {
	case q.Entry == nil:
		return cmp.Or(scope+Labelled("provider ", string(q.Provider))+Labelled("runtime ", string(q.Runtime)), "platform")
	case q.Entry.Tenant == "":
		rest.Workspace = q.Workspace
		return rest.String() + Labelled(" of tenant ", string(q.Tenant))
	}
	return scope + ", " + rest.String()
}

func rateText(rate *lease.RateUse) string {
	if rate == nil {
		return ""
	}
	return fmt.Sprintf("%d of %d in %s", rate.Granted, rate.Units, rate.Per)
}
