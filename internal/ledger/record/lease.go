package record

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

// Work is whose job a lease is for, and what it counts against quotas.
type Work struct {
	lease.Scope
	Job     string `json:"job,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// Plan is empty for the default plan.
	Plan     string         `json:"plan,omitempty"`
	Units    int            `json:"units,omitempty"`
	Provider lease.Provider `json:"provider,omitempty"`
	Runtime  lease.Runtime  `json:"runtime,omitempty"`
	Key      lease.Key      `json:"key,omitempty"`
}

// PlanName returns the plan, or the default plan.
func (w Work) PlanName() string {
	if w.Plan != "" {
		return w.Plan
	}
	return lease.DefaultPlan(w.Job, w.Attempt)
}

func (w Work) check() error {
	return cmp.Or(
		lease.CheckName("tenant", w.Tenant),
		lease.CheckName("workspace", w.Workspace),
		require(w.Job != "" && w.Attempt > 0, "it names no job attempt"),
		require(w.Units > 0 && w.Units <= lease.MaxUnits, "its units are out of range"),
	)
}

// Lease is a lease, live or ended. Every empty field is left out of its JSON, which [Holder] and [Attempt] rely on.
type Lease struct {
	State lease.State `json:"state,omitempty"`
	// Reason is empty if the state implies it: see [Lease.CurrentReason]. Why a lease is queued is never stored.
	Reason lease.Reason `json:"reason,omitempty"`
	// The fields from Work to TTL are the request. [Lease.SetRequest] sets them.
	Work
	Class       lease.Class        `json:"class,omitempty"`
	Priority    int                `json:"priority,omitempty"`
	Preemptible bool               `json:"preemptible,omitempty"`
	Region      lease.Region       `json:"region,omitempty"`
	Residency   []lease.Region     `json:"residency,omitempty"`
	Hints       lease.Values       `json:"hints,omitempty"`
	Params      lease.Values       `json:"params,omitempty"`
	Secrets     []lease.SecretName `json:"secrets,omitempty"`
	With        []lease.Member     `json:"with,omitempty"`
	Labels      lease.Labels       `json:"labels,omitempty"`
	// AskedResource is the resource that the request named.
	AskedResource lease.ResourceName `json:"asked_resource,omitempty"`
	// Truncated names the fields that lost entries when the lease ended. An ended lease is never rewritten, and no
	// decision reads its request, so a release that does not know this field can safely ignore it.
	Truncated   []lease.Field  `json:"truncated,omitempty"`
	TTL         lease.Duration `json:"ttl,omitempty"`
	Reopen      lease.Reopen   `json:"reopen,omitempty"`
	Provisioned bool           `json:"provisioned,omitempty"`
	// Cancelled says that the asker no longer wants a worker from the pool's provisioners.
	Cancelled bool `json:"cancelled,omitempty"`
	// Stop is the notice to stop, if the lease was given one. It is replaced, never changed.
	Stop *Stop `json:"stop,omitempty"`
	// Binding is set on a waiter to which room is bound. It is replaced, never changed.
	Binding *Binding `json:"binding,omitempty"`
	// Members has the leases that were made for With, and MemberOf is set on each of those. Members is replaced, never changed.
	Members  []Member `json:"members,omitempty"`
	MemberOf lease.ID `json:"member_of,omitempty"`
	// Runner is set on a lease that a runner set asked for.
	Runner *Runner `json:"runner,omitempty"`
	// Recovered says that Holder took the lease over after it had lapsed.
	Recovered bool `json:"recovered,omitempty"`
	// QuarantinedFor is set on a failed lease that closes only its own slot, and says what went wrong.
	QuarantinedFor freeze.Reason `json:"quarantined_for,omitempty"`

	// Holder asked for the lease, or recovered it. HolderHash is the hash of its secret.
	Holder     lease.Actor  `json:"holder,omitempty"`
	HolderHash lease.Digest `json:"holder_sha256,omitempty"`
	// Arrival and FairTag order the waiters without a clock. Package schedule explains fair tags.
	Arrival int64 `json:"arrival,omitempty"`
	FairTag int64 `json:"turn,omitempty"`

	Claim  *Claim         `json:"claim,omitempty"`
	Worker lease.WorkerID `json:"worker,omitempty"`
	Launch *Launch        `json:"launch,omitempty"`
	// Resource is the one that the lease was given, as the config then had it. It is replaced, never changed.
	Resource *lease.Resource `json:"resource,omitempty"`

	AskedAt    time.Time       `json:"asked_at,omitzero"`
	AdmittedAt time.Time       `json:"admitted_at,omitzero"`
	EndedAt    time.Time       `json:"ended_at,omitzero"`
	Outcome    lease.Outcome   `json:"outcome,omitempty"`
	Evidence   *lease.Evidence `json:"evidence,omitempty"`
	Receipt    lease.Digest    `json:"receipt_digest,omitempty"`
}

// ArrivalsPerRevision is how many values of [Lease.Arrival] each revision has. An ask's arrival is the revision of
// the state that it was decided on, times this, plus the number of asks before it in its batch.
const ArrivalsPerRevision = 1024

// Claim is the slot that a lease has.
type Claim struct {
	Slot       int              `json:"slot"`
	Generation lease.Generation `json:"generation"`
	// Fence is the revision of the commit that made the claim. That commit cannot know its own revision, so it
	// leaves the fence out, and [Lease.At] fills it in from the key's mod revision. Any later write stores it.
	Fence lease.Fence `json:"fence,omitempty"`
}

// Launch is how the launch of a lease's worker stands.
type Launch struct {
	Run      lease.RunID    `json:"run,omitempty"`
	RunState lease.RunState `json:"run_state,omitempty"`
	Failed   int            `json:"failed_launches,omitempty"`
	After    time.Time      `json:"launch_after,omitzero"`
	// Volumes are those of the worker that are not yet known to be deleted.
	Volumes []lease.VolumeID `json:"volumes,omitempty"`
	// Saga is zero unless the pool's provisioners launch the worker.
	Saga
}

func (l *Lease) check() error {
	claimed := l.Claim != nil
	slotInRange := !claimed || (l.Claim.Slot >= 0 && l.Claim.Slot < lease.MaxSlots)
	generationInRange := !claimed || (l.Claim.Generation >= 0 && l.Claim.Generation <= maxGeneration)
	return cmp.Or(
		require(slices.Contains(lease.States(), l.State), "it has no known state"),
		require(l.State == lease.StateEnded || claimed == l.State.Occupies(), "its state and its claim disagree"),
		require(!l.Quarantined() || l.State == lease.StateFailed, "it is quarantined, and has not failed"),
		require(slotInRange, "its slot is out of range"),
		require(generationInRange, "its generation is out of range"),
		require(l.Reopen == lease.ReopenProof || l.Reopen == lease.ReopenRelease, "it does not say how its slot reopens"),
		require(l.TTL.Std() >= lease.MinTTL && l.TTL.Std() <= lease.MaxTTL, "its ttl is out of range"),
		l.Stop.check(),
		l.checkJoint(),
		l.Work.check(),
	)
}

// Quarantined reports whether the lease has failed without freezing its pool. Proof can still end it.
func (l *Lease) Quarantined() bool { return l.QuarantinedFor != "" }

// NeedsOperator reports whether the lease has failed in a way that only an operator can clear. Its pool cannot be
// unfrozen before then.
func (l *Lease) NeedsOperator() bool { return l.State == lease.StateFailed && !l.Quarantined() }

// At returns the lease with its fence filled in, given the mod revision of the key that it was read from.
func (l Lease) At(revision int64) Lease {
	if l.Claim != nil && l.Claim.Fence == 0 {
		l.Claim = &Claim{Slot: l.Claim.Slot, Generation: l.Claim.Generation, Fence: lease.Fence(revision)}
	}
	return l
}

// Share interns the strings that most leases have in common, so that a large mirror keeps one copy of each.
func (l *Lease) Share() {
	intern(&l.State)
	intern(&l.Platform)
	intern(&l.Tenant)
	intern(&l.Workspace)
	intern(&l.Class)
	intern(&l.Reopen)
	intern(&l.Holder)
}

func intern[T ~string](text *T) { *text = unique.Make(*text).Value() }

// Launched returns a copy of the launch, which is zero before the first run.
func (l *Lease) Launched() Launch {
	if l.Launch == nil {
		return Launch{}
	}
	return *l.Launch
}

// Info returns the lease as the public type. It lacks its members, and a waiter's reason and position, which only the scheduler knows.
func (l *Lease) Info(id lease.ID) lease.Info {
	launch, reason := l.Launched(), l.CurrentReason()
	info := lease.Info{
		ID: id, Pool: id.Pool(), State: l.State, Decision: lease.DecisionAdmitted, Reason: reason, Message: reason.Message(),
		Reopen: l.Reopen, Provisioned: l.Provisioned, QuarantinedFor: l.QuarantinedFor,
		Worker: l.Worker, Run: launch.Run, RunState: launch.RunState, FailedLaunches: launch.Failed, LaunchAfter: launch.After,
		Volumes: slices.Clone(launch.Volumes), Holder: l.Holder, AdmittedAt: l.AdmittedAt, EndedAt: l.EndedAt,
		Outcome: l.Outcome, Evidence: l.Evidence, Receipt: l.Receipt, Stop: l.ShowStop(), Runner: l.showRunner(), MemberOf: l.MemberOf,
	}
	// A lease that was rebuilt may not know when it was asked for, and then shows the earliest time that it has.
	info.AskedAt = cmp.Or(l.AskedAt, l.AdmittedAt, l.EndedAt)
	l.showRequest(&info)
	if l.Resource != nil {
		info.Resource = new(l.Resource.Clone())
	}
	if l.Provisioned {
		l.showLaunch(&info)
	}
	if l.Claim != nil {
		info.Slot, info.Generation, info.Fence = new(l.Claim.Slot), new(l.Claim.Generation), l.Claim.Fence
	}
	waitsOrEnded := l.State.Waits() || l.State == lease.StateEnded
	if waitsOrEnded && l.AdmittedAt.IsZero() {
		info.Decision = lease.DecisionQueued
	}
	return info
}

// InfoFor is [Lease.Info] as one caller may see it. A tenant is not shown the provider's names for volumes.
func (l *Lease) InfoFor(id lease.ID, caller lease.Caller) lease.Info {
	info := l.Info(id)
	if caller.Scoped() {
		info.Volumes = nil
	}
	l.showClaim(&info, caller)
	return info
}

// CurrentReason returns the stored reason, or the one that the state or a stop notice implies.
func (l *Lease) CurrentReason() lease.Reason {
	switch l.State {
	case lease.StateOffered:
		return lease.ReasonOffered
	case lease.StateLapsed:
		return lease.ReasonHolderSilent
	case lease.StateFailed:
		if l.Quarantined() {
			return lease.ReasonQuarantined
		}
		return lease.ReasonNeedsReconciling
	default:
		if l.Stop != nil && l.Reason != lease.ReasonAttested {
			return l.Stop.Reason
		}
		if l.Cancelled && l.State == lease.StateHeld {
			return lease.ReasonCancelled
		}
		return cmp.Or(l.Reason, lease.ReasonAdmitted)
	}
}
