package saga_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// controller launches workers itself, and reports on them.
type controller struct {
	*world
	keys integration.Keys
}

func newController(t *testing.T) controller {
	t.Helper()
	c := controller{newWorld(t), integration.NewKeys(t)}
	ci, other := c.keys.Pool("ci", 2), c.keys.Pool("other", 1)
	ci.TTL, other.TTL = span(lease.MaxTTL), span(lease.MaxTTL)
	c.start(config.Config{Pools: []config.Pool{ci, other}, Quotas: []config.Quota{{Active: new(2)}}})
	return c
}

func (c controller) deploy(id lease.ID, run lease.RunID) lease.Info {
	c.t.Helper()
	info, err := c.Deployed(c.t.Context(), id, run, "")
	require.NoError(c.t, err)
	return info
}

func (c controller) cannotDeploy(id lease.ID, run lease.RunID, reason lease.Reason) {
	c.t.Helper()
	_, err := c.Deployed(c.t.Context(), id, run, "")
	require.Equal(c.t, reason, lease.ReasonOf(err), "%v", err)
}

func (c controller) refuse(run lease.RunID) lease.RunInfo {
	c.t.Helper()
	info, err := c.RunRefused(c.t.Context(), "ci", run)
	require.NoError(c.t, err)
	return info
}

func (c controller) end(run lease.RunID) {
	c.t.Helper()
	_, err := c.RunEnded(c.t.Context(), "ci", run)
	require.NoError(c.t, err)
}

// pass moves the clock on, and makes the replica decide whatever has come due.
func (c controller) pass(id lease.ID, d time.Duration) {
	c.t.Helper()
	c.clock.Advance(d)
	_, err := c.Renew(c.t.Context(), id, c.secret, 0)
	require.NoError(c.t, err)
}

// shows checks a lease's reason, its spent tries, and how far off its next launch is.
func (c controller) shows(id lease.ID, reason lease.Reason, spent int, after time.Duration) {
	c.t.Helper()
	info := c.info(id)
	require.Equal(c.t, []any{lease.StateHeld, reason, spent}, []any{info.State, info.Reason, info.FailedLaunches})
	if after == 0 {
		require.Zero(c.t, info.LaunchAfter)
	} else {
		require.WithinDuration(c.t, c.clock.Now().Add(after), info.LaunchAfter, time.Millisecond)
	}
}

func TestOutsideARefusedLeaseWaitsWithAFullQuota(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.ask("ci", "neighbour")
	for _, run := range []lease.RunID{"a", "b", "c", "d"} {
		c.deploy(id, run)
		refusal := c.refuse(run)
		require.Equal(t, id, refusal.Lease)
		require.Equal(t, c.info(id).LaunchAfter, refusal.LaunchAfter)
		c.shows(id, lease.ReasonWaitingForCapacity, 0, 15*time.Second)
		c.pass(id, 30*time.Minute)
		c.shows(id, lease.ReasonWaitingForCapacity, 0, 15*time.Second-30*time.Minute)
	}
	require.Equal(t, []any{false, 1}, []any{c.status("ci").Frozen, c.status("ci").WaitingForCapacity})
}

func TestOutsideFailuresSpendTriesAndEndByCompensation(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.deploy(id, "a")
	c.end("a")
	c.shows(id, lease.ReasonLaunchFailed, 1, 5*time.Second)
	c.deploy(id, "b")
	c.pass(id, 10*time.Minute)
	c.shows(id, lease.ReasonLaunchFailed, 2, 10*time.Second)
	c.cannotDeploy(id, "c", lease.ReasonRunUnsettled)
	c.end("b")
	c.shows(id, lease.ReasonLaunchFailed, 2, 10*time.Second)
	c.deploy(id, "c")
	c.end("c")
	c.shows(id, lease.ReasonLaunchExhausted, 3, 0)
	c.cannotDeploy(id, "d", lease.ReasonLaunchExhausted)

	info := c.info(id)
	receipt, proof := verify.ReceiptFor(info, info.Worker, time.Now()), verify.WorkerProofFor(info, info.Worker, time.Now())
	receipt.Kind, receipt.Storage, proof.State, proof.RootVolume = lease.ReceiptCompensation, lease.NeverCreated, lease.NeverCreated, lease.NeverCreated
	var evidence lease.Evidence
	var err error
	evidence.Receipt, err = verify.SignReceipt(t.Context(), c.keys.Receipt, receipt)
	require.NoError(t, err)
	evidence.WorkerProof, err = verify.SignWorkerProof(t.Context(), c.keys.Witness, proof)
	require.NoError(t, err)
	_, err = c.Retire(t.Context(), id, c.secret, evidence)
	require.NoError(t, err)
	require.Equal(t, []any{false, 0}, []any{c.status("ci").Frozen, c.status("ci").Held})
}

