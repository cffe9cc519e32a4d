package aws_test

import (
	"context"
	"fmt"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/aws"
)

// A program adds its own provisioner to the built-in ones.
func ExampleLaunchers() {
	type myCloud struct{ provision.Provisioner }
	newMyCloud := func(config.Provisioner) (provision.Provisioner, error) { return myCloud{}, nil }

	launchers := aws.Launchers()
	builtIn := launchers.Provisioner
	launchers.Provisioner = func(ctx context.Context, pool config.Pool, cfg config.Provisioner) (provision.Provisioner, error) {
		if cfg.Type == config.Custom && cfg.Name == "my-cloud" {
			return newMyCloud(cfg)
		}
		return builtIn(ctx, pool, cfg)
	}

	for _, name := range []config.ProvisionerName{"my-cloud", "another"} {
		_, err := launchers.Provisioner(context.Background(), config.Pool{}, config.Provisioner{Type: config.Custom, Name: name})
		fmt.Println(name, err == nil)
	}
	// Output:
	// my-cloud true
	// another false
}
