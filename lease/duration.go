package lease

import (
	"fmt"
	"time"
)

// Duration is a [time.Duration] that JSON shows as text, such as "30s".
type Duration time.Duration

// Std returns d as a [time.Duration].
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String returns d as text, such as "30s".
func (d Duration) String() string { return d.Std().String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%.64q is not a duration: write a number and a unit, such as 30s, 5m or 2h", text)
	}
	*d = Duration(parsed)
	return nil
}
