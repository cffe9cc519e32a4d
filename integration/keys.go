package integration

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// Keys sign the evidence of a test's proof pools.
type Keys struct{ Receipt, Witness verify.PrivateKey }

// NewKeys makes two random ES256 keys.
func NewKeys(tb testing.TB) Keys {
	tb.Helper()
	receipt, first := verify.GenerateKey(verify.ES256)
	witness, second := verify.GenerateKey(verify.ES256)
	if err := errors.Join(first, second); err != nil {
		tb.Fatalf("making keys: %v", err)
	}
	return Keys{Receipt: receipt, Witness: witness}
}

// Pool returns a proof pool that pins the keys.
func (k Keys) Pool(name lease.PoolName, slots int) config.Pool {
	return config.Pool{
		Name: name, Slots: slots, Reopen: lease.ReopenProof,
		ReceiptKeys: []verify.PublicKey{k.Receipt.Public()}, WitnessKeys: []verify.PublicKey{k.Witness.Public()},
	}
}

// Evidence signs that a lease's worker and its volume are gone. It may be called from any goroutine.
func (k Keys) Evidence(tb testing.TB, info lease.Info) lease.Evidence {
	tb.Helper()
	worker, now := cmp.Or(info.Worker, "test-worker"), time.Now()
	receipt, first := verify.SignReceipt(context.Background(), k.Receipt, verify.ReceiptFor(info, worker, now))
	proof, second := verify.SignWorkerProof(context.Background(), k.Witness, verify.WorkerProofFor(info, worker, now))
	if err := errors.Join(first, second); err != nil {
		tb.Errorf("signing evidence: %v", err)
	}
	return lease.Evidence{Receipt: receipt, WorkerProof: proof}
}
