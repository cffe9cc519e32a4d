package lease

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Token is a signed statement in compact JWS form.
type Token string

// KeyID is a short fingerprint: the first 16 hex digits of the SHA-256 of a public key's DER.
// It is for people, for logs and for catching mistakes. Trust rests on the whole key.
type KeyID string

const maxTokenBytes = 16 << 10

// Evidence is what reopens a slot of a proof pool: two statements, signed by different keys.
type Evidence struct {
	// Receipt says that the job is over or its launch was rolled back. It is a compact JWS, signed by a receipt key that the
	// pool pins.
	Receipt Token `json:"receipt"`
	// WorkerProof says that the worker and its storage are gone. It is a compact JWS, signed by a witness key that the pool
	// pins.
	WorkerProof Token `json:"worker_proof"`
}

// Validate refuses evidence that is not two compact JWS. Such a request changes nothing, whereas
// well-formed evidence that fails to verify freezes the pool.
func (e Evidence) Validate() error {
	return cmp.Or(e.Receipt.check("receipt"), e.WorkerProof.check("worker_proof"))
}

func (t Token) check(field string) error {
	if t == "" {
		return Invalid("%s is missing", field)
	}
	if len(t) > maxTokenBytes {
		return Invalid("%s is larger than the limit of %d bytes", field, maxTokenBytes)
	}
	parts := strings.Split(string(t), ".")
	if len(parts) != 3 {
		return Invalid("%s is not a compact JWS: it needs three parts, joined by dots", field)
	}
	for i, name := range []string{"header", "payload", "signature"} {
		decoded, err := base64.RawURLEncoding.DecodeString(parts[i])
		if err != nil {
			return Invalid("%s is not a compact JWS: its %s is not base64url", field, name)
		}
		if name != "signature" && !json.Valid(decoded) {
			return Invalid("%s is not a compact JWS: its %s is not JSON", field, name)
		}
	}
	return nil
}

// ReceiptKind says whether a worker did its job or its launch was rolled back.
type ReceiptKind string

// The kinds of receipt.
const (
	ReceiptNormal       ReceiptKind = "normal"
	ReceiptCompensation ReceiptKind = "compensation"
)

// Stage is how far a retirement had come when its receipt was signed.
type Stage string

// StageInstanceTermination is the only stage that reopens a slot.
const StageInstanceTermination Stage = "instance_termination"

// Fate is what became of a worker or of its storage.
type Fate string

// The fates that reopen a slot. NeverCreated needs a compensation receipt.
const (
	Terminated   Fate = "terminated"
	Deleted      Fate = "deleted"
	NeverCreated Fate = "never_created"
)

// Receipt is the payload of a retirement receipt.
type Receipt struct {
	Lease      ID          `json:"lease"`
	Pool       PoolName    `json:"pool"`
	Generation Generation  `json:"generation"`
	Plan       string      `json:"plan"`
	Job        string      `json:"job"`
	Attempt    int         `json:"attempt"`
	Worker     WorkerID    `json:"worker"`
	Kind       ReceiptKind `json:"kind"`
	Stage      Stage       `json:"stage"`
	Storage    Fate        `json:"storage"`
	IssuedAt   int64       `json:"iat"`
}

// Digest hashes what the receipt says. One receipt has many valid signatures, so they are left out.
func (r Receipt) Digest() Digest {
	payload, _ := json.Marshal(r) // Strings and numbers always marshal.
	return DigestOf(payload)
}

// WorkerProof is the payload of a witness's statement that a worker is gone.
type WorkerProof struct {
	Lease      ID         `json:"lease"`
	Pool       PoolName   `json:"pool"`
	Generation Generation `json:"generation"`
	Worker     WorkerID   `json:"worker"`
	State      Fate       `json:"state"`
	RootVolume Fate       `json:"root_volume"`
	IssuedAt   int64      `json:"iat"`
}

// Verifier checks signatures against a pool's pinned keys and returns the payloads. Whether they
// match a lease is for [Claim.Check] to say. Package verify has the real one. It will not gain methods.
type Verifier interface {
	VerifyReceipt(Token) (Receipt, error)
	VerifyWorkerProof(Token) (WorkerProof, error)
}
