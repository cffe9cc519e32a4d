package record

import (
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// EndedKey returns the key that holds an ended lease, given the event of its ending.
func EndedKey(pool lease.PoolName, ending *lease.Event) keys.Key {
	switch {
	case FormatOf(ending.Lease) == Format1:
		return keys.Ended(pool, ending.Lease)
	case ending.Kind.EndsHold():
		return keys.Attempt(pool, ending.Scope, ending.Job, ending.Attempt)
	}
	return keys.Withdrawn(pool, ending.Scope, ending.Job, ending.Attempt, ending.Lease)
}

// DecodeEnded returns the ended lease that a key holds, with its id. The lease is nil if the key holds none.
func DecodeEnded(key keys.Key, data []byte) (lease.ID, *Lease) {
	parsed := keys.Parse(key)
	if parsed.Kind == keys.KindAttempt {
		attempt, err := DecodeAttempt(key, data)
		if err != nil {
			return "", nil
		}
		return attempt.ID, &attempt.Lease
	}
	ended, err := Decode[Lease](data)
	if err != nil || ended.State != lease.StateEnded {
		return "", nil
	}
	return parsed.Lease(), ended
}

// CountedOutcome returns the outcome that searches and usage go by. That is the one which was reported. A lease that expired
// or was cleared by an operator had nobody left to report one, and counts as a failure.
func (l *Lease) CountedOutcome() lease.Outcome {
	abandoned := l.Reason == lease.ReasonExpired || l.Reason == lease.ReasonAttested
	if l.State == lease.StateEnded && l.Outcome == "" && abandoned {
		return lease.Failure
	}
	return l.Outcome
}
