package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"syscall"

	"github.com/leasehold-dev/leasehold/lease"
)

// adviceError is an error with a sentence that tells the user what to do next.
type adviceError struct {
	error
	next string
}

func (e *adviceError) Unwrap() error { return e.error }

// withAdvice adds a sentence on what to do next. A nil err stays nil.
func withAdvice(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &adviceError{error: err, next: fmt.Sprintf(format, args...)}
}

// advice returns the line that is printed under an error to say what to do next, or "".
func advice(err error, commandPath string) string {
	advised, hasAdvice := errors.AsType[*adviceError](err)
	if hasAdvice {
		return advised.next
	}
	reason := lease.ReasonOf(err)
	switch {
	case reason == lease.ReasonUnauthenticated:
		return "Set LEASEHOLD_TOKEN to the token of an identity in the server's config, or give --token-file or, in GitHub Actions, --oidc-audience."
	case reason == lease.ReasonNoGrant:
		return "An operator can give the identity that grant in the config, with 'leasehold apply'."
	case reason == lease.ReasonWrongSecret:
		return "Use the secret that the lease was acquired with, or last recovered with."
	case reason == lease.ReasonScopeRequired:
		return "The flags for that are --tenant and --workspace."
	case reason == lease.ReasonLogsUnavailable:
		return "Name every replica with --server or LEASEHOLD_SERVER, and each is asked in turn."
	case errors.Is(err, lease.ErrReplay):
		return "If this is a retry, give its number with --attempt."
	case errors.Is(err, syscall.ECONNREFUSED) && errors.Is(err, lease.ErrUnavailable):
		return "Start 'leasehold serve', or say where one is with --server or LEASEHOLD_SERVER."
	case isAny(err, syscall.ENOSPC, syscall.EDQUOT):
		return "Free some space on that disk, and run the command again."
	case isUntrusted(err):
		return "If the server's authority is your own, name its certificate in LEASEHOLD_CACERT."
	case errors.Is(err, lease.ErrFrozen):
		return "'leasehold status' shows what froze the pool, and the commands that lead back."
	case reason == lease.ReasonBudgetSpent:
		return "'leasehold quotas' shows the budget, unless tenants share it and you are one. An operator can raise it with 'leasehold apply'."
	case errors.Is(err, lease.ErrNoCapacity):
		return "Try again later. 'leasehold status' shows who holds what."
	case errors.Is(err, lease.ErrNotFound) && (commandPath == "leasehold resources" || commandPath == "leasehold workers"):
		return fmt.Sprintf("'%s' lists them, with their pools.", commandPath)
	case errors.Is(err, lease.ErrNotFound):
		return "'leasehold status' lists the pools, and 'leasehold leases' the leases."
	case exitCode(err) == exitUsage:
		return fmt.Sprintf("See '%s --help'.", commandPath)
	}
	return ""
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	return untrusted
}
