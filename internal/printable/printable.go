// Package printable says which characters may stand in a job's name and be shown as they are.
package printable

import "unicode"

// Is reports whether r can neither move a terminal's cursor, change its state nor reorder what it
// shows. The two joiners are not graphic, but emoji and several scripts cannot be written without them.
func Is(r rune) bool { return unicode.IsGraphic(r) || r == '\u200c' || r == '\u200d' }
