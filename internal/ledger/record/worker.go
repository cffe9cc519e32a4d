package record

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// MaxTenantCircuits is how many tenants' circuits a worker remembers.
const MaxTenantCircuits = 16

// Worker is a registered worker.
type Worker struct {
	lease.Worker
	QueueDepth int `json:"queue_depth,omitempty"`
	// Failures counts those that any tenant has reported since the last success.
	Failures int `json:"failures,omitempty"`
	// Circuit is the shared circuit, which applies to all tenants.
	Circuit lease.Circuit `json:"circuit"`
	// Trial is the one lease that a store of format 1 gives the worker while its circuit is on trial.
	Trial lease.ID `json:"trial,omitempty"`
	// TenantCircuits has the tenants with failures or a trial, in the order in which their circuits last changed.
	TenantCircuits []TenantCircuit `json:"tenant_circuits,omitempty"`
	// Served is the one tenant that has had leases here, or [SeveralTenants]. Empty stands for [lease.LocalTenant].
	// It decides only how the circuits are shown.
	Served       lease.Tenant `json:"served,omitempty"`
	Silent       bool         `json:"silent,omitempty"`
	RegisteredAt time.Time    `json:"registered_at"`
	// Draining is an operator's, so registering leaves it alone. A store of format 1 cannot hold it.
	Draining bool `json:"draining,omitempty"`
}

// OwnedBy reports whether a caller may see and change the worker. A tenant may only if it serves no other tenant.
func (w *Worker) OwnedBy(caller lease.Caller) bool {
	return !caller.Scoped() || slices.Equal(w.Tenants, []lease.Tenant{caller.Tenant})
}

// SeveralTenants is the [Worker.Served] of a worker that has had leases of more than one tenant.
const SeveralTenants lease.Tenant = "*"

// TenantCircuit is a worker's circuit for one tenant.
type TenantCircuit struct {
	Tenant  lease.Tenant  `json:"tenant"`
	Circuit lease.Circuit `json:"circuit"`
	// Failures counts the tenant's since its own last success.
	Failures int `json:"failures,omitempty"`
	// Streak counts those of them that came after the last success of any tenant, and after the shared circuit was last open.
	Streak int `json:"streak,omitempty"`
	// Trial is the one lease that the tenant is given while this circuit or the shared one is on trial.
	Trial lease.ID `json:"trial,omitempty"`
}

func (w *Worker) check() error {
	if !isCircuit(w.Circuit) {
		return errors.New("it has no circuit")
	}
	if len(w.TenantCircuits) > MaxTenantCircuits {
		return errors.New("it has too many tenants' circuits")
	}
	for i, c := range w.TenantCircuits {
		if c.Tenant == "" || !isCircuit(c.Circuit) || w.indexOfCircuit(c.Tenant) != i {
			return errors.New("a tenant's circuit is incomplete or repeated")
		}
	}
	// The limits on Isolation apply to new input only. What an earlier release stored has to stay readable.
	checked := w.Worker
	checked.Isolation = nil
	return checked.Validate()
}

func isCircuit(c lease.Circuit) bool {
	return c == lease.CircuitClosed || c == lease.CircuitOpen || c == lease.CircuitTrial
}

func (w *Worker) indexOfCircuit(tenant lease.Tenant) int {
	return slices.IndexFunc(w.TenantCircuits, func(c TenantCircuit) bool { return c.Tenant == tenant })
}

// CircuitOf returns a tenant's own circuit. One that is not stored is closed.
func (w *Worker) CircuitOf(tenant lease.Tenant) TenantCircuit {
	at := w.indexOfCircuit(tenant)
	if at < 0 {
		return TenantCircuit{Tenant: tenant, Circuit: lease.CircuitClosed}
	}
	return w.TenantCircuits[at]
}

// SetCircuit stores a tenant's circuit. Past [MaxTenantCircuits], the one that changed longest ago is
// forgotten. The list is replaced and not changed, so this is safe on a shallow copy.
func (w *Worker) SetCircuit(c TenantCircuit) {
	circuits := slices.DeleteFunc(slices.Clone(w.TenantCircuits), func(old TenantCircuit) bool { return old.Tenant == c.Tenant })
	if c.Circuit != lease.CircuitClosed || c.Failures > 0 {
		circuits = append(circuits, c)
	}
	w.TenantCircuits = circuits[max(0, len(circuits)-MaxTenantCircuits):]
}

// EndStreaks sets every tenant's [TenantCircuit.Streak] to 0. It is safe on a shallow copy.
func (w *Worker) EndStreaks() {
	w.TenantCircuits = slices.Clone(w.TenantCircuits)
	for i := range w.TenantCircuits {
		w.TenantCircuits[i].Streak = 0
	}
}

// Barred returns, sorted, the tenants whose own circuit allows them no lease now.
func (w *Worker) Barred() (tenants []lease.Tenant) {
	for _, c := range w.TenantCircuits {
		if c.Circuit == lease.CircuitOpen || c.Trial != "" {
			tenants = append(tenants, c.Tenant)
		}
	}
	slices.Sort(tenants)
	return tenants
}

// NoteServed updates [Worker.Served] for a new lease of a tenant.
func (w *Worker) NoteServed(tenant lease.Tenant) {
	switch {
	case tenant == cmp.Or(w.Served, lease.LocalTenant):
	case w.Served == "":
		w.Served = tenant
	default:
		w.Served = SeveralTenants
	}
}

// Info returns the worker as a caller may see it. used is the units of the leases that are placed on it.
func (w *Worker) Info(pool lease.PoolName, id lease.WorkerID, used int, caller lease.Caller) lease.WorkerInfo {
	info := lease.WorkerInfo{
		ID: id, Pool: pool, Worker: w.Clone(), Used: used, QueueDepth: w.QueueDepth,
		Failures: w.Failures, Circuit: w.Circuit, Draining: w.Draining, Silent: w.Silent, RegisteredAt: w.RegisteredAt,
	}
	w.showCircuits(&info, caller)
	info.Isolation = parsableValues(w.Isolation)
	if len(info.Isolation) < len(w.Isolation) {
		info.Truncated = []lease.Field{lease.FieldIsolation}
	}
	return info
}

// showCircuits lists the tenants' circuits. Where only one tenant matters, it shows that tenant's as the worker's
// instead, which is where programs written for the first release look.
func (w *Worker) showCircuits(info *lease.WorkerInfo, caller lease.Caller) {
	tenant := cmp.Or(caller.Tenant, w.Served, lease.LocalTenant)
	ofAnother := func(c TenantCircuit) bool { return c.Tenant != tenant }
	if !caller.Scoped() && slices.ContainsFunc(w.TenantCircuits, ofAnother) {
		for _, c := range w.TenantCircuits {
			info.TenantCircuits = append(info.TenantCircuits, lease.TenantCircuit{Tenant: c.Tenant, Circuit: c.Circuit, Failures: c.Failures})
		}
		slices.SortFunc(info.TenantCircuits, func(a, b lease.TenantCircuit) int { return cmp.Compare(a.Tenant, b.Tenant) })
		return
	}
	own := w.CircuitOf(tenant).Circuit
	if own == lease.CircuitClosed || own == w.Circuit || w.Circuit == lease.CircuitOpen {
		return
	}
	info.Circuit = own
	if tenant != lease.LocalTenant {
		info.CircuitTenant = tenant
	}
}
