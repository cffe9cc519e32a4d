package verify

import "crypto"

// Algorithm is a JWS signature algorithm.
type Algorithm string

// The algorithms. An RSA key serves both PS256 and RS256, and every other key serves one.
const (
	EdDSA Algorithm = "EdDSA"
	ES256 Algorithm = "ES256"
	ES384 Algorithm = "ES384"
	PS256 Algorithm = "PS256"
	RS256 Algorithm = "RS256"
)

// Algorithms lists every algorithm.
func Algorithms() []Algorithm { return []Algorithm{EdDSA, ES256, ES384, PS256, RS256} }

// digest returns what the algorithm signs in place of a message, and the hash that made it.
func (a Algorithm) digest(message []byte) ([]byte, crypto.Hash) {
	if a == EdDSA {
		return message, 0
	}
	hash := crypto.SHA256
	if a == ES384 {
		hash = crypto.SHA384
	}
	state := hash.New()
	state.Write(message)
	return state.Sum(nil), hash
}
