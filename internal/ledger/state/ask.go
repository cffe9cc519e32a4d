package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// Ask is a request for a slot. Its sender has validated the request.
type Ask struct {
	// ID is a random id, from which that of a new lease is made.
	ID      lease.ID
	Request lease.Request
	Secret  lease.Digest
	Caller  lease.Caller
	// NeverRenews gives a request that names no ttl the longest that its pool allows.
	NeverRenews bool
	// Listener is set on an ask for a CI runner, which is named after the request's job.
	Listener *Listener
}

// Pool implements [Command].
func (c *Ask) Pool() lease.PoolName { return c.Request.Pool }

// Phase implements [Command].
func (*Ask) Phase() Phase { return PhaseAsk }

// Apply implements [Command].
func (c *Ask) Apply(tx *Tx) (Result, error) {
	if c.Listener != nil {
		if err := c.Listener.checkAsk(tx); err != nil {
			return Result{}, err
		}
	}
	result, err := c.decide(tx)
	if err == nil && c.Listener != nil {
		tx.Put(c.Listener.rosterKey(c.Request.Job), record.Encode(&record.RosterEntry{Lease: result.Lease.ID}))
		tx.touchHead(tx.Use(tx.state.byName[c.Pool()]))
	}
	return result, Rejected(err)
}

// Rejected marks the refusal of an ask as a rejection, unless it has a decision already or could not be decided.
func Rejected(err error) error {
	refusal, ok := errors.AsType[*lease.Error](err)
	if !ok || refusal.Decision != "" || refusal.Kind == lease.ErrUnavailable {
		return err
	}
	marked := *refusal
	marked.Decision = lease.DecisionRejected
	return &marked
}

// decide checks the ask against the config and against earlier leases, and then passes it to the scheduler.
func (c *Ask) decide(tx *Tx) (Result, error) {
	scope, err := c.scope(tx.state.settings)
	if err != nil {
		return Result{}, err
	}
	pool, err := tx.Configured(c.Request.Pool, c.Caller)
	if err != nil {
		return Result{}, err
	}
	if err := cmp.Or(pool.checkStorableRequest(&c.Request), c.checkGivesBack(pool.config)); err != nil {
		return Result{}, err
	}
	r := c.newLease(tx, pool.config, scope)
	earlier := pool.liveWithPlan(&r.Work)
	if earlier != nil {
		return c.resendOrReplay(tx, pool, earlier, scope)
	}
	if err := c.checkNew(tx, pool, &r); err != nil {
		return Result{}, err
	}
	if tx.state.board.LacksSpending() {
		return Result{}, errNextCommit
	}
	if len(c.Request.With) > 0 {
		return c.scheduleJoint(tx, pool, r)
	}
	return c.schedule(tx, pool, r)
}

// checkNew refuses a new lease that its pool would not take even if it had room. It narrows the lease's residency.
func (c *Ask) checkNew(tx *Tx, pool *PoolTx, r *record.Lease) error {
	if err := tx.CheckAdmits(pool); err != nil && !c.waitsOutFreeze(pool) {
		return err
	}
	for _, key := range pool.replayRecords(&r.Work) {
		used := tx.Lookup(key)
		// A record that this decision wrote has a value, but no revision yet.
		if used.Exists() || used.Value != nil {
			return replayOfEnded(used.Value)
		}
	}
	// This comes after a resend is recognised, so that new keys or a lower max_ttl keep nobody from their own lease.
	if err := cmp.Or(c.checkKeys(pool.config), c.checkTTL(pool.config)); err != nil {
		return err
	}
	residency, allowed := tx.state.board.Residency(r.Tenant, c.Request.Residency)
	if !allowed {
		return refuse(lease.ErrInvalid, lease.ReasonResidency, "the requested residency lies outside the tenant's policy")
	}
	r.Residency = residency
	if err := checkLaunchable(pool.config, r); err != nil {
		return err
	}
	return tx.checkSpace()
}

