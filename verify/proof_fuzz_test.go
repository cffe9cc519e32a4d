package verify_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

const proofHeader = `{"alg":"EdDSA","typ":"leasehold-worker-proof+jwt"}`

func proofJSON(tb testing.TB) string { return string(must(json.Marshal(proof))(tb)) }

// FuzzVerifyWorkerProof alters tokens. All that the witness signed as a worker proof is one statement.
func FuzzVerifyWorkerProof(f *testing.F) {
	witness, other := fixedKey(f), generate(f, verify.ES256)
	keys := verify.Keys{Receipt: pin(other), Witness: pin(witness)}
	signed := string(must(verify.SignWorkerProof(f.Context(), witness, proof))(f))
	forged := proof
	forged.Generation++
	forgedJSON := string(must(json.Marshal(forged))(f))
	f.Add(signed)
	f.Add(strings.Replace(signed, encode(proofJSON(f)), encode(forgedJSON), 1))
	f.Add(string(must(verify.SignWorkerProof(f.Context(), other, forged))(f)))
	f.Add(string(signRaw(f, witness, headerOf(verify.EdDSA, ""), forgedJSON)))
	f.Add(encode(strings.Replace(proofHeader, "EdDSA", "none", 1)) + "." + encode(forgedJSON) + ".")
	f.Fuzz(func(t *testing.T, token string) {
		got, err := keys.VerifyWorkerProof(lease.Token(token))
		if err == nil || token == signed {
			require.Equal(t, proof, got, "what was signed verifies, and nothing else")
			return
		}
		require.Zero(t, got)
		require.Less(t, len(err.Error()), lease.MaxNoteBytes)
	})
}

// FuzzSignedWorkerProof gets past the signature, to what a witness can send beside a good receipt.
func FuzzSignedWorkerProof(f *testing.F) {
	witness, other := fixedKey(f), generate(f, verify.EdDSA)
	keys := verify.Keys{Receipt: pin(other), Witness: pin(witness)}
	signedReceipt := must(verify.SignReceipt(f.Context(), other, receipt))(f)
	claim := lease.Claim{Lease: info.ID, Pool: info.Pool, Generation: *info.Generation, Plan: info.Plan, Job: info.Job, Attempt: info.Attempt}
	f.Add(proofHeader, proofJSON(f))
	f.Add(proofHeader, `{"iat":1e400,"lease":[]}`)
	for _, change := range [][2]string{
		{`"terminated"`, `"running"`},
		{`"terminated"`, `"running","State":"terminated"`},
		{`"terminated"`, `"running","state":"terminated"`},
		{`"deleted"`, `"never_created"`},
		{`"i-1"`, `"i-2"`},
		{`"generation":3`, `"generation":null`},
	} {
		f.Add(proofHeader, strings.Replace(proofJSON(f), change[0], change[1], 1))
	}
	f.Fuzz(func(t *testing.T, header, payload string) {
		_, err := claim.Check(keys, lease.Evidence{Receipt: signedReceipt, WorkerProof: signRaw(t, witness, header, payload)})
		if err != nil {
			require.False(t, header == proofHeader && payload == proofJSON(t), "a good proof was refused: %v", err)
			require.Equal(t, lease.CodeWorkerProof, lease.CodeOf(err))
			return
		}
		var plain map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(payload), &plain))
		for name, want := range map[string]string{
			"lease": `"` + string(info.ID) + `"`, "pool": `"ci"`, "generation": "3", "worker": `"i-1"`, "state": `"terminated"`, "root_volume": `"deleted"`,
		} {
			require.JSONEq(t, want, string(plain[name]), "a slot reopens, though another JSON reader sees another %s", name)
		}
	})
}
