package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// statusError is a refusal that sets its own HTTP status, such as 413 or 415, in place of the status of its kind.
type statusError struct {
	status  int
	refusal *lease.Error
}

func (e *statusError) Error() string { return e.refusal.Error() }
func (e *statusError) Unwrap() error { return e.refusal }

func refusalWithStatus(status int, format string, args ...any) error {
	refusal := &lease.Error{Kind: lease.ErrInvalid, Reason: lease.ReasonInvalid, Message: fmt.Sprintf(format, args...)}
	switch status {
	case http.StatusRequestEntityTooLarge:
		refusal.Reason = lease.ReasonTooLarge
	case http.StatusRequestTimeout:
		refusal.Kind, refusal.Reason = lease.ErrUnavailable, lease.ReasonUnreachable
	}
	return &statusError{status: status, refusal: refusal}
}

func badRequest(format string, args ...any) error {
	return refusalWithStatus(http.StatusBadRequest, format, args...)
}

func notFound(message string) error {
	return &lease.Error{Kind: lease.ErrNotFound, Reason: lease.ReasonNotFound, Message: message}
}

// refuse answers with a problem.
func (x *exchange) refuse(err error) {
	problem := x.problem(err)
	x.status = problem.Status
	switch x.status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", `Bearer realm="leasehold"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := max(1, int64(math.Ceil(problem.RetryAfter.Std().Seconds())))
		x.w.Header().Set(retryAfter, strconv.FormatInt(seconds, 10))
	}
	_ = write(x, typeProblem, &problem) // Strings and numbers always marshal.
}

// problem is the one place where an error becomes what a caller is told. It audits denials.
func (x *exchange) problem(err error) wire.Problem {
	refusal := refusalOf(err)
	status := statusOf(refusal)
	own, ok := errors.AsType[*statusError](err)
	if ok {
		status = own.status
	}
	x.reason = refusal.Reason
	if x.reason == lease.ReasonInternal {
		x.server.logger.Error("request failed", zap.String("route", string(x.route)), zap.Error(err))
	} else if refusal.Cause != nil {
		x.server.logger.Debug("request refused", zap.String("route", string(x.route)), zap.Error(err))
	}
	if !x.isListed(status, x.reason) {
		x.server.logger.Debug(unlistedRefusal, zap.String("route", string(x.route)), zap.Int("status", status), zap.String("reason", string(x.reason)))
	}
	x.permission.Audit(refusal)
	problem := wire.ProblemOf(status, refusal)
	// Every refusal of an ask carries a decision, unless the replica could not decide it.
	if x.route == askRoute && problem.Decision == "" && problem.Kind != lease.ErrUnavailable {
		problem.Decision = lease.DecisionRejected
	}
	return problem
}

// refusalOf returns the [lease.Error] in err. Any other error becomes one that does not show its text.
func refusalOf(err error) *lease.Error {
	refusal, ok := errors.AsType[*lease.Error](err)
	if ok {
		return refusal
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonUnreachable, Message: "etcd did not answer in time; the call is safe to repeat"}
	}
	return &lease.Error{Kind: lease.ErrUnavailable, Reason: lease.ReasonInternal, Message: "the server failed; its log has the cause"}
}

func statusOf(refusal *lease.Error) int {
	switch refusal.Reason {
	case lease.ReasonUnauthenticated:
		return http.StatusUnauthorized
	case lease.ReasonTooLarge:
		return http.StatusRequestEntityTooLarge
	case lease.ReasonInternal:
		return http.StatusInternalServerError
	default:
		return statusOfKind(refusal.Kind)
	}
}

func statusOfKind(kind lease.Kind) int {
	switch kind {
	case lease.ErrInvalid:
		return http.StatusUnprocessableEntity
	case lease.ErrDenied:
		return http.StatusForbidden
	case lease.ErrNotFound:
		return http.StatusNotFound
	case lease.ErrFrozen, lease.ErrReplay, lease.ErrEnded, lease.ErrWrongState, lease.ErrLost:
		return http.StatusConflict
	case lease.ErrNoCapacity:
		return http.StatusTooManyRequests
	case lease.ErrUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func notReady(reason lease.Reason) error {
	return &lease.Error{Kind: lease.ErrUnavailable, Reason: reason, Message: "this replica is not ready"}
}
