package state

import (
	"iter"
	"time"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// A replica stores a cleaner in a resource's slot before it runs the clean command, and renews that as a holder does a
// lease. It kills the command before a ttl has passed since it sent its last acknowledged renewal. The others count that
// ttl from when they saw the renewal, so the command is gone before they drop its cleaner and start another.

// CleanTask is all that it takes to run the clean command once.
type CleanTask struct {
	config.Clean
	Resource lease.Resource
	TTL      lease.Duration
}

// DirtyResources returns the resources that wait for a cleaner, by name, each with the number of its tries that have failed.
// A pool that is frozen has none, because it starts nothing.
func (p *Pool) DirtyResources() iter.Seq2[lease.ResourceName, int] {
	return func(yield func(lease.ResourceName, int) bool) {
		if !p.admits() {
			return
		}
		p.resources.dirty.Scan(func(name lease.ResourceName) bool {
			r, _ := p.resource(name)
			return yield(name, r.Failures)
		})
	}
}

// CleanerTarget is the run of the clean command that a command is about.
type CleanerTarget struct {
	ResourceTarget
	ID record.CleanerID
}

// find returns the resource, and refuses unless the target is still its cleaner.
func (t CleanerTarget) find(tx *Tx) (*PoolTx, record.Resource, error) {
	pool, err := tx.Configured(t.PoolName, lease.Caller{})
	if err != nil {
		return nil, record.Resource{}, err
	}
	r, slot := pool.resource(t.Name)
	if r.Cleaner == nil || r.Cleaner.ID != t.ID || slot.damaged {
		return nil, r, refuse(lease.ErrEnded, lease.ReasonLeaseEnded, "cleaner %s no longer has resource %s", t.ID, t.Name)
	}
	return pool, r, nil
}

func cleanerOf(name lease.ResourceName) timerID { return timerID{cleanerTTL, string(name)} }

// StartClean gives a resource that waits for a cleaner to the replica that sends it.
type StartClean struct {
	CleanerTarget
	// Failures is how many failed tries the sender has seen, and has waited after.
	Failures int
}

// Apply implements [Command].
func (c StartClean) Apply(tx *Tx) (Result, error) {
	pool, err := tx.Configured(c.PoolName, lease.Caller{})
	if err != nil {
		return Result{}, err
	}
	if err := tx.CheckAdmits(pool); err != nil {
		return Result{}, err
	}
	r, _ := pool.resource(c.Name)
	repeated := r.Cleaner != nil && r.Cleaner.ID == c.ID && pool.clean().Enabled()
	if !repeated {
		if !pool.resources.dirty.Contains(c.Name) || r.Failures != c.Failures {
			return Result{}, refuse(lease.ErrWrongState, lease.ReasonWrongState, "resource %s does not wait for that try", c.Name)
		}
		pool.markDirty(&r)
		r.Cleaner = &record.Cleaner{ID: c.ID, Replica: tx.in.Replica, TTL: pool.config.TTL}
		tx.putResource(pool, r)
		tx.Emit(pool, lease.Event{Kind: lease.EventCleanStarted, Resource: c.Name})
	}
	tx.noteCleaner(pool, c.Name)
	task := &CleanTask{Clean: pool.clean(), Resource: lease.Resource{Name: c.Name, Data: r.Data}, TTL: r.Cleaner.TTL}
	listed := pool.resources.listed[c.Name]
	if listed != nil {
		task.Resource = *listed
	}
	return Result{Clean: task, Repeated: repeated}, nil
}

// RenewClean restarts a cleaner's ttl.
type RenewClean struct{ CleanerTarget }

// Phase implements [Command].
func (RenewClean) Phase() Phase { return PhaseRenew }

// Apply implements [Command].
func (c RenewClean) Apply(tx *Tx) (Result, error) {
	pool, _, err := c.find(tx)
	if err == nil {
		tx.noteCleaner(pool, c.Name)
	}
	return Result{}, err
}

// CleanOutcome is how a run of the clean command ended.
type CleanOutcome uint8

// The outcomes. Only a failure spends a try.
const (
	// CleanInterrupted says nothing about the resource: the replica had to stop the command, or did not start it.
	CleanInterrupted CleanOutcome = iota
	CleanFailed
	CleanSucceeded
)

// FinishClean says that a run of the clean command is over, with all that it started. Sent again, it is refused.
type FinishClean struct {
	CleanerTarget
	Outcome CleanOutcome
	// Note says what went wrong, in at most [lease.MaxNoteBytes].
	Note string
}

// Apply implements [Command].
func (c FinishClean) Apply(tx *Tx) (Result, error) {
	pool, r, err := c.find(tx)
	if err != nil {
		return Result{}, err
	}
	tx.endClean(pool, r, c.Outcome, c.Note)
	return Result{}, nil
}

func (tx *Tx) endClean(pool *PoolTx, r record.Resource, outcome CleanOutcome, note string) {
	event := lease.Event{Kind: lease.EventCleanInterrupted, Resource: r.Name, Note: note}
	r.Cleaner = nil
	switch outcome {
	case CleanSucceeded:
		event.Kind = lease.EventCleaned
		r = record.Resource{Name: r.Name, FreeSince: tx.nextRevision(), Disabled: r.Disabled, Note: r.Note}
	case CleanFailed:
		event.Kind = lease.EventCleanFailed
		r.Failures, r.Failure = r.Failures+1, note
		if r.Failures >= pool.clean().Tries {
			event.Kind, r.Quarantined = lease.EventResourceQuarantined, true
		}
	case CleanInterrupted:
	}
	tx.putResource(pool, r)
	tx.Emit(pool, event)
}

// noteCleaner lists a resource in the pool's head, which makes every replica restart its cleaner's ttl.
func (tx *Tx) noteCleaner(pool *PoolTx, name lease.ResourceName) {
	if tx.restartTimer(pool, cleanerOf(name)) {
		pool.cleaners = append(pool.cleaners, name)
		tx.countHeadEntry(pool, string(name))
	}
}

// updateCleanerTimer starts or stops the ttl of a resource's cleaner, after its slot has changed.
func (p *Pool) updateCleanerTimer(name lease.ResourceName, now time.Time) {
	if name == "" {
		return
	}
	r, _ := p.resource(name)
	if r.Cleaner == nil {
		p.timers.stop(cleanerOf(name))
	} else {
		p.timers.start(cleanerOf(name), now.Add(r.Cleaner.TTL.Std()))
	}
	p.updateFirstTimer()
}

func (p *Pool) restartCleaner(name lease.ResourceName, now time.Time) {
	p.timers.stop(cleanerOf(name))
	p.updateCleanerTimer(name, now)
}

// cleanerStep returns the step that drops a cleaner which was not renewed, or nil if there is none to drop.
func (tx *Tx) cleanerStep(p *Pool, name lease.ResourceName) func() {
	r, slot := p.resource(name)
	if r.Cleaner == nil || slot.damaged {
		return nil
	}
	return func() {
		tx.endClean(tx.Use(p), r, CleanInterrupted, "the cleaner of "+string(r.Cleaner.Replica)+" was not renewed within its ttl")
	}
}
