package view

import (
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Budget keeps a page within [lease.MaxPageBytes]. It counts only the text that users supply, at its size in JSON.
// The rest of an entry is small, and the limit on a page's entries bounds it. The zero value is an empty page.
type Budget struct{ used int }

// take reports whether the page has room for an entry, and if so counts it. An empty page has room
// for any entry, because a reader could otherwise never get past a very large one.
func (b *Budget) take(size int) bool {
	if b.used > 0 && b.used+size > lease.MaxPageBytes {
		return false
	}
	b.used += size
	return true
}

// victimsBytes is the most that the ids of a waiter's victims take, in its message and in its list of them.
const victimsBytes = 2 * state.MaxShownVictims * 160

// TakeLease reports whether the page has room for a lease, and if so counts it.
func (b *Budget) TakeLease(id lease.ID, r *record.Lease) bool { return b.take(leaseBytes(id, r)) }

func leaseBytes(id lease.ID, r *record.Lease) int {
	launch := r.Launched()
	size := truncatableBytes(r) + scopeBytes(r.Scope) + record.TextBytes(launch.Volumes...) + record.TextBytes(
		string(id), string(id.Pool()), r.Job, r.PlanName(), string(r.Provider), string(r.Runtime), string(r.Key), string(r.Region), string(r.AskedResource),
		string(r.Worker), string(launch.Run), string(r.Holder), string(launch.InstanceType), string(launch.Market), launch.Detail)
	if r.Stop != nil {
		size += record.TextBytes(r.Stop.Note)
	}
	if r.Binding != nil {
		size += victimsBytes
	}
	if r.Runner != nil && r.Runner.Job != nil {
		size += record.TextBytes(r.Runner.Job.Repository, r.Runner.Job.Name, r.Runner.Job.URL)
	}
	if r.Resource != nil {
		size += record.TextBytes(r.Resource.Name) + record.LabelsBytes(r.Resource.Labels) + record.LabelsBytes(r.Resource.Data)
	}
	if r.Evidence != nil {
		size += record.TextBytes(r.Evidence.Receipt, r.Evidence.WorkerProof)
	}
	return size + len(r.Members)*memberBytes
}

// memberBytes is the most that a member takes after [ShortenMembers].
const memberBytes = 6 << 10

// ShortenMembers leaves the large fields out of the members of a lease in a list. Each member has an entry of its own with those.
func ShortenMembers(info lease.Info) lease.Info {
	for i, m := range info.With {
		info.With[i] = lease.Info{
			ID: m.ID, Pool: m.Pool, MemberOf: m.MemberOf, State: m.State, Decision: m.Decision, Reason: m.Reason, Message: m.Reason.Message(),
			Scope: m.Scope, Plan: m.Plan, Job: m.Job, Attempt: m.Attempt, Class: m.Class, Units: m.Units, Priority: m.Priority,
			Position: m.Position, Slot: m.Slot, Generation: m.Generation, Fence: m.Fence, Worker: m.Worker,
			TTL: m.TTL, Reopen: m.Reopen, Provisioned: m.Provisioned, AskedAt: m.AskedAt, AdmittedAt: m.AdmittedAt, EndedAt: m.EndedAt,
		}
		if m.Resource != nil {
			info.With[i].Resource = &lease.Resource{Name: m.Resource.Name}
		}
	}
	return info
}

// TakeEvent reports whether the page has room for an event, and if so counts it.
func (b *Budget) TakeEvent(e *lease.Event) bool {
	pools := 0
	if e.Quota != nil {
		pools = record.TextBytes(e.Quota.Pools...)
	}
	return b.take(pools + scopeBytes(e.Scope) + record.TextBytes(
		string(e.Cursor), string(e.Pool), string(e.By), e.Note, string(e.Lease), e.Job, e.Plan, string(e.Key), string(e.Resource), string(e.Worker), string(e.Run),
		string(e.Provisioner), string(e.InstanceType), string(e.Market), e.Detail))
}

func scopeBytes(s lease.Scope) int {
	return record.TextBytes(string(s.Platform), string(s.Tenant), string(s.Workspace))
}

// truncatableBytes returns the size of the fields that [record.Lease.Truncate] can cut.
func truncatableBytes(r *record.Lease) int {
	return record.ValuesBytes(r.Hints) + record.LabelsBytes(r.Labels) + record.TextBytes(r.Residency...) + record.TextBytes(r.Secrets...)
}

func workerBytes(w *record.Worker) (size int) {
	for key, value := range w.Labels {
		size += record.TextBytes(key, value)
	}
	for _, c := range w.TenantCircuits {
		size += record.TextBytes(c.Tenant)
	}
	return size + record.ValuesBytes(w.Isolation) + record.TextBytes(w.Regions...) + record.TextBytes(w.Providers...) + record.TextBytes(w.Runtimes...) +
		record.TextBytes(w.Classes...) + record.TextBytes(w.Tenants...) + record.TextBytes(w.DeniedTenants...)
}

func causesBytes(causes []freeze.Cause) (size int) {
	for _, cause := range causes {
		size += record.TextBytes(cause.Subject, cause.Note, cause.By)
	}
	return size
}
