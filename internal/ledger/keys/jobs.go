package keys

import (
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// In format 2 the key of every ended lease goes on, after its folder, with JOB#ATTEMPT/TENANT/WORKSPACE. So the leases
// of a job, and of all jobs whose names start alike, are one range in each of two folders.

// withdrawnFolder is inside that of [Ended], where it cannot be mistaken for an id: no id has a slash.
const withdrawnFolder = "jobs/"

// JobFolders returns the prefixes of a pool's [Attempts] and of its [Withdrawn] keys.
func JobFolders(pool lease.PoolName) [2]Key {
	return [...]Key{Pool(pool) + "attempts/", Pool(pool) + "ended/" + withdrawnFolder}
}

// Withdrawn returns the key of a lease of format 2 that ended without ever being held. A job attempt can have many of those.
func Withdrawn(pool lease.PoolName, scope lease.Scope, job string, attempt int, id lease.ID) Key {
	return JobFolders(pool)[1] + Key(lease.DefaultPlan(job, attempt)+"/"+string(scope.Tenant)+"/"+string(scope.Workspace)+"/"+string(id))
}

// Jobs returns the range of one of the [JobFolders] that has the jobs with a name, or whose names start with it. A name
// may hold # and /, so the range may have other keys too: [Parsed.Job] tells.
func Jobs(folder Key, name string, exact bool) Range {
	if exact {
		// An attempt's number follows, and ":" is the byte after "9".
		return Range{folder + Key(name) + "#0", folder + Key(name) + "#:"}
	}
	// No UTF-8 text has this byte.
	return Range{folder + Key(name), folder + Key(name) + "\xff"}
}

// Job returns the job and the scope, less its platform, that a key in one of the [JobFolders] names. It reports false
// for most keys of plans. Only the value tells of a plan that is named like a job attempt.
func (p Parsed) Job() (job string, scope lease.Scope, ok bool) {
	if p.Kind == KindEnded {
		p.Name, _ = cutLast(strings.TrimPrefix(p.Name, withdrawnFolder), "/")
	}
	tenant, workspace, job, attempt := p.Attempt()
	return job, lease.Scope{Tenant: tenant, Workspace: workspace}, job != "" && attempt > 0
}

// Lease returns the id in a key that ends with one.
func (p Parsed) Lease() lease.ID {
	_, id := cutLast(p.Name, "/")
	return lease.ID(id)
}
