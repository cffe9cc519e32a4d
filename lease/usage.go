package lease

import (
	"cmp"
	"slices"
	"time"
)

// The limits of usage.
const (
	// UsageRetention is how long an hour's totals are kept.
	UsageRetention = 400 * 24 * time.Hour
	// MaxUsageRows is the most rows in an answer. A query that has more is refused.
	MaxUsageRows = 20_000
)

// An hour's totals have room for only so many tenants in a pool, and for only so many workspaces of each tenant. The
// rest are added up under these two, which no tenant or workspace can be named.
const (
	OtherTenants    Tenant    = "(other)"
	OtherWorkspaces Workspace = "(other)"
)

// Dimension is something that usage can be split by.
type Dimension string

// The dimensions.
const (
	ByTenant      Dimension = "tenant"
	ByWorkspace   Dimension = "workspace"
	ByPool        Dimension = "pool"
	ByProvisioner Dimension = "provisioner"
)

// Dimensions lists every dimension, in the order that rows are sorted by.
func Dimensions() []Dimension { return []Dimension{ByTenant, ByWorkspace, ByPool, ByProvisioner} }

// UsageStep is how much time one row of usage covers.
type UsageStep string

// The steps. Days are those of UTC.
const (
	StepNone UsageStep = "none"
	StepHour UsageStep = "hour"
	StepDay  UsageStep = "day"
)

// UsageSteps lists every step.
func UsageSteps() []UsageStep { return []UsageStep{StepNone, StepHour, StepDay} }

// UsageQuery asks what was used. The zero value asks for the current month in UTC, by tenant and pool.
type UsageQuery struct {
	// By is what to split the rows by. Empty is tenant and pool.
	By []Dimension
	// Since and Until are widened to whole hours. Until is the present by default, and Since the start of the month
	// in which the period ends.
	Since, Until time.Time
	// Step splits the period. Empty is [StepNone], which leaves it whole.
	Step UsageStep
	// Pool, Tenant and Workspace narrow what is counted, as in a [Filter].
	Pool      PoolName
	Tenant    Tenant
	Workspace Workspace
}

// Validate returns an error that names the first field that is wrong.
func (q UsageQuery) Validate() error {
	for _, by := range q.By {
		if !slices.Contains(Dimensions(), by) {
			return Invalid("by has %.40q, and may have only tenant, workspace, pool and provisioner", by)
		}
	}
	if !q.Since.IsZero() && !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return Invalid("since has to be before until")
	}
	scope := Filter{Pool: q.Pool, Tenant: q.Tenant, Workspace: q.Workspace}
	return cmp.Or(checkChoice("step", q.Step, UsageSteps), scope.Validate())
}

// Dimensions returns what the rows are split by: each once, in the order of [Dimensions].
func (q UsageQuery) Dimensions() []Dimension {
	if len(q.By) == 0 {
		return []Dimension{ByTenant, ByPool}
	}
	return slices.DeleteFunc(Dimensions(), func(d Dimension) bool { return !slices.Contains(q.By, d) })
}

// Usage is what was used in a period, by the leases that have ended and by those that still run or wait.
type Usage struct {
	// Since is the whole hour at which the period begins.
	Since time.Time `json:"since"`
	// Until is the whole hour at which it ends.
	Until time.Time `json:"until"`
	// Rows are in order of their start, and then of tenant, workspace, pool and provisioner. There is none where nothing was used.
	Rows []UsageRow `json:"rows"`
}

// UsageRow is what was used in one step. A dimension that the query does not split by is empty.
type UsageRow struct {
	// Tenant is whose usage it is, or "(other)" for the tenants that an hour's totals had no room for.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace is the tenant's, or "(other)" for those that an hour's totals had no room for.
	Workspace Workspace `json:"workspace,omitempty"`
	// Pool is where it was used. It may have been removed from the config since.
	Pool PoolName `json:"pool,omitempty"`
	// Provisioner is that of a lease's last worker. It is empty for a lease that had none launched.
	Provisioner Provisioner `json:"provisioner,omitempty"`
	// Start is when the row's hour or day begins, or with no step the period.
	Start time.Time `json:"start"`
	// Leases counts the leases that were admitted in the step.
	Leases int64 `json:"leases"`
	// Failed counts the admitted leases that ended in the step with the outcome failure, or that expired or were attested with no outcome.
	Failed int64 `json:"failed"`
	// Refused counts the asks that were rejected in the step. Unlike the other figures it is not exact.
	Refused int64 `json:"refused"`
	// UnitSeconds is the time that leases were held within the step, each multiplied by its units.
	UnitSeconds float64 `json:"unit_seconds"`
	// WaitedSeconds is the time that leases waited within the step, whether or not they were admitted in the end.
	WaitedSeconds float64 `json:"waited_seconds"`
}
