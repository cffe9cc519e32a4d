package verify_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

const receiptType = "leasehold-receipt+jwt"

var (
	info    = lease.Info{ID: "ci-0123456789abcdef", Pool: "ci", Generation: new(lease.Generation(3)), Plan: "p", Job: "j <é>", Attempt: 1}
	receipt = verify.ReceiptFor(info, "i-1", time.Unix(1_700_000_000, 0))
	proof   = verify.WorkerProofFor(info, "i-1", time.Unix(1_700_000_000, 0))

	// RSA keys are slow to make, so the tests share one.
	rsaKey = sync.OnceValues(func() (verify.PrivateKey, error) { return verify.GenerateKey(verify.PS256) })
)

func generate(tb testing.TB, alg verify.Algorithm) verify.PrivateKey {
	tb.Helper()
	if alg != verify.PS256 && alg != verify.RS256 {
		return must(verify.GenerateKey(alg))(tb)
	}
	return must(must(rsaKey())(tb).WithAlgorithm(alg))(tb)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

func pin(keys ...verify.PrivateKey) (pinned []verify.PublicKey) {
	for _, key := range keys {
		pinned = append(pinned, key.Public())
	}
	return pinned
}

func derOf(text []byte) []byte {
	block, _ := pem.Decode(text)
	return block.Bytes
}

func encode(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func headerOf(alg verify.Algorithm, more string) string {
	return fmt.Sprintf(`{"alg":%q,"typ":%q%s}`, alg, receiptType, more)
}

func receiptJSON(tb testing.TB) string { return string(must(json.Marshal(receipt))(tb)) }

// signRaw signs whatever it is given, as a program in another language might.
func signRaw(tb testing.TB, key verify.Signer, header, payload string) lease.Token {
	input := encode(header) + "." + encode(payload)
	return lease.Token(input + "." + encode(string(must(key.Sign(tb.Context(), []byte(input)))(tb))))
}

func TestEveryAlgorithm(t *testing.T) {
	for _, alg := range verify.Algorithms() {
		t.Run(string(alg), func(t *testing.T) {
			key, other := generate(t, alg), generate(t, verify.EdDSA)
			keys := verify.Keys{Receipt: pin(other, key)}
			token := must(verify.SignReceipt(t.Context(), key, receipt))(t)
			assert.Equal(t, receipt, must(keys.VerifyReceipt(token))(t))
			witnessed := must(verify.SignWorkerProof(t.Context(), key, proof))(t)
			assert.Equal(t, proof, must(verify.Keys{Witness: pin(key)}.VerifyWorkerProof(witnessed))(t))

			native := must(x509.ParsePKCS8PrivateKey(derOf(key.PEM())))(t)
			library := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(alg), Key: native}, new(jose.SignerOptions).WithType(receiptType)))(t)
			foreign := must(must(library.Sign([]byte(receiptJSON(t))))(t).CompactSerialize())(t)
			assert.Equal(t, receipt, must(keys.VerifyReceipt(lease.Token(foreign)))(t), "a JWS library's token, with no kid")

			_, err := verify.Keys{Receipt: pin(other)}.VerifyReceipt(token)
			require.ErrorContains(t, err, "not signed by a pinned key")
			parts := strings.Split(string(token), ".")
			parts[1] = encode(strings.Replace(receiptJSON(t), `"generation":3`, `"generation":4`, 1))
			_, err = keys.VerifyReceipt(lease.Token(strings.Join(parts, ".")))
			require.ErrorContains(t, err, "not signed by a pinned key")
		})
	}
}

