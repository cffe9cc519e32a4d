package lease

import (
	"cmp"
	"fmt"
	"slices"
)

// Member asks for a slot of one more pool, together with that of a [Request]. Its lease has the request's job, scope and
// all other fields but these.
type Member struct {
	// Pool is the other pool.
	Pool PoolName `json:"pool"`
	// Labels all have to match those of the resource or the worker that this lease gets.
	Labels Labels `json:"labels,omitempty"`
	// Resource asks for one of that pool's resources by name.
	Resource ResourceName `json:"resource,omitempty"`
	// Units count against quotas and worker capacity. The default is 1, whatever the request's are.
	Units int `json:"units,omitempty"`
}

func cloneMembers(members []Member) []Member {
	cloned := slices.Clone(members)
	for i := range cloned {
		cloned[i].Labels = cloned[i].Labels.Clone()
	}
	return cloned
}

func (r Request) checkWith() error {
	if len(r.With) > MaxMembers {
		return Invalid("with has more than the limit of %d entries", MaxMembers)
	}
	named := []PoolName{r.Pool}
	for i, m := range r.With {
		field := fmt.Sprintf("with[%d].", i)
		err := cmp.Or(
			CheckName(field+"pool", m.Pool), m.Labels.Check(field+"labels"), checkOptionalName(field+"resource", m.Resource),
			checkRange(field+"units", m.Units, 0, MaxUnits),
		)
		if err != nil {
			return err
		}
		if slices.Contains(named, m.Pool) {
			return Invalid("with names pool %s, which the request has already; it gets one slot of each pool", m.Pool)
		}
		named = append(named, m.Pool)
	}
	return nil
}

// Member returns the entry of With that is in a pool.
func (i Info) Member(pool PoolName) (Info, bool) {
	at := slices.IndexFunc(i.With, func(member Info) bool { return member.Pool == pool })
	if at < 0 {
		return Info{}, false
	}
	return i.With[at], true
}

// MembersToRetire returns the live members of With whose slots only the holder's evidence reopens, once they are held.
func (i Info) MembersToRetire() []Info {
	return slices.DeleteFunc(slices.Clone(i.With), func(member Info) bool {
		return member.Reopen != ReopenProof || member.Provisioned || member.State == StateEnded
	})
}
