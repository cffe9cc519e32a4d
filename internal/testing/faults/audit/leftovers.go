package audit

import (
	"fmt"
	"slices"
)

// Leftovers describes what is in the ledger only while there is work: live leases, closed slots, resources that are
// still to be cleaned, and the keys of runner sets.
func (l *Ledger) Leftovers() (left []string) {
	for _, p := range l.pools {
		for id, v := range p.leases {
			left = append(left, fmt.Sprintf("lease %s is %s", id, v.State))
		}
		for n, s := range p.slots {
			if s.State != "open" || s.Resource.Dirty {
				left = append(left, fmt.Sprintf("slot %s/%d is closed", p.name, n))
			}
		}
		for key := range p.runnerKeys {
			left = append(left, fmt.Sprintf("pool %s has the key runners/%s", p.name, key))
		}
	}
	slices.Sort(left)
	return left
}
