package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
)

const (
	agentsPath = "_apis/distributedtask/pools/0/agents"
	// A survey looks for this many registrations, or for the second number if GitHub counts fewer runners than the set has.
	usualLooks, mostLooks = 4, 32
	looksAtOnce           = 8
)

// agent is the service's word for a registered runner.
type agent struct {
	ID   record.RunnerID `json:"id"`
	Name string          `json:"name"`
}

type registration struct {
	Runner agent  `json:"runner"`
	Config string `json:"encodedJITConfig"`
}

// Register implements [source.Source]. The secret is the runner's JIT config.
func (s *Source) Register(ctx context.Context, name source.RunnerName) (record.RunnerID, provision.Secret, error) {
	made, err := s.register(ctx, name)
	if isNotFound(err) {
		// The scale set has been deleted, and perhaps made again.
		s.scaleSetID.Store(0)
		made, err = s.register(ctx, name)
	}
	if isException(err, "AgentExistsException") {
		// The answer to an earlier call was lost, and a JIT config cannot be read again.
		if _, err = s.Remove(ctx, source.Runner{Name: name}); err == nil {
			made, err = s.register(ctx, name)
		}
	}
	if err == nil && (made.Runner.ID == 0 || made.Config == "") {
		err = errors.New("GitHub's answer has no JIT config")
	}
	if err != nil {
		return 0, provision.Secret{}, err
	}
	return made.Runner.ID, provision.NewSecret(made.Config), nil
}

func (s *Source) register(ctx context.Context, name source.RunnerName) (registration, error) {
	id := s.scaleSetID.Load()
	if id == 0 {
		found, err := s.findScaleSet(ctx)
		if err != nil {
			return registration{}, err
		}
		id = found.ID
		if id == 0 {
			return registration{}, source.ErrNotSetUp
		}
	}
	body := source.JSON(map[string]string{"name": string(name), "workFolder": "_work"})
	return send[registration](ctx, s, call{method: http.MethodPost, path: scaleSetPath(id) + "/generatejitconfig", body: body})
}

// Remove implements [source.Source]. GitHub itself refuses to remove a runner that it believes to have a job.
func (s *Source) Remove(ctx context.Context, runner source.Runner) (_ record.Removal, err error) {
	if runner.ID == 0 {
		if runner.ID, err = s.findRunner(ctx, runner.Name); err != nil {
			return "", err
		}
		if runner.ID == 0 {
			return record.NotRegistered, nil
		}
	}
	_, err = send[noReply](ctx, s, call{method: http.MethodDelete, path: fmt.Sprintf("%s/%d", agentsPath, runner.ID)})
	switch {
	case err == nil:
		return record.Removed, nil
	case isException(err, "JobStillRunningException"):
		return record.StillBusy, nil
	case isException(err, "AgentNotFoundException"):
		return record.NotRegistered, nil
	case isNotFound(err):
		// A bare 404 may be a proxy's, and the worker would be terminated on its word.
		if id, findErr := s.findRunner(ctx, runner.Name); findErr == nil && id == 0 {
			return record.NotRegistered, nil
		}
	}
	return "", err
}

// findRunner returns 0 if no runner has the name.
func (s *Source) findRunner(ctx context.Context, name source.RunnerName) (record.RunnerID, error) {
	agents, err := search[agent](ctx, s, agentsPath, url.Values{"agentName": {string(name)}})
	for _, a := range agents {
		if strings.EqualFold(a.Name, string(name)) {
			return a.ID, err
		}
	}
	return 0, err
}

func (l *listening) liveRunners() []source.Runner {
	return slices.DeleteFunc(slices.Clone(l.sink.Runners()), func(r source.Runner) bool { return r.WorkerGone })
}

// findMissing looks for some runners' registrations, each in its turn. A runner that has a job is registered.
func (l *listening) findMissing(ctx context.Context) ([]source.RunnerName, error) {
	runners, looks := l.liveRunners(), usualLooks
	if l.latest.Registered < len(runners) {
		looks = mostLooks
	}
	slices.SortStableFunc(runners, func(a, b source.Runner) int { return l.lookedAt[a.Name].Compare(l.lookedAt[b.Name]) })
	lookedAt, now := make(map[source.RunnerName]time.Time, len(runners)), time.Now()
	missing := make([]source.RunnerName, min(looks, len(runners)))
	var group errgroup.Group
	group.SetLimit(looksAtOnce)
	for i, runner := range runners {
		if i >= looks {
			lookedAt[runner.Name] = l.lookedAt[runner.Name]
			continue
		}
		lookedAt[runner.Name] = now
		group.Go(func() error {
			id, err := l.findRunner(ctx, runner.Name)
			if err == nil && id == 0 {
				missing[i] = runner.Name
			}
			return err
		})
	}
	l.lookedAt = lookedAt
	err := group.Wait()
	return slices.DeleteFunc(missing, func(name source.RunnerName) bool { return name == "" }), err
}
