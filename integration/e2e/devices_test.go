package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/lease"
)

// labPool returns a pool whose devices are directories, and writes the script that wipes one.
func labPool(t *testing.T, u *clitest.User, wipe string, devices ...string) string {
	u.Write("wipe", fmt.Sprintf("cd %q\n%s\n", u.Dir, wipe))
	var resources []string
	for _, name := range devices {
		require.NoError(t, os.Mkdir(u.Path(name), 0o700))
		model, _, _ := strings.Cut(name, "-")
		resources = append(resources, fmt.Sprintf("{name: %s, labels: {model: %s}, data: {dir: %q}}", name, model, u.Path(name)))
	}
	return fmt.Sprintf("  - {name: default, reopen: release, ttl: 3s, clean: {command: [sh, %q], tries: 2}, resources: [%s]}\n",
		u.Path("wipe"), strings.Join(resources, ", "))
}

const wipeDevice = `if [ -e "$LEASEHOLD_RESOURCE.broken" ]; then echo "$LEASEHOLD_RESOURCE is offline" >&2; exit 1; fi
rm -f "$LEASEHOLD_RESOURCE_DIR"/*`

func deviceStates(t *testing.T, u *clitest.User) map[lease.ResourceName]lease.ResourceInfo {
	states := map[lease.ResourceName]lease.ResourceInfo{}
	for _, r := range jsonOf[lease.ResourcePage](t, u, "resources").Resources {
		states[r.Name] = r
	}
	return states
}

func TestTheNextTeamNeverFindsAKilledJobsLogin(t *testing.T) {
	u := newUser(t)
	serveConfig(u, labPool(t, u, wipeDevice, "pixel-1", "iphone-1"))
	killedOnPixel := func() {
		job := u.Start("run", "--tenant=acme", "--label=model=pixel", "--", "sh", "-c",
			`touch "$LEASEHOLD_RESOURCE_DIR/login"; echo "started $$ $LEASEHOLD_LEASE"; exec sleep 600`)
		started(t, job)
		job.Signal(syscall.SIGKILL)
		job.Wait()
	}
	const findsNothing = `[ -z "$(ls "$LEASEHOLD_RESOURCE_DIR")" ] && echo "$LEASEHOLD_RESOURCE"`
	killedOnPixel()
	assert.Equal(t, "pixel-1\n", u.Run("run", "--tenant=bolt", "--label=model=pixel", "--", "sh", "-c", findsNothing))
	clitest.Until(t, "the phone is clean", func() bool { return deviceStates(t, u)["pixel-1"].State == lease.ResourceFree })

	u.Write("pixel-1.broken", "")
	killedOnPixel()
	waiter := u.Start("run", "--tenant=bolt", "--resource=pixel-1", "--ttl=1m", "--", "sh", "-c", findsNothing)
	clitest.Until(t, "the phone is out", func() bool { return deviceStates(t, u)["pixel-1"].State == lease.ResourceQuarantined })
	assert.Regexp(t, `default +open, 1 quarantined +0 of 2`, u.Run("status"))
	assert.Contains(t, u.Run("resources"), "pixel-1 is offline")
	clitest.Until(t, "the next job waits", func() bool { return len(leasesIn(t, u, lease.StateQueued)) == 1 })
	why := u.Run("why", string(leasesIn(t, u, lease.StateQueued)[0].ID))
	assert.Contains(t, why, "no resource that matches is free (1 quarantined)")
	assert.NotContains(t, why, "iphone-1")
	assert.Equal(t, "iphone-1\n", u.Run("run", "--", "sh", "-c", findsNothing))
	assert.Contains(t, u.Try("run", "--label=model=nokia", "--", "true").Stderr, `model is one of "iphone", "pixel"`)

	require.NoError(t, os.Remove(u.Path("pixel-1.broken")))
	assert.Contains(t, u.Try("resources", "enable", "pixel-2").Stderr, "'leasehold resources' lists them")
	u.Run("resources", "enable", "pixel-1")
	assert.Equal(t, "pixel-1\n", waiter.Succeed())
}

// joinLab starts an etcd and replicas of it, any of which can be killed.
func joinLab(t *testing.T, u *clitest.User, pool string, replicas int) (servers []*clitest.Server, join func() *clitest.Server) {
	endpoint := integration.StartEtcd(t, 1).Endpoints()[0]
	u.Write("lab.yaml", "pools:\n"+pool)
	u.With("ETCDCTL_ENDPOINTS", endpoint).Run("apply", "-f", "lab.yaml")
	join = func() *clitest.Server { return u.Join(endpoint) }
	for range replicas {
		servers = append(servers, join())
	}
	return servers, join
}

