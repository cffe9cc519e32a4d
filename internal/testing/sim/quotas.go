package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// No two of a schedule's quotas name the same fields, so each that matches a lease applies to it.

const cappedProvider lease.Provider = "llm"

// tenantRate is the one rate that a schedule may have. Its window is longer than shortRetention.
var tenantRate = config.Quota{Tenant: config.Any, Class: lease.ClassWorkflowPhase, Rate: config.Rate{Units: 2, Per: lease.Duration(faultPhase * 2 / 3)}}

// drawScheduling adds the settings that stay for a whole schedule, if the store can hold them.
func (s *schedule) drawScheduling(cfg *config.Config) {
	if s.ledger.format < record.Format2 {
		return
	}
	if s.oneIn(2) {
		cfg.Quotas = append(cfg.Quotas, tenantRate)
	}
	if s.oneIn(3) {
		cfg.ClassOrder = []lease.Class{lease.ClassInteractive}
	}
	if s.oneIn(2) {
		cfg.Pools[1].Provider = cappedProvider
	}
}

func (s *schedule) hasRate() bool {
	return slices.ContainsFunc(s.config.Quotas, func(q config.Quota) bool { return q.Rate == tenantRate.Rate })
}

// drawQuotas keeps the rate, if there is one, because a rate does not count what was granted without it.
func (s *schedule) drawQuotas() (quotas []config.Quota) {
	if s.oneIn(2) {
		quotas = append(quotas, config.Quota{Active: new(1 + s.IntN(3))})
	}
	if s.oneIn(3) {
		quotas = append(quotas, config.Quota{Tenant: pick(s.scheduler, tenants), Active: new(1 + s.IntN(2))})
	}
	for _, quota := range []config.Quota{
		{Pools: []lease.PoolName{proofPool, releasePool}}, {Class: lease.ClassInteractive}, {Provider: cappedProvider}, {Key: config.Any},
	} {
		if s.ledger.format >= record.Format2 && s.oneIn(4) {
			quota.Active = new(1 + s.IntN(2))
			quotas = append(quotas, quota)
		}
	}
	if s.hasRate() {
		quotas = append(quotas, tenantRate)
	}
	return s.drawBudget(s.drawGuarantees(quotas))
}

// drawSelectors fills in what the quotas select by.
func (c *client) drawSelectors(request *lease.Request) {
	request.Class = pick(c.scheduler, []lease.Class{"", "", lease.ClassInteractive})
	request.Provider = pick(c.scheduler, []lease.Provider{"", "", "", cappedProvider})
	if c.ledger.format >= record.Format2 && c.oneIn(2) {
		request.Key = "main"
	}
}

// lifeOf returns the lease that a request would become.
func lifeOf(request lease.Request) *life {
	l := &life{id: LeaseID(request.Pool, 0)}
	l.Tenant, l.Units, l.Provider, l.Key = request.Tenant, max(1, request.Units), request.Provider, request.Key
	l.Class = cmp.Or(request.Class, lease.ClassWorkflowPhase)
	return l
}

func (l *ledger) matches(quota config.Quota, subject *life) bool {
	pool, _ := l.s.config.Pool(subject.id.Pool())
	return (quota.Tenant == "" || quota.Tenant == config.Any || quota.Tenant == subject.Tenant) &&
		(quota.Pools == nil || slices.Contains(quota.Pools, subject.id.Pool())) &&
		(quota.Class == "" || quota.Class == subject.Class) &&
		(quota.Provider == "" || quota.Provider == cmp.Or(pool.Provider, subject.Provider)) &&
		(quota.Key == "" || subject.Key != "")
}

func reasonOf(quota config.Quota) lease.Reason {
	switch {
	case quota.Tenant != "":
		return lease.ReasonTenantQuota
	case quota.Provider != "":
		return lease.ReasonProviderCap
	case quota.Key != "":
		return lease.ReasonKeyQuota
	case quota.Class != "":
		return lease.ReasonClassQuota
	case quota.Pools != nil:
		return lease.ReasonPoolQuota
	}
	return lease.ReasonPlatformQuota
}

// over returns the reasons of a lease's quotas that the leases which count, and some more units, exceed.
func (l *ledger) over(subject *life, more int, counts func(*life) bool) (reasons []lease.Reason) {
	for _, quota := range l.s.config.Quotas {
		if quota.Active == nil || !l.matches(quota, subject) {
			continue
		}
		used := l.units(func(other *life) bool {
			sameKey := quota.Key == "" || other.Tenant == subject.Tenant && other.Key == subject.Key
			return counts(other) && l.matches(quota, other) && sameKey
		})
		if used+more > *quota.Active {
			reasons = append(reasons, reasonOf(quota))
		}
	}
	return reasons
}

// admission is one that counts against a tenant's rate, at the true time of its revision.
type admission struct {
	tenant lease.Tenant
	units  int
	at     time.Duration
}

// admittedSince returns the units that a tenant was admitted since a time.
func (l *ledger) admittedSince(tenant lease.Tenant, since time.Duration) (units int) {
	for _, a := range l.admissions {
		if a.tenant == tenant && a.at > since {
			units += a.units
		}
	}
	return units
}

// overRate reports whether some more units would exceed a lease's rate, given what was admitted within a window
// and the live leases that count.
func (l *ledger) overRate(subject *life, more int, window time.Duration, counts func(*life) bool) bool {
	live := l.units(func(other *life) bool {
		return counts(other) && other.Tenant == subject.Tenant && l.matches(tenantRate, other)
	})
	return l.s.hasRate() && l.matches(tenantRate, subject) && l.admittedSince(subject.Tenant, l.s.now-window)+live+more > tenantRate.Rate.Units
}

func isOffered(l *life) bool { return l.State == lease.StateOffered }

// checkRate checks each admission of a commit against the true time, which no replica's clock shows.
func (l *ledger) checkRate(c *change) {
	for _, event := range c.events {
		// The usual class and units are left out of a stored event.
		if event.Kind != lease.EventAdmitted || event.Class != "" || !l.s.hasRate() {
			continue
		}
		l.admissions = append(l.admissions, admission{event.Tenant, max(1, event.Units), l.s.now})
		if l.admittedSince(event.Tenant, l.s.now-tenantRate.Rate.Per.Std()) > tenantRate.Rate.Units {
			l.s.failf("lease %s was admitted over a rate", event.Lease)
		}
		l.s.reachIf(l.admittedSince(event.Tenant, -1) > tenantRate.Rate.Units, GrantInLaterWindow)
	}
}

// awaitRateOver waits until no admission counts any more. Before then, replicas differ in how long each has left.
func (s *schedule) awaitRateOver() {
	if !s.hasRate() {
		return
	}
	s.await("the rate's window to pass", func() bool {
		for _, head := range s.ledger.heads {
			if len(head.Rated) > 0 {
				return false
			}
		}
		return true
	})
	// A replica that saw an admission late counts it for as much longer.
	s.sleep(tenantRate.Rate.Per.Std())
	s.awaitQuiet()
}
