package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestRetentionWindowsPassWhileEveryRouteIsInUse(t *testing.T) {
	t.Parallel()
	const windows = 3
	keys := integration.NewKeys(t)
	proof, placed := keys.Pool("proof", 2), releasePool("placed", 2)
	proof.TTL, placed.Placement, placed.Workers.HeartbeatTimeout = lease.Duration(time.Hour), config.PlaceWorkers, lease.Duration(time.Hour)
	devices := releasePool("devices", 0)
	devices.Resources = []lease.Resource{{Name: "phone"}}
	u := &routeUser{keys: keys, used: map[string]bool{}, testServer: start(t, config.Config{
		Retention: lease.Duration(time.Second),
		Pools:     []config.Pool{releasePool("ci", 1), proof, placed, devices, releasePool("freezing", windows), launchingPool(t, keys)},
	})}
	u.cluster.Open(t, coordinator.Options{}) // A second replica sweeps too, and sees the first one's sweeps on its watch.
	var freezing []lease.Info
	for n := range windows {
		freezing = append(freezing, u.ask("freezing", fmt.Sprint(n), ""))
	}

	longJob := u.ask("jobs", "outlives its events", "").ID

	// Every window uses the same names, which the last one's sweep has to have freed.
	for n := range windows {
		u.queueAndRelease()
		u.revoke()
		u.useAWorker()
		u.useAResource()
		u.call("POST /v1/leases/{id}/fail", `{"reason":"lifecycle_failure"}`, string(freezing[n].ID))
		u.call("POST /v1/pools/{pool}/freeze", `{"reason":"operator"}`, "freezing")
		last := u.launchAndRetire()
		for _, route := range []string{"GET /v1/contract", "GET /v1/identity", "GET /v1/events", "GET /v1/leases", "GET /v1/snapshot", "GET /v1/usage", "GET /v1/runners", "POST /v1/runners/check"} {
			u.call(route, "")
		}
		u.awaitNoHistory(last)
		u.follow(longJob)
		for _, pool := range bodyOf[struct{ Pools []lease.PoolInfo }](u.call("GET /v1/pools", ""), http.StatusOK).Pools {
			require.Equal(t, pool.Name == "freezing", pool.Frozen, "%+v", pool)
		}
	}

	for _, cause := range bodyOf[lease.PoolInfo](u.call("GET /v1/pools/{pool}", "", "freezing"), http.StatusOK).Freeze.Causes {
		assert.Contains(t, []freeze.Reason{freeze.LifecycleFailure, freeze.Operator}, cause.Reason)
	}
	u.call("POST /v1/leases/{id}/cancel", "", string(longJob))
	require.Eventually(t, func() bool {
		return u.do("GET /v1/leases/"+string(longJob)+"/logs", "").status == http.StatusNotFound
	}, testTimeout, pollInterval)
	u.call("POST /v1/freeze", `{"reason":"operator"}`)
	assert.ElementsMatch(t, documentedRoutes(t), slices.Collect(maps.Keys(u.used)))
}

// launchingPool has one worker, which prints a line and runs for as long as the test does.
func launchingPool(t *testing.T, keys integration.Keys) config.Pool {
	pool, keyFile := keys.Pool("jobs", 1), filepath.Join(t.TempDir(), "receipt.key")
	require.NoError(t, os.WriteFile(keyFile, keys.Receipt.PEM(), 0o600))
	pool.WitnessKeys, pool.Signer, pool.Launch.Poll = nil, config.Signer{KeyFile: keyFile}, lease.Duration(100*time.Millisecond)
	script := `echo hello; while [ -d "$LEASEHOLD_SCRATCH" ]; do sleep 1; done`
	pool.Provisioners = []config.Provisioner{{Type: config.Process, Dir: t.TempDir(), Command: []string{"sh", "-c", script}}}
	return pool
}