func via(u *clitest.User, servers []*clitest.Server) *clitest.User {
	var urls []string
	for _, server := range servers {
		urls = append(urls, server.URL)
	}
	return u.With("LEASEHOLD_SERVER", strings.Join(urls, ","))
}

func TestACleanerDoesNotOutliveItsReplicasTurn(t *testing.T) {
	// The first wipe leaves a process that would go on wiping, in a session of its own where there is setsid.
	const wipe = `[ -e pid ] && exit
$(command -v setsid) sh -c 'echo $$ > new; mv new pid; while :; do rm -f "$LEASEHOLD_RESOURCE_DIR"/*; sleep 0.02; done' &
wait`
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			first, join := joinLab(t, u, labPool(t, u, wipe, "pixel-1"), 1)
			via(u, first).Run("run", "--", "true")
			clitest.Until(t, "the wipe runs", func() bool {
				_, err := os.Stat(u.Path("pid"))
				return err == nil
			})
			pid, err := strconv.Atoi(strings.TrimSpace(u.Read("pid")))
			require.NoError(t, err)
			first[0].Signal(signal)
			if signal == syscall.SIGSTOP {
				defer first[0].Signal(syscall.SIGKILL)
			}

			next := via(u, []*clitest.Server{join()}).Start("run", "--ttl=1m", "--", "sh", "-c", holdUntilTold)
			started(t, next)
			assert.False(t, isRunning(pid))
		})
	}
}

func TestALabKeepsItsDevicesCleanWhileThingsBreak(t *testing.T) {
	const jobs, atOnce = 100, 8
	u := newUser(t)
	servers, join := joinLab(t, u, labPool(t, u, wipeDevice, "pixel-1", "pixel-2", "iphone-1", "iphone-2"), 3)
	// A job notes what it finds, before and after it has left a file of its own.
	const work = `cd "$LEASEHOLD_RESOURCE_DIR"; found=$(ls); touch "$1"; sleep 0.02; now=$(ls)
		echo "$LEASEHOLD_RESOURCE found=[$found] own=$([ "$now" = "$1" ] && echo yes)" > "../$1.new"; mv "../$1.new" "../$1.log"
		[ -z "$2" ] || { echo "started $$ $LEASEHOLD_LEASE"; exec sleep 600; }`
	type job struct {
		*clitest.Process
		name    string
		attempt int
	}
	start := func(j job, hang string) job {
		j.attempt++
		j.Process = via(u, servers).Start("run", "--job="+j.name, fmt.Sprint("--attempt=", j.attempt), "--", "sh", "-c", work, "job", j.name, hang)
		return j
	}
	var running []job
	drainTo := func(most int) {
		for len(running) > most {
			j := running[0]
			running = running[1:]
			// On a machine that is too busy to renew within the short ttl, a job loses its lease, and is run again.
			if result := j.Wait(); result.Code != 0 {
				require.Less(t, j.attempt, 3, "%s", result)
				running = append(running, start(j, ""))
			}
		}
	}
	for n := range jobs {
		drainTo(atOnce - 1)
		next := job{name: fmt.Sprintf("job-%03d", n)}
		switch n {
		case 10, 45, 80:
			killed := start(next, "hang")
			started(t, killed.Process)
			killed.Signal(syscall.SIGKILL)
			continue
		case 20, 60:
			servers[0].Signal(syscall.SIGKILL)
			servers = append(slices.Clone(servers[1:]), join())
		case 30:
			u.Write("pixel-2.broken", "")
		}
		running = append(running, start(next, ""))
	}
	drainTo(0)

	logs, err := filepath.Glob(u.Path("job-*.log"))
	require.NoError(t, err)
	require.Len(t, logs, jobs)
	usedLate := map[string]bool{}
	for n, log := range logs {
		device, seen, _ := strings.Cut(u.Read(filepath.Base(log)), " ")
		assert.Equal(t, "found=[] own=yes\n", seen, "job %d on %s", n, device)
		if n >= jobs/2 {
			usedLate[device] = true
		}
	}
	assert.Subset(t, usedLate, map[string]bool{"pixel-1": true, "iphone-1": true, "iphone-2": true})
	want := lease.ResourceCounts{Free: 3, Quarantined: 1}
	clitest.Until(t, "three devices are free", func() bool { return *snapshot(t, via(u, servers), "default").Pools[0].Resources == want })
	assert.Contains(t, deviceStates(t, via(u, servers))["pixel-2"].Note, "pixel-2 is offline")
	assert.False(t, snapshot(t, via(u, servers), "default").Pools[0].Frozen)
}
