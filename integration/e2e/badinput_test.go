package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
)

// mistake is a command line, split at spaces, and how it must be refused.
type mistake struct {
	line    string
	code    int
	message string
}

func (m mistake) check(t *testing.T, u *clitest.User) {
	t.Run(m.line, func(t *testing.T) {
		result := u.For(t).Try(strings.Fields(m.line)...)
		refused(t, result, m.code, m.message)
		assert.Empty(t, result.Stdout)
	})
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	u := newUser(t)
	serveConfig(u, releasePool("default", 2)+proofPool(u, "proof", 1))
	id := strings.TrimSpace(u.Run("acquire", "--pool=proof", "--secret-file=secret", "--output=id"))
	u.Write("short", "hunter2\n")
	u.Write("other", strings.Repeat("x", 40))
	u.Write("prose", "not a key at all\n")
	u.Write("empty.json", "{}")
	u.Write("half.key", "")
	before := eventsOf(t, u, "--all")

	const unknown = "default-aaaaaaaaaaaaaaaa"
	for _, m := range []mistake{
		{"statsu", 64, "status"},
		{"run", 64, "the command to run is missing"},
		{"run --bogus true", 64, "unknown flag: --bogus\nSee 'leasehold run --help'."},
		{"run --pool=nowhere true", 64, "nowhere"},
		{"leases --pool=nowhere", 64, `no pool "nowhere"`},
		{"events --pool=nowhere", 64, `no pool "nowhere"`},
		{"events --pool=nowhere --follow --all", 64, `no pool "nowhere"`},
		{"run --pool=a/b true", 64, "A-Za-z0-9._-"},
		{"run --job= true", 64, "--job is empty"},
		{"run --ttl=1ms true", 64, "1s to 24h"},
		{"run --timeout=-1s true", 64, "--timeout cannot be negative"},
		{"run --units=0 true", 64, "start at 1"},
		{"run --class=urgent true", 64, "interactive, workflow_phase"},
		{"run --hint=cpu true", 64, "NAME=TEXT"},
		{"run --hint=cpu:={ true", 64, "is not JSON"},
		{"run --server=ftp://x true", 64, "is not a URL"},
		{"run --server= true", 64, "--server is empty"},
		{"run no-such-command", 127, `"no-such-command"`},
		{"run ./prose", 126, "permission denied"},
		{"run --pool=proof true", 64, "Give --receipt-key and --witness-key"},
		{"run --pool=proof --receipt-key=receipt.key true", 64, "must be given together"},
		{"run --pool=proof --receipt-key=receipt.key --witness-key=receipt.key true", 64, "the same key"},
		{"run --pool=proof --receipt-key=receipt.pub --witness-key=witness.key true", 65, "receipt.pub"},
		{"run --pool=proof --receipt-key=witness.key --witness-key=receipt.key true", 65, "as a receipt key (key_not_pinned)"},
		{"run --ttl=0s true", 64, "1s to 24h"},
		{"run --queue --no-wait true", 64, "no-wait"},
		{"acquire --secret-file=other --pool=proof --queue=false --hints=a=b --params=c=d", 75, "pool_full"},
		{"acquire", 64, "give --secret-file, or set LEASEHOLD_SECRET"},
		{"acquire --secret-file=short", 65, "short: the lease secret must have 32"},
		{"acquire --secret-file=no/dir/secret", 65, "no/dir/secret"},
		{"acquire --secret-file=other --pool=proof --no-wait", 75, "pool_full"},
		{"acquire --secret-file=other extra", 64, `unexpected argument "extra"`},
		{"renew --secret-file=secret", 64, "ID is missing"},
		{"renew 41 --secret-file=secret", 64, "not a lease's id"},
		{"renew " + unknown + " --secret-file=secret", 64, "not_found"},
		{"renew " + id + " --secret-file=other", 77, "wrong_secret"},
		{"renew " + id + " --secret-file=missing", 65, "missing"},
		{"renew " + id + " --secret-file=secret --wait=1h", 64, "5m"},
		{"release " + id + " --secret-file=secret", 77, "RF_CAPACITY_STATE"},
		{"release " + id + " --secret-file=secret --outcome=meh", 64, "success, failure"},
		{"retire " + id + " --secret-file=secret", 64, "--receipt and --worker-proof"},
		{"retire " + id + " --secret-file=secret --receipt=short --worker-proof=short", 65, "not a compact JWS"},
		{"recover " + id + " --secret-file=other", 77, "only a lapsed lease"},
		{"fail " + id + " --secret-file=other", 77, "wrong_secret"},
		{"status nowhere", 64, "nowhere"},
		{"status -o yaml", 64, "table, json"},
		{"status --watch --interval=0s", 64, "--interval"},
		{"status --cacert=prose", 65, "holds no PEM certificate"},
		{"status --token-file=prose", 65, "must hold one word"},
		{"status --client-cert=prose", 64, "must be given together"},
		{"leases --state=busy", 64, "queued, offered, held"},
		{"why " + unknown, 64, "'leasehold leases'"},
		{"events --limit=0", 64, "1 to 10000"},
		{"events --after=nonsense", 64, "cursor"},
		{"events --follow --after=nonsense", 64, "cursor"},
		{"freeze --reason=operator", 64, "name one pool, or give --all"},
		{"freeze default --all --reason=operator", 64, "name one pool, or give --all"},
		{"freeze default", 64, "--reason is missing"},
		{"freeze default --reason=because", 64, "acquire_ambiguous"},
		{"freeze nowhere --reason=operator", 64, "nowhere"},
		{"keygen", 64, "NAME is missing"},
		{"keygen receipt", 65, "file exists"},
		{"keygen half", 65, "half.key"},
		{"keygen new --algorithm=HS256", 64, "EdDSA"},
		{"token --file=secret", 65, "file exists\nIt may be in use, so it is never replaced. Choose another name"},
		{"sign promise " + id + " --key=receipt.key", 64, "receipt, worker-proof"},
		{"sign receipt " + id, 64, "--key or --kms-key"},
		{"sign receipt --key=receipt.key", 64, "the lease's id or --lease"},
		{"sign receipt " + id + " --key=receipt.key", 64, "give --worker"},
		{"sign receipt " + id + " --key=prose --worker=w", 65, "prose"},
		{"sign receipt --lease=prose --key=receipt.key", 65, "prose is not a lease"},
		{"sign receipt --lease=empty.json --key=receipt.key", 65, "empty.json is not a lease"},
	} {
		m.check(t, u)
	}

	assert.Equal(t, before, eventsOf(t, u, "--all")[:len(before)])
	for _, event := range eventsOf(t, u, "--all")[len(before):] {
		assert.EqualValues(t, "denied", event.Kind)
	}
	assert.NoFileExists(t, u.Path("half.pub"))
	assert.NotContains(t, u.Try("acquire", "--secret-file=short").Stderr, "hunter2")
}

