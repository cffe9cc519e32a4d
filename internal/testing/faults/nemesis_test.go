package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
)

// fault breaks something, and returns what heals it. n picks the member or the replica.
type fault struct {
	name   string
	inject func(s *suite, n int) (heal func())
}

const fillTheStore = "fill the store"

var etcdFaults = []fault{
	{"kill a member", func(s *suite, n int) func() { return s.members[n].crash() }},
	{"kill the leader", func(s *suite, _ int) func() { return s.members[s.leader()].crash() }},
	{"pause a member", func(s *suite, n int) func() { return s.members[n].pause() }},
	{"move the leadership", (*suite).moveLeader},
	{"lose the quorum", func(s *suite, n int) func() { return all(s.members[n].crash(), s.members[(n+1)%size].pause()) }},
	{"cut the leader off one way", func(s *suite, _ int) func() { return stall(integration.Replies, s.members[s.leader()].peers) }},
	{"cut all members apart", func(s *suite, _ int) func() { return cut(s.members[0].peers, s.members[1].peers, s.members[2].peers) }},
	{fillTheStore, (*suite).fillStore},
}

var replicaFaults = []fault{
	{"kill a replica", func(s *suite, n int) func() { return s.replicas[n].crash() }},
	{"pause a replica", func(s *suite, n int) func() { return s.replicas[n].pause() }},
	{"cut a replica off etcd", func(s *suite, n int) func() { return cut(s.replicas[n].back...) }},
	{"drop etcd's replies after commit", func(s *suite, n int) func() { return dropReplies(s.replicas[n].back...) }},
	{"deliver writes after their timeout", func(s *suite, n int) func() { return stall(integration.Requests, s.replicas[n].back...) }},
	{"delay a replica's traffic", func(s *suite, n int) func() {
		return onEach(s.replicas[n].back, func(p *integration.Proxy) { p.Delay(150 * time.Millisecond) })
	}},
	{"drop a replica's answers", func(s *suite, n int) func() { return dropReplies(s.replicas[n].front) }},
	{"deliver requests after their timeout", func(s *suite, n int) func() { return stall(integration.Requests, s.replicas[n].front) }},
}

var holderFaults = []fault{
	{"kill the holders", func(s *suite, _ int) func() { return s.onHolders((*process).crash) }},
	{"pause the holders", func(s *suite, _ int) func() { return s.onHolders((*process).pause) }},
}

// outsideFaults strike what replicas serve or call: a registered worker's agent, or else GitHub.
var outsideFaults = []fault{
	{killAnAgent, func(s *suite, n int) func() { return s.agents[n%len(s.agents)].crash() }},
	{pauseAnAgent, func(s *suite, n int) func() { return s.agents[n%len(s.agents)].pause() }},
	{takeGitHubDown, func(s *suite, _ int) func() { return s.ci.takeDown() }},
	{loseGitHubsReplies, func(s *suite, _ int) func() { return s.ci.loseReplies() }},
}

const (
	killAnAgent        = "kill an agent"
	pauseAnAgent       = "pause an agent"
	takeGitHubDown     = "take GitHub down"
	loseGitHubsReplies = "lose GitHub's replies and expire its tokens"
)

var rollingRestart = fault{"restart everything, one at a time", func(s *suite, _ int) func() {
	for n := range size {
		s.members[n].stop(syscall.SIGTERM)
		s.members[n].start()
		s.members[n].awaitHealthy()
		s.replicas[n].stop(syscall.SIGTERM)
		s.replicas[n].start()
		started := time.Now()
		require.NoError(s.t, s.probe(n))
		s.recoveries = append(s.recoveries, judge.Recovery{After: "a replica's start in a rolling restart", Took: time.Since(started)})
	}
	return all()
}}

// round is faults that overlap, and are healed together.
type round struct {
	faults  []fault
	targets []int
	length  time.Duration
}

func (r round) String() string {
	var names []string
	for i, f := range r.faults {
		names = append(names, fmt.Sprintf("%s (%d)", f.name, r.targets[i]))
	}
	return strings.Join(names, ", ")
}

// without returns the round without the faults of some names.
func (r round) without(names ...string) round {
	kept := round{length: r.length}
	for i, f := range r.faults {
		if !slices.Contains(names, f.name) {
			kept.faults, kept.targets = append(kept.faults, f), append(kept.targets, r.targets[i])
		}
	}
	return kept
}

