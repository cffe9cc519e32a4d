package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The member's identity, which a restore must write for [Start] to open the result. Nothing listens
// on PeerURL.
const (
	MemberName     = "leasehold"
	PeerURL        = "http://127.0.0.1:0"
	InitialCluster = MemberName + "=" + PeerURL
	ClusterToken   = "leasehold"
)

// Layout says where things are in a data directory.
type Layout struct {
	DataDir string
}

// EtcdDir is etcd's own data directory, into which a snapshot is restored.
func (l Layout) EtcdDir() string { return filepath.Join(l.DataDir, "etcd") }

// Lock makes the data directory if need be, closes it to other users, and keeps every other store
// and restore out until unlock is called or the process ends. etcd's own lock would make a second
// process wait for ever.
func (l Layout) Lock() (unlock func(), err error) {
	if err := l.makePrivate(); err != nil {
		return nil, l.bad(err)
	}
	lock := flock.New(filepath.Join(l.DataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, l.bad(err)
	}
	if !locked {
		return nil, fmt.Errorf("%w: %s; stop that process, or choose another --data-dir", ErrDataDirTaken, l.DataDir)
	}
	return func() { _ = lock.Unlock() }, nil
}

func (l Layout) makePrivate() error {
	if l.DataDir == "" {
		return errors.New("its name is empty")
	}
	if err := os.MkdirAll(l.DataDir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(l.DataDir)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSticky != 0:
		return errors.New("it is shared with other users; name a new directory inside it")
	case info.Mode().Perm() == 0o700:
		return nil
	}
	if err := os.Chmod(l.DataDir, 0o700); err != nil {
		return fmt.Errorf("it must be private, so name a new directory inside it: %w", err)
	}
	return nil
}

func (l Layout) bad(cause error) error {
	return fmt.Errorf("%w %q: %w", ErrBadDataDir, l.DataDir, cause)
}
