package saga_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/process"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// fuse kills its own process at a named point.
type fuse string

func (f fuse) at(point string) {
	if string(f) == point {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

// launchers gives the real process provisioner and a real key, whose file the config names as its KMS key.
func (f fuse) launchers() provision.Launchers {
	return provision.Launchers{
		Provisioner: func(_ context.Context, _ config.Pool, cfg config.Provisioner) (provision.Provisioner, error) {
			p, err := process.New(cfg)
			return fusedProvisioner{p, f}, err
		},
		Signer: func(_ context.Context, cfg config.Signer) (verify.Signer, error) {
			f.at("after the claim")
			key, err := verify.ReadPrivateKey(cfg.KMSKey)
			return fusedSigner{key, f}, err
		},
	}
}

type fusedProvisioner struct {
	provision.Provisioner
	fuse
}

// Launch answers as a cloud does, before the worker has started, so that no step is skipped.
func (p fusedProvisioner) Launch(ctx context.Context, launch provision.Launch) (provision.Observation, error) {
	p.at("before the launch")
	seen, err := p.Provisioner.Launch(ctx, launch)
	p.at("after the launch")
	seen.State = provision.Pending
	return seen, err
}

func (p fusedProvisioner) Observe(ctx context.Context, ref provision.Ref) (provision.Observation, error) {
	p.at("while it starts")
	seen, err := p.Provisioner.Observe(ctx, ref)
	if seen.State == provision.Finished {
		p.at("while it runs")
	}
	return seen, err
}

func (p fusedProvisioner) Terminate(ctx context.Context, ref provision.Ref) error {
	p.at("before the termination")
	defer p.at("after the termination")
	return p.Provisioner.Terminate(ctx, ref)
}

type fusedSigner struct {
	verify.Signer
	fuse
}

func (s fusedSigner) Sign(ctx context.Context, input []byte) ([]byte, error) {
	s.at("before the receipt")
	return s.Signer.Sign(ctx, input)
}

const doomedVariable = "LEASEHOLD_TEST_DOOMED_REPLICA"

// TestMain turns this program into a replica that dies at a point, if a test has asked for one.
func TestMain(m *testing.M) {
	endpoint, point, doomed := strings.Cut(os.Getenv(doomedVariable), " ")
	if !doomed {
		testenv.RunWaitingTests(m)
		return
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(fuse(point).aroundWrites)}})
	if err == nil {
		_, err = coordinator.Open(context.Background(), client, coordinator.Options{Launchers: fuse(point).launchers()})
	}
	if err != nil {
		panic(err)
	}
	time.Sleep(waitTimeout)
	panic("the replica never came to " + point)
}

func TestKillingTheReplicaAtEachStep(t *testing.T) {
	t.Parallel()
	for _, point := range []string{
		"after the claim", "before the launch", "after the launch", "while it starts", "while it runs",
		"before the termination", "after the termination", "before the receipt",
	} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			killAt(t, point)
		})
	}
}

// crashAt runs a replica until it is killed while it works on a lease, and then starts one that lives.
func (w *world) crashAt(point string, id lease.ID) {
	w.t.Helper()
	doomed := exec.CommandContext(w.t.Context(), os.Args[0])
	doomed.Env = append(os.Environ(), doomedVariable+"="+w.cluster.Etcd.Endpoints()[0]+" "+point)
	output, err := doomed.CombinedOutput()
	require.EqualError(w.t, err, "signal: killed", "%s", output)
	require.Equal(w.t, lease.StateHeld, w.info(id).State)

	require.NoError(w.t, w.Close())
	w.Coordinator = w.replica(w.clock, fuse("").launchers())
}

func killAt(t *testing.T, point string) {
	w, dir := newWorld(t), t.TempDir()
	ran := filepath.Join(dir, "ran")
	pool := w.pool("ci", 1, "local")
	pool.Signer = config.Signer{KMSKey: w.keyFile}
	pool.Launch.Poll, pool.Launch.CallTimeout, pool.Launch.OrphanScan = span(50*time.Millisecond), span(time.Hour), span(20*time.Second)
	pool.Provisioners[0].Dir = filepath.Join(dir, "workers")
	pool.Provisioners[0].Command = []string{"sh", "-c", `echo "$LEASEHOLD_JOB" >>"$0"; sleep 0.2`, ran}
	w.cluster = integration.Start(t, config.Config{Pools: []config.Pool{pool}}, 0)
	w.Coordinator = w.replica(w.clock, provision.Launchers{})
	first, second := w.ask("ci", "first"), w.ask("ci", "second")

	w.crashAt(point, first)
	if strings.HasSuffix(point, "the launch") {
		w.takeOver(first)
	}
	for _, id := range []lease.ID{first, second} {
		info, receipt := w.retired(id)
		require.Equal(t, []any{lease.Success, 0, lease.ReceiptNormal}, []any{info.Outcome, info.FailedLaunches, receipt.Kind})
	}
	jobs, err := os.ReadFile(ran)
	require.NoError(t, err)
	require.Equal(t, "first\nsecond\n", string(jobs))
	require.Equal(t, []any{false, 0}, []any{w.status("ci").Frozen, w.status("ci").Held})
	_, found := w.inspect(fuse("").launchers())
	require.Equal(t, []any{0, ""}, []any{found.Listings[0].Resources, found.Listings[0].Problem})
}
