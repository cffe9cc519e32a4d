package exec

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/process"
	"github.com/leasehold-dev/leasehold/coordinator/provision/provisiontest"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

const programVariable = "EXEC_TEST_PROGRAM_DIR"

// TestMain doubles as a program that speaks the protocol and runs real processes.
func TestMain(m *testing.M) {
	dir := os.Getenv(programVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	var req request
	p, err := process.New(config.Provisioner{Dir: dir, Command: []string{"sh", "-c", "echo hello; exec sleep 120"}})
	if errors.Join(err, json.NewDecoder(os.Stdin).Decode(&req)) != nil {
		os.Exit(1)
	}
	ctx, answer := context.Background(), reply{Resources: []listed{}}
	switch req.Op {
	case opLocation:
		answer.Location, err = p.Location(ctx)
		answer.Ops = []op{opObserveAll, opLogs}
	case opObserveAll:
		for _, ref := range req.Refs {
			seen, failure := p.Observe(ctx, ref)
			answer.Observations, err = append(answer.Observations, seen), errors.Join(err, failure)
		}
	case opLogs:
		answer.Log = &provision.Log{}
		*answer.Log, err = p.ReadLog(ctx, *req.Ref, *req.From, req.Limit)
	case opLaunch:
		answer.Observation, err = p.Launch(ctx, *req.Launch)
	case opObserve:
		answer.Observation, err = p.Observe(ctx, *req.Ref)
	case opTerminate:
		err = p.Terminate(ctx, *req.Ref)
	case opList:
		var resources []provision.Resource
		resources, err = p.List(ctx, *req.Owner)
		for _, resource := range resources {
			answer.Resources = append(answer.Resources, listed{*req.Owner, resource})
		}
	}
	if errors.Join(err, json.NewEncoder(os.Stdout).Encode(answer)) != nil {
		os.Exit(1)
	}
}

func script(t *testing.T, text string, args ...string) *Provisioner {
	t.Helper()
	p, err := New(config.Provisioner{Command: append([]string{"sh", "-c", text, "sh"}, args...), Region: "eu"})
	require.NoError(t, err)
	return p
}

func replying(t *testing.T, text string) *Provisioner { return script(t, `printf %s "$1"`, text) }

func TestContract(t *testing.T) {
	t.Parallel()
	env := map[string]string{programVariable: t.TempDir(), "GORACE": "atexit_sleep_ms=0"}
	provisiontest.Run(t, provisiontest.Subject{Output: "hello\n", Open: func(t *testing.T) provision.Provisioner {
		p, err := New(config.Provisioner{Command: []string{os.Args[0]}, Env: env})
		require.NoError(t, err)
		return p
	}})
}

func TestTheRequestIsAsDocumented(t *testing.T) {
	t.Setenv("LEASEHOLD_TOKEN", "replica-credential")
	file := filepath.Join(t.TempDir(), "request")
	launch := launchtest.NewLaunch()
	launch.Mark, launch.Lease, launch.Run = "m", "l", "r"
	launch.Params = lease.TextValues(map[string]string{"ref": "main"})
	launch.Units, launch.Class, launch.Runtime = 8, lease.ClassInteractive, "wasm"
	launch.Hints = lease.TextValues(map[string]string{"gpu": "yes"})
	launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	seen, err := script(t, `cat >"$1"; echo '{"state":"pending","worker":"w'$LEASEHOLD_TOKEN'"}'`, file).Launch(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, provision.Observation{State: provision.Pending, Worker: "w"}, seen)
	sent, err := os.ReadFile(file)
	require.NoError(t, err)
	require.JSONEq(t, `{"version":1,"op":"launch","region":"eu","secrets":{"key":"aHVudGVyMg=="},"launch":{
		"mark":"m","pool":"ci","lease":"l","run":"r","first":false,"scope":{"platform":"local","tenant":"acme","workspace":"web"},
		"job":"build #7","attempt":2,"slot":3,"generation":4,"fence":55,"params":{"ref":"main"},
		"units":8,"class":"interactive","runtime":"wasm","hints":{"gpu":"yes"}}}`, string(sent))
}

func TestOnlyAClearRefusalIsOne(t *testing.T) {
	t.Parallel()
	launch := launchtest.NewLaunch()
	launch.First = true
	_, err := replying(t, `{"error":"capacity_unavailable"}`).Launch(t.Context(), launch)
	require.ErrorIs(t, err, provision.ErrNoCapacity)
	_, err = replying(t, `{"error":"no_capacity","message":"rack full"}`).Launch(t.Context(), launch)
	require.ErrorIs(t, err, provision.ErrNoCapacity)
	require.ErrorContains(t, err, "rack full")
	_, err = replying(t, `{"error":"refused"}`).Launch(t.Context(), launch)
	require.ErrorIs(t, err, provision.ErrRefused)

	for _, text := range []string{
		``, `{}`, `null`, `no_capacity`, `{"error":"other"}`, `{"error":"refused"} {}`, `{"error":"refused","worker":"w"}`,
		`{"state":"running"}`, `{"state":"not_found"}`, `{"state":"up","worker":"w"}`, `{"state":"running","worker":"a/b"}`,
	} {
		_, err = replying(t, text).Launch(t.Context(), launch)
		launchtest.RequireUnknown(t, err)
	}
	_, err = script(t, `echo '{"error":"refused"}'; exit 1`).Launch(t.Context(), launch)
	launchtest.RequireUnknown(t, err)
	_, err = script(t, `exec cat /dev/zero`).Launch(t.Context(), launch)
	launchtest.RequireUnknown(t, err)
	require.ErrorContains(t, err, "larger than the limit")

	absent, err := New(config.Provisioner{Command: []string{filepath.Join(t.TempDir(), "absent")}})
	require.NoError(t, err)
	_, err = absent.Launch(t.Context(), launch)
	require.ErrorIs(t, err, provision.ErrRefused)
	launch.First = false
	_, err = absent.Launch(t.Context(), launch)
	launchtest.RequireUnknown(t, err)
}

func TestErrorsHoldNoSecret(t *testing.T) {
	t.Parallel()
	launch := launchtest.NewLaunch()
	launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	for _, text := range []string{
		`echo hunter2 >&2; exit 1`, `tail -c 40 >&2; exit 1`, `echo '{"error":"refused","message":"hunter2"}'`, `echo '{"state":"hunter2"}'`,
	} {
		_, err := script(t, text).Launch(t.Context(), launch)
		require.ErrorContains(t, err, "[secret]")
		require.NotContains(t, err.Error(), "hunter2")
		require.NotContains(t, err.Error(), "aHVudGVyMg")
	}
}

func TestAnEndedContextKillsTheWholeGroup(t *testing.T) {
	t.Parallel()
	fifo := filepath.Join(t.TempDir(), "held")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	p, result := script(t, `(sleep 30; echo survived) >"$1" & wait`, fifo), make(chan error, 1)
	go func() { _, err := p.Launch(ctx, launchtest.NewLaunch()); result <- err }()
	held, err := os.Open(fifo)
	cancel()
	require.NoError(t, err)
	defer func() { _ = held.Close() }()
	err = <-result
	launchtest.RequireUnknown(t, err)
	require.ErrorIs(t, err, context.Canceled)
	written, err := io.ReadAll(held)
	require.NoError(t, err)
	require.Empty(t, written)
}

func TestRepliesCannotProveMoreThanTheySay(t *testing.T) {
	t.Parallel()
	ref := provision.Ref{Owner: provision.Owner{Mark: "m", Pool: "ci"}, Run: "r", Worker: "w", Volumes: []lease.VolumeID{"v"}}
	seen, err := replying(t, `{"state":"terminated","worker":"w"}`).Observe(t.Context(), ref)
	require.NoError(t, err)
	require.Equal(t, ref.Volumes, seen.Remaining())
	for _, text := range []string{`{"state":"terminated","worker":"other"}`, `{"state":"never_created"}`} {
		_, err = replying(t, text).Observe(t.Context(), ref)
		require.ErrorContains(t, err, "contradicts")
	}

	const entry = `{"mark":"m","pool":"ci","run":"r","worker":"w"}`
	resources, err := replying(t, `{"resources":[`+entry+`,`+strings.Replace(entry, `"m"`, `"other"`, 1)+`]}`).List(t.Context(), ref.Owner)
	require.NoError(t, err)
	require.Equal(t, []provision.Resource{{Run: "r", Worker: "w"}}, resources)
	for _, text := range []string{`{}`, `{"resources":[{"worker":"w"}]}`, `{"resources":[{"mark":"m","pool":"ci","run":"r"}]}`} {
		_, err = replying(t, text).List(t.Context(), ref.Owner)
		require.ErrorContains(t, err, "the reply is wrong")
	}
}
