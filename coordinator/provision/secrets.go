package provision

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/leasehold-dev/leasehold/lease"
)

// MaxSecretBytes is the size limit of one secret.
const MaxSecretBytes = 64 << 10

const redacted = "[secret]"

// Secret is the value of a tenant's secret. Only [Secret.Reveal] shows it.
type Secret struct {
	// A func keeps the value away from reflection, which fmt uses on unexported fields.
	reveal func() string
}

// NewSecret wraps a value, which may hold any bytes.
func NewSecret(value string) Secret { return Secret{reveal: func() string { return value }} }

// Reveal returns the value, for handing to the worker.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// Format hides the value from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the value from JSON and from loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Secrets are those that one request named.
type Secrets map[lease.SecretName]Secret

// ReadSecrets reads each name from the file dir/tenant/name, byte for byte. Symbolic links are
// followed only inside the tenant's directory, which must not be a link itself. Errors show
// neither paths nor values.
func ReadSecrets(dir string, tenant lease.Tenant, names []lease.SecretName) (Secrets, error) {
	secrets := make(Secrets, len(names))
	if len(names) == 0 {
		return secrets, nil
	}
	if dir == "" {
		return nil, errors.New("the request names secrets, but the pool has no secrets_dir")
	}
	if err := lease.CheckName("tenant", tenant); err != nil {
		return nil, err
	}
	root, err := openTenant(dir, string(tenant))
	if err != nil {
		return nil, fmt.Errorf("the secrets of tenant %s: %w", tenant, withoutPath(err))
	}
	defer func() { _ = root.Close() }()
	for _, name := range names {
		if err := lease.CheckName("secret", name); err != nil {
			return nil, err
		}
		if secrets[name], err = readSecret(root, string(name)); err != nil {
			return nil, fmt.Errorf("secret %s of tenant %s: %w", name, tenant, withoutPath(err))
		}
	}
	return secrets, nil
}

func openTenant(dir, tenant string) (*os.Root, error) {
	all, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = all.Close() }()
	// Looking for the exact entry keeps "Acme" from "acme" on a file system that ignores case.
	entries, err := fs.ReadDir(all.FS(), ".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() != tenant {
			continue
		}
		if !entry.IsDir() {
			return nil, errors.New("they must be in a directory that is not a symbolic link")
		}
		return all.OpenRoot(tenant)
	}
	return nil, fs.ErrNotExist
}

func readSecret(root *os.Root, name string) (Secret, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Secret{}, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return Secret{}, errors.New("it is not a regular file")
	}
	value, err := io.ReadAll(io.LimitReader(file, MaxSecretBytes+1))
	if err != nil {
		return Secret{}, err
	}
	if len(value) > MaxSecretBytes {
		return Secret{}, fmt.Errorf("it is larger than the limit of %d bytes", MaxSecretBytes)
	}
	return NewSecret(string(value)), nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return withoutPath(pathErr.Err)
	}
	return err
}
