package runners

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/runners/gitea"
	"github.com/leasehold-dev/leasehold/internal/runners/github"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
	"github.com/leasehold-dev/leasehold/lease"
)

// NewSource returns the source of a set at its CI system.
func NewSource(set config.RunnerSet) source.Source {
	if set.System() == lease.Gitea {
		return gitea.New(set)
	}
	return github.New(set)
}

type keptSource struct {
	source.Source
	config config.RunnerSet
}

// sourceOf returns a set's source. It makes a new one if the set's way to sign in or its labels have changed.
func (m *Manager) sourceOf(set config.RunnerSet) source.Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := state.RunnerSetOf(set)
	kept, found := m.sources[name]
	if !found || !sameSource(kept.config, set) {
		kept = keptSource{m.newSource(set), set}
		m.sources[name] = kept
	}
	return kept.Source
}

func sameSource(a, b config.RunnerSet) bool {
	return a.GitHub == b.GitHub && a.Gitea == b.Gitea && slices.Equal(a.Labels, b.Labels)
}

func (m *Manager) dropSource(set state.RunnerSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sources, set)
}

// Register registers a lease's runner, for the saga. Every failure is one to wait out: the set's listener stops a lease
// that waits for too long.
func (m *Manager) Register(ctx context.Context, id record.RunnerSetID, name string) (record.RunnerID, provision.Secret, error) {
	set, configured := m.engine.Settings().RunnerSet(id)
	if !configured {
		return 0, provision.Secret{}, fmt.Errorf("%w: runner set %s is no longer in the config", provision.ErrUnavailable, id.Name())
	}
	runner, credential, err := m.sourceOf(set).Register(ctx, source.RunnerName(name))
	if err != nil {
		failure := fmt.Errorf("%w: registering the runner: %w", provision.ErrUnavailable, err)
		return 0, provision.Secret{}, provision.WithDetail(failure, "the runner could not be registered: "+forTenant(err))
	}
	return runner, credential, nil
}

// forTenant words the failure of a call without this replica's paths and addresses.
func forTenant(err error) string {
	refusal, ok := errors.AsType[*source.StatusError](err)
	switch {
	case ok:
		return refusal.Error()
	case errors.Is(err, source.ErrNotSetUp):
		return source.ErrNotSetUp.Error()
	default:
		return "the CI system could not be called"
	}
}
