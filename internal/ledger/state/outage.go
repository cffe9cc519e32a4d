package state

import (
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// ExtendTimers gives back the time of an outage, in which nobody could renew, to the ttls and heartbeat timeouts.
// It does not restart them, or one slow write in each ttl would keep a silent holder for ever. Holders in
// release pools are left out: they give up by their own clock, and their slots should then come back.
func (s *State) ExtendTimers(now time.Time, outage time.Duration) {
	for _, p := range s.pools {
		for id, l := range p.leases {
			if l.State != lease.StateHeld || l.Reopen == lease.ReopenProof {
				p.timers.extend(ttlOf(id), now, outage, l.TTL.Std())
			}
		}
		if p.config != nil {
			for id := range p.workers {
				p.timers.extend(heartbeatOf(id), now, outage, p.config.Workers.HeartbeatTimeout.Std())
			}
		}
		p.updateFirstTimer()
	}
}

// extend adds to the time that a running timer has left, up to its whole length. It never shortens it.
func (t timers) extend(id timerID, now time.Time, by, length time.Duration) {
	at, running := t.byID[id]
	if !running {
		return
	}
	left := max(0, at.Sub(now))
	t.stop(id)
	t.start(id, now.Add(max(left, min(left+by, length))))
}
