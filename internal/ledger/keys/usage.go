package keys

import (
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// The keys of usage are under "metered/", because "usage/" would sort among those that replicas mirror.

// hourLayout is how a key names an hour, in UTC. It sorts as time does.
const hourLayout = "2006-01-02T15"

// UsageCursor returns the key that says how far a pool's commits have been counted into its totals.
func UsageCursor(pool lease.PoolName) Key { return Pool(pool) + "metered/cursor" }

// Totals returns the key of what a tenant used of a pool in the hour that begins at a time.
func Totals(pool lease.PoolName, hour time.Time, tenant lease.Tenant) Key {
	return allTotals(pool) + Key(hour.UTC().Format(hourLayout)) + "/" + Key(tenant)
}

// TotalsBetween returns the range of a pool's [Totals] from one hour up to, and not including, another.
func TotalsBetween(pool lease.PoolName, from, to time.Time) Range {
	return Range{Totals(pool, from, ""), Totals(pool, to, "")}
}

// ParseTotals takes apart a key that [Totals] made for a pool. It returns false for any other.
func ParseTotals(pool lease.PoolName, key Key) (hour time.Time, tenant lease.Tenant, ok bool) {
	hourName, tenantName, _ := strings.Cut(strings.TrimPrefix(string(key), string(allTotals(pool))), "/")
	hour, err := time.Parse(hourLayout, hourName)
	return hour, lease.Tenant(tenantName), err == nil && tenantName != ""
}

func allTotals(pool lease.PoolName) Key { return Pool(pool) + "metered/hours/" }

// Only returns the range that holds one key and no other.
func Only(key Key) Range { return Range{key, key + "\x00"} }
