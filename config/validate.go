package config

import (
	"slices"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	maxWeight    = 1_000_000
	digestLength = 64
)

// Validate returns an [*Error] that lists what is wrong with the config, or nil. Zero fields count
// as their defaults. It reads no file, so every machine gives the same answer.
func (c Config) Validate() error { return c.problems().err("") }

func (c Config) problems() problems {
	c = c.WithDefaults()
	p := new(problems)
	checkChoice(p, "mode", c.Mode, c.Mode.choices())
	checkName(p, "platform", c.Platform)
	p.duration("retention", c.Retention, time.Second, maxDuration)
	p.interval("hold_after", c.HoldAfter)
	pools := p.pools("pools", c.Pools)
	p.classOrder("class_order", c.ClassOrder)
	p.quotas("quotas", c.Quotas, pools)
	p.spellings("quotas", c)
	p.identities("identities", c.Identities, pools)
	p.runnerSets("runners", c)
	p.readiness("readiness", c.Readiness)
	return *p
}

func (p *problems) quotas(list path, quotas []Quota, pools map[lease.PoolName]path) {
	seen := map[string]path{}
	for i, q := range quotas {
		at := list.index(i)
		subject := q.subject()
		if first, ok := seen[subject]; ok {
			p.add(at, "is a second quota for %.300q, after %s", subject, first)
		}
		seen[subject] = at
		p.quotaSelector(at, q, pools)
		p.quotaLimits(at, q)
		p.guarantee(at.key("guaranteed"), q)
	}
	p.precedence(list, quotas, seen)
}

func (p *problems) quotaLimits(at path, q Quota) {
	if q.Active != nil {
		p.number(at.key("active"), *q.Active, 0, maxCount)
	}
	if q.Queued != nil {
		p.number(at.key("queued"), *q.Queued, 0, maxCount)
	}
	p.rate(at.key("rate"), q.Rate)
	p.budget(at.key("budget"), q)
	checkChoice(p, at.key("when_full"), q.WhenFull, q.WhenFull.choices())
	if q.ofTenant() {
		p.number(at.key("weight"), q.Weight, 1, maxWeight)
	} else if q.Weight != 0 {
		p.add(at.key("weight"), "can be set only for a whole tenant")
	}
	if !q.ofTenant() && len(q.Residency) > 0 {
		p.add(at.key("residency"), "can be set only for a whole tenant")
	}
	if len(q.Residency) > lease.MaxListLength {
		p.add(at.key("residency"), "has more than the limit of %d entries", lease.MaxListLength)
	}
	for i, region := range q.Residency {
		checkName(p, at.key("residency").index(i), region)
	}
}

func (p *problems) identities(list path, identities []Identity, pools map[lease.PoolName]path) {
	names, tokens, certs := map[lease.Actor]path{}, map[lease.Digest]path{}, map[string]path{}
	for i, identity := range identities {
		at := list.index(i)
		checkName(p, at.key("name"), identity.Name)
		checkUnique(p, at.key("name"), identity.Name, names)
		checkUnique(p, at.key("token_sha256"), identity.TokenSHA256, tokens)
		checkUnique(p, at.key("previous_token_sha256"), identity.PreviousTokenSHA256, tokens)
		checkUnique(p, at.key("cert_name"), identity.CertName, certs)
		p.credentials(at, identity)
		p.permissions(at, identity, pools)
		p.number(at.key("limits.rate"), identity.Limits.Rate, 1, maxCount)
		p.number(at.key("limits.waits"), identity.Limits.Waits, 1, maxCount)
		p.number(at.key("limits.streams"), identity.Limits.Streams, 1, maxCount)
	}
}

func (p *problems) credentials(at path, identity Identity) {
	p.optionalText(at.key("cert_name"), identity.CertName)
	p.tokenHash(at.key("token_sha256"), identity.TokenSHA256)
	p.tokenHash(at.key("previous_token_sha256"), identity.PreviousTokenSHA256)
	p.oidc(at, identity)
	switch {
	case identity.TokenSHA256 != "":
	case identity.PreviousTokenSHA256 != "":
		p.add(at.key("previous_token_sha256"), "needs token_sha256, the hash of the token that replaces it")
	case identity.CertName == "" && identity.OIDC.IsZero():
		p.add(at, "needs token_sha256 or cert_name, or else oidc")
	}
}

// tokenHash never quotes the hash, which may be a token that was pasted by mistake.
func (p *problems) tokenHash(at path, hash lease.Digest) {
	switch {
	case hash == "":
	case len(hash) != digestLength || strings.Trim(string(hash), "0123456789abcdef") != "":
		p.add(at, "must be the SHA-256 of the token, as %d lower-case hex digits", digestLength)
	case hash == lease.DigestOf(nil), hash == lease.DigestOf([]byte("\n")):
		p.add(at, "is the hash of an empty token")
	}
}

func (p *problems) permissions(at path, identity Identity, pools map[lease.PoolName]path) {
	if len(identity.Grants) == 0 {
		p.add(at.key("grants"), "needs at least one grant")
	}
	for i, grant := range identity.Grants {
		checkChoice(p, at.key("grants").index(i), grant, Grants())
	}
	for i, pool := range identity.Pools {
		if _, ok := pools[pool]; !ok {
			p.add(at.key("pools").index(i), "%.128q is not a pool of this config", pool)
		}
	}
	checkOptionalName(p, at.key("tenant"), identity.Tenant)
	checkOptionalName(p, at.key("workspace"), identity.Workspace)
	if identity.Workspace != "" && !identity.hasTenant() {
		p.add(at.key("workspace"), "needs a tenant")
	}
	p.ownWorkers(at, identity)
}

// ownWorkers refuses a grant with which an identity that is confined to some workers could reach the leases of others.
func (p *problems) ownWorkers(at path, identity Identity) {
	if len(identity.Workers) == 0 {
		return
	}
	for i, id := range identity.Workers {
		if id != Any {
			checkName(p, at.key("workers").index(i), lease.WorkerID(strings.TrimSuffix(string(id), Any)))
		}
	}
	if !slices.Contains(identity.Grants, GrantWorker) {
		p.add(at.key("workers"), "needs the worker grant")
	}
	if slices.Contains(identity.Workers, Any) {
		return
	}
	for i, grant := range identity.Grants {
		if grant != GrantWorker && grant != GrantAcquire && slices.Contains(Grants(), grant) {
			p.add(at.key("grants").index(i), "%s reaches beyond the identity's workers; one that is confined to some can have only worker and acquire", grant)
		}
	}
}

func (p *problems) readiness(at path, r Readiness) {
	p.optionalText(at.key("runbook"), r.Runbook)
	p.optionalText(at.key("alerts"), r.Alerts)
	p.signOff(at.key("launch_path"), r.LaunchPath)
	p.signOff(at.key("sign_offs.security"), r.SignOffs.Security)
	p.signOff(at.key("sign_offs.runtime"), r.SignOffs.Runtime)
	p.signOff(at.key("sign_offs.reliability"), r.SignOffs.Reliability)
	p.signOff(at.key("sign_offs.cost"), r.SignOffs.Cost)
}

func (p *problems) signOff(at path, s SignOff) {
	if s == (SignOff{}) {
		return
	}
	checkText(p, at.key("by"), s.By)
	if _, err := time.Parse(time.DateOnly, s.Date); err != nil {
		p.add(at.key("date"), "%.64q is not a day in the form %s", s.Date, time.DateOnly)
	}
}
