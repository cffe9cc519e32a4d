package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/keys"
	"github.com/leasehold-dev/leasehold/internal/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// Target is the lease that a command is about, and who sends it.
type Target struct {
	ID     lease.ID
	Caller lease.Caller
}

// Pool implements [Command].
func (t Target) Pool() lease.PoolName { return t.ID.Pool() }

// Phase implements [Command].
func (Target) Phase() Phase { return PhaseHolder }

// Found is a lease that a command looked up.
type Found struct {
	*record.Lease
	Batch *Batch
	// Live is nil for a lease that has ended, and Revision is then that of its end.
	Live     *Lease
	Revision int64
}

// Find looks a lease up, live or ended. One outside the caller's reach is not found.
func (tx *Tx) Find(t Target) (Found, error) {
	p := tx.state.byName[t.Pool()]
	if p == nil || p.name == keys.All {
		return Found{}, NoLease(t.ID)
	}
	found := Found{Batch: tx.Use(p), Live: p.leases[t.ID]}
	if found.Live != nil {
		found.Lease = &found.Live.Lease
	} else {
		entry := tx.Recall(keys.Ended(p.name, t.ID))
		ended, err := record.Decode[record.Lease](entry.Value)
		if err != nil || ended.State != lease.StateEnded {
			return Found{}, NoLease(t.ID)
		}
		found.Lease, found.Revision = new(ended.At(entry.Revision)), entry.Revision
	}
	if !t.Caller.Reaches(p.name, found.Scope) {
		return Found{}, NoLease(t.ID)
	}
	return found, nil
}

// Holder is a [Target] with the hash of the secret that the caller showed.
type Holder struct {
	Target
	Secret lease.Digest
}

// Authenticate refuses a caller who does not hold the lease.
func (h Holder) Authenticate(r *record.Lease) error {
	if h.Caller.OnlyRecovered && (!r.Recovered || r.Holder != h.Caller.Name) {
		return refuse(lease.ErrDenied, lease.ReasonNoGrant, "this identity may act only on leases that it recovered")
	}
	if !r.HolderHash.Equal(h.Secret) {
		refusal := refuse(lease.ErrDenied, lease.ReasonWrongSecret, "that is not the secret of lease %s", h.ID)
		refusal.Code = lease.CodeHandle
		return refusal
	}
	return nil
}

func (h Holder) find(tx *Tx) (Found, error) {
	found, err := tx.Find(h.Target)
	if err == nil {
		err = h.Authenticate(found.Lease)
	}
	return found, err
}

// Ended is the refusal of a lease that is over.
func Ended(id lease.ID, r *record.Lease) error {
	refusal := refuse(lease.ErrEnded, lease.ReasonLeaseEnded, "lease %s has ended: %s", id, r.Reason.Message())
	refusal.Code, refusal.Lease, refusal.State = lease.CodeState, id, lease.StateEnded
	return refusal
}

// WrongState is the refusal of a call that the lease does not allow as it stands.
func WrongState(id lease.ID, r *record.Lease, why string) error {
	refusal := refuse(lease.ErrWrongState, lease.ReasonWrongState, "lease %s is %s: %s", id, r.State, why)
	refusal.Code, refusal.Lease, refusal.State = lease.CodeState, id, r.State
	return refusal
}

const onlyOperators = "only an operator's reconciliation can clear it"

// CheckSound refuses a lease that has ended, or whose slot has drifted.
func (f Found) CheckSound(id lease.ID) error {
	if f.Live == nil {
		return Ended(id, f.Lease)
	}
	if !f.Batch.sound(f.Live) {
		refusal := refuse(lease.ErrFrozen, lease.ReasonPoolFrozen, "the slot of lease %s was changed outside Leasehold; an operator has to reconcile the pool", id)
		refusal.Code = lease.CodeState
		return refusal
	}
	return nil
}

func (f Found) repeated(t Target) Result {
	return Result{Lease: new(Show(t.ID, f.Lease, t.Caller)), Revision: f.Revision, Repeated: true}
}

func (tx *Tx) end(f Found, t Target, how Ending) Result {
	how.By = t.Caller.Name
	return Result{Lease: new(Show(t.ID, tx.End(f.Batch, f.Live, how), t.Caller))}
}

// Renew keeps a holder or a waiter alive, and collects an offer.
type Renew struct{ Holder }