// checkGivesBack keeps an asker from taking a slot that it could never reopen.
func (c *Ask) checkGivesBack(pool *config.Pool) error {
	ways := c.Request.GivesBack
	switch {
	case len(ways) == 0:
		return nil
	case pool.Provisioned():
		return refuse(lease.ErrInvalid, lease.ReasonPoolProvisioned, "pool %s launches its own workers, so the asker cannot hold its slots", pool.Name)
	case !slices.Contains(ways, pool.Reopen):
		return refuse(lease.ErrInvalid, lease.ReasonCannotGiveBack, "the slots of pool %s reopen by %s, which the asker cannot give", pool.Name, pool.Reopen)
	}
	return nil
}

// checkKeys refuses an asker who would sign its evidence with a key that the pool does not pin. That evidence
// would fail its check, and freeze the pool.
func (c *Ask) checkKeys(pool *config.Pool) error {
	if pool.Reopen != lease.ReopenProof {
		return nil
	}
	check := func(role string, id lease.KeyID, pinned []verify.PublicKey) error {
		isPinned := slices.ContainsFunc(pinned, func(key verify.PublicKey) bool { return key.ID() == id })
		if id == "" || isPinned {
			return nil
		}
		return refuse(lease.ErrInvalid, lease.ReasonKeyNotPinned, "pool %s does not pin %s as a %s key", pool.Name, id, role)
	}
	return cmp.Or(check("receipt", c.Request.ReceiptKey, pool.ReceiptKeys), check("witness", c.Request.WitnessKey, pool.WitnessKeys))
}

// checkTTL refuses a ttl above the pool's max_ttl. Giving a shorter one would be unsafe: an asker that goes by the ttl
// it named would still be working when its slot moved.
func (c *Ask) checkTTL(pool *config.Pool) error {
	if c.Request.TTL > pool.LongestTTL() {
		return lease.Invalid("ttl is %s, which is longer than the max_ttl of pool %s (%s)", c.Request.TTL, pool.Name, pool.LongestTTL())
	}
	return nil
}

// scope returns the lease's tenant and workspace. The request may name them, within what the caller's identity
// fixes. In local mode those that neither names get a default.
func (c *Ask) scope(settings *Settings) (lease.Scope, error) {
	asked := lease.Scope{
		Platform: settings.Platform, Tenant: cmp.Or(c.Request.Tenant, c.Caller.Tenant), Workspace: cmp.Or(c.Request.Workspace, c.Caller.Workspace),
	}
	identity := lease.Caller{Tenant: c.Caller.Tenant, Workspace: c.Caller.Workspace}
	if !identity.Reaches("", asked) {
		return asked, refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may not ask for that tenant or workspace")
	}
	if settings.Mode == config.SaaS && (asked.Tenant == "" || asked.Workspace == "") {
		return asked, scopeRequired(asked)
	}
	asked.Tenant, asked.Workspace = cmp.Or(asked.Tenant, lease.LocalTenant), cmp.Or(asked.Workspace, lease.LocalWorkspace)
	return asked, nil
}

// scopeRequired refuses a request that lacks a part of its scope, and says which.
func scopeRequired(asked lease.Scope) error {
	lacks := "names neither"
	if asked.Tenant != "" {
		lacks = "names no workspace"
	} else if asked.Workspace != "" {
		lacks = "names no tenant"
	}
	refusal := refuse(lease.ErrInvalid, lease.ReasonScopeRequired, "every request must name its tenant and its workspace, and this one %s", lacks)
	refusal.Code = lease.CodeScope
	return refusal
}

