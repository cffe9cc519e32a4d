package kms_test

import (
	"context"
	"fmt"
	"log"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
	"github.com/leasehold-dev/leasehold/verify/kms"
)

// KMS signs a receipt, and the public half verifies it without KMS. This needs AWS credentials.
func ExampleNew() {
	ctx := context.Background()
	signer, err := kms.New(ctx, config.Signer{KMSKey: "alias/leasehold-receipts", Region: "eu-west-1"})
	if err != nil {
		log.Fatal(err)
	}
	info := lease.Info{ID: lease.NewID("runners"), Pool: "runners", Generation: new(lease.Generation(3)), Plan: "build-41#1", Job: "build-41", Attempt: 1}
	token, err := verify.SignReceipt(ctx, signer, verify.ReceiptFor(info, "vm-7", time.Now()))
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := verify.Keys{Receipt: []verify.PublicKey{signer.Public()}}.VerifyReceipt(token)
	fmt.Println(receipt.Job, receipt.Worker, err)
}

// The witness's key belongs to another account, so its credentials come from another profile.
// What is printed is the public half, for the pool's config to pin.
func ExampleNewWithSDK() {
	ctx := context.Background()
	sdk, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithSharedConfigProfile("witness"))
	if err != nil {
		log.Fatal(err)
	}
	signer, err := kms.NewWithSDK(ctx, sdk, config.Signer{KMSKey: "arn:aws:kms:eu-west-1:111122223333:alias/leasehold-witness"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", signer.Public().PEM())
}
