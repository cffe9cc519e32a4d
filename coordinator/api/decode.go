package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/leasehold-dev/leasehold/lease"
)

// fields is what a body may hold.
type fields struct {
	// names is sorted, and has at most 64 entries.
	names []string
	// needed are the numbers that must be there. Missing text is left to validation, but a missing
	// number would pass it as 0.
	needed []string
}

// decode refuses what package json would settle by guessing: a name that is unknown, repeated or in
// another case, and text that is not Unicode, which would make two different jobs the same.
func decode[T any](text []byte, known fields, into *T) error {
	text = bytes.Trim(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n")
	if len(text) == 0 {
		return known.check(nil)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return badRequest("the body is not UTF-8 text")
	}
	err := json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if text[0] != '{' {
		return badRequest("the body must be a JSON object")
	}
	if hasLoneSurrogate(text) {
		return badRequest(`the body is not UTF-8 text: a \u escape is half of a surrogate pair`)
	}
	if refusal := known.check(text); refusal != nil {
		return refusal
	}
	if err != nil {
		return blame[T](text)
	}
	if request, ok := any(into).(*lease.Request); ok && request.TTL == 0 && statesTTL(text) {
		// Its sender may well mean "never", and must not get the pool's ttl without a word.
		return lease.Invalid("ttl 0s is outside the limits of 1s to 24h; leave it out for the pool's")
	}
	return nil
}

func statesTTL(object []byte) bool {
	var stated struct {
		TTL *string `json:"ttl"`
	}
	return bytes.Contains(object, []byte(`"ttl"`)) && json.Unmarshal(object, &stated) == nil && stated.TTL != nil
}

func (f fields) check(object []byte) error {
	var seen uint64
	for name := range namesOf(object) {
		i := slices.IndexFunc(f.names, func(known string) bool { return known == string(name) })
		switch {
		case i < 0:
			return lease.Invalid("unknown field %.64q; %s", name, suggest(string(name), f.names))
		case seen&(1<<i) != 0:
			return lease.Invalid("field %s is given more than once", name)
		}
		seen |= 1 << i
	}
	for _, name := range f.needed {
		if seen&(1<<slices.Index(f.names, name)) == 0 {
			return lease.Invalid("%s is missing", name)
		}
	}
	return nil
}

// namesOf yields the names of an object's own members. The object must be valid JSON.
func namesOf(object []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		depth, atName := 0, false
		for i := 0; i < len(object); i++ {
			switch object[i] {
			case '{', '[':
				depth++
				atName = depth == 1
			case '}', ']':
				depth--
			case ',':
				atName = depth == 1
			case '"':
				end := endOfString(object, i)
				if atName && !yield(unquote(object[i:end+1])) {
					return
				}
				i, atName = end, false
			}
		}
	}
}

func endOfString(text []byte, start int) int {
	i := start + 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // The whole object is valid.
	return []byte(text)
}

// hasLoneSurrogate needs valid JSON, in which every backslash starts a whole escape.
func hasLoneSurrogate(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return false
		}
		text = text[i:]
		switch first := escaped(text); {
		case !utf16.IsSurrogate(first):
			text = text[len(`\n`):]
		case utf16.DecodeRune(first, escaped(text[escapeLength:])) == unicode.ReplacementChar:
			return true
		default:
			text = text[2*escapeLength:]
		}
	}
}

const escapeLength = len(`\u0000`)

// escaped returns the code unit of the \u escape that text starts with, or 0.
func escaped(text []byte) rune {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeLength]), 16, 16)
	return rune(unit)
}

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
