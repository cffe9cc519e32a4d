package lease

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
)

// Digest is a SHA-256 hash in lower-case hex.
type Digest string

// DigestOf hashes data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Equal compares in constant time. An empty digest equals nothing.
func (d Digest) Equal(other Digest) bool {
	return d != "" && subtle.ConstantTimeCompare([]byte(d), []byte(other)) == 1
}
