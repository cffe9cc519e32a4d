package coordinator

import (
	"cmp"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/fx"
	"go.uber.org/zap"
)

// Module provides a [*Coordinator] to an fx application, and closes it when that stops. It needs a
// [*clientv3.Client], and uses [Options] and a [*zap.Logger] if the application has them.
func Module() fx.Option { return fx.Module("leasehold", fx.Provide(provide)) }

type dependencies struct {
	fx.In
	Lifecycle fx.Lifecycle
	Client    *clientv3.Client
	Options   Options     `optional:"true"`
	Logger    *zap.Logger `optional:"true"`
}

// openTimeout bounds the first read, since fx gives a constructor no context.
const openTimeout = 30 * time.Second

func provide(in dependencies) (*Coordinator, error) {
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	in.Options.Logger = cmp.Or(in.Options.Logger, in.Logger)
	c, err := Open(ctx, in.Client, in.Options)
	if err == nil {
		in.Lifecycle.Append(fx.StopHook(c.Close))
	}
	return c, err
}
