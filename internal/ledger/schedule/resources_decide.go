package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxNamed bounds the names, keys or values in a message.
const maxNamed = 8

// refuseUnmatched refuses a demand that none of its pool's resources suits, and names what there is. It reports false for any other.
func (p *pool) refuseUnmatched(d *Demand) (Verdict, bool) {
	if !p.needsResource(d) || len(p.matching(d).members) > 0 {
		return Verdict{}, false
	}
	return Verdict{Decision: lease.DecisionRejected, Reason: lease.ReasonNoResource, Message: p.whyNoneMatches(d), Never: true}, true
}

func (p *pool) whyNoneMatches(d *Demand) string {
	if !p.hasResources() {
		return fmt.Sprintf("pool %s has no resources, so a request can neither name one nor choose one by labels", p.name)
	}
	s := p.stock
	if d.Resource != "" {
		named := s.byName[d.Resource]
		if named != nil && named.place != 0 {
			return fmt.Sprintf("resource %s does not have the labels %.300s; it has {%.300s}", d.Resource, d.Labels, named.labels)
		}
		names := make([]lease.ResourceName, len(s.all.members))
		for i, r := range s.all.members {
			names[i] = r.name
		}
		return fmt.Sprintf("pool %s has no resource %s; it has %s", p.name, d.Resource, enum.Abridge(names, maxNamed))
	}
	return fmt.Sprintf("no resource of pool %s has the labels %.300s; %s", p.name, d.Labels, s.describeLabels(d.Labels))
}

// describeLabels says what the resources have in place of some labels that none has.
func (s *stock) describeLabels(wanted lease.Labels) string {
	if len(s.withLabel) == 0 {
		return "none has any labels"
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		values := s.withLabel[key]
		if values != nil && values[wanted[key]] == nil {
			quoted := slices.Sorted(maps.Keys(values))
			for i := range quoted[:min(len(quoted), maxNamed)] {
				quoted[i] = strconv.Quote(quoted[i])
			}
			return fmt.Sprintf("%s is one of %s", key, enum.Abridge(quoted, maxNamed))
		}
	}
	var sets []string
	for _, r := range s.all.members {
		set := "{" + r.labels.String() + "}"
		if slices.Contains(sets, set) {
			continue
		}
		if len(sets) == maxNamed {
			return "its resources have " + enum.Abridge(sets, maxNamed) + " and others"
		}
		sets = append(sets, set)
	}
	return "its resources have " + enum.Abridge(sets, maxNamed)
}

// checkResources is [pool.check] for a demand that needs a resource.
func (p *pool) checkResources(d *Demand, reserved reservations) Verdict {
	at, placed := p.place(d, reserved)
	if placed && p.hasSlotBeside(reserved) {
		v := verdict(lease.DecisionAdmitted, lease.ReasonAdmitted)
		v.Resource = at.resource
		return v
	}
	v, counts := verdict(lease.DecisionQueued, lease.ReasonNoResource), p.matching(d).counts
	takesAny := d.Resource == "" && len(d.Labels) == 0
	if placed || takesAny {
		v.Reason = lease.ReasonPoolFull
	}
	switch {
	case placed:
		v.Message = "a resource is free, but slots that are no longer in the pool's config still count against its size"
	case counts.Free > 0:
		v.Message = "each free resource that matches is kept for another waiter"
	case takesAny:
		v.Message = fmt.Sprintf("no resource of the pool is free (%s)", &counts)
	default:
		v.Message += fmt.Sprintf(" (%s)", &counts)
	}
	return v
}
