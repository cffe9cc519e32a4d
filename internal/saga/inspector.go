package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Inspector is an operator's view of a pool's provisioners, with the saga's standard of proof. It
// never writes the ledger: the operator ends a lease with the command that [Inspector.Clear] returns.
type Inspector struct {
	engine  Reader
	clients *clients
}

// NewInspector returns the inspector of a configured pool. One without provisioners has nothing to show.
func NewInspector(engine Reader, launchers provision.Launchers, pool lease.PoolName) (*Inspector, error) {
	i := &Inspector{engine: engine}
	engine.View(func(st *state.State) {
		p := st.Pool(pool)
		if p != nil && p.Config() != nil {
			i.clients = newClients(st, p.Config(), launchers)
		}
	})
	if i.clients == nil {
		return nil, state.NoPool(pool)
	}
	return i, nil
}

// Inspection is what a pool's provisioners show.
type Inspection struct {
	// Findings has one entry for each lease with a slot, by slot.
	Findings []Finding `json:"findings,omitempty"`
	Orphans  []Orphan  `json:"orphans,omitempty"`
	Listings []Listing `json:"listings,omitempty"`

	// listed is all that the provisioners list, with a lease or without.
	listed []Orphan
}

// Finding is the evidence about one lease's worker.
type Finding struct {
	// Lease is the lease as it was judged.
	Lease       lease.Info             `json:"lease"`
	Provisioner config.ProvisionerName `json:"provisioner,omitempty"`
	Location    provision.Location     `json:"location,omitempty"`
	// State is empty if nothing was observed.
	State  provision.State `json:"state,omitempty"`
	Worker lease.WorkerID  `json:"worker,omitempty"`
	// Volumes are those that are not proven deleted.
	Volumes []lease.VolumeID `json:"volumes,omitempty"`
	// Gone is set on proof that the lease has no worker and no volume.
	Gone bool `json:"gone"`
	// Detail says in words what was seen, or why nothing could be.
	Detail string `json:"detail"`

	draft *draft
	// doubt, if set, is why observing the recorded run cannot prove that the lease has no worker.
	doubt error
}

// Inspect reads the ledger afresh, lists the pool's orphans, and observes the run of each lease with
// a slot. A provisioner that cannot be asked is no error: its [Listing] and the findings say so.
func (i *Inspector) Inspect(ctx context.Context) (Inspection, error) {
	listed, listings := i.clients.list(ctx, func(provision.Location) bool { return false })
	orphans, err := findOrphans(ctx, i.engine, i.clients, listed)
	if err != nil {
		return Inspection{}, err
	}
	if err := i.engine.Sync(ctx); err != nil {
		return Inspection{}, err
	}
	var holders []*state.Lease
	i.engine.View(func(st *state.State) {
		for l := range st.Pool(i.clients.pool.Name).Holders() {
			if l.Provisioned || i.clients.pool.Provisioned() {
				holders = append(holders, l)
			}
		}
	})
	slices.SortFunc(holders, func(a, b *state.Lease) int { return cmp.Compare(a.Claim.Slot, b.Claim.Slot) })
	found := Inspection{Findings: make([]Finding, len(holders)), Orphans: orphans, Listings: listings, listed: listed}
	var looking sync.WaitGroup
	limit := make(chan struct{}, maxCalls)
	for n, l := range holders {
		looking.Go(func() { withLimit(ctx, limit, func() { found.Findings[n] = i.find(ctx, l, found.doubt(l)) }) })
	}
	looking.Wait()
	return found, ctx.Err()
}

// doubt returns an error if a lease may have a worker that its record does not name, as after a restore or a lost key.
func (in *Inspection) doubt(l *state.Lease) error {
	if !l.Provisioned {
		return errors.New("the lease has no record of where its worker was launched, so no observation can prove it gone")
	}
	orphan := slices.IndexFunc(in.Orphans, func(o Orphan) bool { return o.Lease == l.ID() })
	if orphan >= 0 {
		return fmt.Errorf("the orphan %.200s was launched for this lease", in.Orphans[orphan].Name())
	}
	failed := slices.IndexFunc(in.Listings, func(s Listing) bool { return s.Problem != "" })
	if failed >= 0 && l.Launched().SagaRule().NoLiveRun {
		return fmt.Errorf("the lease records no live run, but not every provisioner could confirm that: %s", in.Listings[failed].Problem)
	}
	return nil
}

// find observes the run of one lease.
func (i *Inspector) find(ctx context.Context, l *state.Lease, doubt error) Finding {
	launch := l.Launched()
	f := Finding{
		Lease: l.Info(l.ID()), Provisioner: launch.Provisioner, Location: launch.Location,
		draft: newDraft(&l.Lease, i.clients.pool, i.engine.Clock().Now()), doubt: doubt,
	}
	if launch.SagaRule().NoLiveRun {
		return f.withVerdict(nil)
	}
	ctx, cancel := i.clients.withCallTimeout(ctx)
	defer cancel()
	at, err := i.clients.provisionerFor(ctx, launch.Saga)
	if err != nil {
		return f.withVerdict(err)
	}
	seen, err := at.observe(ctx, i.clients.ref(&l.Lease))
	if err == nil {
		f.State = seen.State
		f.doubt = cmp.Or(f.doubt, f.draft.checkSameWorker(seen))
		f.draft.recordObservation(seen)
	}
	return f.withVerdict(err)
}

