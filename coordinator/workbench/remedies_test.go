package workbench_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/process"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// drill is an operator at a shell, with the workbench open beside it.
type drill struct {
	*testServer
	cluster *integration.Cluster
	user    *clitest.User
	tab     *tab
}

func startDrill(t *testing.T, user *clitest.User, cluster *integration.Cluster) *drill {
	s := serve(t, cluster.Replicas[0])
	user.Env["ETCDCTL_ENDPOINTS"], user.Env["LEASEHOLD_SERVER"] = cluster.Etcd.Endpoints()[0], s.server.URL
	return &drill{testServer: s, cluster: cluster, user: user, tab: s.open("")}
}

// The commands of the steps, either on the operator's word or with the evidence that a step offers in its place.
const (
	onWord       = ".steps > li > .command code"
	withEvidence = ".steps > li:not(:has(.evidence)) > .command code, .evidence code"
)

// follow runs the commands on show, and changes nothing in them but the words that are marked as placeholders.
func (d *drill) follow(selector string) {
	d.t.Helper()
	script := eval[[]string](d.tab, `[...document.querySelectorAll(%q)].map((code) => {
		const own = {'HOW YOU KNOW': 'the console shows none', 'WORKER-ID': 'i-0abc'};
		const filled = code.cloneNode(true);
		for (const word of filled.querySelectorAll('var')) word.replaceWith(own[word.textContent] ?? word.textContent.toLowerCase());
		return filled.textContent;
	})`, selector)
	require.NotEmpty(d.t, script)
	d.user.Shell(strings.Join(script, "\n"))
}

// leadsBack follows a pool's page from some trouble to a slot that a new job gets.
func (d *drill) leadsBack(pool lease.PoolName, commands string, trouble ...string) {
	d.t.Helper()
	d.tab.visit("#/pools/" + string(pool))
	d.tab.awaitText("h1", string(pool))
	d.tab.awaitText("main", trouble...)
	d.follow(commands)
	next := d.ask(lease.Request{Pool: pool, Job: "true", Queue: new(false)})
	assert.Equal(d.t, lease.StateHeld, next.State, pool)
	if next.Provisioned {
		d.must(d.Wait(d.t.Context(), next.ID))
	}
}

func (d *drill) fail(pool lease.PoolName, reason freeze.Reason) lease.Info {
	return d.must(d.Fail(d.t.Context(), d.ask(lease.Request{Pool: pool, Job: "doubtful"}).ID, d.secret, reason, ""))
}

func (d *drill) freeze(pool lease.PoolName, reason freeze.Reason) {
	_, err := d.Freeze(d.t.Context(), pool, reason, "a drill")
	require.NoError(d.t, err)
}

// launchOrphan starts a real worker that has the installation's mark and no lease.
func (d *drill) launchOrphan(pool config.Pool) {
	stored, err := d.cluster.Etcd.Client(d.t).Get(d.t.Context(), string(keys.ConfigVersion))
	require.NoError(d.t, err)
	var version record.Version
	require.NoError(d.t, json.Unmarshal(stored.Kvs[0].Value, &version))
	provisioner, err := process.New(pool.Provisioners[0])
	require.NoError(d.t, err)
	launch := provision.Launch{
		Owner: provision.Owner{Mark: provision.Mark(version.Installation), Pool: pool.Name},
		Lease: lease.NewID(pool.Name), Run: "stray", Job: "sleep 600", First: true,
	}
	_, err = provisioner.Launch(d.t.Context(), launch)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = provisioner.Terminate(context.Background(), launch.Ref()) }) // It is gone already unless the drill failed.
}

