// Package ecsig turns an ECDSA signature from DER, as Go and KMS make it, into the form of JWS.
package ecsig

import (
	"encoding/asn1"
	"errors"
	"math/big"
)

// The sizes in bytes of each half of a signature.
const (
	P256 = 32
	P384 = 48
)

// FromDER returns r and then s, each padded to size bytes.
func FromDER(der []byte, size int) ([]byte, error) {
	var pair struct{ R, S *big.Int }
	rest, err := asn1.Unmarshal(der, &pair)
	if err != nil || len(rest) > 0 || min(pair.R.Sign(), pair.S.Sign()) <= 0 || max(pair.R.BitLen(), pair.S.BitLen()) > 8*size {
		return nil, errors.New("the signature is not ECDSA in DER form on the key's curve")
	}
	signature := make([]byte, 2*size)
	pair.R.FillBytes(signature[:size])
	pair.S.FillBytes(signature[size:])
	return signature, nil
}
