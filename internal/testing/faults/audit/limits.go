package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

type settings struct {
	Pools  []poolSettings `json:"pools"`
	Quotas []quota        `json:"quotas"`
}

type poolSettings struct {
	Name        string     `json:"name"`
	Slots       int        `json:"slots"`
	Resources   []struct{} `json:"resources"`
	Placement   string     `json:"placement"`
	Provider    string     `json:"provider"`
	Runtime     string     `json:"runtime"`
	ReceiptKeys [][]byte   `json:"receipt_keys"`
	WitnessKeys [][]byte   `json:"witness_keys"`
}

type quota struct {
	selector
	Active *int `json:"active"`
	Queued *int `json:"queued"`
	Rate   struct {
		Units int    `json:"units"`
		Per   string `json:"per"`
	} `json:"rate"`
}

// selector says which leases a quota counts. The platform's names nothing.
type selector struct {
	names
	Pools []string `json:"pools"`
}

// names are what a quota can select a lease by, apart from its pool.
type names struct {
	Tenant    string `json:"tenant"`
	Workspace string `json:"workspace"`
	Key       string `json:"key"`
	Class     string `json:"class"`
	Provider  string `json:"provider"`
	Runtime   string `json:"runtime"`
}

// list has the names in their order of precedence.
func (n names) list() []string {
	return []string{n.Tenant, n.Workspace, n.Key, n.Class, n.Provider, n.Runtime}
}

// admission is a lease that became held under a rate, with the replica that decided so and the time on its clock.
type admission struct {
	pool, by string
	names
	units int
	at    time.Time
}

func (l *Ledger) configure(change Change) {
	version := decode[struct {
		Stage         string
		Format, Parts int
	}](l, change)
	l.check(version.Format >= l.format || len(l.facts) == 0, Format, "the store went from format %d back to %d", l.format, version.Format)
	if l.format != 0 && version.Format > l.format {
		l.upgradedAt = l.revision
	}
	l.nextFormat = version.Format
	var text []byte
	for n := range version.Parts {
		text = append(text, l.parts[fmt.Sprintf("parts/%s/%03d", version.Stage, n)]...)
	}
	l.config = decode[settings](l, Change{Key: "the config", Value: text})
}

func (s settings) pool(name string) poolSettings {
	i := slices.IndexFunc(s.Pools, func(p poolSettings) bool { return p.Name == name })
	if i >= 0 {
		return s.Pools[i]
	}
	return poolSettings{}
}

// countsAs returns the names that a lease in a pool counts as.
func (s settings) countsAs(pool string, n names) names {
	p := s.pool(pool)
	n.Provider, n.Runtime = cmp.Or(p.Provider, n.Provider), cmp.Or(p.Runtime, n.Runtime)
	return n
}

// matches reports whether a selector covers a lease. A star stands for any name, and not for none.
func (s selector) matches(pool string, lease names) bool {
	inPools := len(s.Pools) == 0 || slices.Contains(s.Pools, pool)
	return inPools && slices.EqualFunc(s.list(), lease.list(), func(want, name string) bool { return want == "" || want == name || want == "*" && name != "" })
}

// replaces reports whether a selector names the same fields and pools as another, and is closer.
func (s selector) replaces(other selector) bool {
	sameFields := slices.EqualFunc(s.list(), other.list(), func(a, b string) bool { return (a == "") == (b == "") })
	for i, name := range s.list() {
		if name != other.list()[i] {
			return sameFields && slices.Equal(s.Pools, other.Pools) && name != "*"
		}
	}
	return false
}

// quotasOf returns the quotas that apply to a lease, each with the lease's names in place of its stars. A workspace
// and a key count within their tenant.
func (s settings) quotasOf(pool string, lease names) (applying []quota) {
	lease = s.countsAs(pool, lease)
	matching := slices.DeleteFunc(slices.Clone(s.Quotas), func(q quota) bool { return !q.matches(pool, lease) })
	for _, q := range matching {
		if slices.ContainsFunc(matching, func(other quota) bool { return other.replaces(q.selector) }) {
			continue
		}
		if q.Tenant != "" || q.Workspace != "" || q.Key != "" {
			q.Tenant = lease.Tenant
		}
		if q.Workspace != "" {
			q.Workspace = lease.Workspace
		}
		if q.Key != "" {
			q.Key = lease.Key
		}
		applying = append(applying, q)
	}
	return applying
}

// checkLimits judges only what a revision added, because a limit may be lowered below what is in use.
func (l *Ledger) checkLimits(c *commit) {
	if len(c.claims) > 0 {
		closed, size := 0, l.config.pool(c.name).Slots+len(l.config.pool(c.name).Resources)
		for _, s := range c.slots {
			if s.State != "open" {
				closed++
			}
		}
		l.check(closed <= size, Limits, "pool %s has %d slots closed, and a size of %d", c.name, closed, size)
	}
	for _, v := range c.claims {
		l.checkPlacement(c, v)
		for _, q := range l.config.quotasOf(c.name, v.names) {
			if q.Active != nil {
				units, _ := l.usage(q.selector)
				l.check(units <= *q.Active, Limits, "%+v has %d units active, and a quota of %d", q.selector, units, *q.Active)
			}
		}
	}
	for _, v := range c.waiters {
		for _, q := range l.config.quotasOf(c.name, v.names) {
			if q.Queued != nil {
				_, waiting := l.usage(q.selector)
				l.check(waiting <= *q.Queued, Limits, "%+v has %d leases queued, and a quota of %d", q.selector, waiting, *q.Queued)
			}
		}
	}
	for _, a := range c.admitted {
		l.checkRates(a)
	}
}

func (l *Ledger) usage(of selector) (units, waiting int) {
	for _, p := range l.pools {
		for _, v := range p.leases {
			switch {
			case !of.matches(p.name, l.config.countsAs(p.name, v.names)):
			case v.State == queued:
				waiting++
			default:
				units += v.Units
			}
		}
	}
	return units, waiting
}

// checkRates checks an admission against the earlier ones that are on the same clock: those of its own replica, and
// if it is known how far that clock is off, those of every such replica.
func (l *Ledger) checkRates(a admission) {
	rates := slices.DeleteFunc(l.config.quotasOf(a.pool, a.names), func(q quota) bool { return q.Rate.Units == 0 })
	if len(rates) == 0 {
		return
	}
	clock := "the clock of " + a.by
	skew, known := l.Skews[a.by]
	if known {
		clock, a.at = "the true time", a.at.Add(-skew)
	}
	l.admissions[clock] = append(l.admissions[clock], a)
	for _, q := range rates {
		window, err := time.ParseDuration(q.Rate.Per)
		l.check(err == nil, Format, "a rate has the window %q", q.Rate.Per)
		units := 0
		for _, earlier := range slices.Backward(l.admissions[clock]) {
			if a.at.Sub(earlier.at) >= window {
				break
			}
			if q.matches(earlier.pool, l.config.countsAs(earlier.pool, earlier.names)) {
				units += earlier.units
			}
		}
		l.check(units <= q.Rate.Units, Limits, "%+v was granted %d units in %s by %s, at a rate of %d", q.selector, units, window, clock, q.Rate.Units)
		l.useIf(units == q.Rate.Units, RateUsedUp)
	}
}
