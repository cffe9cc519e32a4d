package config

import (
	"cmp"
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

// RunnerSet makes ephemeral runners appear for the jobs of one CI system. It has either GitHub or Gitea.
type RunnerSet struct {
	// Name is also that of the scale set at GitHub, which a job's runs-on can name.
	Name lease.RunnerSetName `json:"name"`
	// Pool launches the runners. It needs provisioners and a seal_key_file.
	Pool lease.PoolName `json:"pool"`
	// Tenant and Workspace are those of the runners' leases. Both are the set's name by default.
	Tenant    lease.Tenant    `json:"tenant,omitempty"`
	Workspace lease.Workspace `json:"workspace,omitempty"`
	// Labels are what the runners offer to a job's runs-on. A set on Gitea needs at least one.
	Labels []lease.RunnerLabel `json:"labels,omitempty"`
	// Idle is how many runners are kept ready beyond the jobs, while there is room for them.
	Idle int `json:"idle,omitempty"`
	// Max is the most runners that the set may have, queued ones included. By default only the pool's slots limit it.
	Max    int    `json:"max,omitempty"`
	GitHub GitHub `json:"github,omitzero"`
	Gitea  Gitea  `json:"gitea,omitzero"`
}

// GitHub is where a runner scale set lives, and how to sign in there: with TokenFile or with App.
type GitHub struct {
	// URL has the path /ORG, /OWNER/REPO or /enterprises/NAME.
	URL string `json:"url"`
	// Group is the runner group. The default is GitHub's default group.
	Group string `json:"group,omitempty"`
	// TokenFile holds a personal access token, on each replica.
	TokenFile string    `json:"token_file,omitempty"`
	App       GitHubApp `json:"app,omitzero"`
}

// GitHubApp is an installation of a GitHub App.
type GitHubApp struct {
	ClientID     string `json:"client_id"`
	Installation int    `json:"installation"`
	// KeyFile holds the App's private key, on each replica.
	KeyFile string `json:"key_file"`
}

// Gitea is an organisation on a Gitea server.
type Gitea struct {
	URL string `json:"url"`
	Org string `json:"org"`
	// TokenFile holds an access token of one of the organisation's owners, on each replica.
	TokenFile string `json:"token_file"`
}

// System returns the CI system that the set has.
func (s RunnerSet) System() lease.CISystem {
	if s.Gitea != (Gitea{}) {
		return lease.Gitea
	}
	return lease.GitHub
}

// URL returns the address of the organisation, repository or enterprise whose jobs the set runs.
func (s RunnerSet) URL() string {
	if s.System() == lease.Gitea {
		return strings.TrimRight(s.Gitea.URL, "/") + "/" + s.Gitea.Org
	}
	return strings.TrimRight(s.GitHub.URL, "/")
}

// MaxIn returns the most runners of the set that may hold a slot, given its pool's slots.
func (s RunnerSet) MaxIn(slots int) int { return min(cmp.Or(s.Max, slots), slots) }

func (s RunnerSet) withDefaults() RunnerSet {
	s.Tenant, s.Workspace = cmp.Or(s.Tenant, lease.Tenant(s.Name)), cmp.Or(s.Workspace, lease.Workspace(s.Name))
	s.Labels = clone(s.Labels)
	return s
}

func (d *decoder) resolveRunnerPaths(sets []RunnerSet) {
	for i := range sets {
		at, set := path("runners").index(i), &sets[i]
		set.GitHub.TokenFile = d.resolve(at.key("github.token_file"), set.GitHub.TokenFile)
		set.GitHub.App.KeyFile = d.resolve(at.key("github.app.key_file"), set.GitHub.App.KeyFile)
		set.Gitea.TokenFile = d.resolve(at.key("gitea.token_file"), set.Gitea.TokenFile)
	}
}
