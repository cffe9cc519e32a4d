package lease

import (
	"github.com/leasehold-dev/leasehold/freeze"
)

// Code is a failure class of the slot controller.
type Code string

// The failure classes.
const (
	CodeConfig             Code = "RF_CAPACITY_CONFIG"
	CodeDriver             Code = "RF_CAPACITY_DRIVER"
	CodeVerifier           Code = "RF_CAPACITY_VERIFIER"
	CodeScope              Code = "RF_CAPACITY_SCOPE"
	CodeAcquireUnavailable Code = "RF_CAPACITY_ACQUIRE_UNAVAILABLE"
	CodeAcquireProof       Code = "RF_CAPACITY_ACQUIRE_PROOF"
	CodeReplay             Code = "RF_CAPACITY_REPLAY"
	CodeReceiptVerify      Code = "RF_CAPACITY_RECEIPT_VERIFY"
	CodeReceiptProof       Code = "RF_CAPACITY_RECEIPT_PROOF"
	CodeWorkerProof        Code = "RF_CAPACITY_WORKER_PROOF"
	CodeReplaceUnavailable Code = "RF_CAPACITY_REPLACE_UNAVAILABLE"
	CodeReplaceProof       Code = "RF_CAPACITY_REPLACE_PROOF"
	CodeFreezeReason       Code = "RF_CAPACITY_FREEZE_REASON"
	CodeFreezeProof        Code = "RF_CAPACITY_FREEZE_PROOF"
	CodeHandle             Code = "RF_CAPACITY_HANDLE"
	CodeState              Code = "RF_CAPACITY_STATE"
)

// Codes lists every failure class, by phase.
func Codes() []Code {
	return []Code{
		CodeConfig, CodeDriver, CodeVerifier, CodeScope,
		CodeAcquireUnavailable, CodeAcquireProof, CodeReplay,
		CodeReceiptVerify, CodeReceiptProof, CodeWorkerProof,
		CodeReplaceUnavailable, CodeReplaceProof,
		CodeFreezeReason, CodeFreezeProof,
		CodeHandle, CodeState,
	}
}

// Phase is the part of a slot's life in which a failure arises.
type Phase string

// The phases.
const (
	PhasePreMutation Phase = "PRE_MUTATION"
	PhaseAdmission   Phase = "ADMISSION"
	PhaseRetirement  Phase = "RETIREMENT"
	PhaseReplacement Phase = "REPLACEMENT"
	PhaseContainment Phase = "CONTAINMENT"
	PhaseAny         Phase = "ANY"
)

// Action is what a failure calls for, as a sentence. A release may reword it, so compare it only
// with the constants.
type Action string

// The actions, one for each phase.
const (
	ActionDenyBeforeClaim Action = "deny before any claim"
	ActionDenyLaunch      Action = "deny the launch; reconcile a claim that is in doubt"
	ActionKeepClosed      Action = "keep the slot closed; freeze"
	ActionFreezeAndPage   Action = "freeze; page the owner"
	ActionStopScheduling  Action = "scheduling must stop by other means until an operator reconciles"
	ActionDeny            Action = "deny; change nothing"
)

// Phase returns the phase of a listed code, or "".
func (c Code) Phase() Phase {
	phase, _ := c.class()
	return phase
}

// Action returns what a listed code calls for, or "".
func (c Code) Action() Action {
	_, action := c.class()
	return action
}

func (c Code) class() (Phase, Action) {
	switch c {
	case CodeConfig, CodeDriver, CodeVerifier, CodeScope:
		return PhasePreMutation, ActionDenyBeforeClaim
	case CodeAcquireUnavailable, CodeAcquireProof, CodeReplay:
		return PhaseAdmission, ActionDenyLaunch
	case CodeReceiptVerify, CodeReceiptProof, CodeWorkerProof:
		return PhaseRetirement, ActionKeepClosed
	case CodeReplaceUnavailable, CodeReplaceProof:
		return PhaseReplacement, ActionFreezeAndPage
	case CodeFreezeReason, CodeFreezeProof:
		return PhaseContainment, ActionStopScheduling
	case CodeHandle, CodeState:
		return PhaseAny, ActionDeny
	}
	return "", ""
}

// FreezeReason returns the reason to freeze with after a failed retirement or replacement, or "".
func (c Code) FreezeReason() freeze.Reason {
	switch {
	case c == CodeWorkerProof:
		return freeze.WorkerUnproven
	case c.Phase() == PhaseRetirement:
		return freeze.ReceiptInvalid
	case c.Phase() == PhaseReplacement:
		return freeze.ReplacementAmbiguous
	}
	return ""
}