// Phase implements [Command].
func (Renew) Phase() Phase { return PhaseRenew }

// Apply implements [Command].
func (c Renew) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	if found.Live == nil {
		return Result{}, Ended(c.ID, found.Lease)
	}
	if found.State == lease.StateFailed {
		return Result{}, WrongState(c.ID, found.Lease, onlyOperators)
	}
	return tx.renew(found.Batch, found.Live, c.Caller)
}

func (tx *Tx) renew(b *Batch, l *Lease, caller lease.Caller) (Result, error) {
	switch {
	case l.State == lease.StateOffered && b.admits():
		l = tx.collect(b, l, caller.Name)
	case l.State == lease.StateOffered && b.sound(l):
		l = tx.returnOffer(b, l)
	case l.State == lease.StateLapsed:
		r := l.Lease
		r.State = lease.StateHeld
		l = tx.PutLease(b, l.ID(), r)
		tx.EmitLease(b, l.ID(), &l.Lease, lease.Event{Kind: lease.EventResumed, By: caller.Name})
	}
	if ttl := (timerID{leaseTTL, string(l.ID())}); !b.alive[ttl] && l.expires() {
		b.alive[ttl], b.renewals, b.dirty = true, append(b.renewals, l.ID()), true
		tx.bytes += len(l.ID()) + len(`"",`)
	}
	return tx.answer(l, caller), nil
}

// Release ends a waiter, or a holder in a release pool.
type Release struct {
	Holder
	Outcome lease.Outcome
}

// Apply implements [Command].
func (c Release) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	if found.Live == nil && (found.Reason == lease.ReasonReleased || found.Reason == lease.ReasonCancelled) && found.Outcome == c.Outcome {
		return found.repeated(c.Target), nil
	}
	if err := found.CheckSound(c.ID); err != nil {
		return Result{}, err
	}
	switch {
	case found.State.Waits():
		return tx.end(found, c.Target, Ending{Kind: lease.EventWithdrawn, Reason: lease.ReasonCancelled, Outcome: c.Outcome}), nil
	case found.State == lease.StateFailed:
		return Result{}, WrongState(c.ID, found.Lease, onlyOperators)
	case found.Provisioned:
		return Result{}, WrongState(c.ID, found.Lease, "the pool's provisioners retire it; to call its job off, cancel it")
	case found.Reopen == lease.ReopenProof:
		return Result{}, WrongState(c.ID, found.Lease, "a slot of a proof pool reopens only when it is retired with evidence")
	}
	return tx.end(found, c.Target, Ending{Kind: lease.EventReleased, Reason: lease.ReasonReleased, Outcome: c.Outcome}), nil
}

// CheckRetirable refuses a lease that its holder cannot retire.
func CheckRetirable(id lease.ID, r *record.Lease) error {
	switch {
	case r.State == lease.StateEnded:
		return Ended(id, r)
	case r.State == lease.StateFailed:
		return WrongState(id, r, onlyOperators)
	case r.State.Waits():
		return WrongState(id, r, "it has launched nothing, so release it")
	case r.Reopen != lease.ReopenProof:
		return WrongState(id, r, "its pool takes no evidence, so release it")
	case r.Provisioned:
		return WrongState(id, r, "the pool's provisioners retire it")
	}
	return nil
}

// Retire reopens a proof slot. Its evidence has been verified against Claim.
type Retire struct {
	Holder
	Claim    lease.Claim
	Evidence lease.Evidence
	Receipt  lease.Receipt
	// Pinned is the revision of the config whose keys verified it, or 0 if the caller has its own keys.
	Pinned int64
}

// RetireFor returns the command that makes a replacement.
func RetireFor(r lease.Replacement) *Retire {
	holder := Holder{Target: Target{ID: r.Claim.Lease, Caller: r.Caller}, Secret: r.Secret.Digest()}
	return &Retire{Holder: holder, Claim: r.Claim, Evidence: r.Evidence, Receipt: r.Receipt}
}

// Reopened returns the slot as a retirement left it.
func (r Result) Reopened() lease.Slot {
	if r.Lease == nil || r.Lease.Slot == nil {
		return lease.Slot{}
	}
	open := lease.Claim{Pool: r.Lease.Pool, Slot: *r.Lease.Slot, Generation: *r.Lease.Generation + 1}
	return lease.Slot{Claim: open, Receipt: r.Lease.Receipt, Revision: r.Revision}
}

