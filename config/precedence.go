package config

import (
	"maps"
	"slices"

	"github.com/leasehold-dev/leasehold/lease"
)

// Of the quotas that name the same fields and match a lease, the closest applies. Two of them cross if each has a
// name where the other has [Any]. Neither is then closer for the leases that match both, unless a third has all their names.

// pattern is the tenant, the workspace and the key of a quota, which are the fields that can be [Any].
type pattern [3]string

// wildcards has a bit for each field of a [pattern] that is [Any].
type wildcards uint8

func patternOf(q Quota) pattern { return pattern{string(q.Tenant), string(q.Workspace), string(q.Key)} }

func (q Quota) withPattern(p pattern) Quota {
	q.Tenant, q.Workspace, q.Key = lease.Tenant(p[0]), lease.Workspace(p[1]), lease.Key(p[2])
	return q
}

func (p pattern) wildcards() (set wildcards) {
	for i, name := range p {
		if name == Any {
			set |= 1 << i
		}
	}
	return set
}

// widen returns a copy with [Any] in some fields, unless they are empty.
func (p pattern) widen(set wildcards) pattern {
	for i := range p {
		if set&(1<<i) != 0 && p[i] != "" {
			p[i] = Any
		}
	}
	return p
}

// narrow returns the pattern of the leases that match two which overlap.
func (p pattern) narrow(other pattern) pattern {
	for i := range p {
		if p[i] == Any {
			p[i] = other[i]
		}
	}
	return p
}

// rivals has the indexes of quotas that differ only in tenant, workspace and key, grouped by which of those are [Any].
type rivals map[wildcards][]int

// precedence refuses quotas that cross. declared has the subject of each.
func (p *problems) precedence(list path, quotas []Quota, declared map[string]path) {
	groups := map[string]rivals{}
	for i, q := range quotas {
		// Between quotas of a workspace and nothing more, the one that names the tenant is closer.
		if q.namesOnlyScope() {
			continue
		}
		own := patternOf(q)
		widest := q.withPattern(own.widen(^wildcards(0))).subject()
		if groups[widest] == nil {
			groups[widest] = rivals{}
		}
		groups[widest][own.wildcards()] = append(groups[widest][own.wildcards()], i)
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		sets := slices.Sorted(maps.Keys(groups[name]))
		for i, one := range sets {
			for _, other := range sets[i+1:] {
				if one&^other != 0 && other&^one != 0 {
					p.crossing(list, quotas, groups[name][one], groups[name][other], declared)
				}
			}
		}
	}
}

// crossing takes two lists of quotas, such as those like {tenant: acme, key: "*"} and those like {tenant: "*", key: main}.
// A lease can match one of each, so the config needs a third quota for that pair: {tenant: acme, key: main}. It reports
// the first pair that has none. Every pair before that has a third quota of its own, so it looks at no more pairs than
// there are quotas.
func (p *problems) crossing(list path, quotas []Quota, some, others []int, declared map[string]path) {
	either := patternOf(quotas[some[0]]).wildcards() | patternOf(quotas[others[0]]).wildcards()
	overlapping := map[pattern][]int{}
	for _, i := range some {
		common := patternOf(quotas[i]).widen(either)
		overlapping[common] = append(overlapping[common], i)
	}
	for _, j := range others {
		q := quotas[j]
		for _, i := range overlapping[patternOf(q).widen(either)] {
			both := q.withPattern(patternOf(q).narrow(patternOf(quotas[i]))).subject()
			if _, settled := declared[both]; !settled {
				p.add(list.index(max(i, j)), "is ambiguous beside %s because neither is closer where both match: add a quota for %.300q",
					list.index(min(i, j)), both)
				return
			}
		}
	}
}
