package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/util/environ"
	"github.com/leasehold-dev/leasehold/lease"
)

// Each holder is stored with its resource's data, so that has to be small.
const (
	maxDataEntries = 32
	maxDataBytes   = 8 << 10
)

// Clean is how a pool's resources are made fit for their next holder. With the zero value they are not cleaned.
type Clean struct {
	// Command is run by one of the pool's replicas after each lease. It has succeeded if it exits with 0.
	Command []string `json:"command"`
	// Timeout is how long one try may take. The default is 5m.
	Timeout lease.Duration `json:"timeout,omitempty"`
	// Tries is how many may fail before the resource is quarantined. The default is 3.
	Tries int `json:"tries,omitempty"`
}

// Enabled reports whether resources are cleaned.
func (c Clean) Enabled() bool { return len(c.Command) > 0 }

func (c Clean) withDefaults() Clean {
	c.Command = clone(c.Command)
	if c.Enabled() {
		fill(&c.Timeout, 5*time.Minute)
		c.Tries = cmp.Or(c.Tries, 3)
	}
	return c
}

// Size returns how many leases the pool can have at once: its slots, or its resources.
func (p *Pool) Size() int { return p.Slots + len(p.Resources) }

// MarshalJSON leaves the slots out of a pool that has resources in their place.
func (p Pool) MarshalJSON() ([]byte, error) {
	type fields Pool
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // That is for the caller's encoder to decide.
	var err error
	if len(p.Resources) == 0 {
		err = encoder.Encode(fields(p))
	} else {
		err = encoder.Encode(struct {
			fields
			Slots int `json:"slots,omitempty"`
		}{fields(p), p.Slots})
	}
	return text.Bytes(), err
}

func (p *problems) resources(at path, pool Pool) {
	list := at.key("resources")
	switch {
	case len(pool.Resources) == 0:
		return
	case len(pool.Resources) > lease.MaxResources:
		p.add(list, "has %d entries, which is over the limit of %d", len(pool.Resources), lease.MaxResources)
	case pool.Slots != 0:
		p.add(at.key("slots"), "cannot be set in a pool with resources, each of which is a slot")
	case pool.Provisioned() || pool.Placement == PlaceWorkers:
		p.add(list, "cannot be set in a pool that has provisioners or places leases on workers")
	}
	names := map[lease.ResourceName]path{}
	for i, r := range pool.Resources {
		at := list.index(i)
		checkName(p, at.key("name"), r.Name)
		checkUnique(p, at.key("name"), r.Name, names)
		p.refusal(at.key("labels"), r.Labels.Check(string(at.key("labels"))))
		p.resourceData(at.key("data"), r.Data)
	}
}

// resourceData never quotes a value, which may be a secret.
func (p *problems) resourceData(at path, data lease.ResourceData) {
	if len(data) > maxDataEntries {
		p.add(at, "has more than the limit of %d entries", maxDataEntries)
		return
	}
	variables, size := map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		size += len(key) + len(data[key])
		first, taken := variables[environ.Name(key)]
		switch {
		case lease.CheckName("", key) != nil:
			p.add(at, "has the key %s, which is not a name of up to %d of A-Za-z0-9._-", printable(key), lease.MaxNameLength)
		case taken:
			p.add(at, "has the keys %s and %s, which would both be LEASEHOLD_RESOURCE_%s", first, key, environ.Name(key))
		}
		variables[environ.Name(key)] = key
		p.systemText(at.key(printable(key)), data[key])
	}
	if size > maxDataBytes {
		p.add(at, "has %d bytes, which is over the limit of %d", size, maxDataBytes)
	}
}

func (p *problems) clean(at path, pool Pool) {
	c := pool.Clean
	switch {
	case reflect.ValueOf(c).IsZero():
		return
	case !c.Enabled():
		p.add(at.key("command"), "is missing")
		return
	case pool.Slots != 0:
		// A pool whose last resource was removed has neither, and still has to clean that one.
		p.add(at, "can be set only in a pool with resources")
	}
	p.command(at.key("command"), c.Command)
	p.interval(at.key("timeout"), c.Timeout)
	p.number(at.key("tries"), c.Tries, 1, maxCount)
}
