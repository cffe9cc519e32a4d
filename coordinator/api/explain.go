package api

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/leasehold-dev/leasehold/lease"
)

// blame decodes member by member, because package json does not say which field an error of a
// type's own parser belongs to.
func blame[T any](object []byte) error {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // The object is valid.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		err := json.Unmarshal(slices.Concat([]byte(`{"`+name+`":`), members[name], []byte("}")), new(T))
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return lease.Invalid("%s has %.64s where %s belongs", name, given(mismatch.Value), expected(mismatch.Type))
		}
		if err != nil {
			return lease.Invalid("%s %v", name, err)
		}
	}
	return lease.Invalid("the body does not fit this route")
}

func given(value string) string {
	switch value {
	case "array":
		return "a list"
	case "object":
		return "an object"
	case "bool":
		return "true or false"
	case "string", "number":
		return "a " + value
	}
	return "the " + value
}

func expected(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[lease.Duration]():
		return `a duration such as "30s"`
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Int:
		return "a whole number"
	}
	return "an object"
}

// suggest names the nearest known name, or else all of them.
func suggest(name string, known []string) string {
	const near, longest = 2, 64
	if len(known) == 0 {
		return "this route takes none"
	}
	if len(name) <= longest {
		distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), to) }
		if nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= near {
			return "did you mean " + nearest + "?"
		}
	}
	return "this route takes " + strings.Join(known, ", ")
}
