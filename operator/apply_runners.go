package operator

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/internal/util/localhost"
	"github.com/leasehold-dev/leasehold/lease"
)

// runnerWarnings says what an apply does to the runner sets that the difference does not show. It is silent about
// the sets that stay as they were.
func runnerWarnings(applied Applied) []string {
	if !applied.Changed {
		return nil
	}
	before, after := applied.Previous.Runners, applied.Config.Runners
	changed := changedSets(before, after)
	warnings := windDownWarnings(before, after)
	for _, set := range changed {
		address, err := url.Parse(set.URL())
		if err == nil && !localhost.OrHTTPS(address) {
			warnings = append(warnings, fmt.Sprintf("runner set %s uses plain http, so its token and its runners' credentials cross the network in the clear", set.Name))
		}
	}
	for _, problem := range source.CheckFiles(changed) {
		warnings = append(warnings, fmt.Sprintf("the token or key of runner set %s could not be read from here, and each replica of its pool needs it: %v", problem.Set, problem.Err))
	}
	return append(warnings, overlapWarnings(after, changed)...)
}

func setsByName(sets []config.RunnerSet) map[lease.RunnerSetName]config.RunnerSet {
	byName := make(map[lease.RunnerSetName]config.RunnerSet, len(sets))
	for _, set := range sets {
		byName[set.Name] = set
	}
	return byName
}

// changedSets returns the sets that are new, or differ from the one of their name.
func changedSets(before, after []config.RunnerSet) []config.RunnerSet {
	stored := setsByName(before)
	return slices.DeleteFunc(slices.Clone(after), func(set config.RunnerSet) bool { return reflect.DeepEqual(stored[set.Name], set) })
}

func windDownWarnings(before, after []config.RunnerSet) (warnings []string) {
	const meaning = "its idle runners are stopped, its running jobs finish, and its registrations are removed; " +
		"keep its token or key until 'leasehold runners' no longer shows it winding down"
	next := setsByName(after)
	for _, old := range before {
		set, kept := next[old.Name]
		switch {
		case !kept:
			warnings = append(warnings, fmt.Sprintf("removing runner set %s winds it down: %s", old.Name, meaning))
		case state.RunnerSetOf(set) != state.RunnerSetOf(old):
			warnings = append(warnings, fmt.Sprintf("this change starts runner set %s afresh, and winds the old one down: %s", old.Name, meaning))
		}
	}
	return warnings
}

// overlapWarnings names each changed set on Gitea that shares a label with another set of its organisation. Gitea assigns
// no job to a set, so each of them counts a job that both could run.
func overlapWarnings(all, changed []config.RunnerSet) (warnings []string) {
	type offer struct {
		organisation string
		label        lease.RunnerLabel
	}
	offeredBy := map[offer][]lease.RunnerSetName{}
	for _, set := range all {
		for _, label := range set.Labels {
			if set.System() == lease.Gitea {
				key := offer{strings.ToLower(set.URL()), label}
				offeredBy[key] = append(offeredBy[key], set.Name)
			}
		}
	}
	named := map[lease.RunnerSetName]bool{}
	for _, set := range changed {
		for _, label := range set.Labels {
			sharing := offeredBy[offer{strings.ToLower(set.URL()), label}]
			other := slices.IndexFunc(sharing, func(name lease.RunnerSetName) bool { return name != set.Name })
			if other >= 0 && !named[set.Name] {
				named[set.Name], named[sharing[other]] = true, true
				warnings = append(warnings, fmt.Sprintf("runner sets %s and %s both offer the label %q to one Gitea organisation, "+
					"so a job that both could run makes each launch a runner", set.Name, sharing[other], label))
			}
		}
	}
	return warnings
}
