package verify

import (
	"context"

	"github.com/leasehold-dev/leasehold/lease"
)

var (
	reconciliations = newStatement[Reconciliation]("reconciliation", "leasehold-reconciliation+jwt")
	approvals       = newStatement[Approval]("approval", "leasehold-approval+jwt")
)

// Reconciliation is an operator's word that a report accounts for one exact freeze of a pool.
type Reconciliation struct {
	Pool lease.PoolName `json:"pool"`
	// FreezeRevision is the freeze key's mod revision, which a new cause changes.
	FreezeRevision int64        `json:"freeze_revision"`
	Report         lease.Digest `json:"report"`
	IssuedAt       int64        `json:"iat"`
}

// Approval is a second operator's consent to lift that freeze on the strength of that report.
type Approval struct {
	Pool           lease.PoolName `json:"pool"`
	FreezeRevision int64          `json:"freeze_revision"`
	Report         lease.Digest   `json:"report"`
	// Reconciler is the key that signed the [Reconciliation].
	Reconciler lease.KeyID `json:"reconciler"`
	IssuedAt   int64       `json:"iat"`
}

// SignReconciliation signs a reconciliation.
func SignReconciliation(ctx context.Context, signer Signer, reconciliation Reconciliation) (lease.Token, error) {
	return reconciliations.sign(ctx, signer, reconciliation)
}

// SignApproval signs an approval.
func SignApproval(ctx context.Context, signer Signer, approval Approval) (lease.Token, error) {
	return approvals.sign(ctx, signer, approval)
}

// Approvers is a pool's pinned approver keys. Whoever unfreezes has to check that the two
// statements agree with each other and with the freeze, and that their keys differ.
type Approvers []PublicKey

// VerifyReconciliation returns the payload of a reconciliation, and the approver key that signed it.
func (a Approvers) VerifyReconciliation(token lease.Token) (Reconciliation, PublicKey, error) {
	return reconciliations.verify(token, a)
}

// VerifyApproval returns the payload of an approval, and the approver key that signed it.
func (a Approvers) VerifyApproval(token lease.Token) (Approval, PublicKey, error) {
	return approvals.verify(token, a)
}