// withVerdict fills in Gone and Detail from what has been observed. failure is why the run could not be observed, or nil.
func (f Finding) withVerdict(failure error) Finding {
	d := f.draft
	f.Worker, f.Volumes = d.Worker, slices.Clone(d.Launch.Volumes)
	f.Gone, f.Detail = d.isProvenGone(), d.describeRun()
	switch {
	case d.Launch.SagaRule().NoLiveRun && d.Worker == "":
		f.Gone, f.Detail = true, "the lease has no run, or its last was refused or proven gone"
	case f.State == provision.NotFound && !d.Launch.Dead:
		f.Detail += "; it is not found, which proves nothing"
	case alive(f.State):
		f.Detail = fmt.Sprintf("worker %s is %s", d.Worker, f.State)
	}
	if f.doubt != nil {
		f.Gone, f.Detail = false, scrubbed(f.doubt)
	}
	if failure != nil {
		f.Detail += "; " + scrubbed(failure)
	}
	return f
}

// DescribeRemains says what an inspection has seen to exist of a lease: a live worker, or a worker or a volume
// that is still listed. It is empty if there is none, which does not prove the lease gone.
func (i *Inspector) DescribeRemains(ctx context.Context, in Inspection, f Finding) string {
	if f.Gone {
		return ""
	}
	if alive(f.State) {
		return fmt.Sprintf("worker %s is %s", f.Worker, f.State)
	}
	for _, o := range in.listed {
		if f.owns(o.Resource) && !i.clients.seenGone(ctx, o) {
			return fmt.Sprintf("%s %.200s is listed by provisioner %s", o.Kind(), o.Name(), o.Provisioner)
		}
	}
	return ""
}

// owns reports whether a resource was launched for the lease, by its own labels or by the lease's record.
func (f Finding) owns(r provision.Resource) bool {
	sameRun := r.Run != "" && r.Run == f.Lease.Run
	sameWorker := r.Worker != "" && r.Worker == f.Worker
	return r.Lease == f.Lease.ID || sameRun || sameWorker || slices.Contains(f.Volumes, r.Volume)
}

// Terminate ends a lease's run, and waits until it is gone, ctx ends or the pool's retire timeout has
// passed. It returns the finding as it then stands, and an error unless that is gone.
func (i *Inspector) Terminate(ctx context.Context, f Finding) (Finding, error) {
	if f.draft == nil {
		return f, errors.New("the finding is not from an inspection")
	}
	if !f.Gone && !f.draft.Launch.SagaRule().NoLiveRun {
		f.draft = newDraft(&f.draft.Lease, i.clients.pool, i.engine.Clock().Now())
		call, cancel := i.clients.withCallTimeout(ctx)
		at, err := i.clients.provisionerFor(call, f.draft.Launch.Saga)
		cancel()
		if err == nil {
			err = terminateAndWait(ctx, i.engine.Clock(), i.clients, at, f.draft)
		}
		if f.draft.Launch.Dead {
			f.State = provision.NeverCreated
			if f.draft.Worker != "" {
				f.State = provision.Terminated
			}
		}
		f = f.withVerdict(nil)
		if err != nil {
			return f, errors.New(scrubbed(err))
		}
	}
	if !f.Gone {
		return f, errors.New(f.Detail)
	}
	return f, nil
}

// TerminateOrphan ends an orphan of an inspection, with whatever else its run made. It waits until the
// orphan is gone, ctx ends or the pool's retire timeout has passed.
func (i *Inspector) TerminateOrphan(ctx context.Context, o Orphan) error {
	if o.at.Provisioner == nil {
		return errors.New("the orphan is not from an inspection")
	}
	d := draftForRef(o.Ref(i.clients.owner))
	// A volume can outlive every trace of its worker. If the worker is seen alive, that corrects this.
	d.Launch.Dead = o.Worker == ""
	if err := terminateAndWait(ctx, i.engine.Clock(), i.clients, o.at, d); err != nil {
		return fmt.Errorf("orphan %.200s: %s", o.Name(), scrubbed(err))
	}
	return nil
}

// Clear signs the receipt of a lease that is proven gone, verifies it against the pinned keys, and
// returns the command that ends the lease with it. The command is refused if the lease has moved on.
func (i *Inspector) Clear(ctx context.Context, f Finding, by lease.Actor) (*state.Clear, error) {
	id := f.Lease.ID
	if f.draft == nil || !f.withVerdict(nil).Gone {
		return nil, fmt.Errorf("lease %s is not proven gone: %s", id, f.Detail)
	}
	ctx, cancel := i.clients.withCallTimeout(ctx)
	defer cancel()
	token, err := i.clients.sign(ctx, id, &f.draft.Lease, i.engine.Clock().Now())
	if err != nil {
		return nil, fmt.Errorf("signing the receipt of lease %s: %s", id, scrubbed(err))
	}
	proof, err := state.VerifyOwnReceipt(i.clients.pool, f.draft.Info(id), token)
	if err != nil {
		return nil, fmt.Errorf("the receipt of lease %s: %w", id, err)
	}
	return &state.Clear{Target: state.Target{ID: id, Caller: lease.Caller{Name: by}}, Seen: f.Lease, Proof: proof}, nil
}
