// Package judge decides whether a run under faults kept the guarantees.
//
// It works on a [History] alone, and imports nothing that decides in the product. What clients were
// told has to be linearizable against small sequential models, and has to be in the ledger. The
// ledger has to pass package audit. What workers wrote has to show no overlap and no stale write.
package judge

import (
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/audit"
)

// History is all that was recorded in one run.
type History struct {
	Setup     Setup
	Ops       []Op
	Revisions []Revision
	// Work is in the order in which it was done.
	Work       []Work
	Recoveries []Recovery
	Timeouts   []Timeout
	Fills      []Fill
	Visits     []Visit
	Tasks      []Task
	// Runners is in the order in which the steps were taken.
	Runners []RunnerStep
	// Leftovers describes what was still there at the end, outside etcd.
	Leftovers []string
	// ReplacedAt is a revision by which the last replica of the first release was gone, or 0 if there was none.
	ReplacedAt int64
	// Usage is nil if the store had format 1 to the end.
	Usage []UsageRow
}

// Instant is a reading of the machine's monotonic clock, which all of a run's processes share.
type Instant = time.Duration

// Setup is what the run was configured with, and what it has to achieve.
type Setup struct {
	// Formats are those that the store has to have had, in order. Empty is any.
	Formats []int
	Pools   map[string]Pool
	// ExactQuota bounds the leases of the exact pools together.
	ExactQuota int
	// Retention is how long history has to be kept.
	Retention time.Duration
	// RecoverWithin bounds every [Recovery], and TimeoutWithin every [Timeout].
	RecoverWithin, TimeoutWithin time.Duration
	// MinOps is the fewest calls that got an answer, and MinGrants the fewest leases that each pool admitted.
	MinOps, MinGrants int
	// Each of Features has to be used MinUses times.
	Features []audit.Feature
	MinUses  int
	// Skews says how far each replica's clock is off.
	Skews map[string]time.Duration
	// Released names the replicas of the first release. Each has to grant, and none to sweep.
	Released []string
	// RunnerCap is the size of the runners' pool.
	RunnerCap int
}

// Pool is what the models know of a pool.
type Pool struct {
	// Slots is the size at the start.
	Slots int
	// Proof slots reopen only when a client retires them. Provisioned ones are retired by the replicas.
	Proof, Provisioned bool
	// Exact is a proof pool in which nobody queues. Nothing happens there by itself, so the model
	// knows every answer, refusals included.
	Exact bool
	// Occasional is a pool that is used only in a part of the run, so that MinGrants does not hold for it.
	Occasional bool
	// Budget is how long each tenant may hold leases of one unit there in a day, or 0.
	Budget time.Duration
}

// Kind is what a client called.
type Kind string

// The kinds of call. End is a release or a retirement.
const (
	Ask      Kind = "ask"
	Renew    Kind = "renew"
	Recover  Kind = "recover"
	End      Kind = "end"
	Fail     Kind = "fail"
	Revoke   Kind = "revoke"
	Freeze   Kind = "freeze"
	Unfreeze Kind = "unfreeze"
	Resize   Kind = "resize"
	// Configure is any other change of the config.
	Configure Kind = "configure"
	// forget is no call, but the sweep of a lease's replay records.
	forget Kind = "forget"
)

// The calls about a run. Each is named like the event that it leaves.
const (
	Deployed   Kind = "run_named"
	Take       Kind = "run_started"
	RunRefused Kind = "run_refused"
	RunEnded   Kind = "run_ended"
)

// Answer is what a client was told.
type Answer string

// The answers.
const (
	Held    Answer = "held"
	Waiting Answer = "waiting"
	Done    Answer = "done"
	// Gone is that the lease has ended.
	Gone   Answer = "gone"
	Full   Answer = "full"
	Frozen Answer = "frozen"
	Replay Answer = "replay"
	// Lost is that the lease has its slot still and cannot be renewed: its grace is over, or it has lost a member.
	Lost Answer = "lost"
	// Swept is that there is no such lease, which is right only once its retention is over.
	Swept Answer = "swept"
	// Refused is a refusal that a race explains, such as the secret of a lease that was recovered.
	Refused Answer = "refused"
	// Unknown may or may not have taken effect, and still may.
	Unknown Answer = "unknown"
	// Unexpected is an answer that nothing in the workload should get.
	Unexpected Answer = "unexpected"
)

// Op is one call and its answer.
type Op struct {
	Kind         Kind
	Answer       Answer
	Call, Return Instant
	Pool         string
	Job, Lease   string `json:",omitempty"`
	Run          string `json:",omitempty"`
	// Claim and TTL are those of a lease that is held.
	Claim `json:",omitzero"`
	TTL   time.Duration `json:",omitempty"`
	// With has the members of a joint claim that is held.
	With []Member `json:",omitempty"`
	// Size is that of a resize. Note tells one freeze from another, or is the text of an error.
	Size int    `json:",omitempty"`
	Note string `json:",omitempty"`
}

// Member is a lease of a joint claim, as the answer about the first lease showed it.
type Member struct {
	Pool, Lease string
	Held        bool
	Claim
}

// Claim is a slot as one lease had it.
type Claim struct {
	Slot              int
	Generation, Fence int64
}

// Revision is one revision of etcd. It was committed no later than Seen.
type Revision struct {
	Number  int64
	Seen    Instant
	Changes []audit.Change
}

// Work is one sign of life from a worker in a proof pool, or one write that a holder in a release
// pool sent to a resource.
type Work struct {
	Pool, Lease string
	Claim
	Process int
}

// Visit is a holder's use of a named resource, which is a directory. It looks for files, writes one, works, and leaves that there.
type Visit struct {
	Lease, Resource string
	// Met has the leases whose files it found.
	Met []string `json:",omitempty"`
	// Wiped is that its own file was gone after its work.
	Wiped bool `json:",omitempty"`
	// It had written by Wrote, and had looked for its file again by Left.
	Wrote, Left Instant
}

// Task is a lease that a registered worker's agent was given.
type Task struct{ Lease, Worker string }

// RunnerStep is a runner's own note that it is running, or has stopped.
type RunnerStep struct {
	Process int
	Stopped bool
}

// Recovery is how long after etcd was healthy again it took for every replica to grant a slot.
type Recovery struct {
	After string
	Took  time.Duration
}

// Timeout is how long after its ttl a lease that was never renewed left its state, while etcd had a
// healthy quorum and one bad endpoint.
type Timeout struct {
	Lease, State string
	Late         time.Duration
}

// Fill is a round of faults that filled the store. It has the revisions after From, up to To.
type Fill struct {
	Began    Instant
	From, To int64
}
