package faults

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/internal/etcd/conn"
	"github.com/leasehold-dev/leasehold/lease"
)

const roleVariable = "LEASEHOLD_FAULTS_ROLE"

// role is what this program is when the test starts it again. One field is set.
type role struct {
	Replica *replicaRole
	Holder  *holderRole
	Agent   *agentRole
}

func TestMain(m *testing.M) {
	var r role
	text := os.Getenv(roleVariable)
	if text != "" {
		must(json.Unmarshal([]byte(text), &r))
	}
	switch {
	case r.Replica != nil:
		r.Replica.run()
	case r.Holder != nil:
		r.Holder.run()
	case r.Agent != nil:
		r.Agent.run()
	default:
		os.Exit(m.Run())
	}
}

func startRole(t *testing.T, dir, name string, r role) *process {
	text, err := json.Marshal(r)
	require.NoError(t, err)
	return startProcess(t, dir, name, []string{roleVariable + "=" + string(text)}, self(t))
}

// must is for code that also runs outside a test. A role that exits by itself fails the test.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// replicaRole is a program that embeds the coordinator and its API, on a clock that is wrong.
type replicaRole struct {
	Name, Listen string
	Etcd         conn.Options
	Skew         time.Duration
}

func (r replicaRole) run() {
	log, err := zap.NewProduction(zap.AddStacktrace(zap.PanicLevel))
	must(err)
	etcd, err := conn.Dial(r.Etcd, log)
	must(err)
	c, err := coordinator.Open(context.Background(), etcd, coordinator.Options{
		Name: lease.Actor(r.Name), Logger: log, Clock: skewedClock{clockwork.NewRealClock(), r.Skew},
	})
	must(err)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", r.Listen)
	must(err)
	handler := api.New(c, api.Options{Logger: log})
	server := &http.Server{Handler: handler, ReadHeaderTimeout: waitTimeout}
	go func() { _ = server.Serve(listener) }()
	<-ctx.Done()
	handler.Drain()
	must(server.Shutdown(context.Background()))
	must(c.Close())
}

type skewedClock struct {
	clockwork.Clock
	skew time.Duration
}

func (c skewedClock) Now() time.Time                  { return c.Clock.Now().Add(c.skew) }
func (c skewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c skewedClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }
