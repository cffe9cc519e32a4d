package lease

// Reason is a stable word for why a lease stands where it does, or why a call was refused.
type Reason string

// Why a request waits, or is refused for want of room.
const (
	ReasonPlatformQuota  Reason = "platform_quota"
	ReasonTenantQuota    Reason = "tenant_quota"
	ReasonWorkspaceQuota Reason = "workspace_quota"
	ReasonProviderCap    Reason = "provider_cap"
	ReasonRuntimeCap     Reason = "runtime_cap"
	ReasonPoolQuota      Reason = "pool_quota"
	ReasonClassQuota     Reason = "class_quota"
	ReasonKeyQuota       Reason = "key_quota"
	ReasonRateLimit      Reason = "rate_limit"
	ReasonBudgetSpent    Reason = "budget_spent"
	ReasonPoolFull       Reason = "pool_full"
	ReasonNoWorker       Reason = "no_worker"
	ReasonNoResource     Reason = "no_resource"
	ReasonQueueFull      Reason = "queue_full"
	ReasonPoolFrozen     Reason = "pool_frozen"
	ReasonNextInLine     Reason = "next_in_line"
)

// Where a lease with a slot stands.
const (
	ReasonAdmitted           Reason = "admitted"
	ReasonOffered            Reason = "offered"
	ReasonHolderSilent       Reason = "holder_silent"
	ReasonWaitingForCapacity Reason = "waiting_for_capacity"
	ReasonWaitingForProvider Reason = "waiting_for_provider"
	ReasonLaunchFailed       Reason = "launch_failed"
	ReasonLaunchExhausted    Reason = "launch_exhausted"
	ReasonWaitingForVolume   Reason = "waiting_for_volume"
	ReasonNeedsReconciling   Reason = "needs_reconciling"
	ReasonQuarantined        Reason = "quarantined"
)

// How a lease ended.
const (
	ReasonReleased  Reason = "released"
	ReasonRetired   Reason = "retired"
	ReasonExpired   Reason = "expired"
	ReasonCancelled Reason = "cancelled"
	ReasonAttested  Reason = "attested"
)

// Why a lease was told to stop. It keeps that reason while it is held, and when it has ended.
const (
	ReasonRevoked       Reason = "revoked"
	ReasonPreempted     Reason = "preempted"
	ReasonScaledDown    Reason = "scaled_down"
	ReasonRunnerDropped Reason = "runner_dropped"
	ReasonRunnerFailed  Reason = "runner_failed"
)

// What changed about a worker. A change of health has the health as its reason.
const (
	ReasonWorkerSilent    Reason = "worker_silent"
	ReasonWorkerDrained   Reason = "worker_drained"
	ReasonWorkerUndrained Reason = "worker_undrained"
	ReasonCircuitOpen     Reason = "circuit_open"
	ReasonCircuitTrial    Reason = "circuit_trial"
	ReasonCircuitClosed   Reason = "circuit_closed"
)

