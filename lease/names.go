package lease

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits on what a caller may send. Past one of them comes a refusal that names it.
const (
	MaxNameLength  = 128      // characters in the name of a pool, tenant, workspace or worker
	MaxTextBytes   = 256      // bytes in a job, plan or run
	MaxNoteBytes   = 1024     // bytes in a note
	MaxBodyBytes   = 64 << 10 // bytes in a request
	MaxListLength  = 256      // entries in a list or map of a request or a worker
	MaxUnits       = 1_000_000
	MaxPools       = 1000
	MaxSlots       = 100_000 // slots in a pool
	MaxWaiters     = 200_000 // waiters in a pool
	MaxWorkers     = 100_000 // registered workers in a pool
	MinTTL         = time.Second
	MaxTTL         = 24 * time.Hour
	MaxWait        = 5 * time.Minute
	MinSecretChars = 32
)

type (
	// PoolName names a budget of slots.
	PoolName string
	// Platform names the widest scope: one installation.
	Platform string
	// Tenant names a customer of the platform.
	Tenant string
	// Workspace names a part of a tenant.
	Workspace string
	// WorkerID names a machine, process or runtime that does the work.
	WorkerID string
	// RunID names one launch of a worker.
	RunID string
	// Region names a place where workers run.
	Region string
	// Provider names an outside service whose use can be capped.
	Provider string
	// Runtime names a kind of runtime whose use can be capped.
	Runtime string
	// SecretName names one of a tenant's secrets. It is never the value.
	SecretName string
	// Actor names who did something: an identity, a replica or an operator.
	Actor string
	// Generation counts the times that a slot has reopened.
	Generation int64
	// Fence is the etcd revision of a claim. It never goes down for a slot, so a protected
	// resource can refuse a holder whose fence is lower than one it has seen.
	Fence int64
)

// ID names a lease. It is the pool's name, a hyphen and a random part.
type ID string

const idRandomLength = 16

// NewID makes the id of a new lease in a pool.
func NewID(pool PoolName) ID {
	return ID(string(pool) + "-" + strings.ToLower(rand.Text()[:idRandomLength]))
}

// Pool returns the pool that the id belongs to, or "" if it is not the id of a lease.
func (id ID) Pool() PoolName {
	cut := len(id) - idRandomLength - 1
	if cut < 1 || id[cut] != '-' || !isName(string(id[:cut])) || !isName(string(id[cut:])) {
		return ""
	}
	return PoolName(id[:cut])
}

// CheckName refuses a name that is empty, too long, or not made of A-Za-z0-9._-.
// "." and ".." are refused too, because names become parts of URLs and paths.
func CheckName[T ~string](field string, name T) error {
	switch {
	case name == "":
		return Invalid("%s is missing", field)
	case len(name) > MaxNameLength:
		return Invalid("%s is longer than the limit of %d characters", field, MaxNameLength)
	case !isName(string(name)):
		return Invalid("%s %q must be made of A-Za-z0-9._- and cannot be . or ..", field, name)
	}
	return nil
}

func isName(name string) bool {
	for i := range len(name) {
		switch c := name[i]; {
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '.', c == '_', c == '-':
		default:
			return false
		}
	}
	return name != "" && name != "." && name != ".." && len(name) <= MaxNameLength
}

// CheckText refuses a job, plan or run that is empty, too long or not printable.
func CheckText[T ~string](field string, text T) error {
	if text == "" {
		return Invalid("%s is missing", field)
	}
	if len(text) > MaxTextBytes {
		return Invalid("%s is longer than the limit of %d bytes", field, MaxTextBytes)
	}
	if !utf8.ValidString(string(text)) || strings.ContainsFunc(string(text), isUnprintable) {
		return Invalid("%s %q must be printable UTF-8 text", field, text)
	}
	return nil
}

// The two joiners are not graphic, but emoji and several scripts cannot be written without them.
func isUnprintable(r rune) bool { return !unicode.IsGraphic(r) && r != '\u200c' && r != '\u200d' }

// CheckNote refuses a note that is too long or not UTF-8.
func CheckNote(note string) error {
	if len(note) > MaxNoteBytes {
		return Invalid("note is longer than the limit of %d bytes", MaxNoteBytes)
	}
	if !utf8.ValidString(note) {
		return Invalid("note must be UTF-8 text")
	}
	return nil
}

func checkOptionalName[T ~string](field string, name T) error {
	if name == "" {
		return nil
	}
	return CheckName(field, name)
}

func checkNames[T ~string](field string, names []T) error {
	if len(names) > MaxListLength {
		return Invalid("%s has more than the limit of %d entries", field, MaxListLength)
	}
	for _, name := range names {
		if err := CheckName("an entry of "+field, name); err != nil {
			return err
		}
	}
	return nil
}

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
