// Package audit replays a ledger one etcd revision at a time, and checks the safety rules at each.
//
// It imports nothing of Leasehold. It parses keys and values by itself, so that a mistake in the
// code that wrote them is not repeated in the code that judges them.
//
// A [Ledger] has to see every revision from the empty store on. It takes any write of a freeze key
// as a freeze, and any other write that did not come from Leasehold as a violation.
package audit

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// Change is what one revision did to one key. A range delete is one change for each key that it hit.
type Change struct {
	Key     string `json:"key"`
	Value   []byte `json:"value,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// Rule is a safety rule. It is an error, so that [errors.Is] tells which ones a revision broke.
type Rule string

// The rules.
const (
	// Format is that every value parses, that a lease is where its format keeps it, and that every commit writes its pool's head.
	Format Rule = "format"
	// Limits is that no claim exceeds its pool's size or a quota, no waiter a queue's limit, and no grant a rate.
	Limits Rule = "limits"
	// Frozen is that nothing is claimed, collected or launched in a frozen pool.
	Frozen Rule = "frozen"
	// Ownership is that slots and leases agree one to one, and that a lease's state only moves as it may.
	Ownership Rule = "ownership"
	// Generations is that a slot's generation rises by one when it reopens, and at no other time.
	Generations Rule = "generations"
	// Fences is that a lease's fence is the revision of its claim, so that fences only rise.
	Fences Rule = "fences"
	// Replays is that a plan and a job attempt are each held once.
	Replays Rule = "replays"
	// Evidence is that a proof slot reopens only on signatures that verify and match, or on an operator's word.
	Evidence Rule = "evidence"
	// Events is that each change has its event in the same revision, and that no event is overwritten.
	Events Rule = "events"
	// Runs is that a run keeps its lease, and stays ended.
	Runs Rule = "runs"
	// Whole is that the leases of a joint claim are asked for in one revision, and become held in one.
	Whole Rule = "whole"
	// Placement is that a lease is placed only on a registered worker that has room, and is not draining.
	Placement Rule = "placement"
	// Sweeps is that history is deleted from its start, and that ended leases go with their events.
	Sweeps Rule = "sweeps"
)

// Error implements error.
func (r Rule) Error() string { return string(r) }

// LeaseFacts is what the ledger has said of one lease.
type LeaseFacts struct {
	Pool, Job string
	Attempt   int
	// Format is the one that the store had when the lease was asked for.
	Format int
	// State is the latest, and Reason why the lease ended.
	State, Reason string
	// Ending is the kind of the event that ended it.
	Ending string
	// Worker is the one that it was admitted on, and Members counts the other leases of the joint claim that it is the first of.
	Worker  string
	Members int
	// Joint is set for every lease of a joint claim.
	Joint bool
	// Slot and Generation are those that it was held at. Fences has one more for each recovery.
	Slot       int
	Generation int64
	Fences     []int64
	// These are revisions, or 0. SweptAt deleted the ended lease, and ForgottenAt its replay records.
	HeldAt, EndedAt, SweptAt, ForgottenAt int64
	// So are these. StoppedAt stored its first stop notice.
	StoppedAt, GraceOverAt, QuarantinedAt int64
	// It was held for Tenant between these times, each on the clock of the replica that wrote the commit.
	Tenant              string
	HeldFrom, HeldUntil time.Time
	// UntracedAt is the revision, if any, that swept the first events of a lease of format 2 and carried none over.
	UntracedAt int64
}

// Freeze is one cause for which a pool was frozen. Pool is empty for all pools.
type Freeze struct {
	Revision           int64
	Pool, Reason, Note string
	// DeletedAt is the revision that deleted the freeze key, if it was missing when the cause was stored.
	DeletedAt int64
}

// Ledger is the state that the revisions so far add up to. It is not safe for concurrent use.
type Ledger struct {
	// Skews says how far each replica's clock is off. Rates are checked across the replicas that it has.
	Skews map[string]time.Duration

	revision int64
	// format is the one in which a revision is decided, and nextFormat the one that it leaves.
	format, nextFormat int
	upgradedAt         int64
	parts              map[string][]byte
	config             settings
	pools              map[string]*pool
	facts              map[string]*LeaseFacts
	freezes            []Freeze
	events             map[string]int
	runEvents          map[runEvent]bool
	swept              Swept
	uses               map[Feature]int
	// grantsBy counts the admissions of each replica.
	grantsBy map[string]int
	// admissions has those that a rate counted, by the clock that they were made on.
	admissions map[string][]admission
	broken     []error
}

type pool struct {
	name           string
	freeze, permit int64
	// deletedAt is the revision that deleted the freeze key, while that is missing.
	deletedAt  int64
	lastEvents int64
	slots      map[int]slot
	leases     map[string]leaseValue
	workers    map[string]*worker
	runnerKeys map[string]bool
	// used maps a replay key's name to the lease that used it up.
	used map[string]string
	runs map[string]runValue
	// attempts maps a key under attempts/ to the ended lease in it, and carried has the leases with a carried event.
	attempts map[string]string
	carried  map[string]bool
	// arrivals has the leases of format 2 that each events number, not yet swept, is the first of.
	arrivals map[int64][]string
	// lastSwept is the number of the last events that were deleted, and endings the leases that each of the later ones ended.
	lastSwept int64
	endings   map[int64][]string
}

func (p *pool) open() bool { return p.freeze != 0 && p.freeze == p.permit }

// New returns the ledger of an empty store.
func New() *Ledger {
	return &Ledger{
		parts: map[string][]byte{}, pools: map[string]*pool{}, facts: map[string]*LeaseFacts{}, events: map[string]int{}, runEvents: map[runEvent]bool{},
		admissions: map[string][]admission{}, uses: map[Feature]int{}, grantsBy: map[string]int{},
	}
}

// isBudgetMark reports whether a key only records that a budget's event was stored. It lies among the events, and holds none.
func isBudgetMark(change Change) bool { return strings.HasPrefix(change.Key, root+"events/budgets/") }

// Apply takes all the changes of the next revision, and returns every rule that they break.
func (l *Ledger) Apply(revision int64, changes []Change) error {
	previous := l.revision
	l.revision, l.broken, l.format = revision, nil, l.nextFormat
	l.check(revision > previous, Format, "it comes after revision %d", previous)
	commits := l.sort(slices.DeleteFunc(slices.Clone(changes), isBudgetMark))
	names := slices.Sorted(maps.Keys(commits))
	// A gate that this revision opens counts as open. One that it closes is judged by the order of the events.
	for _, name := range names {
		commits[name].wasOpen = l.admits(name)
	}
	for _, name := range names {
		l.moveGate(commits[name])
	}
	for _, name := range names {
		l.commit(commits[name])
	}
	for _, name := range names {
		l.checkLimits(commits[name])
		l.checkWhole(commits[name])
	}
	return errors.Join(l.broken...)
}

// LeaseFacts returns what is known of a lease, also after it has left the store.
func (l *Ledger) LeaseFacts(id string) (LeaseFacts, bool) {
	facts, ok := l.facts[id]
	if !ok {
		return LeaseFacts{}, false
	}
	return *facts, true
}

// AllLeaseFacts yields what is known of every lease, by id, in no order.
func (l *Ledger) AllLeaseFacts() iter.Seq2[string, LeaseFacts] {
	return func(yield func(string, LeaseFacts) bool) {
		for id, facts := range l.facts {
			if !yield(id, *facts) {
				return
			}
		}
	}
}

// Freezes returns the cause of every freeze that left an event, oldest first.
func (l *Ledger) Freezes() []Freeze { return slices.Clone(l.freezes) }

// UpgradedAt returns the revision that raised the store's format, or 0.
func (l *Ledger) UpgradedAt() int64 { return l.upgradedAt }

// EventCounts returns how many events of each kind there were.
func (l *Ledger) EventCounts() map[string]int { return maps.Clone(l.events) }

// GrantsByReplica returns how many leases each replica has admitted.
func (l *Ledger) GrantsByReplica() map[string]int { return maps.Clone(l.grantsBy) }

func (l *Ledger) admits(name string) bool { return l.pool(name).open() && l.pool(allPools).open() }

func (l *Ledger) pool(name string) *pool {
	p := l.pools[name]
	if p == nil {
		p = &pool{
			name: name, slots: map[int]slot{}, leases: map[string]leaseValue{}, workers: map[string]*worker{}, used: map[string]string{},
			runs: map[string]runValue{}, endings: map[int64][]string{}, attempts: map[string]string{}, carried: map[string]bool{},
			arrivals: map[int64][]string{}, runnerKeys: map[string]bool{},
		}
		l.pools[name] = p
	}
	return p
}

func (l *Ledger) check(ok bool, rule Rule, format string, args ...any) bool {
	if !ok {
		l.broken = append(l.broken, fmt.Errorf("%w: revision %d: %s", rule, l.revision, fmt.Sprintf(format, args...)))
	}
	return ok
}