// Why a call was refused.
const (
	ReasonInvalid           Reason = "invalid"
	ReasonScopeRequired     Reason = "scope_required"
	ReasonResidency         Reason = "residency"
	ReasonCannotGiveBack    Reason = "cannot_give_back"
	ReasonKeyNotPinned      Reason = "key_not_pinned"
	ReasonPoolProvisioned   Reason = "pool_provisioned"
	ReasonNotFound          Reason = "not_found"
	ReasonPoolNotServed     Reason = "pool_not_served"
	ReasonUnauthenticated   Reason = "unauthenticated"
	ReasonNoGrant           Reason = "no_grant"
	ReasonWrongSecret       Reason = "wrong_secret"
	ReasonReplay            Reason = "replay"
	ReasonLeaseEnded        Reason = "lease_ended"
	ReasonMemberLost        Reason = "member_lost"
	ReasonWrongState        Reason = "wrong_state"
	ReasonNeedsApproval     Reason = "needs_approval"
	ReasonRunEnded          Reason = "run_ended"
	ReasonRunUnsettled      Reason = "run_unsettled"
	ReasonDeployedElsewhere Reason = "deployed_elsewhere"
	ReasonReceiptInvalid    Reason = "receipt_invalid"
	ReasonWorkerUnproven    Reason = "worker_unproven"
	ReasonContradicted      Reason = "contradicted"
	ReasonTooLarge          Reason = "too_large"
	ReasonRateLimited       Reason = "rate_limited"
	ReasonOverloaded        Reason = "overloaded"
	ReasonUnreachable       Reason = "unreachable"
	ReasonUnsettled         Reason = "unsettled"
	ReasonStoreFull         Reason = "store_full"
	ReasonStoreRefused      Reason = "store_refused"
	ReasonConfig            Reason = "config"
	ReasonUpgradeRequired   Reason = "upgrade_required"
	ReasonNoLogs            Reason = "no_logs"
	ReasonLogsUnavailable   Reason = "logs_unavailable"
	ReasonInternal          Reason = "internal"
)

var messages = map[Reason]string{
	ReasonPlatformQuota:  "the platform's quota is in use",
	ReasonTenantQuota:    "the tenant's quota is in use",
	ReasonWorkspaceQuota: "the workspace's quota is in use",
	ReasonProviderCap:    "the cap on the requested provider is reached",
	ReasonRuntimeCap:     "the cap on the requested runtime is reached",
	ReasonPoolQuota:      "a quota on the pool is in use",
	ReasonClassQuota:     "the class's quota is in use",
	ReasonKeyQuota:       "the key's quota is in use",
	ReasonRateLimit:      "as many units were granted as a quota's rate allows for now",
	ReasonBudgetSpent:    "the budget for this period is spent",
	ReasonPoolFull:       "every slot of the pool is taken",
	ReasonNoWorker:       "no eligible worker has room",
	ReasonNoResource:     "no resource that matches is free",
	ReasonQueueFull:      "the queue is full",
	ReasonPoolFrozen:     "the pool is frozen until an operator reconciles and unfreezes it",
	ReasonNextInLine:     "there is room, and it is being granted in order",

	ReasonAdmitted:           "the lease holds a slot",
	ReasonOffered:            "a slot is on offer: renew to collect it",
	ReasonHolderSilent:       "the holder stopped renewing; the slot stays closed until there is proof that its worker is gone",
	ReasonWaitingForCapacity: "waiting for capacity: the lease keeps its slot, and no launch try is spent",
	ReasonWaitingForProvider: "waiting for the provider's API, which throttles or is down: the lease keeps its slot, and no launch try is spent",
	ReasonLaunchFailed:       "a launch failed, and will be tried again",
	ReasonLaunchExhausted:    "every launch try is spent",
	ReasonWaitingForVolume:   "the worker is gone, and its volume is still being deleted",
	ReasonNeedsReconciling:   "the worker's fate is in doubt; an operator has to reconcile the pool",
	ReasonQuarantined:        "the worker's fate is in doubt; its slot stays closed until there is proof that the worker is gone",

	ReasonReleased:  "the holder released the slot",
	ReasonRetired:   "the worker was proven gone, and the slot reopened",
	ReasonExpired:   "the lease was not renewed within its ttl",
	ReasonCancelled: "the request was cancelled",
	ReasonAttested:  "an operator attested that the worker is gone",

	ReasonMemberLost: "another lease of its joint claim is lost, so it can no longer be renewed",

	ReasonRevoked:       "the lease was revoked",
	ReasonPreempted:     "the lease was preempted",
	ReasonScaledDown:    "the runner was no longer needed",
	ReasonRunnerDropped: "the CI system dropped the runner",
	ReasonRunnerFailed:  "the runner never came to take a job",
}

// Message says the reason in words that are safe to show any tenant.
func (r Reason) Message() string {
	message, ok := messages[r]
	if ok {
		return message
	}
	return string(r)
}
