package wire

import (
	"net/http"

	"github.com/leasehold-dev/leasehold/lease"
)

// Problem is a refusal or a failure, as the problem details of RFC 9457.
type Problem struct {
	// Title is the standard text of the HTTP status.
	Title string `json:"title"`
	// Status repeats the HTTP status.
	Status int `json:"status"`
	// Detail is the cause, for a person.
	Detail string `json:"detail"`
	// Reason is the cause, for a program. Each route lists those that it answers with.
	Reason lease.Reason `json:"reason"`
	// Kind is what the caller can do about it.
	Kind lease.Kind `json:"kind"`
	// Decision is set on the refusal of an ask, unless nothing could be decided.
	Decision lease.Decision `json:"decision,omitempty"`
	// Code is the failure class, where one applies.
	Code lease.Code `json:"code,omitempty"`
	// Phase is the part of a slot's life that the Code belongs to.
	Phase lease.Phase `json:"phase,omitempty"`
	// Action is what the Code calls for, as a sentence that a release may reword.
	Action lease.Action `json:"action,omitempty"`
	// Lease is the existing lease of a replay, or the lease that is in the wrong state.
	Lease lease.ID `json:"lease,omitempty"`
	// State is that lease's.
	State lease.State `json:"state,omitempty"`
	// RetryAfter is how long until a quota has room for a refused ask, where that is known.
	RetryAfter lease.Duration `json:"retry_after,omitempty"`
}

// ProblemOf returns what a caller may be told of an error, which is all but its cause.
func ProblemOf(status int, e *lease.Error) Problem {
	return Problem{
		Title: http.StatusText(status), Status: status, Detail: e.Message, Reason: e.Reason, Kind: e.Kind, Decision: e.Decision,
		Code: e.Code, Phase: e.Phase(), Action: e.Action(), Lease: e.Lease, State: e.State, RetryAfter: lease.Duration(e.RetryAfter),
	}
}

// Err returns the error that the problem was made of.
func (p Problem) Err() *lease.Error {
	return &lease.Error{
		Kind: p.Kind, Reason: p.Reason, Message: p.Detail, Code: p.Code, Decision: p.Decision, Lease: p.Lease, State: p.State,
		RetryAfter: p.RetryAfter.Std(),
	}
}