func TestAHeaderGrantsNothing(t *testing.T) {
	key, rsa, stranger := generate(t, verify.ES256), generate(t, verify.PS256), generate(t, verify.ES256)
	keys, payload := verify.Keys{Receipt: append(pin(key, rsa), verify.PublicKey{})}, receiptJSON(t)
	jwk := must(jose.JSONWebKey{Key: must(x509.ParsePKIXPublicKey(derOf(stranger.Public().PEM())))(t)}.MarshalJSON())(t)
	input := encode(headerOf("HS256", "")) + "." + encode(payload)
	mac := hmac.New(sha256.New, rsa.Public().PEM())
	mac.Write([]byte(input))
	const unsigned = "not signed by a pinned key"

	for name, c := range map[string]struct {
		token lease.Token
		want  string
	}{
		"none":                     {lease.Token(encode(headerOf("none", "")) + "." + encode(payload) + "."), `has alg "none"`},
		"HMAC with the public key": {lease.Token(input + "." + encode(string(mac.Sum(nil)))), `has alg "HS256"`},
		"no signature":             {lease.Token(encode(headerOf(verify.ES256, "")) + "." + encode(payload) + "."), unsigned},
		"a signature of zeros":     {lease.Token(encode(headerOf(verify.ES256, "")) + "." + encode(payload) + "." + strings.Repeat("A", 86)), unsigned},
		"another curve's alg":      {signRaw(t, key, headerOf(verify.ES384, ""), payload), unsigned},
		"another padding's alg":    {signRaw(t, rsa, headerOf(verify.RS256, ""), payload), unsigned},
		"an embedded key":          {signRaw(t, stranger, headerOf(verify.ES256, `,"jwk":`+string(jwk)), payload), unsigned},
		"a pinned key's id":        {signRaw(t, stranger, headerOf(verify.ES256, `,"kid":"`+key.Public().String()+`"`), payload), unsigned},
		"an unknown crit":          {signRaw(t, key, headerOf(verify.ES256, `,"crit":["x"],"x":1`), payload), "receipt"},
		"no typ":                   {signRaw(t, key, `{"alg":"ES256"}`, payload), `has typ ""`},
		"a plain JWT":              {signRaw(t, key, `{"alg":"ES256","typ":"JWT"}`, payload), `has typ "JWT"`},
		"a worker proof's typ":     {signRaw(t, key, `{"alg":"ES256","typ":"leasehold-worker-proof+jwt"}`, payload), "has typ"},
		"two parts":                {"a.b", "is not a compact JWS"},
		"too large":                {signRaw(t, key, headerOf(verify.ES256, ""), payload+strings.Repeat(" ", 16<<10)), "larger than the limit"},
	} {
		got, err := keys.VerifyReceipt(c.token)
		assert.ErrorContains(t, err, c.want, name)
		assert.Zero(t, got, name)
	}
	for _, more := range []string{`,"jwk":` + string(jwk), `,"kid":"` + rsa.Public().String() + `"`} {
		assert.Equal(t, receipt, must(keys.VerifyReceipt(signRaw(t, key, headerOf(verify.ES256, more), payload)))(t))
	}
}

func TestAPayloadSaysOneThing(t *testing.T) {
	key := generate(t, verify.EdDSA)
	check := func(old, replacement string) (lease.Receipt, error) {
		payload := strings.Replace(receiptJSON(t), old, replacement, 1)
		return verify.Keys{Receipt: pin(key)}.VerifyReceipt(signRaw(t, key, headerOf(verify.EdDSA, ""), payload))
	}
	for replacement, want := range map[string]string{
		`"other":3`:                     `lacks the field "generation"`,
		`"Generation":3`:                `lacks the field "generation"`,
		`"generation":null`:             `lacks the field "generation"`,
		`"generation":"3"`:              "wrong type",
		`"generation":3.5`:              "wrong type",
		`"generation":2,"generation":3`: "distinct names",
	} {
		_, err := check(`"generation":3`, replacement)
		assert.ErrorContains(t, err, want, replacement)
	}
	assert.Equal(t, receipt, must(check("1700000000", `1700000000.25,"iss":"x","Generation":9`))(t))
}

func TestReopeningTakesTwoParties(t *testing.T) {
	a, b := generate(t, verify.EdDSA), generate(t, verify.EdDSA)
	evidence := func(receiptKey, witnessKey verify.Signer) lease.Evidence {
		return lease.Evidence{
			Receipt:     must(verify.SignReceipt(t.Context(), receiptKey, receipt))(t),
			WorkerProof: must(verify.SignWorkerProof(t.Context(), witnessKey, proof))(t),
		}
	}
	claim := lease.Claim{Lease: info.ID, Pool: info.Pool, Generation: 3, Plan: info.Plan, Job: info.Job, Attempt: 1}
	keys := verify.Keys{Receipt: pin(a), Witness: pin(b)}
	assert.Equal(t, receipt, must(claim.Check(keys, evidence(a, b)))(t))

	_, err := claim.Check(keys, evidence(a, a))
	assert.Equal(t, lease.CodeWorkerProof, lease.CodeOf(err))
	_, err = claim.Check(keys, evidence(b, b))
	assert.Equal(t, lease.CodeReceiptVerify, lease.CodeOf(err))

	both := verify.Keys{Receipt: pin(a), Witness: pin(a)}
	_, err = both.VerifyReceipt(evidence(a, a).Receipt)
	require.ErrorContains(t, err, "pinned as both")
	_, err = both.VerifyWorkerProof(evidence(a, a).WorkerProof)
	require.ErrorContains(t, err, "pinned as both")
}

