package lease

import (
	"cmp"
	"fmt"
)

// Claim is a lease's hold on one generation of one slot. It is what evidence has to match.
type Claim struct {
	Lease      ID         `json:"lease,omitempty"`
	Pool       PoolName   `json:"pool"`
	Slot       int        `json:"slot"`
	Generation Generation `json:"generation"`
	Fence      Fence      `json:"fence,omitempty"`
	Plan       string     `json:"plan,omitempty"`
	Job        string     `json:"job,omitempty"`
	Attempt    int        `json:"attempt,omitempty"`
	// Worker is the one recorded on the lease, if any, and Started says that its run is up.
	Worker  WorkerID `json:"worker,omitempty"`
	Started bool     `json:"started,omitempty"`
}

// Claim returns the lease's claim, and false if it never had a slot.
func (i Info) Claim() (Claim, bool) {
	if i.Slot == nil || i.Generation == nil {
		return Claim{}, false
	}
	return Claim{
		Lease: i.ID, Pool: i.Pool, Slot: *i.Slot, Generation: *i.Generation, Fence: i.Fence,
		Plan: i.Plan, Job: i.Job, Attempt: i.Attempt, Worker: i.Worker, Started: i.RunState == RunStarted,
	}, true
}

// Check verifies evidence and matches it to the claim. It returns the receipt, or an [Error] with
// a code of the retirement phase. It changes nothing.
func (c Claim) Check(verifier Verifier, evidence Evidence) (Receipt, error) {
	receipt, err := verifier.VerifyReceipt(evidence.Receipt)
	if err != nil {
		return Receipt{}, refuseEvidence(CodeReceiptVerify, ReasonReceiptInvalid, "the receipt does not verify", err)
	}
	if err := c.MatchReceipt(receipt); err != nil {
		return Receipt{}, err
	}
	proof, err := verifier.VerifyWorkerProof(evidence.WorkerProof)
	if err != nil {
		return Receipt{}, refuseEvidence(CodeWorkerProof, ReasonWorkerUnproven, "the worker proof does not verify", err)
	}
	if err := c.matchProof(receipt, proof); err != nil {
		return Receipt{}, refuseEvidence(CodeWorkerProof, ReasonWorkerUnproven, "the worker proof does not match", err)
	}
	return receipt, nil
}

// MatchReceipt refuses a verified receipt that is not for this claim, or that leaves anything behind.
func (c Claim) MatchReceipt(r Receipt) error {
	storage := Deleted
	if r.Kind == ReceiptCompensation && r.Storage == NeverCreated && !c.Started {
		storage = NeverCreated
	}
	kind := ReceiptNormal
	if r.Kind == ReceiptCompensation {
		kind = ReceiptCompensation
	}
	err := cmp.Or(
		same("lease", r.Lease, c.Lease),
		same("pool", r.Pool, c.Pool),
		same("generation", r.Generation, c.Generation),
		same("plan", r.Plan, c.Plan),
		same("job", r.Job, c.Job),
		same("attempt", r.Attempt, c.Attempt),
		same("worker", r.Worker, cmp.Or(c.Worker, r.Worker)),
		same("kind", r.Kind, kind),
		same("stage", r.Stage, StageInstanceTermination),
		same("storage", r.Storage, storage),
	)
	if err == nil && storage == Deleted {
		err = CheckText("worker", r.Worker)
	}
	if err != nil {
		return refuseEvidence(CodeReceiptProof, ReasonReceiptInvalid, "the receipt does not match", err)
	}
	return nil
}

func (c Claim) matchProof(r Receipt, p WorkerProof) error {
	state := Terminated
	if r.Storage == NeverCreated {
		state = NeverCreated
	}
	return cmp.Or(
		same("lease", p.Lease, c.Lease),
		same("pool", p.Pool, c.Pool),
		same("generation", p.Generation, c.Generation),
		same("worker", p.Worker, r.Worker),
		same("state", p.State, state),
		same("root_volume", p.RootVolume, r.Storage),
	)
}

func same[T comparable](field string, have, want T) error {
	if have == want {
		return nil
	}
	return fmt.Errorf("its %s is %.128q, and should be %q", field, fmt.Sprint(have), fmt.Sprint(want))
}

func refuseEvidence(code Code, reason Reason, what string, why error) error {
	return &Error{Kind: ErrFrozen, Reason: reason, Code: code, Message: fmt.Sprintf("%s: %.400s", what, why)}
}
