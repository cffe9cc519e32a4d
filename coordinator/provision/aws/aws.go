// Package aws gives a replica or an operator the ec2 provisioner and the KMS signer. It is a package
// of its own so that only programs that want them link the AWS SDK.
package aws

import (
	"context"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/ec2"
	"github.com/leasehold-dev/leasehold/verify"
	"github.com/leasehold-dev/leasehold/verify/kms"
)

// Launchers returns launchers that use the credentials of the SDK's default chain. They answer a
// custom provisioner with [provision.ErrUnsupported], so a program that has one wraps them.
func Launchers() provision.Launchers {
	return provision.Launchers{Provisioner: newProvisioner, Signer: newSigner}
}

func newProvisioner(ctx context.Context, _ config.Pool, cfg config.Provisioner) (provision.Provisioner, error) {
	if cfg.Type != config.EC2 {
		return nil, provision.ErrUnsupported
	}
	provisioner, err := ec2.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return provisioner, nil
}

func newSigner(ctx context.Context, cfg config.Signer) (verify.Signer, error) {
	signer, err := kms.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return signer, nil
}
