package workbench_test

import (
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

var full = flag.Bool("full", false, "fill the large pool with 10,000 holders and 100,000 waiters")

var thousands = regexp.MustCompile(`(\d)(\d{3})$`)

func withCommas(n int) string { return thousands.ReplaceAllString(fmt.Sprint(n), "$1,$2") }

func TestALargePoolStaysSmallOnThePage(t *testing.T) {
	t.Parallel()
	holders, waiters := 500, 2100
	if *full {
		holders, waiters = 10_000, 100_000
	}
	pools := []config.Pool{releasePool("big", 10_000), releasePool("small", 1)}
	s, _ := startServer(t, config.Config{Pools: pools, Quotas: []config.Quota{{Active: new(holders + 1)}}})
	s.ask(lease.Request{Pool: "small", Job: "not crowded out"})
	needle := s.ask(lease.Request{Pool: "big", Job: "needle"})
	s.askMany(holders+waiters-2, func(i int) lease.Request { return lease.Request{Pool: "big", Job: fmt.Sprintf("job-%d", i)} })
	s.ask(lease.Request{Pool: "big", Job: "far-back", Tenant: "zenith"})

	b := s.open("")
	b.awaitText(".holders", "needle", "not crowded out")
	began := time.Now()
	b.visit("#/pools/big")
	b.awaitText("#slots header", withCommas(holders)+" of 10,000 in use")
	t.Logf("the pool was on show after %s", time.Since(began))
	b.awaitText("#queue", withCommas(waiters)+" waiting", "The first 50 of "+withCommas(waiters))
	// The page keeps the last 2,000 events, all of which put a waiter in line.
	b.awaitText("#charts", fmt.Sprintf("Queue depth now %s · peak %[1]s", withCommas(waiters)))
	b.awaitCount("#events tbody tr", 40)
	assert.Less(t, eval[int](b, "document.querySelectorAll('*').length"), 2000)
	b.checkLayout("pool-large")

	b.click("#queue button", "Show more")
	b.awaitCount("#queue tbody tr", 100)

	// Back returns to the same rows of the queue, scrolled as they were.
	const scrolled = "document.querySelector('#queue .scroll').scrollTop"
	b.click("#queue tbody tr:nth-child(90) a", "job-")
	b.awaitCount("#facts", 1)
	eval[bool](b, "history.back(), true")
	b.awaitCount("#queue tbody tr", 100)
	assert.Greater(t, eval[float64](b, scrolled), 2000.0)

	b.do(chromedp.Focus(chromedp.CSS("#queue select")))
	b.press("z")
	b.awaitText("#queue tbody tr", "1 far-back")
	b.click("#slots .pager button", "Next")
	b.awaitText("#slots .pager", "25–48 of 10,000")
	b.click(".map", "")
	b.until("the middle of the pool is on show", func() bool { return regexp.MustCompile(`^#[45]\d{3} `).MatchString(b.text(".tile")) })
	b.click("#slot-search", "")
	b.press("needle")
	b.awaitCount(".tile", 1)

	began = time.Now()
	s.must(s.Release(t.Context(), needle.ID, s.secret, ""))
	b.awaitText("#slots", "No slot matches")
	t.Logf("a release was on show after %s", time.Since(began))
}

// The charts count backwards from the present, so they must also be right when a lease's earlier
// events are not among those that the page has.
func TestThePastIsWorkedOutFromAPartOfTheEvents(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 1)}})
	type past struct {
		From                int
		Held, Queued, Waits []int
	}
	got := eval[past](s.open(""), `import('./assets/history.js').then(({reconstruct}) => {
		const event = (second, lease, kind, state, more) => ({revision: second, at: new Date(1000 * second).toISOString(), lease, kind, state, ...more});
		const past = reconstruct({revision: 50, pool: {reopen: 'release', held: 2, queued: 1}, slots: []}, [
			event(10, 'a', 'released', 'ended', {slot: 0}),
			event(20, 'b', 'admitted', 'held', {slot: 0, waited: '1m30.5s'}),
			event(30, 'c', 'withdrawn', 'ended'),
			event(40, 'd', 'admitted', 'held', {slot: 1}),
			event(50, 'e', 'queued', 'queued'),
			event(60, 'after the snapshot', 'queued', 'queued'),
		], 0, 61000);
		const values = (points) => points.map((point) => point.value);
		return {From: past.from, Held: values(past.held), Queued: values(past.queued), Waits: values(past.waits)};
	})`)
	assert.Equal(t, past{From: 10_000, Held: []int{1, 0, 1, 2}, Queued: []int{2, 1, 0, 1}, Waits: []int{90_500, 0}}, got)
}
