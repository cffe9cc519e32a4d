package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// pools returns where each name is declared.
func (p *problems) pools(list path, pools []Pool) map[lease.PoolName]path {
	if len(pools) > lease.MaxPools {
		p.add(list, "has %d entries, which is over the limit of %d", len(pools), lease.MaxPools)
	}
	names := map[lease.PoolName]path{}
	for i, pool := range pools {
		at := list.index(i)
		checkName(p, at.key("name"), pool.Name)
		checkUnique(p, at.key("name"), pool.Name, names)
		p.pool(at, pool)
		p.resources(at, pool)
		p.clean(at.key("clean"), pool)
		p.freezing(at, pool)
		p.preemption(at.key("preemption"), pool.Preemption)
		p.keys(at, pool)
		p.launch(at.key("launch"), pool.Launch)
		p.launchRate(at.key("launch.rate"), pool)
		p.provisioners(at, pool)
		p.signer(at.key("signer"), pool)
		p.madeSecrets(at, pool)
	}
	return names
}

func (p *problems) pool(at path, pool Pool) {
	p.number(at.key("slots"), pool.Slots, 0, lease.MaxSlots)
	checkChoice(p, at.key("reopen"), pool.Reopen, reopens())
	p.ttls(at, pool)
	if pool.Retention != 0 {
		p.duration(at.key("retention"), pool.Retention, time.Second, maxDuration)
	}
	checkChoice(p, at.key("when_full"), pool.WhenFull, pool.WhenFull.choices())
	checkChoice(p, at.key("placement"), pool.Placement, pool.Placement.choices())
	if pool.Placement == PlaceWorkers && pool.Reopen == lease.ReopenProof {
		p.add(at.key("placement"), "can be workers only in a pool with reopen: release")
	}
	checkOptionalName(p, at.key("provider"), pool.Provider)
	checkOptionalName(p, at.key("runtime"), pool.Runtime)
	p.optionalText(at.key("owner"), pool.Owner)
	p.interval(at.key("workers.heartbeat_timeout"), pool.Workers.HeartbeatTimeout)
	p.number(at.key("workers.circuit_failures"), pool.Workers.CircuitFailures, 1, maxCount)
	p.interval(at.key("workers.circuit_cooldown"), pool.Workers.CircuitCooldown)
	p.systemText(at.key("secrets_dir"), pool.SecretsDir)
}

func (p *problems) ttls(at path, pool Pool) {
	longest := pool.LongestTTL()
	p.duration(at.key("max_ttl"), longest, lease.MinTTL, lease.MaxTTL)
	switch {
	case pool.TTL == pool.MaxTTL:
		// The ttl may be a default that was taken from max_ttl, so a problem with both is reported once.
	case pool.MaxTTL != 0 && pool.TTL > longest:
		p.add(at.key("ttl"), "is %s, which is longer than max_ttl (%s)", pool.TTL, longest)
	default:
		p.duration(at.key("ttl"), pool.TTL, lease.MinTTL, lease.MaxTTL)
	}
}

func (p *problems) keys(at path, pool Pool) {
	const needed = "needs a key, because this is a proof pool; a pool that takes its holders' word has reopen: release"
	if pool.Reopen == lease.ReopenProof && len(pool.ReceiptKeys) == 0 {
		p.add(at.key("receipt_keys"), needed)
	}
	if pool.Reopen == lease.ReopenProof && len(pool.WitnessKeys) == 0 && !pool.Provisioned() {
		p.add(at.key("witness_keys"), needed)
	}
	receipts := p.keyList(at.key("receipt_keys"), pool.ReceiptKeys)
	p.keyList(at.key("witness_keys"), pool.WitnessKeys)
	for i, key := range pool.WitnessKeys {
		if receipts[key] {
			p.add(at.key("witness_keys").index(i), "is also a receipt key (%s), and reopening a slot takes two parties", key)
		}
	}
	if len(p.keyList(at.key("approver_keys"), pool.ApproverKeys)) == 1 {
		p.add(at.key("approver_keys"), "needs at least two different keys, or none, because unfreezing takes two of them")
	}
}

// keyList returns the distinct keys.
func (p *problems) keyList(list path, keys []verify.PublicKey) map[verify.PublicKey]bool {
	if len(keys) > lease.MaxListLength {
		p.add(list, "has more than the limit of %d entries", lease.MaxListLength)
	}
	distinct := map[verify.PublicKey]bool{}
	for i, key := range keys {
		if key.IsZero() {
			p.add(list.index(i), "holds no key")
			continue
		}
		distinct[key] = true
	}
	return distinct
}

