package state_test

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
)

func (s *script) resourceCommand(verb string, args *arguments, caller lease.Caller) state.Command {
	resource := state.ResourceTarget{PoolName: s.pool(args), Name: lease.ResourceName(args.subject)}
	cleaner := state.CleanerTarget{ResourceTarget: resource, ID: record.CleanerID(cmp.Or(args.take("id"), "c1"))}
	switch verb {
	case "disable", "enable":
		return state.SetDisabled{ResourceTarget: resource, Disabled: verb == "disable", Note: args.take("note"), Caller: caller}
	case "clean":
		return state.StartClean{CleanerTarget: cleaner, Failures: takeRest[struct{ Failures int }](args).Failures}
	case "clean-renew":
		return state.RenewClean{CleanerTarget: cleaner}
	}
	outcomes := map[string]state.CleanOutcome{"cleaned": state.CleanSucceeded, "clean-failed": state.CleanFailed, "clean-interrupted": state.CleanInterrupted}
	return state.FinishClean{CleanerTarget: cleaner, Outcome: outcomes[verb], Note: args.take("note")}
}

// takeLabels reads labels=KEY:VALUE, or labels=(KEY:VALUE, KEY:VALUE).
func takeLabels(args *arguments) lease.Labels {
	entries := strings.Fields(strings.NewReplacer(":", "=", ",", " ").Replace(args.take("labels")))
	labels, err := parse.Labels("labels", entries)
	require.NoError(args.t, err)
	return labels
}

func (s *script) showResources(replica *sim.Solo, pool lease.PoolName, caller lease.Caller) {
	replica.Mirror.View(func(st *state.State) {
		page, err := view.Resources(st, pool, "", caller)
		require.NoError(s.t, err)
		for _, r := range page.Resources {
			s.printf("%s: %s", r.Name, describeResource(r))
		}
		s.printf("%d slots taken", st.Pool(pool).Taken())
	})
}

func describeResource(r lease.ResourceInfo) string {
	return join(string(r.State), labelled("by", words(string(r.Lease), string(r.Cleaner))), flag("to be disabled", r.Disabled && r.State != lease.ResourceDisabled),
		flag("removed", r.Removed), labelled("failed cleans", r.FailedCleans), labelled("note", r.Note))
}

func describeStoredResource(r *record.Resource) string {
	if r == nil {
		return ""
	}
	cleaner := ""
	if r.Cleaner != nil {
		cleaner = fmt.Sprintf("cleaner %s of %s", r.Cleaner.ID, r.Cleaner.Replica)
	}
	return join("resource "+string(r.Name), flag("dirty", r.Dirty), flag("used", r.Used), cleaner, flag("quarantined", r.Quarantined), flag("disabled", r.Disabled))
}
