package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/commit"
	"github.com/leasehold-dev/leasehold/internal/contract"
	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/record"
	"github.com/leasehold-dev/leasehold/internal/state"
	"github.com/leasehold-dev/leasehold/internal/store"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/lease/ledger"
)

// commitBudget bounds how many commits' events one run reads, over all pools.
const commitBudget = 5000

// Options are the settings of a run. The zero value suits a replica that reaches etcd without TLS.
type Options struct {
	// Driver is the slot driver that the program runs, if that is not the engine's own.
	Driver lease.Driver
	// TLS is for reading the metrics of etcd's members, on the engine's endpoints.
	TLS *tls.Config
}

// Run observes the installation. It makes a few requests for each pool and each member, so a server
// should keep a report for a while. It fails only if the ledger cannot be read.
func Run(ctx context.Context, engine *commit.Engine, options Options) (contract.Readiness, error) {
	if err := engine.Sync(ctx); err != nil {
		return contract.Readiness{}, err
	}
	report := contract.Readiness{At: engine.Clock().Now().UTC(), Pools: []contract.PoolActivity{}}
	var settings *state.Settings
	var latest []int64
	engine.View(func(s *state.State) {
		settings, report.Revision = s.Settings(), s.Revision()
		for _, p := range s.Visible(lease.Caller{}, "") {
			info := p.Describe(lease.Caller{})
			head, _ := p.Head()
			latest = append(latest, head.Events)
			report.Pools = append(report.Pools, contract.PoolActivity{Name: info.Name, Slots: info.Slots, Held: info.Held, Frozen: info.Frozen, FreezeReason: info.FreezeReason})
		}
	})
	for i := range report.Pools {
		if err := countActivity(ctx, engine, &report.Pools[i], latest[i], int64(commitBudget/len(latest))); err != nil {
			return contract.Readiness{}, err
		}
	}
	var driver contract.Prerequisite
	report.Driver, driver = checkDriver(options.Driver)
	own, others := split(settings.Config, engine.Serves)
	report.Prerequisites = slices.Concat(
		checkEtcd(ctx, engine.Client(), options.TLS),
		[]contract.Prerequisite{driver},
		checkRights(ctx, engine.Client(), own, others),
		checkConfig(settings),
	)
	report.Ready = !slices.ContainsFunc(report.Prerequisites, func(p contract.Prerequisite) bool { return p.Status != Met })
	return report, ctx.Err()
}

func split(cfg config.Config, serves func(lease.PoolName) bool) (own, others []lease.PoolName) {
	for i := range cfg.Pools {
		if name := cfg.Pools[i].Name; serves(name) {
			own = append(own, name)
		} else {
			others = append(others, name)
		}
	}
	return own, others
}

func checkDriver(driver lease.Driver) (string, contract.Prerequisite) {
	c := check{RealDriver, "Run the controller on the coordinator's own ledger, with nothing wrapped around it."}
	if _, own := driver.(*ledger.Ledger); own || driver == nil {
		return "etcd", c.met("the etcd driver made a consistent read of the ledger")
	}
	name := fmt.Sprintf("%T", driver)
	return name, c.unmet("the driver is %s, and what it does is no evidence of real capacity", name)
}

func countActivity(ctx context.Context, engine *commit.Engine, a *contract.PoolActivity, latest, commits int64) error {
	a.Acquisitions, a.Replacements, a.Freezes = new(0), new(0), new(0)
	window := keys.Range{From: keys.Events(a.Name, max(0, latest-commits+1)), To: keys.Events(a.Name, latest+1)}
	for more := true; more; {
		reply, err := engine.List(ctx, store.Query{Range: window, Limit: 500})
		if err != nil {
			return err
		}
		for _, entry := range reply.Entries {
			if events, err := record.Decode[record.Events](entry.Value); err == nil {
				countEvents(a, events)
			}
			window.From = entry.Key + "\x00"
		}
		more = reply.More
	}
	return nil
}

func countEvents(a *contract.PoolActivity, commit *record.Events) {
	if a.Since.IsZero() {
		a.Since = commit.At
	}
	for i := range commit.Events {
		switch kind := commit.Events[i].Kind; {
		case kind == lease.EventAdmitted:
			*a.Acquisitions++
		case kind == lease.EventFrozen:
			*a.Freezes++
		case kind.EndsHold():
			*a.Replacements++
		}
	}
}
