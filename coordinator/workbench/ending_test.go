package workbench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestOnlyAJobThatWentWellGetsATick(t *testing.T) {
	t.Parallel()
	keys := integration.NewKeys(t)
	broken, retrying := launchingPool(t, keys, "broken", 1), launchingPool(t, keys, "retrying", 1)
	broken.Provisioners[0].Command, broken.Launch.Tries = []string{"/no/such/program"}, 1
	retrying.Provisioners[0].Command, retrying.Launch.Backoff, retrying.Launch.MaxBackoff = []string{"/no/such/program"}, longTTL, longTTL
	s, _ := startServer(t, config.Config{Pools: []config.Pool{launchingPool(t, keys, "jobs", 3), broken, retrying, releasePool("ci", 3)}})
	launch := func(pool lease.PoolName, job string) lease.Info {
		return s.must(s.Wait(t.Context(), s.ask(lease.Request{Pool: pool, Job: job}).ID))
	}
	s.ask(lease.Request{Pool: "ci", Job: "abandoned", TTL: lease.Duration(time.Second)})
	s.ask(lease.Request{Pool: "retrying", Job: "again"})
	s.finish(lease.Request{Pool: "ci", Job: "red"}, lease.Failure)
	s.finish(lease.Request{Pool: "ci", Job: "unreported"}, "")
	launch("broken", "never-ran")

	b := s.open(leasePage(launch("jobs", "true")))
	b.awaitText("#standing", "✓succeeded")
	b.awaitText("#facts", "Provisioner here", "Started ", "Ending exited, status 0")
	b.awaitText("#log", "complete", "printed nothing", "leasehold logs jobs-")

	b.visit(leasePage(launch("jobs", `seq 3; printf '\033[31m<b>%s</b>\033[0m\n' FAIL; exit 3`)))
	b.awaitText("#standing", "✗job failed", "status 3")
	b.awaitText("#log pre", "1 2 3 <b>FAIL</b>")
	assert.Empty(t, b.texts("#log b"))
	b.checkLayout("lease-failed")

	b.visit(leasePage(launch("jobs", "kill -9 0")))
	b.awaitText("#standing", "⊗did not finish")
	b.awaitText("#history", "⊗retired", "interrupted, it left no exit status")
	assert.NotContains(t, b.text("main"), "✓")

	b.visit("#/pools/ci")
	b.awaitText("#events", "⊗expired", "✗released red", "▪released unreported")
	b.awaitCount("#timeline .hold.bad", 2)
	assert.NotContains(t, b.text("main"), "✓")

	b.visit("#/pools/retrying")
	b.awaitText(".tile.warn", "↻launch failed")
	b.awaitText("#events .badge.bad", "launch failed")

	b.visit("#/jobs")
	b.awaitText("#jobs tbody tr", "abandoned ⊗expired", "never-ran ⊗never launched", "red ✗job failed", "unreported ▪ended")
	assert.Equal(t, []string{"✓succeeded"}, b.texts("#jobs .badge.good"))
	b.checkLayout("jobs-failed")

	red := b.texts("#jobs .badge.bad")
	b.choose("#show", "failure")
	b.awaitCount("#jobs .badge.good", 0)
	assert.Equal(t, red, b.texts("#jobs .badge"), "the filter for failures lists just what is red")
}

func TestALongWaitForCapacityIsFoldedAndKeepsItsBeginning(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{proofPool(integration.NewKeys(t), "ci", 1)}})
	patient := s.ask(lease.Request{Pool: "ci", Job: "patient"})
	refuse := func(from, to int) {
		for i := from; i < to; i++ {
			run := lease.RunID(fmt.Sprint("run-", i))
			s.must(s.Deployed(t.Context(), patient.ID, run, ""))
			_, err := s.RunRefused(t.Context(), "ci", run)
			require.NoError(t, err)
		}
	}
	refuse(0, 20)
	b := s.open(leasePage(patient))
	b.awaitText("#history", "●admitted", "⋯ repeated", "more events in", "run run-19")
	assert.NotContains(t, b.text("#history"), "did not read")

	// That is more events than the page reads.
	refuse(20, 620)
	b.awaitText("#history", "run run-619", "and others that this page did not read", "●admitted")
	assert.LessOrEqual(t, len(b.texts("#history tbody tr")), 10)
	b.checkLayout("lease-waiting")
}
