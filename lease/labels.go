package lease

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Labels describe a resource or a worker. On a request they are the selector: see [Labels.Match].
// A key is a name, and a value is printable text.
type Labels map[string]string

// Match reports whether a resource or a worker has each of the labels l, with the same value. No labels match anything.
func (l Labels) Match(has Labels) bool {
	for key, want := range l {
		value, ok := has[key]
		if !ok || value != want {
			return false
		}
	}
	return true
}

// Clone returns a copy that shares nothing with l, or nil if l is empty.
func (l Labels) Clone() Labels {
	if len(l) == 0 {
		return nil
	}
	return maps.Clone(l)
}

// String lists the labels in order of key, as in model=pixel,os="Android 15". Two valid sets of labels have the same
// text only if they are equal.
func (l Labels) String() string {
	if len(l) == 0 {
		return ""
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if text.Len() > 0 {
			text.WriteByte(',')
		}
		value := l[key]
		if !isName(value) {
			value = strconv.Quote(value)
		}
		text.WriteString(key + "=" + value)
	}
	return text.String()
}

// Check refuses too many labels, a key that is not a name, and a value that is empty, too long or not printable.
// The error calls the labels by the name of their field.
func (l Labels) Check(field string) error {
	if len(l) == 0 {
		return nil
	}
	if len(l) > MaxLabels {
		return Invalid("%s has more than the limit of %d entries", field, MaxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if err := CheckName("a key of "+field, key); err != nil {
			return err
		}
		if err := CheckText(field+"."+key, l[key]); err != nil {
			return err
		}
	}
	return nil
}
