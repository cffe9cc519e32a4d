package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/runners/source"
)

const (
	scaleSetsPath = "_apis/runtime/runnerscalesets"
	groupsPath    = "_apis/runtime/runnergroups/"
	defaultGroup  = 1
)

type scaleSet struct {
	ID      int64   `json:"id,omitempty"`
	Name    string  `json:"name"`
	Group   int64   `json:"runnerGroupId"`
	Labels  []label `json:"labels"`
	Setting struct {
		DisableUpdate bool `json:"disableUpdate"`
	} `json:"RunnerSetting"`
	Statistics *statistics `json:"statistics,omitempty"`
}

type label struct {
	Type string `json:"type"`
	Name string `json:"name"`
}

type group struct {
	ID int64 `json:"id"`
}

func scaleSetPath(id int64) string { return fmt.Sprintf("%s/%d", scaleSetsPath, id) }

// wanted returns the scale set as the config has it. Its runners do not update themselves, as each would do so anew.
func (s *Source) wanted(group int64) scaleSet {
	set := scaleSet{Name: string(s.set.Name), Group: group, Labels: []label{{"System", string(s.set.Name)}}}
	set.Setting.DisableUpdate = true
	for _, name := range s.set.Labels {
		if !set.hasLabel(string(name)) {
			set.Labels = append(set.Labels, label{"System", string(name)})
		}
	}
	return set
}

func (set scaleSet) hasLabel(name string) bool {
	return slices.ContainsFunc(set.Labels, func(l label) bool { return strings.EqualFold(l.Name, name) })
}

func (set scaleSet) matches(wanted scaleSet) bool {
	lacksOne := slices.ContainsFunc(wanted.Labels, func(l label) bool { return !set.hasLabel(l.Name) })
	return !lacksOne && len(set.Labels) == len(wanted.Labels) && set.Setting == wanted.Setting
}

func (s *Source) findGroup(ctx context.Context) (int64, error) {
	name := s.set.GitHub.Group
	if name == "" {
		return defaultGroup, nil
	}
	groups, err := search[group](ctx, s, groupsPath, url.Values{"groupName": {name}})
	if err != nil {
		return 0, err
	}
	if len(groups) != 1 {
		return 0, fmt.Errorf("%s has %d runner groups named %q; check github.group", s.set.URL(), len(groups), name)
	}
	return groups[0].ID, nil
}

// findScaleSet looks for the scale set by its name. If there is none, the result has only its group.
func (s *Source) findScaleSet(ctx context.Context) (scaleSet, error) {
	group, err := s.findGroup(ctx)
	if err != nil {
		return scaleSet{}, err
	}
	name := string(s.set.Name)
	sets, err := search[scaleSet](ctx, s, scaleSetsPath, url.Values{"runnerGroupId": {strconv.FormatInt(group, 10)}, "name": {name}})
	if isNotFound(err) {
		err = fmt.Errorf("%w; check that this GitHub has runner scale sets", err)
	}
	if err != nil {
		return scaleSet{}, err
	}
	var found scaleSet
	i := slices.IndexFunc(sets, func(set scaleSet) bool { return strings.EqualFold(set.Name, name) })
	if i >= 0 {
		found = sets[i]
	}
	found.Group = group
	s.scaleSetID.Store(found.ID)
	return found, nil
}

// setUp makes the scale set or brings it in line with the config, and returns the bookmark that it has saved.
func (s *Source) setUp(ctx context.Context, sink source.Sink) (record.Bookmark, error) {
	found, err := s.findScaleSet(ctx)
	if err != nil {
		return record.Bookmark{}, err
	}
	wanted, bookmark := s.wanted(found.Group), sink.Bookmark()
	if found.ID == 0 {
		return s.makeScaleSet(ctx, sink, wanted)
	}
	if bookmark.ScaleSet != found.ID {
		bookmark = record.Bookmark{ScaleSet: found.ID, Made: bookmark.Made && bookmark.ScaleSet == 0}
		if err := sink.Save(ctx, bookmark); err != nil {
			return bookmark, err
		}
	}
	if !found.matches(wanted) {
		if _, err := send[noReply](ctx, s, call{method: http.MethodPatch, path: scaleSetPath(found.ID), body: source.JSON(wanted)}); err != nil {
			return bookmark, fmt.Errorf("setting the scale set's labels: %w", err)
		}
	}
	return bookmark, nil
}

// makeScaleSet saves Made without an id first, so that a scale set whose answer is lost still counts as Leasehold's.
func (s *Source) makeScaleSet(ctx context.Context, sink source.Sink, wanted scaleSet) (record.Bookmark, error) {
	bookmark := record.Bookmark{Made: true}
	if err := sink.Save(ctx, bookmark); err != nil {
		return bookmark, err
	}
	made, err := send[scaleSet](ctx, s, call{method: http.MethodPost, path: scaleSetsPath, body: source.JSON(wanted), once: true})
	switch {
	case isRefusal(err):
		refused := fmt.Errorf("making the scale set: %w; check its labels, and that no other runner group has one of its name", err)
		return record.Bookmark{}, errors.Join(refused, sink.Save(ctx, record.Bookmark{}))
	case err != nil:
		return bookmark, fmt.Errorf("making the scale set: %w", err)
	case made.ID == 0:
		return bookmark, errors.New("making the scale set: the answer has no id")
	}
	bookmark.ScaleSet = made.ID
	s.scaleSetID.Store(made.ID)
	return bookmark, sink.Save(ctx, bookmark)
}

// Dispose implements [source.Source]. A scale set that Leasehold did not make stays.
func (s *Source) Dispose(ctx context.Context, bookmark record.Bookmark) error {
	if err := s.deleteSession(ctx, bookmark); err != nil {
		return err
	}
	if !bookmark.Made {
		return nil
	}
	id := bookmark.ScaleSet
	if id == 0 {
		found, err := s.findScaleSet(ctx)
		if err != nil || found.ID == 0 {
			return err
		}
		id = found.ID
	}
	s.scaleSetID.Store(0)
	if _, err := send[noReply](ctx, s, call{method: http.MethodDelete, path: scaleSetPath(id)}); !isNotFound(err) {
		return err
	}
	return nil
}
