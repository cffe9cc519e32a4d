package saga

import (
	"errors"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/saga/sealing"
	"github.com/leasehold-dev/leasehold/internal/saga/secretsdir"
	"github.com/leasehold-dev/leasehold/internal/util/scrub"
	"github.com/leasehold-dev/leasehold/lease"
)

// secrets returns those that the lease's worker gets: the ones that its request names, and the ones that were made for
// it. An error that matches [sealing.ErrNoKey] is this replica's. Any other is a fault of the launch.
func (s *leaseSaga) secrets() (provision.Secrets, error) {
	secrets, err := secretsdir.Read(s.clients.pool.SecretsDir, s.lease.Tenant, s.lease.Secrets)
	made := s.launch().Made
	if err != nil || made == nil {
		return secrets, shownToTenant(err)
	}
	if s.clients.pool.SealKeyFile == "" {
		return nil, shownToTenant(errors.New("the lease's secrets are sealed, and the pool no longer has a seal_key_file"))
	}
	keys, err := sealing.Read(s.clients.pool.SealKeyFile)
	if err != nil {
		return nil, err
	}
	opened, err := keys.Open(s.id, made)
	if err != nil {
		return nil, shownToTenant(err)
	}
	maps.Copy(secrets, opened)
	return secrets, nil
}

// shownToTenant marks an error that has neither paths nor values.
func shownToTenant(err error) error {
	if err == nil {
		return nil
	}
	return provision.WithDetail(err, err.Error())
}

// secretsToHide returns the scrubber for what a lease's worker prints. The lease may have ended. It fails if it
// cannot know every secret, and the output must then not be shown. An error shows neither paths nor values.
func (c *clients) secretsToHide(id lease.ID, l *record.Lease) (*scrub.Scrubber, error) {
	if slices.Contains(l.Truncated, lease.FieldSecrets) {
		return nil, errors.New("the lease has ended, and named too many secrets to keep all of their names")
	}
	requested, err := secretsdir.Read(c.pool.SecretsDir, l.Tenant, l.Secrets)
	if err != nil {
		return nil, err
	}
	scrubber, err := c.madeSecretsToHide(id, l.Launched().Made)
	if err != nil {
		return nil, err
	}
	for _, secret := range requested {
		scrubber.AddValue(secret.Reveal())
	}
	return scrubber, nil
}

func (c *clients) madeSecretsToHide(id lease.ID, made *record.MadeSecrets) (*scrub.Scrubber, error) {
	scrubber := &scrub.Scrubber{}
	if made == nil || len(made.Fingerprints) == 0 {
		return scrubber, nil
	}
	keys, err := sealing.Read(c.pool.SealKeyFile)
	if err != nil {
		return nil, errors.New("this replica cannot use the pool's seal_key_file")
	}
	return scrubber, keys.AddFingerprints(scrubber, id, made)
}

// withoutSecrets returns what a provisioner said of the lease's run, less its secrets: those that were made
// for it, and those that its request names.
func (s *leaseSaga) withoutSecrets(text string) string {
	if text == "" {
		return ""
	}
	scrubber, err := s.clients.secretsToHide(s.id, s.lease)
	if err != nil {
		return "(withheld, because " + err.Error() + ")"
	}
	return scrubber.Replace(text, "[secret]")
}

// errorWithoutSecrets is [leaseSaga.withoutSecrets] for an error, which goes on matching what it matched.
func (s *leaseSaga) errorWithoutSecrets(err error) error {
	hasSecrets := s.launch().Made != nil || len(s.lease.Secrets) > 0
	if err == nil || !hasSecrets || errors.Is(err, errNotSurveyed) {
		return err
	}
	return rewordedError{s.withoutSecrets(err.Error()), err}
}

type rewordedError struct {
	text     string
	original error
}

func (e rewordedError) Error() string        { return e.text }
func (e rewordedError) Is(target error) bool { return errors.Is(e.original, target) }
