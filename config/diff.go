package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// ChangeKind says what became of a part of the config. Its value starts the change's line.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "+"
	Removed ChangeKind = "-"
	Changed ChangeKind = "~"
)

// Change is one difference between two configs. It never holds a token's hash or the value of an
// environment variable, and shows a key as its fingerprint.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Subject is what changed, such as "pool ci", "quota for tenant acme", "identity ops" or "config".
	Subject string `json:"subject"`
	// Detail is such as "slots 2 -> 4". For an addition it lists what is not a default.
	Detail string `json:"detail,omitempty"`
}

// String returns the change as one line, such as "~ pool ci: slots 2 -> 4".
func (c Change) String() string {
	if c.Detail == "" {
		return fmt.Sprintf("%s %s", c.Kind, c.Subject)
	}
	return fmt.Sprintf("%s %s: %s", c.Kind, c.Subject, c.Detail)
}

// Diff lists what changes when after replaces before. For valid configs it is empty exactly when
// their digests are equal, so writing a default out is no change, and a new order is one.
func Diff(before, after Config) []Change {
	before, after = before.WithDefaults(), after.WithDefaults()
	lists := slices.Concat(
		diffList("pools", before.Pools, after.Pools, func(p Pool) (string, Pool) {
			bare := Pool{Name: p.Name}
			if len(p.Resources) == 0 {
				bare.Slots = -1
			}
			return "pool " + string(p.Name), bare.withDefaults()
		}),
		diffList("quotas", before.Quotas, after.Quotas, func(q Quota) (string, Quota) {
			return "quota for " + q.subject(), q.withoutLimits().withDefaults()
		}),
		diffList("identities", before.Identities, after.Identities, func(i Identity) (string, Identity) {
			return "identity " + string(i.Name), Identity{Name: i.Name}.withDefaults()
		}),
		diffList("runners", before.Runners, after.Runners, func(s RunnerSet) (string, RunnerSet) {
			return "runner set " + string(s.Name), RunnerSet{Name: s.Name}.withDefaults()
		}),
	)
	before.Pools, before.Quotas, before.Identities, before.Runners = nil, nil, nil, nil
	after.Pools, after.Quotas, after.Identities, after.Runners = nil, nil, nil, nil
	return append(diffFields("config", before, after), lists...)
}

// diffList matches entries by subject. identify also returns the entry as it would be with only defaults.
func diffList[T any](name string, before, after []T, identify func(T) (subject string, bare T)) []Change {
	var changes []Change
	places := map[string]int{}
	for i, entry := range before {
		subject, _ := identify(entry)
		places[subject] = i
	}
	var order []int
	for _, entry := range after {
		subject, bare := identify(entry)
		place, existed := places[subject]
		if !existed {
			changes = append(changes, addition(subject, bare, entry))
			continue
		}
		changes = append(changes, diffFields(subject, before[place], entry)...)
		order = append(order, place)
		delete(places, subject)
	}
	for _, place := range slices.Sorted(maps.Values(places)) {
		subject, _ := identify(before[place])
		changes = append(changes, Change{Kind: Removed, Subject: subject})
	}
	if !slices.IsSorted(order) {
		changes = append(changes, Change{Changed, "config", "the order of " + name})
	}
	return changes
}

func addition[T any](subject string, bare, entry T) Change {
	var details []string
	for _, d := range differences("", reflect.ValueOf(bare), reflect.ValueOf(entry)) {
		details = append(details, fmt.Sprintf("%s %s", d.at, d.after))
	}
	return Change{Added, subject, strings.Join(details, ", ")}
}

func diffFields[T any](subject string, before, after T) []Change {
	var changes []Change
	for _, d := range differences("", reflect.ValueOf(before), reflect.ValueOf(after)) {
		changes = append(changes, Change{Changed, subject, fmt.Sprintf("%s %s -> %s", d.at, d.before, d.after)})
	}
	return changes
}

type difference struct {
	at            path
	before, after string
}

const (
	unset  = "(unset)"
	hidden = "(hidden)"
)

func differences(at path, before, after reflect.Value) []difference {
	var found []difference
	switch t := before.Type(); {
	case reflect.DeepEqual(before.Interface(), after.Interface()):
	case isRecord(t):
		for _, f := range fieldsOf(t) {
			found = append(found, differences(at.key(f.name), before.Field(f.index), after.Field(f.index))...)
		}
	case t == reflect.TypeFor[[]lease.Resource]():
		old, _ := reflect.TypeAssert[[]lease.Resource](before)
		now, _ := reflect.TypeAssert[[]lease.Resource](after)
		return resourceDifferences(at, old, now)
	case t.Kind() == reflect.Slice && isRecord(t.Elem()):
		for i := range max(before.Len(), after.Len()) {
			found = append(found, differences(at.index(i), entryOrZero(before, i), entryOrZero(after, i))...)
		}
	case t == reflect.TypeFor[Claims]():
		old, _ := reflect.TypeAssert[Claims](before)
		now, _ := reflect.TypeAssert[Claims](after)
		return claimDifferences(at, old, now)
	case t.Kind() == reflect.Map:
		old, _ := reflect.TypeAssert[map[string]string](before)
		now, _ := reflect.TypeAssert[map[string]string](after)
		return variableDifferences(at, old, now)
	default:
		return []difference{{at, show(at, before), show(at, after)}}
	}
	return found
}

func entryOrZero(list reflect.Value, i int) reflect.Value {
	if i < list.Len() {
		return list.Index(i)
	}
	return reflect.Zero(list.Type().Elem())
}

// keysOfBoth returns each key that either map has, once and in order.
func keysOfBoth[K cmp.Ordered, V any](a, b map[K]V) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// variableDifferences names the entries that differ, and hides their values, which may be secrets.
func variableDifferences(at path, before, after map[string]string) []difference {
	var found []difference
	shown := map[bool]string{true: hidden, false: unset}
	for _, name := range keysOfBoth(before, after) {
		old, had := before[name]
		now, has := after[name]
		if had != has || old != now {
			found = append(found, difference{at.key(printable(name)), shown[had], shown[has]})
		}
	}
	return found
}

func claimDifferences(at path, before, after Claims) []difference {
	var found []difference
	shown := func(values []ClaimValue) string {
		if len(values) == 0 {
			return unset
		}
		return oneLine(fmt.Sprint(values))
	}
	for _, name := range keysOfBoth(before, after) {
		if !slices.Equal(before[name], after[name]) {
			found = append(found, difference{at.key(printable(string(name))), shown(before[name]), shown(after[name])})
		}
	}
	return found
}

func show(at path, v reflect.Value) string {
	switch value := v.Interface().(type) {
	case lease.Duration, int:
		// Only for a pool's slots does 0 differ from leaving the key out.
		if v.IsZero() && at != "slots" {
			return unset
		}
	case float64:
		if value == 0 {
			return unset
		}
		return decimal(value)
	case lease.Digest:
		if value != "" {
			return hidden
		}
	case *int:
		if value == nil {
			return "unlimited"
		}
		return fmt.Sprint(*value)
	case *lease.Duration:
		if value == nil {
			return unset
		}
	case []string:
		return fmt.Sprintf("%q", value)
	}
	return cmp.Or(oneLine(fmt.Sprint(v.Interface())), unset)
}