// newLease returns the lease that the ask would create, as a waiter that has no place in the queue yet.
func (c *Ask) newLease(tx *Tx, pool *config.Pool, scope lease.Scope) record.Lease {
	r := record.Lease{
		State: lease.StateQueued, Reopen: pool.Reopen, Provisioned: pool.Provisioned(),
		Holder: cmp.Or(c.Caller.Name, tx.in.Replica), HolderHash: c.Secret, AskedAt: tx.wall,
	}
	defaultTTL := pool.TTL
	if c.NeverRenews {
		defaultTTL = pool.LongestTTL()
	}
	r.SetRequest(&c.Request, scope, defaultTTL)
	if c.Listener != nil {
		r.Runner = &record.Runner{Set: c.Listener.ID}
	}
	return r
}

// waitsOutFreeze reports whether the pool is frozen, and has the ask wait for the unfreeze instead of refusing it.
// Drift counts as a freeze, because it is about to become one.
func (c *Ask) waitsOutFreeze(pool *PoolTx) bool {
	frozen := pool.Frozen() || pool.Drifted()
	poolQueues := pool.state.settings.Err == nil && pool.config.WhenFrozen == config.QueueWhenFrozen
	return frozen && poolQueues && c.Request.Queues()
}

// checkLaunchable refuses a lease that no provisioner of its pool could ever launch.
func checkLaunchable(pool *config.Pool, r *record.Lease) error {
	if !r.Provisioned {
		return nil
	}
	if !slices.ContainsFunc(pool.Provisioners, func(p config.Provisioner) bool { return Resides(p, r.Residency) }) {
		return refuse(lease.ErrInvalid, lease.ReasonResidency, "pool %s cannot launch workers within that residency", pool.Name)
	}
	if len(r.Secrets) > 0 && pool.SecretsDir == "" {
		return lease.Invalid("the request names secrets, and pool %s has none", pool.Name)
	}
	return nil
}

// Resides reports whether a provisioner launches its workers within a residency.
func Resides(p config.Provisioner, residency []lease.Region) bool {
	return len(residency) == 0 || slices.Contains(residency, p.Region)
}

// schedule admits, queues or refuses a new lease, as the scheduler decides.
func (c *Ask) schedule(tx *Tx, pool *PoolTx, r record.Lease) (Result, error) {
	board := tx.state.board
	id := tx.newID(pool, c.ID)
	r.Arrival = tx.nextArrival()
	tx.arrivals++
	if board.Shared() {
		tx.GuardAllPools()
	}
	demand := demandOf(pool.name, id, &r)
	if err := board.CheckSpelling(&demand); err != nil {
		return Result{}, err
	}
	verdict, err := c.verdict(tx, pool, &demand)
	if err != nil {
		return Result{}, err
	}
	switch verdict.Decision {
	case lease.DecisionAdmitted:
		return tx.answer(tx.claim(pool, id, r, verdict.Worker, verdict.Resource, lease.StateHeld, r.Holder), c.Caller), nil
	case lease.DecisionQueued:
		r.FairTag = board.NextFairTag(&demand)
		l := tx.PutLease(pool, id, r)
		tx.EmitLease(pool, id, &l.Lease, lease.Event{Kind: lease.EventQueued, By: r.Holder, Reason: verdict.Reason})
		return tx.answer(l, c.Caller), nil
	default:
		return Result{}, c.noRoom(tx, &demand, &demand, verdict)
	}
}

func (tx *Tx) nextArrival() int64 { return tx.state.revision*record.ArrivalsPerRevision + tx.arrivals }

func (c *Ask) verdict(tx *Tx, pool *PoolTx, demand *schedule.Demand) (schedule.Verdict, error) {
	board, willingToWait := tx.state.board, c.Request.Queues()
	if c.waitsOutFreeze(pool) {
		return board.DecideFrozen(demand, tx.wall), nil
	}
	return tx.keepOrder(board.Decide(demand, willingToWait, tx.wall), demand, willingToWait)
}

// answer returns a live lease as its caller may see it.
func (tx *Tx) answer(l *Lease, caller lease.Caller) Result {
	return Result{Lease: new(tx.state.Explain(l, l.InfoFor(l.ID(), caller), caller, tx.in.Now))}
}
