package lease

// QuotaUse is how much of one quota is in use. The fields that are set name the quota; with none
// set it is the platform's.
type QuotaUse struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Tenant is the one whose leases the quota counts.
	Tenant Tenant `json:"tenant,omitempty"`
	// Workspace is the one whose leases it counts.
	Workspace Workspace `json:"workspace,omitempty"`
	// Provider is the one whose leases it counts.
	Provider Provider `json:"provider,omitempty"`
	// Runtime is the one whose leases it counts.
	Runtime Runtime `json:"runtime,omitempty"`
	// Pools are those whose leases it counts together.
	Pools []PoolName `json:"pools,omitempty"`
	// Class is the one whose leases it counts.
	Class Class `json:"class,omitempty"`
	// Key is the one whose leases it counts.
	Key Key `json:"key,omitempty"`
	// Entry is the selector that the quota has in the config. It is nil for the quota of the platform, or of
	// just a tenant, a tenant's workspace, a provider or a runtime.
	Entry *Selector `json:"entry,omitempty"`
	// Active is the units of the leases that have a slot.
	Active int `json:"active"`
	// ActiveLimit is the most units that may have a slot. It is nil if there is no limit.
	ActiveLimit *int `json:"active_limit,omitempty"`
	// Queued counts the leases that wait.
	Queued int `json:"queued"`
	// QueuedLimit is the most leases that may wait. It is nil if there is no limit.
	QueuedLimit *int `json:"queued_limit,omitempty"`
	// Weight is a tenant's share of the grants while several tenants wait.
	Weight int `json:"weight,omitempty"`
	// Rate is how much of the quota's rate is in use. It is nil for a quota that has none.
	Rate *RateUse `json:"rate,omitempty"`
	// Budget is how much of the quota's budget is spent. It is nil for a quota that has none.
	Budget *BudgetUse `json:"budget,omitempty"`
	// Guaranteed is the units that a tenant gets ahead of all who are beyond theirs.
	Guaranteed int `json:"guaranteed,omitempty"`
}

// RateUse is how much of a quota's rate is in use.
type RateUse struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Granted is the units that were granted within the last Per, or are on offer.
	Granted int `json:"granted"`
	// Units is how many the rate allows in that time.
	Units int `json:"units"`
	// Per is the length of the rate's window.
	Per Duration `json:"per"`
}
