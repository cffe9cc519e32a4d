package history_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/integration"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/testing/formattest"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

var (
	acmeWeb  = lease.Scope{Tenant: "acme", Workspace: "web"}
	acmeSide = lease.Scope{Tenant: "acme", Workspace: "side"}
	bolt     = lease.Scope{Tenant: "bolt", Workspace: "web"}
	anyone   = lease.Caller{}
)

// awkwardNames look like each other's keys, or like patterns.
var awkwardNames = []string{"a", "a#1", "a#1/acme/web", "a#", "a/", "a b", "a*", "a%", "ab", "a-é", "a-€", "b", "jobs/a", "#", "."}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// awkwardHistory returns leases in the order that they ended. The replicas' clocks differ by up to half a minute.
func awkwardHistory(s *seeded, r *rand.Rand) (ended []*past) {
	var live []*past
	attempts := map[string]int{}
	for step := range 240 {
		at := epoch.Add(time.Duration(step)*20*time.Second + time.Duration(r.IntN(30))*time.Second)
		if len(live) == 0 || step < 220 && r.IntN(2) == 0 {
			job := pick(r, awkwardNames...)
			attempts[job]++
			p := s.lease(pick[lease.PoolName](r, "p", "p-2", "q"), pick(r, acmeWeb, acmeSide, bolt), job, attempts[job])
			p.held, p.Outcome = r.IntN(3) > 0, pick(r, lease.Success, lease.Failure, "")
			s.ask(p, at)
			live = append(live, p)
			continue
		}
		i := r.IntN(len(live))
		s.end(live[i], at)
		ended, live = append(ended, live[i]), slices.Delete(live, i, i+1)
	}
	for _, p := range live {
		s.end(p, epoch.Add(2*time.Hour))
	}
	// These plans are named like a job attempt, and like none.
	for _, plan := range []string{"a#999", "a-plan"} {
		s.write(store.Write{Key: keys.Attempts("p", acmeWeb, plan, "b", 1)[1], Value: record.Encode(&record.Replay{Lease: ended[0].id})})
	}
	return append(ended, live...)
}

func randomSearch(r *rand.Rand) (lease.Caller, lease.Filter) {
	caller := pick(r, anyone, anyone, lease.Caller{Tenant: "acme"}, lease.Caller{Tenant: "acme", Workspace: "side"}, lease.Caller{Pools: []lease.PoolName{"p", "q"}})
	filter := lease.Filter{Limit: pick(r, 2, 7, 0), Tenant: pick[lease.Tenant](r, "", "", "", "bolt"), Pool: pick[lease.PoolName](r, "", "", "", "p")}
	if r.IntN(3) > 0 {
		filter.Job, filter.Exact = pick(r, "a", "a-", "c", pick(r, awkwardNames...), pick(r, awkwardNames...)), r.IntN(2) == 0
	}
	since := epoch.Add(time.Duration(r.IntN(90*60)-300) * time.Second)
	filter.Since, filter.Until = pick(r, time.Time{}, since), pick(r, time.Time{}, since.Add(time.Duration(1+r.IntN(3000))*time.Second))
	return caller, filter
}

