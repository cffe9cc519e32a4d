package schedule

import (
	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// fields is a set of the fields that a quota can select leases by. If two entries of the config match a
// lease, the one that has an exact name in the field with the higher bit wins.
type fields uint8

const (
	poolsField fields = 1 << iota
	classField
	runtimeField
	providerField
	keyField
	workspaceField
	tenantField
)

// wildcardFields are those that can be [config.Any] in the config.
const wildcardFields = tenantField | workspaceField | keyField

func (f fields) has(some fields) bool { return f&some != 0 }

// selector says which leases of a level's pools a quota counts: those that have each of the names that is set.
type selector struct {
	tenant    lease.Tenant
	workspace lease.Workspace
	key       lease.Key
	provider  lease.Provider
	runtime   lease.Runtime
	class     lease.Class
}

func selectorOfEntry(entry *lease.Selector) selector {
	return selector{entry.Tenant, entry.Workspace, entry.Key, entry.Provider, entry.Runtime, entry.Class}
}

// names returns the selector's names, from the highest bit of [fields] down.
func (s *selector) names() [6]string {
	return [...]string{string(s.tenant), string(s.workspace), string(s.key), string(s.provider), string(s.runtime), string(s.class)}
}

// fieldsEqualTo returns the fields whose value is the given name.
func (s *selector) fieldsEqualTo(name string) (equal fields) {
	for i, own := range s.names() {
		if own == name {
			equal |= tenantField >> i
		}
	}
	return equal
}

// fields returns the fields that are set.
func (s *selector) fields() fields {
	const all = (tenantField<<1 - 1) &^ poolsField
	return all &^ s.fieldsEqualTo("")
}

// only returns a copy in which all other fields are empty.
func (s *selector) only(keep fields) selector {
	return selector{
		nameIf(keep.has(tenantField), s.tenant), nameIf(keep.has(workspaceField), s.workspace), nameIf(keep.has(keyField), s.key),
		nameIf(keep.has(providerField), s.provider), nameIf(keep.has(runtimeField), s.runtime), nameIf(keep.has(classField), s.class),
	}
}

func nameIf[T ~string](keep bool, name T) T {
	if keep {
		return name
	}
	return ""
}

// mapKeyBytes is the size of a buffer on the stack in which most map keys can be built.
const mapKeyBytes = 96

// appendMapKey appends the names in some fields, with [config.Any] in place of those in wildcards. A short string
// hashes much faster than a selector does. No name has the byte that ends each.
func (s *selector) appendMapKey(key []byte, set, wildcards fields) []byte {
	for i, name := range s.names() {
		switch field := tenantField >> i; {
		case wildcards.has(field):
			key = append(append(key, config.Any...), 0)
		case set.has(field):
			key = append(append(key, name...), 0)
		}
	}
	return key
}
