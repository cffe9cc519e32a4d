// Package verify signs and checks the statements that reopen a slot or a frozen pool.
//
// Each statement is a compact JWS with its own "typ": a retirement receipt, a worker proof, a
// reconciliation or an approval. Only pinned keys count. A header can neither supply a key nor
// choose an algorithm that does not belong to the pinned key, and one kind of statement never
// passes for another.
//
// This package says who signed what. Whether a payload matches a lease or a freeze is for the
// caller to decide. A [Signer] is a [PrivateKey], or a key in AWS KMS from package kms.
package verify
