package state

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A quota's rate counts each admission from when this replica saw it stored, on its own clock. Under a quota, a commit
// compares every pool's head, so the replica that decides has seen each earlier admission, and no sooner than it was
// stored. The rate therefore holds over all replicas, whatever their clocks say.
//
// The admissions are in the events already. So that a replica which loads can find them, a pool's head lists the spans of
// commits that have some within a window, each with its age. An age is time that a replica saw pass, so it can only be
// too low. A replica that loads thus counts an admission for too long, if anything, and no stored time of day is used.

const (
	// spansPerWindow is how finely a head tells the ages of admissions, and how often in a window an idle pool's is rewritten.
	spansPerWindow = 8
	// minAgeRefresh keeps a short window from causing many such writes.
	minAgeRefresh = time.Second
)

// rateSpan is an entry of the head's list, with the time on this replica's clock by which its last commit was stored.
type rateSpan struct {
	record.RateSpan
	at time.Time
}

func (s rateSpan) over(now time.Time) bool { return now.Sub(s.at) >= s.Window.Std() }

// updateRateSpans takes the spans from a new head. Of one that it knew, this replica may know a greater age.
func (p *Pool) updateRateSpans(now time.Time) {
	if len(p.rateSpans) == 0 && len(p.head.Rated) == 0 {
		return
	}
	spans := make([]rateSpan, len(p.head.Rated))
	var longest time.Duration
	for i, stored := range p.head.Rated {
		spans[i] = rateSpan{stored, now.Add(-stored.Age.Std())}
		known := slices.IndexFunc(p.rateSpans, func(s rateSpan) bool { return s.Through == stored.Through })
		if known >= 0 && p.rateSpans[known].at.Before(spans[i].at) {
			spans[i].at = p.rateSpans[known].at
		}
		longest = max(longest, stored.Window.Std())
	}
	p.rateSpans = spans
	// Without this, a replica that loaded long after a pool's last commit would take its admissions for new.
	p.timers.stop(timerID{kind: rateAges})
	if longest > 0 {
		p.timers.start(timerID{kind: rateAges}, now.Add(max(longest/spansPerWindow, minAgeRefresh)))
	}
	p.updateFirstTimer()
}

// nextRateSpans returns the spans for the pool's new head.
func (tx *Tx) nextRateSpans(pool *PoolTx) (spans []record.RateSpan) {
	for _, s := range pool.rateSpans {
		if !s.over(tx.in.Now) {
			s.Age = lease.Duration(max(tx.in.Now.Sub(s.at), 0).Truncate(time.Millisecond))
			spans = append(spans, s.RateSpan)
		}
	}
	if pool.rateWindow == 0 {
		return spans
	}
	commit, last := pool.head.Events+1, len(spans)-1
	own := record.RateSpan{From: commit, Through: commit, Window: lease.Duration(pool.rateWindow)}
	// This commit joins the last span if that began only a small part of a window ago, which keeps the list short. The commits
	// of a span all get the age of its newest, so the earlier ones then count for up to that much too long. When the last span
	// began is not stored, but it was after the span before it ended.
	extendsLast := last >= 1 && spans[last-1].Age < max(spans[last].Window, own.Window)/spansPerWindow
	if extendsLast || len(spans) == record.MaxRateSpans {
		own.From, own.Window = spans[last].From, max(spans[last].Window, own.Window)
		spans = spans[:last]
	}
	return append(spans, own)
}

// countAgainstRates counts a lease that this decision admits. Once the commit is stored, its event does that.
func (tx *Tx) countAgainstRates(pool *PoolTx, l *Lease) {
	board := tx.state.board
	window := board.Window(&l.demand)
	if window == 0 {
		return
	}
	board.AddAdmission(&l.demand, tx.in.Now)
	tx.onRollback(func() { board.RemoveAdmission(&l.demand, tx.in.Now) })
	if window > pool.rateWindow {
		pool.rateWindow = window
		tx.countHead(pool)
	}
}

// RatedEvents returns the ranges of the events keys that a load has to pass to [State.CountAdmissions].
func (p *Pool) RatedEvents() (ranges []keys.Range) {
	for _, s := range p.rateSpans {
		ranges = append(ranges, keys.Range{From: keys.Events(p.name, s.From), To: keys.Events(p.name, s.Through+1)})
	}
	return ranges
}

// FirstRatedCommit returns the number of the pool's first commit that a rate may still count. Its events, and all
// later ones, have to be kept.
func (p *Pool) FirstRatedCommit(now time.Time) int64 {
	for _, s := range p.rateSpans {
		if !s.over(now) {
			return s.From
		}
	}
	return p.head.Events + 1
}

// CountAdmissions counts against their rates the admissions in those events keys that their pools' heads list.
func (s *State) CountAdmissions(changes []Change) {
	for i := range changes {
		c := &changes[i]
		if c.Kind != keys.KindEvents || !c.Exists() {
			continue
		}
		p := s.byName[c.Pool]
		if p != nil && len(p.rateSpans) > 0 {
			p.countAdmissions(c)
		}
	}
}

func (p *Pool) countAdmissions(c *Change) {
	commit := c.Sequence()
	span := slices.IndexFunc(p.rateSpans, func(s rateSpan) bool { return s.From <= commit && commit <= s.Through })
	if span < 0 {
		return
	}
	stored, err := record.Decode[record.Events](c.Value)
	if err != nil {
		return // Only an edit from outside does that, and it leaves nothing to count.
	}
	for i := range stored.Events {
		event := &stored.Events[i]
		if event.Kind == lease.EventAdmitted {
			demand := demandOf(p.name, event.Lease, &record.Lease{Work: record.WorkOf(event), Class: event.Class})
			p.state.board.AddAdmission(&demand, p.rateSpans[span].at)
		}
	}
}
