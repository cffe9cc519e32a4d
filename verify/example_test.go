package verify_test

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// A receipt counts only if a pinned receipt key signed it.
func ExampleSignReceipt() {
	key, err := verify.GenerateKey(verify.EdDSA)
	if err != nil {
		panic(err)
	}
	info := lease.Info{ID: lease.NewID("runners"), Pool: "runners", Generation: new(lease.Generation(3)), Plan: "build-41#1", Job: "build-41", Attempt: 1}
	token, err := verify.SignReceipt(context.Background(), key, verify.ReceiptFor(info, "vm-7", time.Now()))
	if err != nil {
		panic(err)
	}

	receipt, err := verify.Keys{Receipt: []verify.PublicKey{key.Public()}}.VerifyReceipt(token)
	fmt.Println(receipt.Job, receipt.Worker, receipt.Storage, err)

	_, err = verify.Keys{Witness: []verify.PublicKey{key.Public()}}.VerifyReceipt(token)
	fmt.Println("a witness key will do:", err == nil)
	// Output:
	// build-41 vm-7 deleted <nil>
	// a witness key will do: false
}
