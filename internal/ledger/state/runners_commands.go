package state

import (
	"cmp"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/lease"
)

// StopRunner ends a runner's lease if that is queued, and otherwise gives it a stop notice. The notice takes effect
// once the runner can get no job: see [record.Lease.AwaitsRemoval].
type StopRunner struct {
	Listener
	Runner lease.ID
	Notice record.Stop
}

// Apply implements [Command].
func (c StopRunner) Apply(tx *Tx) (Result, error) {
	pool, l, err := c.runner(tx, c.Runner)
	if err != nil {
		return Result{}, err
	}
	if !pool.Stoppable(l, c.Notice) {
		return Result{Repeated: true}, nil
	}
	tx.Stop(pool, l, c.Notice, c.Actor())
	return Result{}, nil
}

// NoteRunner stores what the CI system has said of a runner. It may be old news, which changes nothing.
type NoteRunner struct {
	Listener
	Runner lease.ID
	// Job is the one that the runner took, or nil. Removal is what came of removing it, or empty.
	Job     *lease.RunnerJob
	Removal record.Removal
}

// Apply implements [Command].
func (c NoteRunner) Apply(tx *Tx) (Result, error) {
	pool, l, err := c.runner(tx, c.Runner)
	if err != nil {
		return Result{}, err
	}
	r, known := l.Lease, *l.Runner
	var notes []string
	job := c.jobNews(known)
	if job != nil {
		known.Job, notes = job, append(notes, job.Describe())
	}
	atWork := c.Removal == record.StillBusy || (len(notes) > 0 && !known.HasResult())
	if atWork && l.AwaitsRemoval() {
		r.Stop, notes = nil, append(notes, "the stop notice is withdrawn, because the runner has a job")
	}
	if note := removalNotes[c.Removal]; note != "" && known.Removal == "" {
		known.Removal, notes = c.Removal, append(notes, note)
	}
	if len(notes) == 0 {
		return Result{Repeated: true}, nil
	}
	r.Runner = &known
	l = tx.PutLease(pool, l.ID(), r)
	for _, note := range notes {
		tx.EmitLease(pool, l.ID(), &l.Lease, lease.Event{Kind: lease.EventProgress, By: c.Actor(), Note: note})
	}
	return Result{}, nil
}

var removalNotes = map[record.Removal]string{
	record.Removed:       "the runner's registration is removed",
	record.NotRegistered: "the runner is no longer registered",
}

// jobNews returns the runner's job with what the command adds to it, or nil if it adds nothing.
func (c NoteRunner) jobNews(known record.Runner) *lease.RunnerJob {
	told := c.Job
	if told == nil && c.Removal == record.StillBusy {
		told = &lease.RunnerJob{}
	}
	if told == nil || known.Job == nil {
		return told
	}
	job := lease.RunnerJob{
		Repository: cmp.Or(known.Job.Repository, told.Repository), Name: cmp.Or(known.Job.Name, told.Name),
		URL: cmp.Or(known.Job.URL, told.URL), Result: cmp.Or(known.Job.Result, told.Result),
	}
	if job == *known.Job {
		return nil
	}
	return &job
}

// ForgetRunner takes a runner off its set's roster, once its lease has ended and its registration is gone.
type ForgetRunner struct {
	Listener
	Name string
}

// Apply implements [Command].
func (c ForgetRunner) Apply(tx *Tx) (Result, error) {
	pool, err := c.use(tx)
	if err != nil {
		return Result{}, err
	}
	// An ask that arrives again after its first lease was withdrawn gets another, under the same name.
	for _, l := range tx.state.runners[c.RunnerSet] {
		if l.Job == c.Name {
			return Result{Repeated: true}, nil
		}
	}
	tx.Put(c.rosterKey(c.Name), nil)
	tx.touchHead(pool)
	return Result{}, nil
}

// PutRunnerSet stores a listener's record of its set. Like a renewal, it leaves no event, unless it has a Note.
type PutRunnerSet struct {
	Listener
	Record record.RunnerSet
	// WoundDown deletes the record instead, with what is left of the roster.
	WoundDown bool
	Note      string
}

// Apply implements [Command].
func (c *PutRunnerSet) Apply(tx *Tx) (Result, error) {
	pool, err := c.use(tx)
	if err != nil {
		return Result{}, err
	}
	switch {
	case !c.WoundDown:
		tx.Put(c.Key(), record.Encode(&c.Record))
	case len(tx.state.runners[c.RunnerSet]) > 0:
		return Result{}, refuse(lease.ErrWrongState, lease.ReasonWrongState, "runner set %s still has leases", c.ID.Name())
	default:
		tx.Put(c.Key(), nil)
		tx.DeleteRange(keys.Under(c.Roster()))
	}
	tx.touchHead(pool)
	if c.Note != "" {
		scope := lease.Scope{Tenant: c.Record.Config.Tenant, Workspace: c.Record.Config.Workspace}
		tx.Emit(pool, lease.Event{Kind: lease.EventRunnerSet, Scope: scope, By: c.Actor(), Note: c.Note})
	}
	return Result{}, nil
}
