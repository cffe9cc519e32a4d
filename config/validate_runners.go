package config

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/leasehold-dev/leasehold/lease"
)

const (
	maxRunnerSets = 1000
	// maxRunnerSetName leaves room for a random part in a runner's name, of which GitHub allows 64 characters.
	maxRunnerSetName = 48
	maxRunnerLabels  = 32
)

func (p *problems) runnerSets(list path, c Config) {
	if len(c.Runners) > maxRunnerSets {
		p.add(list, "has more than the limit of %d entries", maxRunnerSets)
		return
	}
	names := map[lease.RunnerSetName]path{}
	for i, set := range c.Runners {
		at := list.index(i)
		if len(set.Name) > maxRunnerSetName {
			p.add(at.key("name"), "is longer than the limit of %d characters", maxRunnerSetName)
		} else {
			checkName(p, at.key("name"), set.Name)
		}
		checkUnique(p, at.key("name"), set.Name, names)
		if set.Tenant != lease.Tenant(set.Name) {
			checkName(p, at.key("tenant"), set.Tenant)
		}
		if set.Workspace != lease.Workspace(set.Name) {
			checkName(p, at.key("workspace"), set.Workspace)
		}
		p.runnerPool(at.key("pool"), set.Pool, c)
		p.runnerLabels(at.key("labels"), set)
		p.number(at.key("max"), set.Max, 0, lease.MaxSlots)
		p.number(at.key("idle"), set.Idle, 0, cmp.Or(max(set.Max, 0), lease.MaxSlots))
		hasGitHub, hasGitea := set.GitHub != GitHub{}, set.Gitea != Gitea{}
		switch {
		case hasGitHub == hasGitea:
			p.add(at, "needs exactly one of github and gitea")
		case hasGitHub:
			p.gitHub(at.key("github"), set.GitHub)
		default:
			p.gitea(at.key("gitea"), set.Gitea)
		}
	}
}

func (p *problems) runnerPool(at path, name lease.PoolName, c Config) {
	pool, found := c.Pool(name)
	switch {
	case name == "":
		p.add(at, "is missing")
	case !found:
		p.add(at, "%.128q is not a pool of this config", name)
	case !pool.Provisioned():
		p.add(at, "names pool %s, which has no provisioners to launch runners with", name)
	case pool.SealKeyFile == "":
		p.add(at, "names pool %s, which has no seal_key_file for the runners' credentials: leasehold keygen --seal makes one", name)
	}
}

func (p *problems) runnerLabels(list path, set RunnerSet) {
	onGitea := set.System() == lease.Gitea
	switch {
	case len(set.Labels) > maxRunnerLabels:
		p.add(list, "has more than the limit of %d entries", maxRunnerLabels)
		return
	case len(set.Labels) == 0 && onGitea:
		p.add(list, "needs at least one label, because Gitea gives a runner only the jobs whose runs-on it has")
	}
	seen := map[lease.RunnerLabel]path{}
	for i, label := range set.Labels {
		checkText(p, list.index(i), label)
		checkUnique(p, list.index(i), label, seen)
		if strings.ContainsAny(string(label), ", ") {
			p.add(list.index(i), "must be one label, with no comma and no space")
		}
	}
}

func (p *problems) gitHub(at path, g GitHub) {
	if address := p.ciAddress(at.key("url"), g.URL); address != nil {
		p.gitHubPath(at.key("url"), address.Path)
	}
	p.optionalText(at.key("group"), g.Group)
	p.systemText(at.key("token_file"), g.TokenFile)
	hasApp := g.App != GitHubApp{}
	if hasApp == (g.TokenFile != "") {
		p.add(at, "needs exactly one of token_file and app")
	}
	if hasApp {
		checkText(p, at.key("app.client_id"), g.App.ClientID)
		p.number(at.key("app.installation"), g.App.Installation, 1, maxCount)
		p.neededFile(at.key("app.key_file"), g.App.KeyFile)
	}
}

// gitHubPath also refuses what a browser's address bar and a clone's URL add, which would be read as another repository.
func (p *problems) gitHubPath(at path, urlPath string) {
	parts := strings.Split(strings.ToLower(strings.Trim(urlPath, "/")), "/")
	switch {
	case parts[0] == "", len(parts) > 2, len(parts) == 1 && parts[0] == "enterprises":
		p.add(at, "must end in /ORG, /OWNER/REPO or /enterprises/NAME")
	case len(parts) == 2 && (parts[0] == "orgs" || parts[0] == "organizations"):
		p.add(at, "must end in just /ORG for an organisation: leave out /%s", parts[0])
	case len(parts) == 2 && strings.HasSuffix(parts[1], ".git"):
		p.add(at, "must end in the repository's name: leave out .git")
	}
}

func (p *problems) gitea(at path, g Gitea) {
	p.ciAddress(at.key("url"), g.URL)
	checkName(p, at.key("org"), g.Org)
	p.neededFile(at.key("token_file"), g.TokenFile)
}

// ciAddress returns the URL of a CI system, or nil if it has a problem.
func (p *problems) ciAddress(at path, text string) *url.URL {
	before := len(*p)
	checkText(p, at, text)
	if len(*p) == before {
		p.endpoint(at, text)
	}
	if len(*p) == before && strings.ContainsAny(text, "?#") {
		p.add(at, "must not hold a query or a fragment")
	}
	if len(*p) > before {
		return nil
	}
	address, _ := url.Parse(text) // It has just been checked.
	return address
}

func (p *problems) neededFile(at path, file string) {
	if file == "" {
		p.add(at, "is missing")
	}
	p.systemText(at, file)
}
