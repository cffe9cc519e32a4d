package state

import (
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// While some pool has preemption, the scheduler is told of each holder whether it may be evicted or is leaving. That is
// its standing. A pool's min_run is counted as any timer is: on this replica's clock, from when it saw the lease admitted.

// tenure is how long this replica has known a lease to be admitted, in a pool with preemption.
type tenure struct {
	since time.Time
	// pastMinRun is set by the first decision that comes after the pool's min_run.
	pastMinRun bool
}

func minRunOf(id lease.ID) timerID { return timerID{minRun, string(id)} }

// preemption returns the pool's settings for preemption.
func (p *Pool) preemption() config.Preemption {
	if p.config == nil {
		return config.Preemption{}
	}
	return p.config.Preemption
}

// updateTenure starts or ends a lease's tenure after it has changed. l is nil if it has ended.
func (p *Pool) updateTenure(id lease.ID, l *Lease, now time.Time) {
	s := p.state
	if !s.board.Preempts() {
		return
	}
	_, known := s.tenures[id]
	admitted := l != nil && !l.State.Waits() && !l.standIn && p.preemption().Enabled()
	switch {
	case admitted && !known:
		p.startTenure(id, now)
	case known && !admitted:
		delete(s.tenures, id)
		s.minRuns.stop(minRunOf(id))
	}
}

func (p *Pool) startTenure(id lease.ID, since time.Time) {
	p.state.tenures[id] = tenure{since: since}
	p.state.minRuns.start(minRunOf(id), since.Add(p.preemption().MinRun.Std()))
}

// passMinRuns lets the leases be evicted that have run for their pools' min_run. Like a timer that runs out, that is the
// clock's doing and no part of a decision, so it is not rolled back.
func (s *State) passMinRuns(now time.Time) {
	for {
		first, running := s.minRuns.queue.Min()
		if !running || first.at.After(now) {
			return
		}
		id := lease.ID(first.name)
		s.minRuns.stop(first.timerID)
		s.tenures[id] = tenure{since: s.tenures[id].since, pastMinRun: true}
		s.board.ClearStanding(id)
		s.byName[id.Pool()].giveStanding(s.Lease(id))
	}
}

// restoreStandings gives the holders their standings under a new config. In a pool that has only now got preemption, their
// tenures begin now.
func (s *State) restoreStandings(now time.Time) {
	earlier := s.tenures
	s.tenures, s.minRuns = map[lease.ID]tenure{}, newTimers()
	if !s.board.Preempts() {
		return
	}
	for _, p := range s.pools {
		for id, l := range p.leases {
			before, known := earlier[id]
			if known && p.preemption().Enabled() {
				p.startTenure(id, before.since)
			}
			p.updateTenure(id, l, now)
			p.giveStanding(l)
		}
	}
}

// giveStanding tells the scheduler the standing of a lease that has none there. Only a held lease can have one: an offer has
// not run yet, and the room of a lease that has lapsed or failed is neither to be had nor on its way.
func (p *Pool) giveStanding(l *Lease) {
	board := p.state.board
	switch {
	case !board.Preempts() || l.State != lease.StateHeld:
	case l.Stop != nil && l.Stop.For != "":
		board.MarkLeaving(&l.demand, l.Worker, l.Stop.For)
	case p.isLeaving(l):
		board.MarkLeaving(&l.demand, l.Worker, "")
	case p.isEvictable(l):
		board.MarkEvictable(&l.demand, l.Worker, l.Claim.Fence)
	}
}

// isLeaving reports whether a held lease will end about as soon as it would if it were evicted, so that evicting it would
// gain nothing. A lease that was revoked with a longer grace than the pool gives victims is not leaving. Otherwise a
// tenant could shield its leases from eviction by revoking them.
func (p *Pool) isLeaving(l *Lease) bool {
	stopsSoon := l.Stop != nil && l.Stop.Grace <= p.preemption().GraceOrDefault()
	return stopsSoon || l.Cancelled || l.beingRetired()
}

// isEvictable reports whether a held lease may be a victim.
func (p *Pool) isEvictable(l *Lease) bool {
	victims := p.preemption().Victims
	allowed := victims == config.AnyVictims || (victims == config.OptedInVictims && l.Preemptible)
	if !allowed || !p.state.tenures[l.ID()].pastMinRun {
		return false
	}
	return l.Runner == nil || l.RunnerState() == lease.RunnerStarting || l.RunnerState() == lease.RunnerIdle
}
