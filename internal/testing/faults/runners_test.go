package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/saga/sealing"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/testing/githubtest"
	"github.com/leasehold-dev/leasehold/internal/testing/runnertest"
	"github.com/leasehold-dev/leasehold/lease"
)

// runnerCap is what the runner sets share. Each of them wants more.
const runnerCap = 2

var runnerLabels = []string{"linux", "arm"}

// ci is the fake of GitHub, and the records that its stand-in runners keep.
type ci struct {
	t       *testing.T
	github  *githubtest.Server
	account *githubtest.Account
	records *runnertest.Records
}

func startCI(t *testing.T, s site) *ci {
	c := &ci{t: t, github: githubtest.Start(t, githubtest.Options{PollFor: time.Second}), records: runnertest.NewRecords(t)}
	c.account = c.github.Add("acme")
	key, _ := sealing.NewKey()
	require.NoError(t, os.WriteFile(s.path(sealKey), key, 0o600))
	require.NoError(t, os.WriteFile(s.path(tokenFile), []byte(c.account.Token), 0o600))
	return c
}

// pool starts its runners with the shipped script.
func (c *ci) pool(s site, keys integration.Keys) config.Pool {
	script, err := filepath.Abs("../../../deploy/runners/github.sh")
	require.NoError(c.t, err)
	pool := launchingPool(s, keys, runnersPool, runnerCap, script)
	pool.SealKeyFile = s.path(sealKey)
	pool.Provisioners[0].Env = map[string]string{
		"RUNNER_DIR": githubtest.InstallStandIn(c.t), "RUNNER_ALLOW_RUNASROOT": "1", runnertest.RecordsVariable: c.records.Dir,
	}
	return pool
}

// sets returns one for each label. The second keeps a spare.
func (c *ci) sets(s site) (sets []config.RunnerSet) {
	for n, label := range runnerLabels {
		sets = append(sets, config.RunnerSet{
			Name: lease.RunnerSetName(label), Pool: runnersPool, Idle: n, GitHub: config.GitHub{URL: c.account.URL, TokenFile: s.path(tokenFile)},
		})
	}
	return sets
}

// pushJob keeps more jobs waiting than there are slots.
func (u *user) pushJob(context.Context) {
	unfinished := slices.DeleteFunc(u.ci.account.Jobs(), func(job githubtest.Job) bool { return job.Result != "" })
	for _, label := range runnerLabels {
		waiting := 0
		for _, job := range unfinished {
			if job.RunsOn[0] == label && job.Runner == "" {
				waiting++
			}
		}
		if waiting < runnerCap {
			u.ci.account.Push(githubtest.Job{Repository: "acme/site", Name: u.newJob(runnersPool), RunsOn: []string{label}, Script: "sleep 0.5"})
		}
	}
}

func (c *ci) takeDown() (heal func()) {
	c.github.SetDown(true)
	return func() { c.github.SetDown(false) }
}

func (c *ci) loseReplies() (heal func()) {
	for _, call := range []githubtest.Call{githubtest.Register, githubtest.RemoveRunner, githubtest.Acknowledge} {
		c.github.LoseReplies(call, 1)
	}
	c.github.ExpireTokens()
	return all()
}

// endStaleSessions ends all sessions if one of them is in no set's record, because a replica died before it had stored that.
// GitHub ends a silent session after a while, and the fake only when it is told to.
func (c *ci) endStaleSessions(etcd *clientv3.Client) {
	var stored strings.Builder
	await(c.t, "the sets' records", time.Second, func(ctx context.Context) error {
		reply, err := etcd.Get(ctx, string(keys.RunnerSets(runnersPool)), clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range reply.Kvs {
			stored.Write(kv.Value)
		}
		return nil
	})
	if slices.ContainsFunc(c.account.ScaleSets(), func(set githubtest.ScaleSet) bool { return !strings.Contains(stored.String(), set.Session) }) {
		c.account.ExpireSessions()
	}
}

// runnersGone returns an error while a set has yet to wind down.
func (u *user) runnersGone(ctx context.Context) error {
	sets, err := u.desk.RunnerSets(ctx)
	if len(sets) > 0 {
		return fmt.Errorf("a runner set is left: %+v", sets[0])
	}
	return err
}

func (c *ci) steps() (steps []judge.RunnerStep) {
	for _, record := range c.records.All() {
		steps = append(steps, judge.RunnerStep{Process: record.Pid, Stopped: record.Step == runnertest.Stopped})
	}
	return steps
}
