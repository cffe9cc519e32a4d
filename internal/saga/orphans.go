package saga

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Orphan is a worker or a volume that carries this installation's mark, and that no lease expects.
type Orphan struct {
	provision.Resource
	Provisioner config.ProvisionerName `json:"provisioner"`
	Location    provision.Location     `json:"location"`

	at located
	// stray is set if it was launched for a lease that is still held, by a run that the lease does not expect.
	// The saga terminates a stray itself, and freezes the pool only if that takes too long.
	stray bool
}

// Name returns the id of the worker or the volume.
func (o Orphan) Name() string { return cmp.Or(string(o.Worker), string(o.Volume)) }

// Kind returns "worker" or "volume".
func (o Orphan) Kind() string {
	if o.Worker == "" {
		return "volume"
	}
	return "worker"
}

// Listing is the outcome of asking one provisioner what it has.
type Listing struct {
	Provisioner config.ProvisionerName `json:"provisioner"`
	Location    provision.Location     `json:"location,omitempty"`
	Resources   int                    `json:"resources"`
	// Problem is why it could not be asked. Its orphans are then unknown.
	Problem string `json:"problem,omitempty"`

	unsupported bool
}

// findOrphans returns the listed resources that no lease expects, and that still exist.
//
// The order is list, read the ledger, observe. A launch is stored before it is sent, so the read shows
// the run of every listed worker. A worker that was retired between the listing and the read has no
// lease, but the observation shows it gone.
func findOrphans(ctx context.Context, engine Reader, c *clients, listed []Orphan) ([]Orphan, error) {
	if len(listed) == 0 {
		return nil, ctx.Err()
	}
	if err := engine.Sync(ctx); err != nil {
		return nil, err
	}
	var orphans []Orphan
	engine.View(func(st *state.State) { orphans = unexpected(st, c.pool.Name, slices.Clone(listed)) })
	orphans = slices.DeleteFunc(orphans, func(o Orphan) bool { return c.seenGone(ctx, o) })
	slices.SortFunc(orphans, func(a, b Orphan) int { return cmp.Compare(a.Name(), b.Name()) })
	return orphans, ctx.Err()
}

// list asks every provisioner of the pool for its workers and volumes. Two with one location list them once.
// It passes over the locations for which skip returns true.
func (c *clients) list(ctx context.Context, skip func(provision.Location) bool) (listed []Orphan, listings []Listing) {
	type place struct {
		provision.Location
		provision.Resource
	}
	known := map[place]bool{}
	for _, cfg := range c.pool.Provisioners {
		call, cancel := c.withCallTimeout(ctx)
		var resources []provision.Resource
		at, err := c.open(call, cfg)
		if err == nil && skip(at.location) {
			cancel()
			continue
		}
		if err == nil {
			resources, err = at.List(call, c.owner)
		}
		cancel()
		listing := Listing{Provisioner: cfg.Name, Location: at.location, Resources: len(resources)}
		if err != nil {
			listing.Problem, listing.unsupported = scrubbed(err), errors.Is(err, provision.ErrUnsupported)
		}
		listings = append(listings, listing)
		for _, resource := range resources {
			key := place{at.location, resource}
			if !known[key] {
				known[key] = true
				listed = append(listed, Orphan{Resource: resource, Provisioner: cfg.Name, Location: at.location, at: at})
			}
		}
	}
	return listed, listings
}

// unexpected returns the listed resources that do not belong to the run of a live lease.
func unexpected(st *state.State, pool lease.PoolName, listed []Orphan) []Orphan {
	p := st.Pool(pool)
	if p == nil {
		return listed
	}
	runs, recorded := map[lease.RunID]*state.Lease{}, map[string]bool{}
	for l := range p.Holders() {
		launch := l.Launched()
		if l.Provisioned && expects(&l.Lease, launch.Run) {
			runs[launch.Run], recorded[string(l.Worker)] = l, l.Worker != ""
			for _, volume := range launch.Volumes {
				recorded[string(volume)] = true
			}
		}
	}
	var left []Orphan
	for _, o := range listed {
		l := runs[o.Run]
		// An expected run may have volumes, and one worker, that its lease does not record yet. A second
		// worker of the run is the provider's fault, and has no lease.
		notYetRecorded := l != nil && (o.Worker == "" || l.Worker == "")
		if recorded[o.Name()] || notYetRecorded {
			continue
		}
		ofUnexpectedRun := l == nil && o.Run != ""
		launchedFor := st.Lease(o.Lease)
		forHeldLease := o.Lease.Pool() == pool && sagaRuns(launchedFor) && !launchedFor.NeedsOperator()
		o.stray = ofUnexpectedRun && forHeldLease && !p.Drifted()
		left = append(left, o)
	}
	return left
}

// seenGone reports whether a listed resource is gone by now. Not finding a worker is no proof of that.
func (c *clients) seenGone(ctx context.Context, o Orphan) bool {
	ctx, cancel := c.withCallTimeout(ctx)
	defer cancel()
	seen, err := o.at.observe(ctx, o.Ref(c.owner))
	if o.Worker != "" {
		return err == nil && seen.State == provision.Terminated
	}
	return err == nil && slices.Contains(seen.Volumes, provision.Volume{ID: o.Volume, Deleted: true})
}
