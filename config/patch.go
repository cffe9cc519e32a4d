package config

import (
	"fmt"
	"reflect"
)

// Patch changes some entries of a config and leaves the others alone. An entry is a member of one of the
// config's lists, such as a pool. It is known by its name, and a quota by its selector. The zero Patch changes nothing.
type Patch struct {
	entries Config
	removes bool
	// file is nil for a patch that was built in Go.
	file *patchFile
}

// Merge returns a patch that adds the entries of partial. Each replaces the whole of an entry with the same name.
// The other fields of partial, such as Retention, are set unless they are zero.
func Merge(partial Config) Patch { return Patch{entries: partial} }

// Remove returns a patch that removes the entries of partial. Only their names and selectors count.
func Remove(partial Config) Patch { return Patch{entries: partial, removes: true} }

// ApplyTo returns what the patch makes of base, with its defaults filled in. It changes neither. An entry that
// is replaced keeps its place, and a new one goes last. The result is validated as a whole, and every error is an [*Error].
func (p Patch) ApplyTo(base Config) (Config, error) {
	result := base
	var mistakes problems
	origins := origins{}
	into, from := reflect.ValueOf(&result).Elem(), reflect.ValueOf(p.entries)
	for _, f := range fieldsOf(into.Type()) {
		at, target, given := path(f.name), into.Field(f.index), from.Field(f.index)
		switch {
		case isEntryList(target.Type()) && p.removes:
			origins[at] = removeEntries(target, given)
		case isEntryList(target.Type()):
			checkDistinct(&mistakes, at, given)
			origins[at] = mergeEntries(target, given)
		case !p.removes:
			p.mergeSetting(at, target, given)
		case p.states(at, given):
			mistakes.add(at, "cannot be removed, because it is a setting and not a list of entries")
		}
	}
	if len(mistakes) > 0 {
		return Config{}, p.err(mistakes)
	}
	if err := p.err(origins.rewrite(result.problems())); err != nil {
		return Config{}, err
	}
	return result.WithDefaults(), nil
}

// Missing lists the entries that the patch is to remove and that base does not have, such as `pools[ci]`.
func (p Patch) Missing(base Config) []string {
	if !p.removes {
		return nil
	}
	var missing []string
	stored, from := reflect.ValueOf(base), reflect.ValueOf(p.entries)
	for _, f := range fieldsOf(from.Type()) {
		if !isEntryList(from.Field(f.index).Type()) {
			continue
		}
		places := placesOf(stored.Field(f.index))
		for _, entry := range from.Field(f.index).Seq2() {
			_, found := places[keyOf(entry)]
			if !found {
				missing = append(missing, entryLabel(path(f.name), keyOf(entry)))
			}
		}
	}
	return missing
}

// states reports whether the patch gives a setting a value. A file can give one its zero value.
func (p Patch) states(at path, given reflect.Value) bool {
	if p.file != nil {
		return p.file.stated[at]
	}
	return !given.IsZero()
}

// mergeSetting sets what the patch states. It merges a mapping key by key, so that recording one sign-off keeps the others.
func (p Patch) mergeSetting(at path, target, given reflect.Value) {
	switch {
	case isRecord(target.Type()):
		for _, f := range fieldsOf(target.Type()) {
			p.mergeSetting(at.key(f.name), target.Field(f.index), given.Field(f.index))
		}
	case p.states(at, given):
		target.Set(given)
	}
}

// err returns the problems as an [*Error], or nil.
func (p Patch) err(found problems) error {
	if p.file == nil {
		return found.err("")
	}
	d := decoder{problems: found, lines: p.file.lines}
	return d.errWithLines(p.file.name)
}

// selected is an entry that has a selector in place of a name.
type selected interface{ subject() string }

// isEntryList reports whether a field of [Config] is a list of entries. A list that is added to Config needs
// no code here, as long as its entries have a Name or are [selected].
func isEntryList(t reflect.Type) bool { return t.Kind() == reflect.Slice && isRecord(t.Elem()) }

// keyOf returns what tells an entry from the others of its list.
func keyOf(entry reflect.Value) string {
	bySelector, ok := reflect.TypeAssert[selected](entry)
	if ok {
		return bySelector.subject()
	}
	return entry.FieldByName("Name").String()
}

func entryLabel(list path, key string) string { return fmt.Sprintf("%s[%s]", list, oneLine(key)) }

// placesOf returns the index of each key in a list.
func placesOf(list reflect.Value) map[string]int {
	places := make(map[string]int, list.Len())
	for i := range list.Len() {
		places[keyOf(list.Index(i))] = i
	}
	return places
}

// checkDistinct refuses a list that has an entry twice, since the second would silently replace the first.
func checkDistinct(p *problems, at path, list reflect.Value) {
	seen := map[string]path{}
	for i := range list.Len() {
		key := keyOf(list.Index(i))
		first, repeated := seen[key]
		if repeated {
			p.add(at.index(i), "is a second entry for %.300q, after %s", key, first)
		}
		seen[key] = at.index(i)
	}
}

// mergeEntries sets target to a new list with the given entries in it, and returns where each entry of that came from.
func mergeEntries(target, given reflect.Value) []origin {
	merged, from := reflect.MakeSlice(target.Type(), 0, target.Len()+given.Len()), []origin(nil)
	unused := placesOf(given)
	for _, entry := range target.Seq2() {
		source := origin{stored: true, key: keyOf(entry)}
		index, replaced := unused[source.key]
		if replaced {
			delete(unused, source.key)
			entry, source = given.Index(index), origin{index: index}
		}
		merged, from = reflect.Append(merged, entry), append(from, source)
	}
	for index := range given.Len() {
		_, isNew := unused[keyOf(given.Index(index))]
		if isNew {
			merged, from = reflect.Append(merged, given.Index(index)), append(from, origin{index: index})
		}
	}
	target.Set(merged)
	return from
}

// removeEntries sets target to a new list without the given entries, and returns where each entry of that came from.
func removeEntries(target, given reflect.Value) []origin {
	kept, from := reflect.MakeSlice(target.Type(), 0, target.Len()), []origin(nil)
	unwanted := placesOf(given)
	for _, entry := range target.Seq2() {
		key := keyOf(entry)
		_, removed := unwanted[key]
		if !removed {
			kept, from = reflect.Append(kept, entry), append(from, origin{stored: true, key: key})
		}
	}
	target.Set(kept)
	return from
}