func TestOutsideAnEarlyRefusalIsRememberedForAWhile(t *testing.T) {
	t.Parallel()
	c := newController(t)
	soon, late := c.ask("ci", "soon"), c.ask("ci", "late")
	require.Empty(t, c.refuse("a").Lease)
	c.refuse("b")
	c.pass(soon, 9*time.Minute)
	c.deploy(soon, "a")
	c.shows(soon, lease.ReasonWaitingForCapacity, 0, 15*time.Second)
	c.pass(late, 2*time.Minute)
	c.deploy(late, "b")
	c.shows(late, lease.ReasonAdmitted, 0, 0)
}

func TestOutsideARefusalCountsOnlyForTheLastRunWhileNoneIsUp(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.deploy(id, "a")
	c.refuse("a")
	c.deploy(id, "b")
	c.refuse("a")
	c.shows(id, lease.ReasonAdmitted, 0, 0)
	_, err := c.Take(t.Context(), id, "b")
	require.NoError(t, err)
	require.Equal(t, lease.RunStarted, c.refuse("b").State)
	c.pass(id, time.Hour)
	c.shows(id, lease.ReasonAdmitted, 0, 0)
}

func TestOutsideNamingAgainKeepsARefusalAndTakingClearsIt(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.deploy(id, "a")
	c.refuse("a")
	c.pass(id, 5*time.Second)
	c.deploy(id, "a")
	c.shows(id, lease.ReasonWaitingForCapacity, 0, 10*time.Second)
	_, err := c.Take(t.Context(), id, "another")
	require.ErrorIs(t, err, lease.ErrWrongState)
	_, err = c.Take(t.Context(), id, "a")
	require.NoError(t, err)
	c.shows(id, lease.ReasonAdmitted, 0, 0)
}

func TestOutsideANewerRunEndsTheWaitAndStartsTheClock(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.deploy(id, "a")
	c.refuse("a")
	c.pass(id, time.Hour)
	c.deploy(id, "b")
	c.pass(id, 9*time.Minute)
	c.deploy(id, "b")
	c.shows(id, lease.ReasonAdmitted, 0, 0)
	c.pass(id, time.Minute)
	c.shows(id, lease.ReasonLaunchFailed, 1, 5*time.Second)
}

func TestOutsideARunHasOneLease(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id, neighbour := c.request(lease.Request{Pool: "ci", Job: "job", Tenant: "acme"}), c.ask("ci", "neighbour")
	c.end("ended unnamed")
	c.cannotDeploy(id, "ended unnamed", lease.ReasonRunEnded)
	c.deploy(id, "ended")
	c.end("ended")
	c.cannotDeploy(id, "ended", lease.ReasonRunEnded)

	c.deploy(neighbour, "earlier")
	c.refuse("earlier")
	c.deploy(neighbour, "current")
	c.cannotDeploy(id, "earlier", lease.ReasonDeployedElsewhere)
	c.cannotDeploy(id, "current", lease.ReasonDeployedElsewhere)

	globex := c.As(lease.Caller{Name: "globex", Tenant: "globex"})
	_, err := globex.RunRefused(t.Context(), "ci", "theirs")
	require.NoError(t, err)
	c.cannotDeploy(id, "theirs", lease.ReasonDeployedElsewhere)
	c.deploy(id, "ours")
	_, err = globex.RunRefused(t.Context(), "ci", "ours")
	require.NoError(t, err)
	c.shows(id, lease.ReasonAdmitted, 1, 0)
}

func TestOutsideARunOfAnotherPoolIsRefused(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id, abroad := c.ask("ci", "job"), c.ask("other", "job")
	for _, run := range []lease.RunID{"earlier", "unnamed"} {
		if run == "earlier" {
			c.deploy(abroad, run)
		}
		_, err := c.RunRefused(t.Context(), "other", run)
		require.NoError(t, err)
	}
	c.deploy(abroad, "current")
	for _, run := range []lease.RunID{"current", "earlier", "unnamed"} {
		c.cannotDeploy(id, run, lease.ReasonDeployedElsewhere)
	}
	c.pass(id, 11*time.Minute)
	c.deploy(id, "unnamed")
}

func TestOutsideAFrozenPoolNamesNoNewRun(t *testing.T) {
	t.Parallel()
	c := newController(t)
	id := c.ask("ci", "job")
	c.deploy(id, "a")
	_, err := c.Freeze(t.Context(), "ci", freeze.Operator, "")
	require.NoError(t, err)
	c.refuse("a")
	c.cannotDeploy(id, "b", lease.ReasonPoolFrozen)
}
