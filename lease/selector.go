package lease

import (
	"fmt"
	"strings"
)

// Key names what a lease is for, such as a branch or an environment, so that a quota can limit each. It is text, as
// a job's name is. Two tenants' keys have nothing to do with each other.
type Key string

// Selector says which leases an entry of the config's quotas counts: those that match every field that is set. With
// none set it is the platform's. A tenant, a workspace or a key may be "*".
type Selector struct {
	// Tenant is the one whose leases are counted. "*" gives each tenant a count of its own.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace is the one whose leases are counted, or "*" for each.
	Workspace Workspace `json:"workspace,omitempty"`
	// Pools are those whose leases are counted together.
	Pools []PoolName `json:"pools,omitempty"`
	// Class is the one whose leases are counted.
	Class Class `json:"class,omitempty"`
	// Provider is the one whose leases are counted.
	Provider Provider `json:"provider,omitempty"`
	// Runtime is the one whose leases are counted.
	Runtime Runtime `json:"runtime,omitempty"`
	// Key is the one whose leases are counted, or "*" for each.
	Key Key `json:"key,omitempty"`
}

// String returns such as "tenant *, pools [agents, llm]", or "the platform". No two valid selectors have the same.
func (s Selector) String() string {
	var parts []string
	add := func(field, name string) {
		if name != "" {
			parts = append(parts, field+" "+name)
		}
	}
	add("tenant", string(s.Tenant))
	add("workspace", string(s.Workspace))
	if len(s.Pools) > 0 {
		add("pools", strings.ReplaceAll(fmt.Sprint(s.Pools), " ", ", "))
	}
	add("class", string(s.Class))
	add("provider", string(s.Provider))
	add("runtime", string(s.Runtime))
	add("key", string(s.Key))
	if parts == nil {
		return "the platform"
	}
	return strings.Join(parts, ", ")
}