func TestApprovals(t *testing.T) {
	first, second := generate(t, verify.EdDSA), generate(t, verify.ES384)
	approvers := verify.Approvers(pin(first, second))
	reconciliation := verify.Reconciliation{Pool: "ci", FreezeRevision: 7, Report: lease.DigestOf([]byte("report")), IssuedAt: 1}
	approval := verify.Approval{Pool: "ci", FreezeRevision: 7, Report: reconciliation.Report, Reconciler: first.Public().ID(), IssuedAt: 2}
	reconciled := must(verify.SignReconciliation(t.Context(), first, reconciliation))(t)
	approved := must(verify.SignApproval(t.Context(), second, approval))(t)

	gotReconciliation, by, err := approvers.VerifyReconciliation(reconciled)
	require.NoError(t, err)
	assert.Equal(t, reconciliation, gotReconciliation)
	assert.Equal(t, first.Public(), by)
	gotApproval, by, err := approvers.VerifyApproval(approved)
	require.NoError(t, err)
	assert.Equal(t, approval, gotApproval)
	assert.Equal(t, second.Public(), by)

	_, _, err = approvers.VerifyReconciliation(approved)
	require.ErrorContains(t, err, "has typ", "an approval has every field of a reconciliation")
	_, _, err = approvers.VerifyApproval(reconciled)
	require.ErrorContains(t, err, "has typ")
	_, _, err = approvers[:1].VerifyApproval(approved)
	require.ErrorContains(t, err, "not signed by a pinned key")
	_, _, err = verify.Approvers(nil).VerifyApproval(approved)
	require.ErrorContains(t, err, "not signed by a pinned key")
}

// remote is a signer whose signatures come from somewhere else.
type remote struct {
	verify.PrivateKey
	sign func(context.Context, []byte) ([]byte, error)
}

func (r remote) Sign(ctx context.Context, input []byte) ([]byte, error) { return r.sign(ctx, input) }

func TestABadSignerYieldsNoToken(t *testing.T) {
	key, down := generate(t, verify.ES256), errors.New("down")
	_, err := verify.SignReceipt(t.Context(), remote{key, generate(t, verify.ES256).Sign}, receipt)
	require.ErrorContains(t, err, "does not match the signer's public key")
	_, err = verify.SignReceipt(t.Context(), remote{key, func(context.Context, []byte) ([]byte, error) { return nil, down }}, receipt)
	require.ErrorIs(t, err, down)
	for _, none := range []verify.Signer{nil, verify.PrivateKey{}} {
		_, err = verify.SignReceipt(t.Context(), none, receipt)
		require.ErrorContains(t, err, "there is no key")
	}
}

// FuzzVerifyReceipt alters tokens. The key is fixed, so that every process of the fuzzer has the same.
func FuzzVerifyReceipt(f *testing.F) {
	key := fixedKey(f)
	keys := verify.Keys{Receipt: pin(key, generate(f, verify.ES256))}
	f.Add(string(must(verify.SignReceipt(f.Context(), key, receipt))(f)))
	f.Add(string(must(verify.SignWorkerProof(f.Context(), key, proof))(f)))
	f.Add(encode(headerOf("none", "")) + "." + encode(receiptJSON(f)) + ".")
	f.Fuzz(func(t *testing.T, token string) {
		got, err := keys.VerifyReceipt(lease.Token(token))
		if err == nil {
			require.Equal(t, receipt, got, "only what was signed verifies")
			return
		}
		require.Zero(t, got)
		require.Less(t, len(err.Error()), lease.MaxNoteBytes)
	})
}

// FuzzSignedReceipt gets past the signature, to what a holder of the key can send.
func FuzzSignedReceipt(f *testing.F) {
	key := fixedKey(f)
	keys := verify.Keys{Receipt: pin(key)}
	f.Add(headerOf(verify.EdDSA, ""), receiptJSON(f))
	f.Add(headerOf(verify.EdDSA, `,"crit":["b64"],"b64":false,"jwk":{"kty":"OKP"}`), `{"iat":1e400,"lease":[]}`)
	f.Fuzz(func(t *testing.T, header, payload string) {
		got, err := keys.VerifyReceipt(signRaw(t, key, header, payload))
		if err != nil {
			require.Zero(t, got)
			return
		}
		var plain map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(payload), &plain))
		var generation lease.Generation
		require.NoError(t, json.Unmarshal(plain["generation"], &generation))
		require.Equal(t, generation, got.Generation, "another JSON reader sees the same")
		require.Equal(t, got, must(keys.VerifyReceipt(must(verify.SignReceipt(t.Context(), key, got))(t)))(t))
	})
}