func TestServeRefusesBadInputBeforeItWritesAnything(t *testing.T) {
	u := newUser(t)
	u.Write("typo.yaml", "pools:\n  - name: ci\n    slotz: 2\n")
	u.Write("prose", "not a certificate\n")
	const (
		embedded = "serve --listen=127.0.0.1:0 --etcd-listen=127.0.0.1:0 --data-dir=data "
		joined   = "serve --listen=127.0.0.1:0 --dial-timeout=200ms --endpoints="
	)
	nowhere := u.Env["ETCDCTL_ENDPOINTS"]
	for _, m := range []mistake{
		{embedded + "--config=typo.yaml", 65, "typo.yaml:3"},
		{embedded + "--config=missing.yaml", 65, "missing.yaml"},
		{embedded + "--listen=7480", 64, "--listen"},
		{embedded + "--etcd-listen=0.0.0.0:0", 64, "only on a loopback"},
		{embedded + "--data-dir=prose", 65, "cannot use the data directory"},
		{embedded + "--pools=ci", 64, "--pools goes with --endpoints"},
		{embedded + "--tls-cert=prose", 64, "must be given together"},
		{embedded + "--tls-cert=prose --tls-key=prose", 65, "certificate prose"},
		{embedded + "--client-ca=prose", 64, "--client-ca needs"},
		{embedded + "--log-level=loud", 64, "debug, info"},
		{embedded + "--settle-timeout=0s", 64, "more than 0"},
		{embedded + "--endpoints=" + nowhere, 64, "cannot go with --endpoints"},
		{joined, 64, "--endpoints is empty"},
		{joined + nowhere + " --password=hunter2", 64, "other users can read a password"},
		{joined + nowhere, 69, "cannot reach etcd at " + nowhere},
		// Without this refusal it would stop at the missing file, before it took etcd's default port.
		{"serve --listen=127.0.0.1:0 --config=missing.yaml", 64, "ETCDCTL_ENDPOINTS is set"},
	} {
		m.check(t, u)
	}
	assert.NoDirExists(t, u.Path("data"))
	home, err := os.ReadDir(u.Env["HOME"])
	require.NoError(t, err)
	assert.Empty(t, home)
}

func TestWithNoServerCommandsSayHowToFindOne(t *testing.T) {
	u := newUser(t)
	run := u.Start("run", "touch", "ran")
	refused(t, u.Try("status"), 69, u.Env["LEASEHOLD_SERVER"], "Start 'leasehold serve'")
	refused(t, u.Try("events", "--follow"), 69, "Start 'leasehold serve'")
	refused(t, run.Wait(), 69, "trying again: cannot reach Leasehold at "+u.Env["LEASEHOLD_SERVER"], "Start 'leasehold serve'")
	assert.NoFileExists(t, u.Path("ran"))
}

func TestVersionAndCompletion(t *testing.T) {
	u := newUser(t)
	assert.Regexp(t, `^leasehold version \S+\n$`, u.Run("--version"))
	assert.Contains(t, u.Shell(`source <(leasehold completion bash); complete -p leasehold`), "__start_leasehold")
	assert.Contains(t, u.Run("__complete", "freeze", "--reason", ""), "orphan_found\n")
}