// passes says by itself what a filter lets through.
func passes(caller lease.Caller, f lease.Filter, pool lease.PoolName, scope lease.Scope, job string, at time.Time) bool {
	inScope := caller.Reaches(pool, scope) && cmp.Or(f.Tenant, scope.Tenant) == scope.Tenant && cmp.Or(f.Pool, pool) == pool
	named := job == f.Job || !f.Exact && strings.HasPrefix(job, f.Job)
	return inScope && named && !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

func TestEverySearchListsJustWhatPassesInTheDocumentedOrder(t *testing.T) {
	t.Parallel()
	s, r := seed(t, "p", "p-2", "q"), rand.New(rand.NewPCG(21, 1))
	ended := awkwardHistory(s, r)
	h := s.open()
	everyEvent, _ := h.events(anyone, lease.Filter{})
	require.Len(t, everyEvent, 2*len(ended))
	found := 0
	for range 60 {
		caller, filter := randomSearch(r)

		wantEvents := slices.DeleteFunc(slices.Clone(everyEvent), func(e lease.Event) bool { return !passes(caller, filter, e.Pool, e.Scope, e.Job, e.At) })
		forEvents := filter
		forEvents.Limit, forEvents.Latest = 5*filter.Limit, r.IntN(2) == 0
		if forEvents.Latest && forEvents.Limit > 0 {
			wantEvents = wantEvents[max(0, len(wantEvents)-forEvents.Limit):]
		}
		events, _ := h.events(caller, forEvents)
		require.Equal(t, cursorsOf(wantEvents), cursorsOf(events), "%+v, %+v", caller, forEvents)

		filter.Outcome = pick(r, "", "", lease.Failure)
		want := slices.DeleteFunc(slices.Clone(ended), func(p *past) bool {
			return !passes(caller, filter, p.id.Pool(), p.Scope, p.Job, p.EndedAt) || cmp.Or(filter.Outcome, p.Outcome) != p.Outcome
		})
		if filter.Job == "" {
			filter.State, filter.Reverse = lease.StateEnded, r.IntN(2) == 0
		} else {
			name := func(p *past) string { return fmt.Sprintf("%s#%d/%s/%s", p.Job, p.Attempt, p.Tenant, p.Workspace) }
			slices.SortFunc(want, func(a, b *past) int { return cmp.Compare(name(a), name(b)) })
		}
		if filter.Reverse {
			slices.Reverse(want)
		}
		var wantIDs []lease.ID
		for _, p := range want {
			wantIDs = append(wantIDs, p.id)
		}
		require.Equal(t, wantIDs, h.ids(caller, filter), "%+v, %+v", caller, filter)
		found += len(want)
	}
	assert.Greater(t, found, 200)
}

func cursorsOf(events []lease.Event) (cursors []lease.Cursor) {
	for _, e := range events {
		cursors = append(cursors, e.Cursor)
	}
	return cursors
}

func TestFindingAJobReadsNoKeyOfAnyOther(t *testing.T) {
	t.Parallel()
	s := seed(t, "p", "q")
	for attempt, held := range []bool{false, true} {
		p := s.lease("p", acmeWeb, "nightly-7", attempt+1)
		p.held = held
		s.ask(p, epoch)
		s.end(p, epoch)
	}
	costs := func() (all []cost) {
		h := s.open()
		for _, filter := range []lease.Filter{{Job: "nightly-7", Exact: true}, {Job: "nightly-"}} {
			page, cost := h.page(lease.Caller{Tenant: "acme"}, filter)
			require.Len(t, page.Leases, 2)
			require.Empty(t, page.Next)
			all = append(all, cost)
		}
		return all
	}
	alone := costs()
	assert.Equal(t, []int{2, 4, 2}, []int{alone[0].calls, alone[0].walked, alone[0].values})
	for _, prefix := range []string{"nightly", "nightlx-", "nightly.7"} {
		s.crowd("p", acmeWeb, prefix, 500)
		s.crowd("q", bolt, prefix, 500)
	}
	assert.Equal(t, alone, costs())

	// Of another tenant's jobs that start alike, only the keys are listed.
	s.crowd("p", bolt, "nightly-7", 1000)
	beside := costs()
	assert.Equal(t, alone[0], beside[0])
	assert.Equal(t, alone[1].values, beside[1].values)
}

func TestASearchOfManyPoolsMakesNoMoreCalls(t *testing.T) {
	t.Parallel()
	pools := make([]lease.PoolName, 500)
	for i := range pools {
		pools[i] = lease.PoolName(fmt.Sprint("p", i))
	}
	s := seed(t, pools...)
	var writes []store.Write
	for _, pool := range pools[:100] {
		writes = append(writes, s.lease(pool, acmeWeb, "nightly", 1).stored())
	}
	s.write(writes...)
	page, cost := s.open().page(anyone, lease.Filter{Job: "nightly"})
	assert.Len(t, page.Leases, 100)
	assert.Empty(t, page.Next)
	assert.Equal(t, 2, cost.calls, "one call lists the keys, and one reads the leases")
}

func TestASearchForFailuresFindsThoseThatNobodyReported(t *testing.T) {
	t.Parallel()
	s := seed(t, "p")
	end := func(job string, reason lease.Reason, outcome lease.Outcome) lease.ID {
		p := s.lease("p", acmeWeb, job, 1)
		p.Reason, p.Outcome = reason, outcome
		s.end(p, epoch)
		return p.id
	}
	failures := []lease.ID{end("job-1", lease.ReasonReleased, lease.Failure), end("job-2", lease.ReasonExpired, ""), end("job-3", lease.ReasonAttested, "")}
	successes := []lease.ID{end("job-4", lease.ReasonAttested, lease.Success)}
	end("job-5", lease.ReasonReleased, "")
	end("job-6", lease.ReasonRevoked, "")
	h := s.open()
	for _, job := range []string{"", "job-"} {
		assert.Equal(t, failures, h.ids(anyone, lease.Filter{Job: job, Outcome: lease.Failure}))
		assert.Equal(t, successes, h.ids(anyone, lease.Filter{Job: job, Outcome: lease.Success}))
	}
}

func TestAPageThatEndsAmongOthersJobsDoesNotNameThem(t *testing.T) {
	t.Parallel()
	s := seed(t, "p0")
	// These are more than one page lists. Their values are never read.
	others := make([]store.Write, 40_000)
	for i := range others {
		others[i] = store.Write{Key: keys.Attempt("p0", bolt, fmt.Sprint("job-secret-", i), 1), Value: []byte("{}")}
	}
	s.write(others...)
	first, last := s.lease("p0", acmeWeb, "job-a", 1), s.lease("p0", acmeWeb, "job-t", 1)
	s.end(first, epoch)
	s.end(last, epoch)
	h, tenant, filter := s.open(), lease.Caller{Tenant: "acme"}, lease.Filter{Job: "job-", Limit: 1}

	page, cost := h.page(tenant, filter)
	require.Len(t, page.Leases, 1)
	assert.LessOrEqual(t, cost.values, 2)
	parts := strings.Split(string(page.Next), ".")
	require.Len(t, parts, 5, "the page ends at a key of the other tenant")
	for _, part := range parts {
		plain, _ := base64.RawURLEncoding.DecodeString(part)
		assert.NotContains(t, string(plain)+part, "secret")
		assert.NotContains(t, string(plain)+part, "bolt")
	}
	filter.After = page.Next
	assert.Equal(t, []lease.ID{last.id}, s.open().ids(tenant, filter), "any replica goes on from there")

	forged := filter
	forged.After = lease.Cursor(strings.Join(slices.Replace(slices.Clone(parts), 1, 2, "Lw"), "."))
	_, err := history.New(h).Leases(t.Context(), tenant, forged, time.Now)
	require.ErrorIs(t, err, lease.ErrInvalid)

	// The commit that the cursor was encrypted with is swept.
	s.commit("p0", epoch, []lease.Event{{Kind: lease.EventDenied}}, store.Write{Key: keys.Events("p0", s.heads["p0"].Events)})
	assert.Equal(t, []lease.ID{last.id}, s.open().ids(tenant, filter))
}

func TestEventsOfAJobOrOfATimeAreFoundWithoutReadingTheRest(t *testing.T) {
	t.Parallel()
	const commits = 1500
	s := seed(t, "p", "q")
	for i := range commits {
		at := epoch.Add(time.Duration(i) * time.Minute)
		if i%600 == 100 {
			p := s.lease("p", acmeWeb, "rare", i)
			s.ask(p, at)
			s.end(p, at)
		}
		s.commit([]lease.PoolName{"p", "q"}[i%2], at, []lease.Event{{Kind: lease.EventDenied}})
	}
	h := s.open()
	morning := lease.Filter{Since: epoch.Add(690 * time.Minute), Until: epoch.Add(710 * time.Minute)}
	for _, latest := range []bool{false, true} {
		events, cost := h.events(anyone, lease.Filter{Job: "rare", Latest: latest})
		assert.Len(t, events, 6)
		assert.Less(t, cost.values, commits/6)

		morning.Latest = latest
		events, cost = h.events(anyone, morning)
		assert.Len(t, events, 22)
		assert.Less(t, cost.values, commits/6)

		events, cost = h.events(anyone, lease.Filter{Job: "absent", Latest: latest})
		assert.Empty(t, events)
		assert.Zero(t, cost.values)
	}
}

func TestAPageGivesUpLookingForARareOutcomeOrTime(t *testing.T) {
	t.Parallel()
	s := seed(t, "p")
	for batch := range 4 {
		var endings []lease.Event
		var writes []store.Write
		for i := range 600 {
			p := s.lease("p", acmeWeb, fmt.Sprint("job-", batch, "-", i), 1)
			endings, writes = append(endings, p.ending()), append(writes, p.stored())
		}
		s.commit("p", epoch, endings, writes...)
	}
	failed := s.lease("p", acmeWeb, "job-z", 1)
	failed.Outcome = lease.Failure
	s.end(failed, epoch.Add(time.Hour))
	h := s.open()
	for _, filter := range []lease.Filter{{Outcome: lease.Failure}, {Job: "job-", Outcome: lease.Failure}, {Job: "job-", Since: failed.EndedAt}} {
		page, cost := h.page(anyone, filter)
		assert.Empty(t, page.Leases)
		assert.Less(t, cost.values, 1300)
		assert.Equal(t, []lease.ID{failed.id}, h.ids(anyone, filter))
	}
}

func TestAJobIsFoundLiveOrEndedInEitherFormat(t *testing.T) {
	t.Parallel()
	ctx, cluster, secret := t.Context(), integration.Start(t, poolsNamed("p"), 0), lease.NewSecret()
	formattest.Use(t, cluster.Etcd.Client(t), record.Format1)
	replica := cluster.Etcd.Install(t, poolsNamed("p"), 1).Replicas[0]
	ask := func(job string, attempt int) lease.ID {
		info, err := replica.Ask(ctx, lease.Request{Pool: "p", Job: job, Attempt: attempt}, secret, 0)
		require.NoError(t, err)
		return info.ID
	}
	end := func(id lease.ID) lease.ID {
		_, err := replica.Release(ctx, id, secret, "")
		require.NoError(t, err)
		return id
	}
	oldHeld := end(ask("build", 1))
	outlives, _ := ask("build", 2), ask("other", 1)
	oldWaiter := end(ask("build", 3))
	h := openCounted(t, cluster)
	assert.Equal(t, []lease.ID{outlives, oldWaiter, oldHeld}, h.ids(anyone, lease.Filter{Job: "bu", Limit: 1}))

	_, err := cluster.Operator(t).Upgrade(ctx, operator.UpgradeOptions{})
	require.NoError(t, err)
	// A waiter uses up no attempt, so the same one may wait twice.
	waiters := []lease.ID{end(ask("build", 3)), end(ask("build", 3))}
	end(outlives)
	held, live, queued := end(ask("build", 4)), ask("build", 5), ask("build", 6)
	ended := []lease.ID{waiters[0], waiters[1], held, outlives, oldWaiter, oldHeld}
	for _, limit := range []int{1, 2, 5, 0} {
		assert.Equal(t, append([]lease.ID{live, queued}, ended...), h.ids(anyone, lease.Filter{Job: "build", Exact: true, Limit: limit}), limit)
		assert.Equal(t, ended, h.ids(anyone, lease.Filter{Job: "build", State: lease.StateEnded, Limit: limit}), limit)
	}
	assert.Equal(t, []lease.ID{queued}, h.ids(anyone, lease.Filter{Job: "build", State: lease.StateQueued}))
	assert.Empty(t, h.ids(anyone, lease.Filter{Job: "bu", Exact: true}))
	assert.Empty(t, h.ids(anyone, lease.Filter{Since: time.Now().Add(time.Hour)}))
	for _, id := range waiters {
		info, err := replica.Lease(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, lease.ReasonCancelled, info.Reason)
	}
	events, _ := h.events(anyone, lease.Filter{Job: "build"})
	assert.Len(t, events, 2*len(ended)+2)

	// A follower is also told of leases that were asked for after it began.
	next, stop := iter.Pull2(replica.Follow(ctx, lease.Filter{Job: "build", Latest: true, Limit: 1}))
	defer stop()
	followed := func() lease.ID {
		event, err, _ := next()
		require.NoError(t, err)
		return event.Lease
	}
	assert.Equal(t, queued, followed())
	ask("other", 2)
	assert.Equal(t, ask("build", 7), followed())
}

func TestASearchOfALongQueueLetsCommitsInBetween(t *testing.T) {
	t.Parallel()
	cluster := integration.Start(t, poolsNamed("p"), 1)
	ask := func(job string) error {
		_, err := cluster.Replicas[0].Ask(t.Context(), lease.Request{Pool: "p", Job: job}, lease.NewSecret(), 0)
		return err
	}
	var askers errgroup.Group
	askers.SetLimit(256)
	for i := range 2100 {
		askers.Go(func() error { return ask(fmt.Sprint("job-", i)) })
	}
	require.NoError(t, cmp.Or(askers.Wait(), ask("last")))
	page, cost := openCounted(t, cluster).page(anyone, lease.Filter{Job: "last", State: lease.StateQueued})
	assert.Len(t, page.Leases, 1)
	assert.Empty(t, page.Next)
	assert.Equal(t, 2, cost.views)
}
