package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/etcd/conn"
	"github.com/leasehold-dev/leasehold/internal/etcd/roles"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/testing/clitest"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/internal/testing/loopback"
	"github.com/leasehold-dev/leasehold/internal/testing/testbin"
	"github.com/leasehold-dev/leasehold/lease"
)

var released = flag.Bool("released", false, "start with replicas of the first release, and replace them one by one; it needs the repository's history")

// replica is a process that serves the API.
type replica struct {
	*process
	listen string
	etcd   conn.Options
	// front is how clients reach it, and back how it reaches each member.
	front *integration.Proxy
	back  []*integration.Proxy
}

// skews are how far each replica's clock is off. The one with the true time is the real serve.
var skews = [size]time.Duration{0, 7 * time.Minute, -11 * time.Minute}

func replicaName(n int) string  { return fmt.Sprint("replica-", n) }
func releasedName(n int) string { return fmt.Sprint("released-", n) }

// startReplicas starts them under the runtime role. One is known to etcd by its certificate, and the others log in.
func (s *suite) startReplicas() {
	for n := range size {
		r := &replica{listen: loopback.Reserve(s.t)}
		r.front = integration.StartProxy(s.t, r.listen)
		var endpoints []string
		for i, m := range s.members {
			r.back = append(r.back, integration.StartProxy(s.t, m.endpoint))
			endpoints = append(endpoints, r.back[i].Addr())
		}
		r.etcd = s.credentials.byPassword(roles.RuntimeName, endpoints...)
		if n == 1 {
			r.etcd = s.credentials.byCertificate(roles.RuntimeName, endpoints...)
		}
		s.replicas, s.servers = append(s.replicas, r), append(s.servers, "http://"+r.front.Addr())
		if *released {
			r.process = s.serve(testbin.LeaseholdOfFirstRelease(s.t), releasedName(n), r)
		} else {
			s.startThisBuild(n)
		}
	}
}

func (s *suite) startThisBuild(n int) {
	r, name := s.replicas[n], replicaName(n)
	if skews[n] == 0 {
		r.process = s.serve(testbin.Leasehold(s.t), name, r)
	} else {
		r.process = startRole(s.t, string(s.site), name, role{Replica: &replicaRole{Name: name, Listen: r.listen, Etcd: r.etcd, Skew: skews[n]}})
	}
}

func (s *suite) serve(program, name string, r *replica) *process {
	argv := []string{
		program, "serve", "--name", name, "--listen", r.listen, "--endpoints", strings.Join(r.etcd.Endpoints, ","),
		"--cacert", r.etcd.CACert, "--cert", r.etcd.Cert, "--key", r.etcd.Key,
	}
	if r.etcd.User != "" {
		argv = append(argv, "--user", r.etcd.User, "--password-file", r.etcd.PasswordFile, "--dial-timeout", r.etcd.DialTimeout.String())
	}
	return startProcess(s.t, string(s.site), name, []string{"HOME=" + s.t.TempDir()}, argv...)
}

// applyAsReleased has the first release create the store. Its retention window is too long for that release ever to sweep.
func (s *suite) applyAsReleased(admin *clitest.User) {
	require.Equal(s.t, record.Format1, formats[0], "the first release needs a store of format 1")
	s.config.Retention = lease.Duration(24 * time.Hour)
	text, err := json.Marshal(s.config)
	require.NoError(s.t, err)
	admin.Write("config.json", string(text))
	admin.Run("apply", "--file=config.json")
}

// replaceReleased replaces the replicas one by one, with rounds of faults before each step, and then lets the sweep begin.
// About a tenth of a run's faults strike in this time.
func (s *suite) replaceReleased(dice *rand.Rand) {
	var rounds []round
	for n, r := range s.replicas {
		for before := s.faults(); s.faults()-before <= *minFaults/10/size; rounds = rounds[1:] {
			if len(rounds) == 0 {
				rounds = drawRounds(dice, true)
			}
			s.play(rounds[0])
		}
		r.stop(syscall.SIGTERM)
		s.startThisBuild(n)
		s.awaitGrants()
		s.t.Logf("%s has replaced %s", replicaName(n), releasedName(n))
	}
	s.replacedAt = s.awaitEtcd()
	s.reconfigure(judge.Op{Kind: judge.Configure}, func(cfg *config.Config) { cfg.Retention = lease.Duration(retention) })
}
