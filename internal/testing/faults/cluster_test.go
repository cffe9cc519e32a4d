package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/etcd/conn"
	"github.com/leasehold-dev/leasehold/internal/testing/loopback"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
)

const (
	size = 3
	// waitTimeout bounds every wait for something that has to happen. It is generous, for busy machines.
	waitTimeout = 90 * time.Second
)

// member is an etcd process with fsync on and etcd's default timing. Its clients use TLS. Its peers do not, because
// the firewall reads their requests.
type member struct {
	*process
	endpoint string
	// peers is how the others reach it. Its messages go out on the streams that they open.
	peers    *integration.Proxy
	firewall *firewall
	// direct passes no proxy. It is for the test's own use.
	direct *clientv3.Client
}

func startMembers(t *testing.T, dir string, c credentials) (members []*member) {
	var listens, cluster []string
	for i := range size {
		listens = append(listens, loopback.Reserve(t))
		m := &member{endpoint: loopback.Reserve(t), firewall: startFirewall(t, listens[i])}
		m.peers = integration.StartProxy(t, m.firewall.addr)
		members, cluster = append(members, m), append(cluster, fmt.Sprintf("member-%d=http://%s", i, m.peers.Addr()))
	}
	for i, m := range members {
		name := fmt.Sprint("member-", i)
		m.process = startProcess(t, dir, name, nil, testbin.Etcd(t),
			"--name="+name, "--data-dir="+filepath.Join(t.TempDir(), "data"), "--initial-cluster="+strings.Join(cluster, ","),
			"--listen-client-urls=https://"+m.endpoint, "--advertise-client-urls=https://"+m.endpoint,
			"--listen-peer-urls=http://"+listens[i], "--initial-advertise-peer-urls=http://"+m.peers.Addr(),
			"--cert-file="+c.cert(etcdName), "--key-file="+c.key(etcdName), "--trusted-ca-file="+c.Path(authorities), "--client-cert-auth", "--bcrypt-cost=4",
			// A member that restarts replays its log from its last snapshot, which this keeps short.
			"--snapshot-count=500", "--socket-reuse-port", "--enable-grpc-gateway=false", "--log-level=error")
		m.direct = dial(t, c.byCertificate(rootUser, m.endpoint))
	}
	return members
}

func dial(t *testing.T, options conn.Options) *clientv3.Client {
	client, err := conn.Dial(options, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func self(t *testing.T) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func await(t *testing.T, what string, each time.Duration, attempt func(context.Context) error) {
	t.Helper()
	require.NoError(t, retry(t.Context(), each, attempt), "waiting for %s", what)
}

// retry repeats an attempt, each with its own timeout, until one succeeds or waitTimeout has run out.
func retry(ctx context.Context, each time.Duration, attempt func(context.Context) error) error {
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(20 * time.Millisecond) {
		// Attempts get longer, for a machine on which nothing is answered quickly.
		bounded, cancel := context.WithTimeout(ctx, each+(waitTimeout-time.Until(deadline))/4)
		err := attempt(bounded)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// awaitHealthy returns once the member can serve a consistent read, and so has a leader and a quorum.
func (m *member) awaitHealthy() (revision int64) {
	await(m.t, m.name, 250*time.Millisecond, func(ctx context.Context) error {
		m.direct.ActiveConnection().ResetConnectBackoff()
		reply, err := m.direct.Get(clientv3.WithRequireLeader(ctx), "health")
		if err == nil {
			revision = reply.Header.Revision
		}
		return err
	})
	return revision
}

func (m *member) status() (status *clientv3.StatusResponse) {
	await(m.t, "the status of "+m.name, time.Second, func(ctx context.Context) (err error) {
		status, err = m.direct.Status(ctx, m.endpoint)
		return err
	})
	return status
}
