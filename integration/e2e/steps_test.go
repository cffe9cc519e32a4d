package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/lease"
)

func TestAScriptHoldsASlotStepByStep(t *testing.T) {
	u := newUser(t)
	serveConfig(u, releasePool("default", 1))
	first := jsonOf[lease.Info](t, u, "acquire", "--job=a", "--secret-file=secret")
	file, err := os.Stat(u.Path("secret"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, file.Mode().Perm())
	assert.Equal(t, first.ID, jsonOf[lease.Info](t, u, "acquire", "--job=a", "--secret-file=secret").ID, "asking again gives the same lease")

	other := u.With("LEASEHOLD_SECRET", strings.Repeat("s", 32))
	second := jsonOf[lease.Info](t, other, "acquire", "--detach")
	assert.Equal(t, lease.StateQueued, second.State)
	assert.Equal(t, 75, other.Try("renew", string(second.ID)).Code)
	assert.Len(t, jsonOf[lease.LeasePage](t, u, "leases").Leases, 2)
	assert.Len(t, jsonOf[lease.LeasePage](t, u, "leases", "--limit=1").Leases, 1)

	// The flag beats the variable.
	assert.Contains(t, other.Run("release", string(first.ID), "--secret-file=secret"), "ended (released)")
	u.Run("release", string(first.ID), "--secret-file=secret")
	refused(t, u.Try("renew", string(first.ID), "--secret-file=secret"), 125, "lease_ended")
	assert.Equal(t, lease.StateHeld, jsonOf[lease.Info](t, other, "renew", string(second.ID), "--wait=1m").State)

	other.Run("fail", string(second.ID), "--note=lost track of it")
	assert.Contains(t, u.Run("status"), "lifecycle_failure of "+string(second.ID))
}

func TestWhyNamesTheQuotaThatALeaseWaitsFor(t *testing.T) {
	u := newUser(t)
	serveConfig(u, releasePool("default", 5)+"quotas:\n  - {tenant: acme, active: 1}\n  - {tenant: zeta, active: 4}\n")
	ask := []string{"acquire", "--tenant=acme", "--secret-file=secret", "--detach", "--output=id"}
	u.Run(ask...)
	why := u.Run("why", strings.TrimSpace(u.Run(ask...)))
	assert.Contains(t, why, "queued (tenant_quota)")
	assert.Contains(t, why, "is number 1 among tenant acme's waiters")
	assert.Regexp(t, `tenant acme +1 of 1 +1\n`, why)
	assert.NotContains(t, why, "zeta")
}

func TestWatchersFollowAFreezeAndShowItsNoteAsText(t *testing.T) {
	u := newUser(t)
	server := u.Serve()
	watcher, follower := u.Start("status", "--watch", "--interval=100ms"), u.Start("events", "--follow")
	watcher.Await("open")
	follower.Await("config_applied")
	before := eventsOf(t, u)

	frozen := u.Run("freeze", "default", "--reason=operator", "--note=wiped\x1b[2J")
	watcher.Await("FROZEN")
	follower.Await("frozen")
	for _, shown := range []string{frozen, watcher.Stdout(), follower.Stdout()} {
		assert.Contains(t, shown, `wiped\x1b[2J`)
		assert.NotContains(t, shown, "\x1b")
	}
	assert.Equal(t, 2, strings.Count(watcher.Stdout(), "As of "), "a status that had not changed was printed again")
	since := eventsOf(t, u, "--after="+string(before[len(before)-1].Cursor))
	require.Len(t, since, 1)
	assert.Equal(t, lease.EventFrozen, since[0].Kind)
	assert.Contains(t, u.Run("freeze", "--all", "--reason=operator"), "leasehold unfreeze --all")

	follower.Signal(syscall.SIGINT)
	follower.Succeed()
	server.Stop()
	watcher.Await("stale")
	watcher.Signal(syscall.SIGINT)
	watcher.Succeed()
}