func (p *problems) launch(at path, l Launch) {
	p.number(at.key("tries"), l.Tries, 1, maxCount)
	p.interval(at.key("backoff"), l.Backoff)
	p.interval(at.key("max_backoff"), l.MaxBackoff)
	if l.Backoff > l.MaxBackoff {
		p.add(at.key("backoff"), "is %s, which is longer than max_backoff (%s)", l.Backoff, l.MaxBackoff)
	}
	p.interval(at.key("capacity_retry"), l.CapacityRetry)
	p.interval(at.key("start_timeout"), l.StartTimeout)
	p.interval(at.key("refusal_memory"), l.RefusalMemory)
	p.interval(at.key("call_timeout"), l.CallTimeout)
	p.interval(at.key("settle_timeout"), l.SettleTimeout)
	p.interval(at.key("retire_timeout"), l.RetireTimeout)
	p.duration(at.key("job_timeout"), l.JobTimeout, 0, maxDuration)
	p.interval(at.key("poll"), l.Poll)
	p.interval(at.key("orphan_scan"), l.OrphanScan)
}

func (p *problems) provisioners(at path, pool Pool) {
	list := at.key("provisioners")
	if pool.Provisioned() && pool.Reopen == lease.ReopenRelease {
		p.add(list, "can be set only in a pool with reopen: proof")
	}
	names := map[ProvisionerName]path{}
	for i, v := range pool.Provisioners {
		at := list.index(i)
		checkChoice(p, at.key("type"), v.Type, v.Type.choices())
		if v.Name != ProvisionerName(v.Type) {
			checkName(p, at.key("name"), v.Name)
		}
		if first, ok := names[v.Name]; ok {
			p.add(at, "has the same name as %s: give each a name of its own", first)
		}
		names[v.Name] = at
		checkOptionalName(p, at.key("region"), v.Region)
		p.provisionerFields(at, v)
		p.provisionerValues(at, v)
	}
}

// provisionerFields refuses a field that the type would ignore. A custom type may use any.
func (p *problems) provisionerFields(at path, v Provisioner) {
	if !slices.Contains([]ProvisionerType{Process, Exec, EC2}, v.Type) {
		return
	}
	cloud := v.Type == EC2
	for _, field := range []struct {
		name                 string
		set, allowed, needed bool
	}{
		{"region", v.Region != "", true, cloud},
		{"command", len(v.Command) > 0, !cloud, !cloud},
		{"env", len(v.Env) > 0, !cloud, false},
		{"dir", v.Dir != "", v.Type == Process, false},
		{"launch_template", v.LaunchTemplate != "", cloud, cloud},
		{"launch_template_version", v.LaunchTemplateVersion != "", cloud, false},
		{"instance_type", v.InstanceType != "", cloud, false},
		{"subnet", v.Subnet != "", cloud, false},
		{"endpoint", v.Endpoint != "", cloud, false},
	} {
		switch {
		case field.set && !field.allowed:
			p.add(at.key(field.name), "does not apply to the type %s", v.Type)
		case !field.set && field.needed:
			p.add(at.key(field.name), "is missing, and the type %s needs it", v.Type)
		}
	}
}

func (p *problems) command(at path, command []string) {
	if len(command) > 0 && command[0] == "" {
		p.add(at.index(0), "is empty, and must name a program")
	}
	for i, word := range command {
		p.systemText(at.index(i), word)
	}
}

func (p *problems) provisionerValues(at path, v Provisioner) {
	p.command(at.key("command"), v.Command)
	for _, name := range slices.Sorted(maps.Keys(v.Env)) {
		if strings.Contains(name, "=") || lease.CheckText("", name) != nil {
			before, _, _ := strings.Cut(name, "=") // What follows may be a secret.
			p.add(at.key("env"), "has a name, starting %.64q, that is not that of a variable", before)
			continue
		}
		p.systemText(at.key("env").key(name), v.Env[name])
	}
	p.systemText(at.key("dir"), v.Dir)
	p.optionalText(at.key("launch_template"), v.LaunchTemplate)
	p.optionalText(at.key("launch_template_version"), v.LaunchTemplateVersion)
	p.optionalText(at.key("instance_type"), v.InstanceType)
	p.optionalText(at.key("subnet"), v.Subnet)
	p.endpoint(at.key("endpoint"), v.Endpoint)
}

func (p *problems) signer(at path, pool Pool) {
	s := pool.Signer
	switch {
	case s.KeyFile != "" && s.KMSKey != "":
		p.add(at, "must have key_file or kms_key, and not both")
	case s.KMSKey == "" && (s.Region != "" || s.Endpoint != ""):
		p.add(at, "can have a region or an endpoint only with kms_key")
	case reflect.ValueOf(s).IsZero() && pool.Provisioned():
		p.add(at, "needs key_file or kms_key, because a pool with provisioners signs its own receipts")
	}
	p.systemText(at.key("key_file"), s.KeyFile)
	p.systemText(at.key("kms_key"), s.KMSKey)
	checkOptionalName(p, at.key("region"), s.Region)
	p.endpoint(at.key("endpoint"), s.Endpoint)
}
