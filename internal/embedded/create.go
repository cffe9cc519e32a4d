package embedded

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/server/v3/embed"
)

// create makes the member, if there is none, and installs it once it has elected itself. etcd writes
// its log before it writes itself into it as a voter, so one that is stopped in between would wait
// for a leader at every later start. uncreate is nil unless this call made the member.
func (l Layout) create(ctx context.Context, start func(dir string) (*embed.Etcd, error)) (uncreate func(), err error) {
	if !isMissing(l.MemberDir()) {
		return nil, nil
	}
	return l.Install(func(dir string) error {
		etcd, err := start(dir)
		if err != nil {
			return err
		}
		defer etcd.Close()
		return awaitReady(ctx, etcd)
	})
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
