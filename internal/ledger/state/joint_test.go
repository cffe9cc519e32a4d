package state_test

import (
	goflag "flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// lab is an installation with one pool of each kind. Single jobs keep every pool busy, so that no two are free at once
// unless a slot is kept.
type lab struct {
	t       *testing.T
	rand    *rand.Rand
	scene   *sim.Scene
	config  config.Config
	replica *sim.Solo
	jobs    []*labJob
}

type labJob struct {
	state.Holder
	request lease.Request
	// left is for how many more ticks it holds.
	left int
}

var labSeeds = goflag.Int("lab-seeds", 12, "how many installations to try joint claims in")

var phoneModels = []string{"pixel", "pixel", "iphone"}

func newLab(t *testing.T, seed uint64) *lab {
	l := &lab{t: t, rand: rand.New(rand.NewPCG(seed, 0))}
	placed, phones := sim.ReleasePool("placed", 4), sim.ReleasePool("phones", 0)
	placed.Placement, placed.Workers.HeartbeatTimeout = config.PlaceWorkers, lease.Duration(time.Hour)
	for i, model := range phoneModels {
		phones.Resources = append(phones.Resources, lease.Resource{Name: lease.ResourceName(fmt.Sprint(model, i)), Labels: lease.Labels{"model": model}})
	}
	l.config = config.Config{
		Pools:     []config.Pool{sim.ReleasePool("release", 1+l.rand.IntN(2)), sim.ProofPool("proof", 1+l.rand.IntN(2)), placed, phones},
		HoldAfter: lease.Duration(3 * time.Second),
	}
	for i := range l.config.Pools {
		l.config.Pools[i].TTL = lease.Duration(time.Hour)
	}
	for _, quota := range []config.Quota{
		{Active: new(6)}, {Tenant: config.Any, Active: new(5), Weight: 2}, {Pools: []lease.PoolName{"release", "phones"}, Active: new(2)},
	} {
		if l.rand.IntN(2) == 0 {
			l.config.Quotas = append(l.config.Quotas, quota)
		}
	}
	l.scene = sim.NewScene(t, l.config)
	l.replica = l.scene.Replica()
	for _, id := range []lease.WorkerID{"w1", "w2"} {
		l.do(&state.Register{WorkerTarget: state.WorkerTarget{PoolName: "placed", ID: id}, Worker: lease.Worker{Capacity: 2}})
	}
	return l
}

func (l *lab) do(command state.Command) state.Result {
	result := l.scene.Do(l.replica, command)
	l.check()
	return result
}

func (l *lab) drawMember(pool lease.PoolName) lease.Member {
	m := lease.Member{Pool: pool}
	if pool == "placed" {
		m.Units = 1 + l.rand.IntN(2)
	}
	if pool == "phones" && l.rand.IntN(4) > 0 {
		m.Labels = lease.Labels{"model": phoneModels[l.rand.IntN(len(phoneModels))]}
	}
	return m
}

// ask asks for a slot of each of some pools, and takes the first of them as the request's own.
func (l *lab) ask(pools ...lease.PoolName) {
	ask := l.scene.Ask(pools[0], fmt.Sprint("job-", l.scene.Revision()))
	ask.Request.Tenant, ask.Request.Priority = lease.Tenant(fmt.Sprint("t", l.rand.IntN(3))), l.rand.IntN(2)
	ask.Request = state.MemberRequest(ask.Request, l.drawMember(pools[0]))
	for _, pool := range pools[1:] {
		ask.Request.With = append(ask.Request.With, l.drawMember(pool))
	}
	holder := state.Holder{Target: state.Target{ID: l.do(ask).Lease.ID}, Secret: ask.Secret}
	l.jobs = append(l.jobs, &labJob{Holder: holder, request: ask.Request, left: 1 + l.rand.IntN(3)})
}

func (l *lab) info(job *labJob) (info lease.Info) {
	l.replica.Mirror.View(func(s *state.State) { info = view.Lease(s, s.Lease(job.ID), lease.Caller{}, l.replica.Now()) })
	return info
}

// check fails on a claim whose waiters or offers differ in state, and on a limit that is exceeded.
func (l *lab) check() {
	l.replica.Mirror.View(func(s *state.State) {
		for p := range s.Pools() {
			for part := range p.Leases() {
				first := s.Lease(part.MemberOf)
				if first != nil && first.State != part.State || part.MemberOf != "" && first == nil {
					l.t.Fatalf("member %s is %s, and its first lease is not", part.ID(), part.State)
				}
			}
		}
		for q := range s.Quotas("", "", time.Time{}) {
			if q.ActiveLimit != nil && q.Active > *q.ActiveLimit {
				l.t.Fatalf("a quota is exceeded: %+v", q)
			}
		}
		for _, id := range []lease.WorkerID{"w1", "w2"} {
			if s.Pool("placed").UnitsOn(id) > 2 {
				l.t.Fatalf("worker %s is over its capacity", id)
			}
		}
	})
}

func (l *lab) retire(job *labJob, info lease.Info) {
	claim, _ := info.Claim()
	holder := state.Holder{Target: state.Target{ID: info.ID}, Secret: job.Secret}
	l.do(&state.Retire{Holder: holder, Proof: state.ControllerProof(claim, lease.Evidence{}, verify.ReceiptFor(info, "vm", time.Unix(1, 0)))})
}

// step has a job collect its offer or work on, and reports whether it has given everything back.
func (l *lab) step(job *labJob) (done bool) {
	info := l.info(job)
	if info.State == lease.StateOffered {
		l.do(state.Renew{Holder: job.Holder})
	}
	if info.State != lease.StateHeld {
		return false
	}
	for i, member := range info.With {
		labels := job.request.With[i].Labels
		require.True(l.t, labels == nil || labels.Match(member.Resource.Labels), "member %s has another resource", member.ID)
	}
	job.left--
	if job.left > 0 {
		return false
	}
	for _, member := range info.MembersToRetire() {
		l.retire(job, member)
	}
	if info.Reopen == lease.ReopenProof {
		l.retire(job, info)
	} else {
		l.do(state.Release{Holder: job.Holder})
	}
	return true
}

func (l *lab) tick() {
	l.replica.Pause(l.t.Context(), time.Second)
	require.NoError(l.t, l.replica.Rest())
	l.check()
	l.jobs = slices.DeleteFunc(l.jobs, l.step)
}

// keepBusy sees to it that more single jobs want each pool than fit.
func (l *lab) keepBusy() {
	for _, pool := range l.config.Pools {
		single := slices.DeleteFunc(slices.Clone(l.jobs), func(job *labJob) bool { return job.request.Pool != pool.Name || job.request.With != nil })
		for range 5 - len(single) {
			l.ask(pool.Name)
		}
	}
}

func (l *lab) claimsLeft() bool {
	return slices.ContainsFunc(l.jobs, func(job *labJob) bool { return job.request.With != nil })
}

func TestJointClaimsInEveryOrderAreWholeAndNeverStarve(t *testing.T) {
	t.Parallel()
	const claims, mostTicks = 8, 200
	for seed := range uint64(*labSeeds) {
		l := newLab(t, seed)
		for tick := 0; tick < claims || l.claimsLeft(); tick++ {
			require.Less(t, tick, mostTicks, "seed %d: a joint claim starves", seed)
			l.keepBusy()
			if tick < claims {
				var pools []lease.PoolName
				for _, i := range l.rand.Perm(len(l.config.Pools))[:2+l.rand.IntN(3)] {
					pools = append(pools, l.config.Pools[i].Name)
				}
				l.ask(pools...)
			}
			l.tick()
		}
		for tick := 0; len(l.jobs) > 0; tick++ {
			require.Less(t, tick, mostTicks, "seed %d: the single jobs are stuck", seed)
			l.tick()
		}
		require.Equal(t, sim.Describe(l.scene.Replica().Mirror), sim.Describe(l.replica.Mirror), "seed %d", seed)
	}
}

// widestClaims returns a scene with nine pools of some slots for each of some claims, and a function that makes their asks.
func widestClaims(t *testing.T, groups, slots int) (*sim.Scene, func(group int, job string) *state.Ask) {
	name := func(group, i int) lease.PoolName { return lease.PoolName(fmt.Sprintf("p%d-%d", group, i)) }
	var cfg config.Config
	for group := range groups {
		for i := range lease.MaxMembers + 1 {
			cfg.Pools = append(cfg.Pools, sim.ReleasePool(name(group, i), slots))
		}
	}
	scene := sim.NewScene(t, cfg)
	return scene, func(group int, job string) *state.Ask {
		ask := scene.Ask(name(group, 0), job)
		for i := range lease.MaxMembers {
			ask.Request.With = append(ask.Request.With, lease.Member{Pool: name(group, i+1)})
		}
		return ask
	}
}

func TestMoreJointClaimsThanOneTxnHoldsAreEachGrantedWhole(t *testing.T) {
	t.Parallel()
	const groups, slots = 4, 4
	scene, newAsk := widestClaims(t, groups, slots)
	replica := scene.Replica()
	var asks, releases []state.Command
	for n := range 2 * groups * slots {
		asks = append(asks, newAsk(n%groups, fmt.Sprint("job-", n)))
	}
	calls, err := replica.DoBatch(asks...)
	require.NoError(t, err)
	var waiters []lease.ID
	for i, call := range calls {
		require.NoError(t, call.Err)
		if call.Result.Lease.State == lease.StateQueued {
			waiters = append(waiters, call.Result.Lease.ID)
			continue
		}
		releases = append(releases, state.Release{Holder: state.Holder{Target: state.Target{ID: call.Result.Lease.ID}, Secret: asks[i].(*state.Ask).Secret}})
	}
	require.Len(t, waiters, groups*slots)
	_, err = replica.DoBatch(releases...)
	require.NoError(t, err)
	require.NoError(t, replica.Rest())
	replica.Mirror.View(func(s *state.State) {
		for _, id := range waiters {
			claim := s.Claim(s.Lease(id))
			require.Len(t, claim, lease.MaxMembers+1)
			for _, part := range claim {
				require.Equal(t, lease.StateHeld, part.State)
				require.Equal(t, claim[0].Claim.Fence, part.Claim.Fence, "one commit grants them all")
			}
		}
	})
}

func TestAJointClaimThatNoTxnCouldGrantIsRefused(t *testing.T) {
	t.Parallel()
	scene, newAsk := widestClaims(t, 1, 0)
	ask := newAsk(0, "large")
	ask.Request.Params = lease.Values{"a": fmt.Appendf(nil, `"%0100000d"`, 0)}
	_, err := scene.Replica().Do(ask)
	require.ErrorIs(t, err, lease.ErrInvalid)
	assert.ErrorContains(t, err, "with makes 9 leases")
}

// jointScene has the pools a and b with one slot each, and returns the ask for both.
func jointScene(t *testing.T) (*sim.Scene, *state.Ask) {
	cfg := config.Config{Pools: []config.Pool{sim.ReleasePool("a", 1), sim.ReleasePool("b", 1)}, HoldAfter: lease.Duration(time.Millisecond)}
	scene := sim.NewScene(t, cfg)
	ask := scene.Ask("a", "both")
	ask.Request.With = []lease.Member{{Pool: "b"}}
	return scene, ask
}

func serving(t *testing.T, scene *sim.Scene, pool lease.PoolName) *sim.Solo {
	replica, err := sim.NewSolo(scene.Memory, commit.Options{Replica: "partial", Pools: []lease.PoolName{pool}})
	require.NoError(t, err)
	return replica
}

func TestAReplicaOfOnePoolLeavesAJointClaimItsSlot(t *testing.T) {
	t.Parallel()
	for _, pool := range []lease.PoolName{"a", "b"} {
		scene, ask := jointScene(t)
		whole := scene.Replica()
		holder := scene.Lease(whole, pool, "holder", lease.StateHeld)
		claim := scene.Do(whole, ask).Lease
		later := scene.Lease(whole, pool, "later", lease.StateQueued)

		partial := serving(t, scene, pool)
		scene.Do(partial, state.Release{Holder: holder})
		require.NoError(t, partial.Rest())
		require.NoError(t, whole.Rest())
		whole.Mirror.View(func(s *state.State) {
			assert.Equal(t, lease.StateHeld, s.Lease(claim.ID).State)
			assert.Equal(t, lease.StateQueued, s.Lease(later.ID).State)
		})
	}
}

func TestAReplicaThatLacksAMembersPoolSaysSo(t *testing.T) {
	t.Parallel()
	scene, ask := jointScene(t)
	partial := serving(t, scene, "a")
	_, err := partial.Do(ask)
	require.Equal(t, lease.ReasonPoolNotServed, lease.ReasonOf(err))
	assert.ErrorContains(t, err, "does not serve pool b")

	holder := state.Holder{Target: state.Target{ID: scene.Do(scene.Replica(), ask).Lease.ID}, Secret: ask.Secret}
	for _, command := range []state.Command{state.Renew{Holder: holder}, state.Release{Holder: holder}, state.Revoke{Target: holder.Target}} {
		_, err := partial.Do(command)
		assert.Equal(t, lease.ReasonPoolNotServed, lease.ReasonOf(err), "%T", command)
	}
}

func TestAMemberThatAnotherReplicaStoppedStopsTheHolder(t *testing.T) {
	t.Parallel()
	scene, ask := jointScene(t)
	whole := scene.Replica()
	claim := scene.Do(whole, ask).Lease
	renew := state.Renew{Holder: state.Holder{Target: state.Target{ID: claim.ID}, Secret: ask.Secret}}
	revoke := state.Revoke{Target: state.Target{ID: claim.With[0].ID}}
	revoke.Notice.Reason, revoke.Notice.Grace = lease.ReasonRevoked, lease.Duration(time.Second)
	scene.Do(serving(t, scene, "b"), revoke)

	require.Equal(t, &lease.Stop{Reason: lease.ReasonRevoked, In: lease.Duration(time.Second)}, scene.Do(whole, renew).Lease.Stop)
	whole.Pause(t.Context(), time.Second)
	require.NoError(t, whole.Rest())
	_, err := whole.Do(renew)
	require.ErrorIs(t, err, lease.ErrEnded)
}

func TestAWaiterWhoseMemberHasGoneIsNeverGranted(t *testing.T) {
	t.Parallel()
	scene, ask := jointScene(t)
	whole := scene.Replica()
	holder := scene.Lease(whole, "a", "holder", lease.StateHeld)
	claim := scene.Do(whole, ask).Lease
	scene.Do(serving(t, scene, "b"), state.Release{Holder: state.Holder{Target: state.Target{ID: claim.With[0].ID}, Secret: ask.Secret}})

	whole.Pause(t.Context(), time.Second)
	scene.Do(whole, state.Release{Holder: holder})
	scene.Lease(whole, "a", "next", lease.StateHeld)
	_, err := whole.Do(state.Renew{Holder: state.Holder{Target: state.Target{ID: claim.ID}, Secret: ask.Secret}})
	require.Equal(t, lease.ReasonMemberLost, lease.ReasonOf(err))
}

func TestACallerNeedsEveryPoolOfAJointClaim(t *testing.T) {
	t.Parallel()
	scene, ask := jointScene(t)
	replica, confined := scene.Replica(), lease.Caller{Pools: []lease.PoolName{"a"}}
	refused := *ask
	refused.Caller = confined
	_, err := replica.Do(&refused)
	require.ErrorIs(t, err, lease.ErrDenied)

	scene.Lease(replica, "b", "holder", lease.StateHeld)
	claim := scene.Do(replica, ask).Lease
	_, err = replica.Do(state.Release{Holder: state.Holder{Target: state.Target{ID: claim.ID, Caller: confined}, Secret: ask.Secret}})
	require.ErrorIs(t, err, lease.ErrDenied)
	replica.Mirror.View(func(s *state.State) {
		shown := view.Lease(s, s.Lease(claim.ID), confined, replica.Now())
		assert.Empty(t, shown.With)
		assert.Empty(t, shown.WaitsFor)
		assert.Contains(t, shown.Message, "in another pool")
	})
}