func TestTheCommandsOnShowLeadBackToAnOpenSlot(t *testing.T) {
	t.Parallel()
	user, signers := clitest.NewUser(t), integration.NewKeys(t)
	user.Write("receipt.key", string(signers.Receipt.PEM()))
	user.Write("witness.key", string(signers.Witness.PEM()))
	approved, quarantining := proofPool(signers, "approved", 1), releasePool("quarantining", 1)
	for _, file := range []string{"first-approver.key", "second-approver.key"} {
		key, err := verify.GenerateKey(verify.EdDSA)
		require.NoError(t, err)
		user.Write(file, string(key.PEM()))
		approved.ApproverKeys = append(approved.ApproverKeys, key.Public())
	}
	quarantining.OnFailure = config.QuarantineOnFailure
	orphaned := launchingPool(t, signers, "orphaned", 1)
	orphaned.Launch.OrphanScan = lease.Duration(time.Second)
	pools := []config.Pool{approved, quarantining, orphaned}
	ofOneLease := []freeze.Reason{freeze.AcquireAmbiguous, freeze.WorkerUnproven, freeze.ReplacementAmbiguous, freeze.LifecycleFailure}
	for _, name := range append(ofOneLease, "forged", "drifted", "restored", "lapsed") {
		pools = append(pools, proofPool(signers, lease.PoolName(name), 1))
	}
	d := startDrill(t, user, integration.Start(t, config.Config{Pools: pools}, 1))
	d.launchOrphan(orphaned)
	lapsed := d.ask(lease.Request{Pool: "lapsed", Job: "silent", TTL: lease.Duration(time.Second)})

	d.fail("quarantining", freeze.WorkerUnproven)
	d.tab.awaitText(".card", "1 quarantined")
	assert.NotContains(t, d.tab.text("main"), "1 failed")
	d.leadsBack("quarantining", onWord, "✕quarantined doubtful", "How to reopen this slot")

	for _, reason := range ofOneLease {
		d.fail(lease.PoolName(reason), reason)
		d.leadsBack(lease.PoolName(reason), onWord, "Reason "+string(reason))
	}

	forged := d.ask(lease.Request{Pool: "forged", Job: "forged"})
	_, err := d.Retire(t.Context(), forged.ID, d.secret, integration.NewKeys(t).Evidence(t, forged))
	require.Equal(t, lease.ReasonReceiptInvalid, lease.ReasonOf(err))
	d.leadsBack("forged", withEvidence, "Reason receipt_invalid")

	d.ask(lease.Request{Pool: "drifted", Job: "overwritten"})
	_, err = d.cluster.Etcd.Client(t).Put(t.Context(), "/leasehold/v1/pools/drifted/slots/0", "garbage")
	require.NoError(t, err)
	d.leadsBack("drifted", onWord, "Reason ledger_drift")

	d.freeze("restored", freeze.Restored)
	d.leadsBack("restored", onWord, "Reason restored")
	d.freeze("approved", freeze.Operator)
	d.leadsBack("approved", onWord, "Reason operator")
	d.leadsBack("orphaned", onWord, "Reason orphan_found")

	d.tab.visit(leasePage(lapsed))
	d.tab.awaitText("#standing", "▲lapsed", "--attest 'HOW YOU KNOW'")
	d.tab.checkLayout("lease-lapsed")
	assert.Contains(t, user.Run("reconcile", "lapsed"), "--lease "+string(lapsed.ID), "the report has the next step too")
	d.leadsBack("lapsed", onWord, "▲lapsed silent")
}

func TestTheCommandsOnShowLiftEveryFreezeOfAnOldStore(t *testing.T) {
	t.Parallel()
	user, etcd := clitest.NewUser(t), integration.StartEtcd(t, 1)
	user.Env["ETCDCTL_ENDPOINTS"] = etcd.Endpoints()[0]
	// Only the first release creates a pool whose name starts with a hyphen.
	pools := config.Config{Pools: []config.Pool{releasePool("plain", 1), releasePool("--like-a-flag", 1)}}
	text, err := json.Marshal(pools)
	require.NoError(t, err)
	user.Write("config.json", string(text))
	user.Launch(user.Command(testbin.LeaseholdOfFirstRelease(t), "apply", "-f", "config.json")).Succeed()
	d := startDrill(t, user, etcd.Install(t, pools, 1))
	d.freeze("plain", freeze.Operator)
	d.fail("--like-a-flag", freeze.LifecycleFailure)
	d.tab.click("#freeze", "Freeze all")
	d.tab.press("a wider drill" + kb.Enter)
	d.tab.awaitText(".frozen", "All pools are frozen")
	d.tab.awaitCount(".frozen", 3)

	d.follow(onWord)
	d.tab.awaitCount(".frozen, .is-frozen", 0)
	d.tab.awaitText(".heading", "0 of 2 slots in use")
}
