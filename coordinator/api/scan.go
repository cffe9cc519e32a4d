package api

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"unicode"
	"unicode/utf16"
)

// These scans find what package json hides, and are written by hand because no stable library does
// both. Its tokens turn a lone surrogate into a valid U+FFFD, and reading the names through them
// nearly triples the time to decode a small body. Package jsontext would do, but in Go 1.26 it needs
// a GOEXPERIMENT, and the module that mirrors it asks public modules not to depend on it.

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
