// Package runbook_test runs the operations pages against the real program, each section on a pool
// that is in the trouble which the section is about.
package runbook_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/doctest"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	runbook = "../../docs/operations/runbook.md"

	look     = "First look"
	evidence = "Clear a lease with evidence"
	word     = "Clear a lease on your word"
	open     = "Open the pool"
)

// drill is some trouble, and the sections that lead out of it, in order.
type drill struct {
	// pool names the drill and its pool. settings is what that has beyond a proof pool of one slot.
	pool, settings string
	// trouble is a script. What it prints is the id of the lease in question.
	trouble  string
	sections []string
}

const (
	hold      = `leasehold acquire --pool "$pool" --secret-file "$pool.secret" -o id`
	holdFirst = `lease=$(` + hold + `); echo "$lease"; `
)

func failed(reason freeze.Reason) string {
	return holdFirst + `leasehold fail "$lease" --secret-file "$pool.secret" --reason ` + string(reason) + ` >&2`
}

func frozen(reason freeze.Reason) string {
	return `leasehold freeze "$pool" --reason ` + string(reason) + ` >&2`
}

func awaitFreeze(reason freeze.Reason) string {
	return `until leasehold status "$pool" -o json | grep ` + string(reason) + ` >&2; do sleep 0.1; done`
}

var drills = []drill{
	{
		pool: "ambiguous", trouble: failed(freeze.AcquireAmbiguous),
		sections: []string{look, "acquire_ambiguous", "RF_CAPACITY_DRIVER", "LeaseholdReplicaNotReady", word, open},
	},
	{
		pool: "forged", trouble: holdFirst + `
			leasehold sign receipt "$lease" --key approver.key --worker "$worker" > forged.jwt
			leasehold sign worker-proof "$lease" --key keys/witness.key --worker "$worker" > true.jwt
			! leasehold retire "$lease" --secret-file "$pool.secret" --receipt forged.jwt --worker-proof true.jwt >&2`,
		sections: []string{"receipt_invalid", evidence, open},
	},
	{
		pool: "unproven", trouble: failed(freeze.WorkerUnproven),
		sections: []string{"worker_unproven", "RF_CAPACITY_REPLAY", "RF_CAPACITY_HANDLE", "RF_CAPACITY_STATE", word, open},
	},
	{pool: "unreplaced", trouble: failed(freeze.ReplacementAmbiguous), sections: []string{"replacement_ambiguous", evidence, open}},
	{pool: "unsafe", trouble: failed(freeze.LifecycleFailure), sections: []string{"lifecycle_failure", word, open}},
	{
		pool: orphanedPool, trouble: awaitFreeze(freeze.OrphanFound), sections: []string{"orphan_found", open},
		settings: `, signer: {key_file: keys/receipt.key}, launch: {orphan_scan: 1s}, provisioners: [{type: process, command: ["true"], dir: workers}]`,
	},
	{
		pool: "drifted", trouble: `etcdctl put "/leasehold/v1/pools/$pool/slots/0" garbage >&2; ` + awaitFreeze(freeze.LedgerDrift),
		sections: []string{"ledger_drift", open},
	},
	{
		pool: "quarantined", settings: ", on_failure: quarantine", trouble: failed(freeze.WorkerUnproven),
		sections: []string{"LeaseholdSlotQuarantined", evidence},
	},
	{pool: "restored", trouble: frozen(freeze.Restored), sections: []string{"restored", open}},
	{
		pool: "approved", settings: ", approver_keys: [approver.pub, second-approver.pub]", trouble: frozen(freeze.Operator),
		sections: []string{"operator", "Open a pool that has approver keys"},
	},
	{pool: "many", trouble: frozen(freeze.Operator), sections: []string{"Open many pools"}},
	{
		pool: "many-approved", settings: ", approver_keys: [approver.pub, second-approver.pub]", trouble: frozen(freeze.Operator),
		sections: []string{"Open many pools that have approver keys"},
	},
	{
		pool: "stuck", trouble: `lease=$(` + hold + ` --ttl 1s); echo "$lease"
			until leasehold leases --pool "$pool" --state lapsed | grep "$lease" >&2; do sleep 0.1; done`,
		sections: []string{"Stop a job", "LeaseholdLeaseLapsed"},
	},
	{pool: "everything", trouble: `leasehold freeze --all --reason operator >&2`, sections: []string{"Lift the all-pools freeze"}},
	{
		pool: "lapsed", trouble: `lease=$(` + hold + ` --ttl 1s); echo "$lease"
			until leasehold leases --pool "$pool" --state lapsed | grep "$lease" >&2; do sleep 0.1; done`,
		sections: []string{"LeaseholdLongWaitForCapacity", "LeaseholdWorkersUnseen", "LeaseholdLongQueue", "LeaseholdLeaseLapsed"},
	},
}

