package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/lease"
)

// orphanScanner is the goroutine that compares a pool's ledger with what its provisioners list.
type orphanScanner struct {
	*poolSaga
	// since has, for each resource that the last scan did not expect, when it was first seen.
	since map[string]time.Time
	// reported has the orphans that the pool is frozen for.
	reported map[string]bool
	scans    int
	// locations has where each provisioner was when it last said.
	locations map[config.ProvisionerName]provision.Location
}

func (s *orphanScanner) run(ctx context.Context) {
	for ctx.Err() == nil {
		began, c := s.clock.Now(), s.clients.Load()
		pause := c.pool.Launch.OrphanScan
		foundNew, err := s.scan(ctx, c)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("could not search for orphans", zap.String("error", scrubbed(err)))
		}
		if foundNew {
			pause = min(pause, c.pool.Launch.Poll)
		}
		s.sleep(ctx, began.Add(pause.Std()), s.rescan)
	}
}

// scan terminates strays at once, and freezes the pool for the other orphans that two scans in a row have
// found. One scan is not enough, because providers' answers lag. It reports whether it found any for the first time.
func (s *orphanScanner) scan(ctx context.Context, c *clients) (foundNew bool, err error) {
	// A replica that has found something goes on with it, whoever is elected by now.
	mustLook := len(s.since) > 0 || isSpotCheck(s.scans)
	s.scans++
	listed, listings := c.list(ctx, func(at provision.Location) bool { return !mustLook && s.lookoutAt(at).standsBy(ctx) })
	s.noteFailures(ctx, listings)
	found, err := findOrphans(ctx, s.engine, c, listed)
	if err != nil {
		return false, err
	}
	for _, listing := range listings {
		if listing.Problem != "" && !listing.unsupported {
			err = errors.Join(err, errors.New(listing.Problem))
		}
	}
	earlier, now := s.since, s.clock.Now()
	s.since = map[string]time.Time{}
	var orphans []string
	for _, o := range found {
		first, again := earlier[o.Name()]
		if !again {
			first, foundNew = now, true
		}
		s.since[o.Name()] = first
		switch {
		case o.stray && now.Sub(first) < c.pool.Launch.RetireTimeout.Std():
			err = errors.Join(err, s.terminate(ctx, c, o, !again))
		case again:
			orphans = append(orphans, o.Name())
		}
	}
	return foundNew, errors.Join(err, s.freeze(ctx, orphans))
}

// noteFailures has this replica resign as the lookout of each location that it could not list.
func (s *orphanScanner) noteFailures(ctx context.Context, listings []Listing) {
	for _, listing := range listings {
		at := cmp.Or(listing.Location, s.locations[listing.Provisioner])
		s.locations[listing.Provisioner] = at
		if listing.Problem != "" && at != "" {
			s.lookoutAt(at).noteLook(ctx, errors.New(listing.Problem))
		}
	}
}

// terminate ends a stray. It leaves the lease as it is, and stores an event first if announce is set.
func (s *orphanScanner) terminate(ctx context.Context, c *clients, o Orphan, announce bool) error {
	if announce {
		event := lease.Event{Kind: lease.EventProgress, Run: o.Run, Note: fmt.Sprintf("terminating %.200s, whose run the lease does not expect", o.Name())}
		if _, err := s.engine.Do(ctx, AddEvent(o.Lease, event)); err != nil {
			return err
		}
	}
	ctx, cancel := s.callContext(ctx, c)
	defer cancel()
	return o.at.terminate(ctx, o.Ref(c.owner))
}

// freeze freezes the pool with one cause for all orphans. While the pool is frozen for them, only a new
// orphan adds a cause, so that an operator can terminate them one by one without voiding the report.
func (s *orphanScanner) freeze(ctx context.Context, orphans []string) error {
	var status freeze.Status
	s.engine.View(func(st *state.State) {
		p := st.Pool(s.name)
		if p != nil {
			status = p.Freeze()
		}
	})
	frozenForOrphans := status.Frozen && slices.ContainsFunc(status.Causes, func(c freeze.Cause) bool { return c.Reason == freeze.OrphanFound })
	if !frozenForOrphans {
		s.reported = map[string]bool{}
	}
	if !slices.ContainsFunc(orphans, func(name string) bool { return !s.reported[name] }) {
		return nil
	}
	cause := freeze.Cause{Reason: freeze.OrphanFound, Subject: fmt.Sprintf("%.200s", orphans[0]), Note: "no lease has " + enum.Abridge(orphans, 3)}
	if len(orphans) > 1 {
		digest := lease.DigestOf([]byte(strings.Join(orphans, "\n")))
		cause.Subject = fmt.Sprintf("%d orphans, %s", len(orphans), digest[len(digest)-12:])
	}
	result, err := s.engine.Do(ctx, &state.Freeze{PoolName: s.name, Cause: cause})
	if err != nil {
		return err
	}
	if !result.Repeated {
		s.log.Error("froze the pool", zap.String("reason", string(cause.Reason)), zap.String("error", cause.Note))
	}
	for _, name := range orphans {
		s.reported[name] = true
	}
	return nil
}