// Apply implements [Command].
func (c *Retire) Apply(tx *Tx) (Result, error) {
	found, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	digest := c.Receipt.Digest()
	if found.Live == nil && found.Receipt == digest {
		return found.repeated(c.Target), nil
	}
	if err := cmp.Or(CheckRetirable(c.ID, found.Lease), found.CheckSound(c.ID)); err != nil {
		return Result{}, err
	}
	// A run may have been named, or a key unpinned, since the evidence was checked.
	claim, _ := found.Info(c.ID).Claim()
	if claim.Slot != c.Claim.Slot || claim.MatchReceipt(c.Receipt) != nil || c.Pinned != 0 && c.Pinned != tx.state.settings.Revision {
		return Result{}, WrongState(c.ID, found.Lease, "it is no longer what the evidence was checked against")
	}
	return tx.end(found, c.Target, Ending{Kind: lease.EventRetired, Reason: lease.ReasonRetired, Evidence: &c.Evidence, Receipt: digest}), nil
}

// Recover takes over a lapsed lease under a new secret and a new fence.
type Recover struct{ Holder }

// Apply implements [Command].
func (c Recover) Apply(tx *Tx) (Result, error) {
	found, err := tx.Find(c.Target)
	if err == nil {
		err = found.CheckSound(c.ID)
	}
	if err != nil {
		return Result{}, err
	}
	b, r := found.Batch, *found.Lease
	if r.Recovered && r.HolderHash.Equal(c.Secret) && r.State != lease.StateFailed {
		result, err := tx.renew(b, found.Live, c.Caller)
		result.Repeated = true
		return result, err
	}
	if r.State != lease.StateLapsed {
		return Result{}, WrongState(c.ID, &r, "only a lapsed lease can be recovered")
	}
	if r.HolderHash.Equal(c.Secret) {
		return Result{}, lease.Invalid("recovering needs a new secret; with this one, renew the lease")
	}
	r.State, r.Holder, r.HolderHash, r.Recovered = lease.StateHeld, cmp.Or(c.Caller.Name, tx.in.Replica), c.Secret, true
	r.Claim = &record.Claim{Slot: r.Claim.Slot, Generation: r.Claim.Generation}
	tx.putSlot(b, r.Claim.Slot, claimedBy(c.ID, &r))
	tx.raiseStake(b, StakeClaim)
	l := tx.PutLease(b, c.ID, r)
	tx.EmitLease(b, c.ID, &l.Lease, lease.Event{Kind: lease.EventRecovered, By: r.Holder})
	return tx.renew(b, l, c.Caller)
}

// Clear is an operator's ending of a lease whose holder cannot end it: with evidence that the
// operator has verified, or on the operator's word.
type Clear struct {
	Target
	// Seen is the lease as the operator judged it. The command is refused if it has changed since.
	Seen lease.Info
	// Evidence and Receipt, or else Attestation.
	Evidence    *lease.Evidence
	Receipt     lease.Digest
	Attestation string
}

// Apply implements [Command].
func (c *Clear) Apply(tx *Tx) (Result, error) {
	found, err := tx.Find(c.Target)
	if err != nil {
		return Result{}, err
	}
	how := Ending{Kind: lease.EventRetired, Reason: lease.ReasonRetired, Evidence: c.Evidence, Receipt: c.Receipt}
	if c.Receipt == "" {
		how = Ending{Kind: lease.EventAttested, Reason: lease.ReasonAttested, Note: c.Attestation}
	}
	if found.Live == nil && found.Reason == how.Reason && found.Receipt == how.Receipt {
		return found.repeated(c.Target), nil
	}
	if err := found.CheckSound(c.ID); err != nil {
		return Result{}, err
	}
	now := found.Info(c.ID)
	switch {
	case c.Receipt == "" && c.Attestation == "":
		return Result{}, lease.Invalid("clearing lease %s needs evidence or an attestation", c.ID)
	case now.State.Waits():
		return Result{}, WrongState(c.ID, found.Lease, "it has launched nothing")
	case now.State != c.Seen.State || now.Fence != c.Seen.Fence || now.Run != c.Seen.Run || now.Worker != c.Seen.Worker:
		return Result{}, WrongState(c.ID, found.Lease, "it has changed since it was looked at; reconcile again")
	}
	return tx.end(found, c.Target, how), nil
}