// The sections that freeze a pool, and those that need no pool in trouble.
var (
	freezing = []string{"LeaseholdFreezeFailed", "RF_CAPACITY_FREEZE_REASON"}
	general  = []string{"RF_CAPACITY_CONFIG", "LeaseholdStoreFilling", "LeaseholdBudgetNearlySpent", "LeaseholdUsageRollUpBehind"}
)

func TestTheRunbookLeadsOutOfTrouble(t *testing.T) {
	t.Parallel()
	user := startInstallation(t)
	for _, d := range drills {
		t.Run(d.pool, func(t *testing.T) {
			user := user.For(t).With("pool", d.pool)
			user.Env["lease"] = strings.TrimSpace(user.Shell(d.trouble))
			require.False(t, admits(t, user), "the pool is in trouble")
			for _, section := range d.sections {
				doctest.RunAs(t, user, runbook, section)
			}
			assert.True(t, admits(t, user))
		})
	}
	user.Env["pool"] = sparePool
	for _, section := range freezing {
		doctest.RunAs(t, user, runbook, section)
		assert.False(t, admits(t, user), section)
		doctest.RunAs(t, user, runbook, open)
	}
	doctest.RunAs(t, user, runbook, general...)
	assert.True(t, admits(t, user))
}

func TestTheEtcdctlPageWorksAsWritten(t *testing.T) {
	t.Parallel()
	const page = "../../docs/operations/etcdctl.md"
	for format, otherFormat := range map[int]string{1: "Leases of format 2", 2: "Leases of format 1"} {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			t.Parallel()
			user := clitest.NewUser(t)
			user.AddEtcdctl()
			if format == 1 {
				user.OnFirstRelease().Serve().Stop()
			}
			user.Serve()
			var sections []string
			for _, heading := range regexp.MustCompile(`(?m)^## (.*)`).FindAllStringSubmatch(read(t, page), -1) {
				if heading[1] != otherFormat {
					sections = append(sections, heading[1])
				}
			}
			doctest.RunAs(t, user, page, sections...)
		})
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestEverySectionWithCommandsIsDrilled(t *testing.T) {
	drilled := slices.Concat(freezing, general, aboutRunners)
	for _, d := range drills {
		drilled = append(drilled, d.sections...)
	}
	for _, section := range regexp.MustCompile(`(?m)^#+ `).Split(read(t, runbook), -1) {
		if heading, body, _ := strings.Cut(section, "\n"); strings.Contains(body, "```sh") {
			assert.Contains(t, drilled, heading)
		}
	}
}

func TestEveryReasonCodeAndAlertHasItsSection(t *testing.T) {
	page, rules := read(t, runbook), read(t, "../../deploy/prometheus/rules.yaml")
	for _, reason := range freeze.Reasons() {
		assert.Contains(t, page, "\n### "+string(reason)+"\n")
	}
	for _, code := range lease.Codes() {
		assert.Contains(t, page, "\n### "+string(code)+"\n")
	}
	alerts := strings.Split(rules, "- alert: ")[1:]
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		name, rule, _ := strings.Cut(alert, "\n")
		assert.Contains(t, page, "\n### "+name+"\n")
		assert.Contains(t, rule, "runbook.md#"+strings.ToLower(name)+"\n")
		// Owners have pools. A budget belongs to a quota, which spans them.
		addressee := "$labels.owner"
		if strings.Contains(rule, "leasehold_budgets") {
			addressee = "$labels.quota"
		}
		assert.Contains(t, rule, addressee, name)
	}
}
