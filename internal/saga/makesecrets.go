package saga

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/saga/sealing"
	"github.com/leasehold-dev/leasehold/internal/saga/secretscommand"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxMakingSecrets is how many of a pool's leases may be having their secrets made on one replica. It is well
// below maxCalls, so that a slow maker leaves room for the leases that have workers. One tenant may have half.
const maxMakingSecrets = 8

// Registrar registers CI runners.
type Registrar interface {
	// Register registers the runner of a lease, and returns its credential. It is called again for one lease only if
	// it failed, or if its result could not be stored. Its errors hold no credential.
	Register(ctx context.Context, set record.RunnerSetID, name string) (record.RunnerID, provision.Secret, error)
}

// needsSecretsMade reports whether secrets have to be made before the lease's next run is named.
func (s *leaseSaga) needsSecretsMade() bool {
	launch := s.launch()
	hasMaker := len(s.clients.pool.SecretsCommand) > 0 || s.lease.Runner != nil
	return hasMaker && launch.SagaRule().State == record.SagaDue && launch.Made == nil
}

// makeSecrets stores that this replica is making the lease's secrets, makes them, and stores them sealed. Of the
// replicas that try, the first write lets one through. As in [leaseSaga.send], its time counts from before that write.
func (s *leaseSaga) makeSecrets(ctx context.Context) error {
	keys, err := sealing.Read(s.clients.pool.SealKeyFile)
	if err != nil {
		return err
	}
	began, d := s.clock.Now(), s.draft()
	d.startMakingSecrets()
	if err := s.store(ctx, d); err != nil {
		return err
	}
	if s.deadlinePassed(began, s.policy().CallTimeout, nil) {
		return s.abandonSecrets(ctx) // This replica was paused, and another may have taken over.
	}
	call, cancel := s.contextWithin(ctx, s.policy().CallTimeout.Std()-s.clock.Since(began))
	defer cancel()
	made, runner, err := s.makeAndSeal(call, keys)
	d = s.draft()
	if err != nil {
		d.abortRotation(setbackOf(err))
	} else {
		d.secretsMade(made, runner)
	}
	return s.store(ctx, d)
}

// makeAndSeal runs the pool's secrets_command, and registers the lease's runner, where there are such. The runner
// comes last, so that a command which fails leaves no registration.
func (s *leaseSaga) makeAndSeal(ctx context.Context, keys sealing.Keys) (made *record.MadeSecrets, runner record.RunnerID, err error) {
	secrets := provision.Secrets{}
	command := s.clients.pool.SecretsCommand
	if len(command) > 0 {
		printed, err := secretscommand.Command(command).Make(ctx, s.lease.Info(s.id))
		if err != nil {
			return nil, 0, err
		}
		maps.Copy(secrets, printed)
	}
	for _, name := range s.lease.Secrets {
		_, clashes := secrets[name]
		if clashes {
			return nil, 0, shownToTenant(fmt.Errorf("the request names the secret %s, and the pool makes one of that name", name))
		}
	}
	if s.lease.Runner != nil {
		runner, secrets[lease.RunnerSecret], err = s.registrar.Register(ctx, s.lease.Runner.Set, s.lease.Job)
		if err != nil {
			return nil, 0, err
		}
	}
	made, err = keys.Seal(s.id, secrets)
	return made, runner, shownToTenant(err)
}

// abandonSecrets gives up on the replica that was making the lease's secrets. If that one was only slow, it can
// no longer store them, so they reach no worker.
func (s *leaseSaga) abandonSecrets(ctx context.Context) error {
	d := s.draft()
	d.secretsAbandoned()
	return s.store(ctx, d)
}

func (d *draft) startMakingSecrets() {
	d.Launch.Step, d.Launch.Pause, d.Launch.After = record.StepMakingSecrets, 0, time.Time{}
	d.emit(lease.EventProgress, "making the worker's secrets")
}

func (d *draft) secretsMade(made *record.MadeSecrets, runner record.RunnerID) {
	d.Launch.Step, d.Launch.Made, d.Launch.RunnerID = record.StepDue, made, runner
	d.emit(lease.EventProgress, "the worker's secrets are sealed with the key %s", made.Key)
}

func (d *draft) secretsAbandoned() {
	d.Launch.Step = record.StepDue
	d.emit(lease.EventProgress, "no secrets were stored in time, so they will be made again")
}
