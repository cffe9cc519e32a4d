package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// maxResourceDifferences bounds the lines that one list of resources adds to a diff.
const maxResourceDifferences = 50

// resourceDifferences matches resources by name. It hides their data.
func resourceDifferences(at path, before, after []lease.Resource) []difference {
	var found []difference
	describe := func(r lease.Resource) string { return oneLine("{" + r.Labels.String() + "}") }
	places := map[lease.ResourceName]int{}
	for i, r := range before {
		places[r.Name] = i
	}
	var order []int
	for _, r := range after {
		at := at.key(printable(string(r.Name)))
		place, existed := places[r.Name]
		if !existed {
			found = append(found, difference{at, unset, describe(r)})
			continue
		}
		if !maps.Equal(before[place].Labels, r.Labels) {
			found = append(found, difference{at.key("labels"), describe(before[place]), describe(r)})
		}
		found = append(found, variableDifferences(at.key("data"), before[place].Data, r.Data)...)
		order = append(order, place)
		delete(places, r.Name)
	}
	for _, place := range slices.Sorted(maps.Values(places)) {
		found = append(found, difference{at.key(printable(string(before[place].Name))), describe(before[place]), unset})
	}
	if !slices.IsSorted(order) {
		found = append(found, difference{at, "(one order)", "(another)"})
	}
	if len(found) > maxResourceDifferences {
		rest := fmt.Sprintf("%d, with %d more changes", len(after), len(found)-maxResourceDifferences)
		found = append(found[:maxResourceDifferences], difference{at, fmt.Sprint(len(before)), rest})
	}
	return found
}
