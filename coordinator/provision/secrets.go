package provision

import (
	"fmt"
	"io"

	"github.com/leasehold-dev/leasehold/lease"
)

const redacted = "[secret]"

// Secret is the value of a tenant's secret. Only [Secret.Reveal] shows it.
type Secret struct {
	// A func keeps the value away from reflection, which fmt uses on unexported fields.
	reveal func() string
}

// NewSecret wraps a value, which may hold any bytes.
func NewSecret(value string) Secret { return Secret{reveal: func() string { return value }} }

// Reveal returns the value, for handing to the worker.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// Format hides the value from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the value from JSON and from loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Secrets are those that one request named.
type Secrets map[lease.SecretName]Secret
