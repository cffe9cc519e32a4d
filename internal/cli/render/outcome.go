package render

import "github.com/leasehold-dev/leasehold/lease"

// outcomeText says in a word what came of a lease's job. What went wrong is in capitals, so that it stands out in a list
// with no need of colour. It is empty while the job goes on, and if its holder gave the slot back and reported nothing.
func outcomeText(l lease.Info) string {
	neverRan := l.Cause == lease.CauseLaunchRefused || l.Cause == lease.CauseNeverStarted
	switch {
	case l.State == lease.StateFailed:
		return "IN_DOUBT"
	case l.State != lease.StateEnded:
		return ""
	case l.Outcome == lease.Success:
		return "success"
	case l.Outcome == lease.Failure && (neverRan || l.Provisioned && l.Worker == ""):
		return "NEVER_LAUNCHED"
	case l.Outcome == lease.Failure:
		return "FAILURE"
	case l.Reason == lease.ReasonExpired:
		return "EXPIRED"
	case l.Reason == lease.ReasonAttested:
		return "LOST"
	case l.AdmittedAt.IsZero(), l.Provisioned && l.Worker == "":
		return "never_ran"
	case l.Stop != nil, l.Reason == lease.ReasonCancelled, l.Cause != "" && l.Cause != lease.CauseExited:
		return "stopped"
	}
	return ""
}