// drawRounds returns rounds that have every fault of the four layers. They strike etcd and two replicas at once. Or else
// they are longer, and strike those in turn, so that the healthy part goes on working around the one that is hurt.
func drawRounds(r *rand.Rand, together bool) (rounds []round) {
	etcd, first, second := r.Perm(len(etcdFaults)), r.Perm(len(replicaFaults)), r.Perm(len(replicaFaults))
	add := func(faults ...fault) {
		next := round{length: between(r, 1200*time.Millisecond, 3*time.Second)}
		if !together {
			next.length = between(r, time.Second, 6*time.Second)
		}
		n := len(rounds)
		next.faults = append([]fault{holderFaults[(n+n/2)%len(holderFaults)], outsideFaults[(n+n/len(outsideFaults))%len(outsideFaults)]}, faults...)
		// Faults that follow each other have different targets, so no replica gets two.
		target := r.IntN(size)
		for i := range next.faults {
			next.targets = append(next.targets, (target+i)%size)
		}
		next.targets[len(next.targets)-1] = (target + len(next.faults) - 1 + r.IntN(2)) % size
		rounds = append(rounds, next)
	}
	for i := range etcd {
		if together {
			add(replicaFaults[first[i]], replicaFaults[second[i]], etcdFaults[etcd[i]])
		} else {
			add(replicaFaults[first[i]], replicaFaults[second[i]])
			add(etcdFaults[etcd[i]])
		}
	}
	return rounds
}

// addLoneRounds adds the faults that check what has to hold while nothing else is wrong, and take as long as they need.
func addLoneRounds(r *rand.Rand, rounds []round) []round {
	for _, alone := range append([]fault{rollingRestart}, endpointFaults...) {
		rounds = slices.Insert(rounds, r.IntN(len(rounds)), round{faults: []fault{alone}, targets: []int{r.IntN(size)}})
	}
	return rounds
}

func all(heals ...func()) func() {
	return func() {
		for _, heal := range slices.Backward(heals) {
			heal()
		}
	}
}

func onEach(proxies []*integration.Proxy, hurt func(*integration.Proxy)) (heal func()) {
	var heals []func()
	for _, p := range proxies {
		hurt(p)
		heals = append(heals, p.Heal)
	}
	return all(heals...)
}

func cut(proxies ...*integration.Proxy) func() { return onEach(proxies, (*integration.Proxy).Cut) }

func stall(d integration.Direction, proxies ...*integration.Proxy) func() {
	return onEach(proxies, func(p *integration.Proxy) { p.Stall(d) })
}

// dropReplies lets requests through, and in the end loses the replies that it held back.
func dropReplies(proxies ...*integration.Proxy) func() {
	stall(integration.Replies, proxies...)
	return func() { cut(proxies...)() }
}

func (s *suite) onHolders(hurt func(*process) func()) func() {
	var heals []func()
	for pool, holders := range s.holders {
		text, _ := os.ReadFile(s.site.path(latestFile(pool))) // Either holder will do if neither has had the slot.
		latest, _ := strconv.Atoi(string(text))
		heals = append(heals, hurt(holders[latest]))
	}
	return all(heals...)
}

func (s *suite) leader() (n int) {
	await(s.t, "a leader", time.Second, func(context.Context) error {
		for n = range size {
			status := s.members[n].status()
			if status.Leader == status.Header.MemberId {
				return nil
			}
		}
		return errors.New("no member leads")
	})
	return n
}

func (s *suite) moveLeader(n int) func() {
	await(s.t, "the leadership to move", 2*time.Second, func(ctx context.Context) error {
		from := s.leader()
		_, err := s.members[from].direct.MoveLeader(ctx, s.members[(from+1+n%2)%size].status().Header.MemberId)
		return err
	})
	return all()
}

// fillStore restarts a member with a quota just above its size, and writes until etcd raises its alarm.
func (s *suite) fillStore(n int) func() {
	m := s.members[n]
	quota := m.status().DbSize + 256<<10
	m.kill()
	m.start(fmt.Sprint("--quota-backend-bytes=", quota))
	filler := strings.Repeat("x", 128<<10)
	await(s.t, "the store to fill", 2*time.Second, func(ctx context.Context) error {
		for {
			_, err := m.direct.Put(ctx, fmt.Sprint("filler/", int64(now())), filler)
			if errors.Is(err, rpctypes.ErrNoSpace) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	return func() {
		m.crash()()
		m.awaitHealthy()
		await(s.t, "the store to have room", 2*time.Second, func(ctx context.Context) error {
			_, disarmed := m.direct.AlarmDisarm(ctx, &clientv3.AlarmMember{})
			_, deleted := m.direct.Delete(ctx, "filler/", clientv3.WithPrefix())
			_, written := m.direct.Put(ctx, "filler/none", "")
			return errors.Join(disarmed, deleted, written)
		})
	}
}