// routeUser notes which routes have answered it with success.
type routeUser struct {
	*testServer
	keys integration.Keys
	used map[string]bool
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func (u *routeUser) call(route, body string, parameters ...string) reply {
	u.tb.Helper()
	return u.callWith(secret, route, body, parameters...)
}

func (u *routeUser) callWith(secret, route, body string, parameters ...string) reply {
	u.tb.Helper()
	line := pathParameter.ReplaceAllStringFunc(route, func(string) string {
		next := parameters[0]
		parameters = parameters[1:]
		return next
	})
	answer := u.do(line, body, withSecret(secret))
	require.True(u.tb, answer.status >= http.StatusOK && answer.status <= http.StatusAccepted, "%s: %d %s", line, answer.status, answer.body)
	u.used[route] = true
	return answer
}

func (u *routeUser) ask(pool, job, more string) lease.Info {
	u.tb.Helper()
	answer := u.call(ask, fmt.Sprintf(`{"pool":%q,"job":%q%s}`, pool, job, more))
	return answer.lease(answer.status)
}

func (u *routeUser) queueAndRelease() {
	holder, waiter := string(u.ask("ci", "holds", `,"plan":"a plan"`).ID), string(u.ask("ci", "waits", "").ID)
	u.call("POST /v1/leases/{id}/renew", "", waiter)
	u.call("POST /v1/leases/{id}/cancel", "", waiter)
	u.call("POST /v1/leases/{id}/deployed", `{"run":"in-a-release-pool"}`, holder)
	u.call("POST /v1/leases/{id}/release", "", holder)
}

func (u *routeUser) revoke() {
	holder, waiter := string(u.ask("ci", "revoked holder", "").ID), string(u.ask("ci", "revoked waiter", "").ID)
	u.call("POST /v1/leases/{id}/revoke", "", waiter)
	u.call("POST /v1/revoke", `{"pool":"ci"}`)
	u.call("GET /v1/leases/{id}/stop", "", holder)
	u.call("POST /v1/leases/{id}/release", "", holder)
}

func (u *routeUser) follow(job lease.ID) {
	require.Equal(u.tb, lease.StateHeld, u.call("GET /v1/leases/{id}/end", "", string(job)).lease(http.StatusOK).State)
	require.Eventually(u.tb, func() bool {
		page, err := u.replica.Logs(u.tb.Context(), job, lease.LogQuery{})
		return err == nil && page.Text != ""
	}, testTimeout, pollInterval)
	require.Equal(u.tb, "hello\n", bodyOf[lease.LogPage](u.call("GET /v1/leases/{id}/logs", "", string(job)), http.StatusOK).Text)
	u.do("GET /v1/leases/"+string(job)+"/logs?from=start", "").refused(http.StatusBadRequest, lease.ReasonInvalid)
}

func (u *routeUser) useAWorker() {
	u.call("PUT /v1/pools/{pool}/workers/{id}", `{"capacity":1}`, "placed", "w")
	u.call("POST /v1/pools/{pool}/workers/{id}/heartbeat", "", "placed", "w")
	u.call("POST /v1/pools/{pool}/workers/{id}/drain", "", "placed", "w")
	u.call("GET /v1/pools/{pool}/workers/{id}", "", "placed", "w")
	u.call("POST /v1/pools/{pool}/workers/{id}/undrain", "", "placed", "w")
	u.call("GET /v1/pools/{pool}/workers", "", "placed")
	u.call("POST /v1/leases/{id}/release", "", string(u.ask("placed", "job", "").ID))
	u.call("DELETE /v1/pools/{pool}/workers/{id}", "", "placed", "w")
}

func (u *routeUser) useAResource() {
	u.call("POST /v1/pools/{pool}/resources/{name}/disable", `{"note":"charging"}`, "devices", "phone")
	u.call("GET /v1/pools/{pool}/resources", "", "devices")
	u.call("POST /v1/pools/{pool}/resources/{name}/enable", "", "devices", "phone")
	holder := u.ask("devices", "job", "")
	require.Equal(u.tb, lease.StateHeld, holder.State)
	u.call("POST /v1/leases/{id}/release", "", string(holder.ID))
}

func (u *routeUser) launchAndRetire() lease.ID {
	id := string(u.ask("proof", "job", `,"ttl":"1s"`).ID)
	u.call("POST /v1/pools/{pool}/runs/{run}/refused", "", "proof", "never-named")
	u.call("POST /v1/leases/{id}/deployed", `{"run":"launched"}`, id)
	u.call("POST /v1/leases/{id}/take", `{"run":"launched"}`, id)
	require.Eventually(u.tb, func() bool {
		info, err := u.replica.Lease(u.tb.Context(), lease.ID(id))
		return err == nil && info.State == lease.StateLapsed
	}, testTimeout, pollInterval)
	u.callWith(otherSecret, "POST /v1/leases/{id}/recover", "", id)
	u.call("POST /v1/pools/{pool}/runs/{run}/ended", "", "proof", "launched")
	info := u.call("GET /v1/leases/{id}", "", id).lease(http.StatusOK)
	u.callWith(otherSecret, "POST /v1/leases/{id}/retire", jsonOf(u.tb, u.keys.Evidence(u.tb, info)), id)
	return info.ID
}

func (u *routeUser) awaitNoHistory(last lease.ID) {
	require.EventuallyWithT(u.tb, func(collect *assert.CollectT) {
		page, err := u.replica.Events(u.tb.Context(), lease.Filter{})
		require.NoError(collect, err)
		require.Empty(collect, page.Events)
	}, testTimeout, pollInterval)
	u.do("GET /v1/leases/"+string(last), "").refused(http.StatusNotFound, lease.ReasonNotFound)
}

func documentedRoutes(t *testing.T) (routes []string) {
	text, err := os.ReadFile("../../docs/reference/openapi.json")
	require.NoError(t, err)
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal(text, &document))
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}
