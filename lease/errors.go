package lease

import (
	"errors"
	"fmt"
	"time"
)

// Kind is what a caller can do about an error. Test for one with [errors.Is], which works the same
// on a coordinator and through the HTTP client.
type Kind string

// The kinds of error.
const (
	// ErrInvalid is a request that is wrong, or can never fit. Sending it again will not help.
	ErrInvalid Kind = "invalid"
	// ErrDenied is a missing identity or grant, or the wrong secret.
	ErrDenied Kind = "denied"
	// ErrNotFound is something that does not exist, or lies outside the caller's scope.
	ErrNotFound Kind = "not_found"
	// ErrNoCapacity is a full quota, pool or queue, or a rate limit. Ask again later.
	ErrNoCapacity Kind = "no_capacity"
	// ErrFrozen is a frozen pool, or the evidence that has just frozen it.
	ErrFrozen Kind = "frozen"
	// ErrReplay is a plan or job attempt that already has a lease, or had one.
	ErrReplay Kind = "replay"
	// ErrEnded is a lease that is over.
	ErrEnded Kind = "ended"
	// ErrWrongState is a call that the lease or run does not allow as it stands.
	ErrWrongState Kind = "wrong_state"
	// ErrUnavailable is a replica or an etcd that could not answer. The call may have taken effect,
	// and is safe to repeat with the same secret.
	ErrUnavailable Kind = "unavailable"
	// ErrLost is the cause of a [Held] context that ended because the lease can no longer be trusted.
	ErrLost Kind = "lost"
)

// Error implements error.
func (k Kind) Error() string { return string(k) }

// Error is every refusal and failure that Leasehold reports.
type Error struct {
	_ [0]func() // It may gain a list, so == must not compile.

	Kind   Kind
	Reason Reason
	// Message is safe to show the caller. It holds no secret and nothing of another tenant.
	Message string
	// Code is set where a failure class applies, and gives the phase and the action.
	Code Code
	// Decision is set on the refusal of an ask.
	Decision Decision
	// Lease and State name the existing lease of a replay, or the lease that is in the wrong state.
	Lease ID
	State State
	// RetryAfter is set on the refusal of an ask that a quota's rate or budget holds back. It is how long until the rate has
	// room for the ask, after those that wait for it already, or until the budget's period turns.
	RetryAfter time.Duration
	// Cause is the underlying error. It is for logs, and never crosses HTTP.
	Cause error
}

// Invalid returns the refusal of a request that is not well-formed.
func Invalid(format string, args ...any) error {
	return &Error{Kind: ErrInvalid, Reason: ReasonInvalid, Message: fmt.Sprintf(format, args...)}
}

// Error implements error.
func (e *Error) Error() string {
	text := e.Message
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	if e.Code != "" {
		return fmt.Sprintf("%s (%s, %s)", text, e.Reason, e.Code)
	}
	if e.Reason != ReasonInvalid {
		return fmt.Sprintf("%s (%s)", text, e.Reason)
	}
	return text
}

// Is matches the error's [Kind].
func (e *Error) Is(target error) bool { return target == e.Kind }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Phase returns the phase of the error's code.
func (e *Error) Phase() Phase { return e.Code.Phase() }

// Action returns what the error's code calls for.
func (e *Error) Action() Action { return e.Code.Action() }

// CodeOf returns the code that err carries, or "".
func CodeOf(err error) Code {
	e, ok := errors.AsType[*Error](err)
	if ok {
		return e.Code
	}
	return ""
}

// ReasonOf returns the reason that err carries, or "".
func ReasonOf(err error) Reason {
	e, ok := errors.AsType[*Error](err)
	if ok {
		return e.Reason
	}
	return ""
}
