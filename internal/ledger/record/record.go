// Package record is the values that the ledger stores: JSON that a person can read in etcdctl.
//
// These types are the stored format. A release drops the fields that it does not know when it rewrites a value.
// So once a [Format] is released, a new field needs a new format, unless losing the field does no harm.
package record

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// Value is anything that the ledger stores.
type Value interface {
	// check refuses a value that parses as JSON, but that the ledger cannot have written.
	check() error
}

// abridged is a value that is stored without some of its fields. fillIn puts them back.
type abridged interface{ fillIn() }

// Decode parses and checks a stored value. It uses the Go team's next implementation of encoding/json, which accepts
// the same text in little over half the time.
func Decode[T any, V interface {
	*T
	Value
}](data []byte) (*T, error) {
	value := V(new(T))
	if err := json.Unmarshal(data, value); err != nil {
		return nil, err
	}
	short, isAbridged := Value(value).(abridged)
	if isAbridged {
		short.fillIn()
	}
	if err := value.check(); err != nil {
		return nil, err
	}
	return value, nil
}

// require returns an error with the given text unless ok.
func require(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

// CommitID tells one commit from every other, so that a replica can recognize its own.
type CommitID string

// NewCommitID makes a random id.
func NewCommitID() CommitID { return CommitID(strings.ToLower(rand.Text()[:16])) }

// Head describes a pool's latest commit. Each commit in the pool compares and writes it, so of two replicas that
// decide on the same state, only one can commit.
type Head struct {
	Format Format      `json:"format"`
	Commit CommitID    `json:"commit"`
	By     lease.Actor `json:"by"`
	// Events is the number of the latest commit that had events.
	Events int64 `json:"events"`
	// Format1Until is set in a pool that was upgraded, to the number of the last commit in which a lease of format 1
	// may have ended. It is cleared once that commit has been swept, and with it the last replay record of format 1.
	Format1Until int64 `json:"format1_until,omitempty"`
	// Slots is how many slots were ever made, and Checksum covers every slot, live lease and worker.
	// No limit is enforced with them. They let a replica that loads find an edit or a deletion that no replica watched.
	Slots    int    `json:"slots"`
	Checksum uint64 `json:"checksum,string"`
	// Drift lists keys that were changed outside Leasehold. Each commit copies the list into its own head.
	// A commit that sets Repaired starts the list afresh, with the keys that it could not repair.
	Drift    []keys.Key `json:"drift,omitempty"`
	Repaired bool       `json:"repaired,omitempty"`
	// Renewed and Heartbeats are the leases that this commit renewed and the workers that it heard from. That is
	// all that a renewal writes. Each replica restarts their timers when it sees this head.
	Renewed    []lease.ID       `json:"renewed,omitempty"`
	Heartbeats []lease.WorkerID `json:"heartbeats,omitempty"`
	// Cleaners is the same for the resources whose cleaners it started or renewed.
	Cleaners []lease.ResourceName `json:"cleaners,omitempty"`
	// Doubted marks the latest restore or repair, on the scale of [Resource.FreeSince]. The ledger may have missed a use of a
	// resource before then, so each whose FreeSince is not above it is cleaned before it is given out.
	Doubted int64 `json:"doubted,omitempty"`
	// Rated lists the commits whose admissions a quota's rate may still count, oldest first.
	Rated []RateSpan `json:"rated,omitempty"`
}

// MaxRateSpans bounds [Head.Rated].
const MaxRateSpans = 32

// RateSpan is a run of a pool's commits, by the numbers of their events keys.
type RateSpan struct {
	From    int64 `json:"from"`
	Through int64 `json:"through"`
	// Age is how old the last of them was, at least, when the head was written. Once that is Window, none counts any more.
	Age    lease.Duration `json:"age,omitempty"`
	Window lease.Duration `json:"window"`
}

func (s RateSpan) isInvalid() bool {
	return s.From < 1 || s.Through < s.From || s.Age < 0 || s.Window <= 0
}

func (h *Head) check() error {
	return cmp.Or(
		require(h.Format >= 1 && h.Events >= 0 && h.Slots >= 0 && h.Slots <= lease.MaxSlots, "it is not a head"),
		require(len(h.Rated) <= MaxRateSpans && !slices.ContainsFunc(h.Rated, RateSpan.isInvalid), "its rated commits are out of range"),
	)
}

// Turn is a replica's request to be the next to commit.
type Turn struct {
	Replica lease.Actor `json:"replica"`
	// Pools are those in which the others should not commit meanwhile. Empty is all.
	Pools []lease.PoolName `json:"pools,omitempty"`
	// Needs is how long the others should wait for it.
	Needs lease.Duration `json:"needs"`
}

func (t *Turn) check() error { return require(t.Replica != "", "it names no replica") }

// Version names the config that is in force. A config is first stored in parts, and takes effect at once
// when this value is written.
type Version struct {
	// Format is the store's. Only an upgrade changes it.
	Format Format `json:"format"`
	// Installation is this installation's id, with which it tags the workers that it launches. It never changes.
	Installation string `json:"installation"`
	// Stage names the parts, and Digest is the hash of their text, joined.
	Stage     lease.Digest `json:"stage"`
	Parts     int          `json:"parts"`
	Digest    lease.Digest `json:"digest"`
	AppliedAt time.Time    `json:"applied_at"`
	AppliedBy lease.Actor  `json:"applied_by"`
	// Served is the digest of the config that serve last applied from its --config.
	Served lease.Digest `json:"served,omitempty"`
}

func (v *Version) check() error { return require(v.Format >= 1, "it names no format") }

// Replay says that a plan or a job attempt has had its slot.
type Replay struct {
	Lease lease.ID `json:"lease"`
}

func (r *Replay) check() error { return require(r.Lease.Pool() != "", "it names no lease") }

// Run is what is known of a run. It has no lease if it was refused or ended before it was named.
type Run struct {
	Lease lease.ID `json:"lease,omitempty"`
	lease.Scope
	State lease.RunState `json:"state"`
	At    time.Time      `json:"at"`
}

func (r *Run) check() error { return require(r.State != "", "it has no state") }
