package lease

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
)

const (
	maxSecretChars = 1024
	redacted       = "[secret]"
)

// Secret is the holder's authority over a lease. The caller makes it before it asks, so that it can
// ask again after a lost reply and get the same lease. Only [Secret.Reveal] shows it.
type Secret struct {
	// A func keeps the text away from reflection, which fmt uses on unexported fields.
	reveal func() string
}

// NewSecret makes a random secret.
func NewSecret() Secret { return secretOf(rand.Text() + rand.Text()) }

// ParseSecret takes a secret that the caller made: at least 32 visible ASCII characters.
func ParseSecret(text string) (Secret, error) {
	if len(text) < MinSecretChars || len(text) > maxSecretChars {
		return Secret{}, Invalid("the lease secret must have %d to %d characters, and has %d", MinSecretChars, maxSecretChars, len(text))
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Secret{}, Invalid("the lease secret must be visible ASCII characters, with no spaces")
	}
	return secretOf(text), nil
}

func secretOf(text string) Secret { return Secret{reveal: func() string { return text }} }

// IsZero reports whether s holds no secret.
func (s Secret) IsZero() bool { return s.reveal == nil }

// Reveal returns the secret's text, for the Lease-Secret header or the holder's own storage.
func (s Secret) Reveal() string {
	if s.IsZero() {
		return ""
	}
	return s.reveal()
}

// Digest returns the hash that etcd stores in place of the secret.
func (s Secret) Digest() Digest { return DigestOf([]byte(s.Reveal())) }

// Format hides the secret from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the secret from JSON and from loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
