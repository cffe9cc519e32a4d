package config

import (
	"cmp"
	"maps"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// Default is the config of an installation that has no file: the release pool "default", with two slots.
func Default() Config {
	return Config{Pools: []Pool{{Name: "default", Slots: 2, Reopen: lease.ReopenRelease}}}.WithDefaults()
}

// WithDefaults returns a copy that shares no memory with c, and has every default filled in.
// The exception is a provisioner's Dir, whose default depends on the machine that runs it.
func (c Config) WithDefaults() Config {
	// Stored digests cover what is filled in here. A field added later gets its default where it is used.
	c.Mode = cmp.Or(c.Mode, Local)
	c.Platform = cmp.Or(c.Platform, lease.LocalPlatform)
	fill(&c.Retention, 168*time.Hour)
	fill(&c.HoldAfter, 15*time.Second)
	c.ClassOrder = clone(c.ClassOrder)
	c.Pools = each(c.Pools, Pool.withDefaults)
	c.Quotas = each(c.Quotas, Quota.withDefaults)
	c.Identities = each(c.Identities, Identity.withDefaults)
	c.Runners = each(c.Runners, RunnerSet.withDefaults)
	if c.Pools == nil {
		c.Pools = []Pool{}
	}
	return c
}

func (p Pool) withDefaults() Pool {
	p.Reopen = cmp.Or(p.Reopen, lease.ReopenProof)
	fill(&p.TTL, min(30*time.Second, p.LongestTTL().Std()))
	p.WhenFull = cmp.Or(p.WhenFull, Queue)
	p.omitFreezingDefaults()
	p.Preemption = p.Preemption.withDefaults()
	p.Placement = cmp.Or(p.Placement, PlaceNone)
	p.ReceiptKeys, p.WitnessKeys, p.ApproverKeys = clone(p.ReceiptKeys), clone(p.WitnessKeys), clone(p.ApproverKeys)
	fill(&p.Workers.HeartbeatTimeout, 30*time.Second)
	p.Workers.CircuitFailures = cmp.Or(p.Workers.CircuitFailures, 3)
	fill(&p.Workers.CircuitCooldown, 30*time.Second)
	if p.usesEC2() {
		fill(&p.Launch.Poll, 10*time.Second)
	}
	p.Launch = p.Launch.withDefaults()
	p.Resources, p.Clean = each(p.Resources, lease.Resource.Clone), p.Clean.withDefaults()
	p.SecretsCommand = clone(p.SecretsCommand)
	p.Provisioners = each(p.Provisioners, Provisioner.withDefaults)
	return p
}

func (l Launch) withDefaults() Launch {
	l.Tries = cmp.Or(l.Tries, 3)
	fill(&l.Backoff, 5*time.Second)
	fill(&l.MaxBackoff, 5*time.Minute)
	fill(&l.CapacityRetry, 15*time.Second)
	fill(&l.StartTimeout, 10*time.Minute)
	fill(&l.RefusalMemory, 10*time.Minute)
	fill(&l.CallTimeout, 30*time.Second)
	fill(&l.SettleTimeout, 5*time.Minute)
	fill(&l.RetireTimeout, 15*time.Minute)
	fill(&l.Poll, time.Second)
	fill(&l.OrphanScan, time.Minute)
	return l
}

func (p Provisioner) withDefaults() Provisioner {
	p.Name = cmp.Or(p.Name, ProvisionerName(p.Type))
	p.Command, p.Env = clone(p.Command), maps.Clone(p.Env)
	if len(p.Env) == 0 {
		p.Env = nil
	}
	return p
}

func (q Quota) withDefaults() Quota {
	q.WhenFull = cmp.Or(q.WhenFull, Queue)
	if q.ofTenant() {
		q.Weight = cmp.Or(q.Weight, 1)
	}
	if q.Active != nil {
		q.Active = new(*q.Active)
	}
	if q.Queued != nil {
		q.Queued = new(*q.Queued)
	}
	q.Residency = clone(q.Residency)
	// An empty list stays as it is, to be refused: it must not come to mean all pools.
	if len(q.Pools) > 0 {
		q.Pools = q.Selector().Pools
	}
	return q
}

func (i Identity) withDefaults() Identity {
	i.Grants, i.Pools, i.Workers = clone(i.Grants), clone(i.Pools), clone(i.Workers)
	i.OIDC.Claims = i.OIDC.Claims.clone()
	i.Limits.Rate = cmp.Or(i.Limits.Rate, 2000)
	i.Limits.Waits = cmp.Or(i.Limits.Waits, 10_000)
	i.Limits.Streams = cmp.Or(i.Limits.Streams, 32)
	return i
}

func fill(field *lease.Duration, fallback time.Duration) {
	*field = cmp.Or(*field, lease.Duration(fallback))
}

// clone copies a list. An empty one becomes nil, as it does in a trip through JSON.
func clone[T any](list []T) []T { return append([]T(nil), list...) }

func each[T any](list []T, change func(T) T) []T {
	list = clone(list)
	for i := range list {
		list[i] = change(list[i])
	}
	return list
}
