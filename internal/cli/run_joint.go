package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/util/environ"
	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
)

const memberVariablePrefix = "LEASEHOLD_WITH_"

// parseMembers reads the values of --with.
func parseMembers(entries []string) (members []lease.Member, err error) {
	for _, entry := range entries {
		pool, labels, hasLabels := strings.Cut(entry, ":")
		if err := lease.CheckName("the pool of --with", pool); err != nil {
			return nil, err
		}
		member := lease.Member{Pool: lease.PoolName(pool)}
		if hasLabels {
			member.Labels, err = parse.Labels("--with "+pool, strings.Split(labels, ","))
			if err != nil {
				return nil, err
			}
		}
		members = append(members, member)
	}
	return members, nil
}

// memberPrefix returns how the names of a member's variables begin.
func memberPrefix(pool lease.PoolName) string {
	return memberVariablePrefix + environ.Name(pool) + "_"
}

// checkMemberVariables refuses two members whose variables would have the same names.
func checkMemberVariables(members []lease.Member) error {
	for i, m := range members {
		for _, earlier := range members[:i] {
			if memberPrefix(m.Pool) == memberPrefix(earlier.Pool) {
				return usagef("pools %s and %s would both have the variables %s*; make one of them the --pool", earlier.Pool, m.Pool, memberPrefix(m.Pool))
			}
		}
	}
	return nil
}

// memberVariables returns each member's variables, which are the first lease's under another prefix.
func memberVariables(first lease.Info) (variables []string) {
	for _, member := range first.With {
		variables = append(variables, leaseVariables(memberPrefix(member.Pool), member)...)
	}
	return variables
}

// enclosingMembers returns the members of the joint claims of each 'leasehold run' that this program runs under.
func enclosingMembers() (ids []string) {
	for _, variable := range os.Environ() {
		name, id, _ := strings.Cut(variable, "=")
		pool := lease.ID(id).Pool()
		if pool != "" && name == memberPrefix(pool)+"LEASE" {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// needsProof reports whether a lease or one of its members has to be retired with evidence.
func needsProof(info lease.Info) bool {
	return info.Reopen == lease.ReopenProof || len(info.MembersToRetire()) > 0
}

// giveBackAll runs a step for each of a job's leases that needs evidence, and releases the rest. The first lease comes last,
// because its renewals are the members' too.
func (j *job) giveBackAll(ctx context.Context, result error, step func(lease.Info) error) error {
	first := j.held.Info()
	var errs []error
	for _, member := range first.MembersToRetire() {
		errs = append(errs, step(member))
	}
	if first.Reopen == lease.ReopenProof {
		errs = append(errs, step(first))
	} else {
		result = j.release(ctx, result)
	}
	return withSlotError(result, errors.Join(errs...))
}
