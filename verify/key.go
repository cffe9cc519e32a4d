package verify

// PublicKey is a pinned key.
type PublicKey struct{ der string }
