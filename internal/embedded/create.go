package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
)

func (l Layout) memberDir() string { return datadir.ToMemberDir(l.EtcdDir()) }
func (l Layout) asideDir() string  { return l.EtcdDir() + ".new" }

// create makes the member, if there is none, in a directory aside, and moves it into place once it
// has elected itself. etcd writes its log before it writes itself into it as a voter, so one that is
// stopped in between would wait for a leader at every later start.
func (l Layout) create(ctx context.Context, start func(dir string) (*embed.Etcd, error)) error {
	member, aside := l.memberDir(), l.asideDir()
	if !isMissing(member) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(aside), os.MkdirAll(aside, 0o700)); err != nil {
		return l.bad(err)
	}
	defer func() { _ = os.RemoveAll(aside) }()
	etcd, err := start(aside)
	if err != nil {
		return err
	}
	err = awaitReady(ctx, etcd)
	etcd.Close()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.EtcdDir(), 0o700); err != nil {
		return l.bad(err)
	}
	// The move has to be on disk before any write is answered.
	if err := errors.Join(os.Rename(datadir.ToMemberDir(aside), member), syncDir(l.EtcdDir()), syncDir(l.DataDir)); err != nil {
		return l.bad(err)
	}
	return nil
}

// uncreate moves the member aside first, so that a crash cannot leave half of one in place.
func (l Layout) uncreate() {
	if os.Rename(l.memberDir(), l.asideDir()) == nil {
		_ = os.RemoveAll(l.asideDir())
		_ = os.Remove(l.EtcdDir())
	}
}

func awaitReady(ctx context.Context, etcd *embed.Etcd) error {
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-etcd.Server.StopNotify():
		return errors.New("the embedded etcd stopped while it was starting")
	case <-ctx.Done():
		return fmt.Errorf("start the embedded etcd: %w", ctx.Err())
	}
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
