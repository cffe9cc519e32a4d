package workbench_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

func TestAnEndedJobIsFoundAmongThreeHundred(t *testing.T) {
	t.Parallel()
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 2), releasePool("other", 1)}})
	var needle lease.Info
	for i := range 300 {
		if i == 40 {
			needle = s.finish(lease.Request{Pool: "ci", Job: "deploy #7 & more", Tenant: "acme"}, lease.Failure)
		} else {
			s.finish(lease.Request{Pool: "ci", Job: fmt.Sprintf("build-%03d", i)}, lease.Success)
		}
	}
	s.ask(lease.Request{Pool: "other", Job: "deploy #8"})
	b := s.open("")
	find := func(text string) {
		b.click("#find", "")
		b.press(text + kb.Enter)
	}
	awaitJobs := func(jobs ...string) {
		t.Helper()
		b.until(fmt.Sprint("the list is ", jobs), func() bool { return assert.ObjectsAreEqual(jobs, b.texts("#jobs td.text a")) })
	}

	find("deploy #7 & more")
	awaitJobs("deploy #7 & more")
	b.click("#jobs a", "deploy")
	b.awaitText(".heading", string(needle.ID))
	find("deploy")
	awaitJobs("deploy #8", "deploy #7 & more")
	b.awaitText("#jobs", "●held", "✗job failed")
	b.checkLayout("jobs-found")
	b.choose("#pool", "other")
	awaitJobs("deploy #8")
	b.click("#job", "")
	b.press("ment")
	b.awaitText("#jobs", "No job’s name starts with “deployment”")

	b.click("#bar nav a", "Jobs")
	b.awaitText("#jobs tbody tr:first-child", "build-299")
	b.click("#jobs .pager a", "Next page")
	b.awaitText("#jobs tbody tr:first-child", "build-249")
	b.choose("#show", "failure")
	awaitJobs("deploy #7 & more")

	b.visit("#/jobs?tenant=acme&from=2001-01-01")
	b.awaitCount("#tenant[value=acme]", 1)
	awaitJobs("deploy #7 & more")
	b.visit("#/jobs?to=2001-01-01")
	b.awaitText("#jobs", "No job passes")
	b.refusalsExpected.Store(true)
	b.visit("#/jobs?tenant=no+such+name!")
	b.awaitText("#jobs .problem", "Tenant")
}

func TestLongNamesKeepWhatTellsThemApart(t *testing.T) {
	t.Parallel()
	const suite = "acme/monorepo/integration-tests/"
	s, _ := startServer(t, config.Config{Pools: []config.Pool{releasePool("ci", 4)}})
	for _, job := range []string{"linux-amd64/shard-1", "linux-amd64/shard-2", "linux-arm64/shard-1", "linux-arm64/shard-2", "linux-amd64/shard-3", "linux-amd64/shard-4"} {
		s.ask(lease.Request{Pool: "ci", Job: suite + job})
	}
	b := s.open("")
	// clipped returns the elements whose text does not all show.
	clipped := func(selector string) []string {
		return eval[[]string](b, `[...document.querySelectorAll(%q)].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.textContent)`, selector)
	}
	b.awaitCount(".holders li", 4)
	assert.Equal(t, "acme/…/linux-arm64/shard-2", eval[string](b, "document.querySelector('.holders li:last-child bdi').textContent"))
	b.visit("#/pools/ci")
	b.awaitText(".tile .job", "acme/…/linux-amd64/shard-1 | acme/…/linux-amd64/shard-2 | acme/…/linux-arm64/shard-1 | acme/…/linux-arm64/shard-2")
	b.awaitText("#queue", suite+"linux-amd64/shard-3", suite+"linux-amd64/shard-4")
	assert.Empty(t, clipped(".tile .job, td.text, .one-line > :last-child"))
	b.checkLayout("pool-long-names")

	short := eval[[]string](b, `import('./assets/names.js').then(({shortener}) => {
		const names = ['acme/monorepo/a/monorepo/shard-1', 'acme/monorepo/monorepo/a/shard-1', 'globex/monorepo/tests/shard-1'];
		return names.map(shortener(names));
	})`)
	assert.Equal(t, []string{"acme/monorepo/a/monorepo/shard-1", "acme/monorepo/monorepo/a/shard-1", "globex/monorepo/tests/shard-1"}, short, "no two come out alike")
}
