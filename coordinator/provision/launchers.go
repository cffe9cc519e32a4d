package provision

import (
	"context"
	"errors"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/verify"
)

// Launchers makes the provisioners and signers that not every program should have to link. With the
// zero value a replica has the process and exec provisioners, and signs with key files. Package
// coordinator/provision/aws has the Launchers for EC2 and KMS.
//
// Each function is called when its result is first needed, and again after an error or a change of
// the config. Calls may be concurrent, and ctx bounds only the call.
type Launchers struct {
	// Provisioner makes one of a pool's provisioners of type ec2 or custom.
	Provisioner func(ctx context.Context, pool config.Pool, cfg config.Provisioner) (Provisioner, error)
	// Signer makes a signer that is not a key file.
	Signer func(ctx context.Context, cfg config.Signer) (verify.Signer, error)
}

// ErrUnsupported is how [Launchers] say that this program lacks a provisioner or a signer. The
// replica then leaves that work to others: it spends no launch try, and freezes nothing.
var ErrUnsupported = errors.New("not built into this program")
