package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	root     = "/leasehold/v1/"
	allPools = ""
)

// The states of a lease. One that does not exist yet has the empty state.
const (
	queued  = "queued"
	offered = "offered"
	held    = "held"
	lapsed  = "lapsed"
	failed  = "failed"
	ended   = "ended"
)

type slot struct {
	State      string     `json:"state"`
	Generation int64      `json:"generation"`
	Holder     namedLease `json:"holder"`
	Receipt    string     `json:"receipt_digest"`
	Resource   struct {
		Dirty bool `json:"dirty"`
	} `json:"resource"`
	// claimedAt is the revision at which the holder got the slot, or recovered it.
	claimedAt int64
}

// namedLease is a lease in a key that does not say its id.
type namedLease struct {
	Lease string `json:"lease"`
	leaseValue
}

type leaseValue struct {
	State  string `json:"state"`
	Reason string `json:"reason"`
	names
	Job         string `json:"job"`
	Attempt     int    `json:"attempt"`
	Plan        string `json:"plan"`
	Units       int    `json:"units"`
	Reopen      string `json:"reopen"`
	Provisioned bool   `json:"provisioned"`
	Secret      string `json:"holder_sha256"`
	Worker      string `json:"worker"`
	Members     []struct {
		Lease string `json:"lease"`
	} `json:"members"`
	MemberOf string `json:"member_of"`
	Stop     *struct {
		Reason string `json:"reason"`
		Grace  string `json:"grace"`
	} `json:"stop"`
	QuarantinedFor string    `json:"quarantined_for"`
	Runner         *struct{} `json:"runner"`
	Outcome        string    `json:"outcome"`
	Claim          *struct {
		Slot       int   `json:"slot"`
		Generation int64 `json:"generation"`
		Fence      int64 `json:"fence"`
	} `json:"claim"`
	Launch struct {
		Run string `json:"run"`
	} `json:"launch"`
	Evidence struct {
		Receipt     string `json:"receipt"`
		WorkerProof string `json:"worker_proof"`
	} `json:"evidence"`
	Receipt string `json:"receipt_digest"`
	// folder is the one that it was read from.
	folder string
}

func (v leaseValue) attemptName() string { return fmt.Sprintf("%s#%d", v.Job, v.Attempt) }
func (v leaseValue) planName() string    { return cmp.Or(v.Plan, v.attemptName()) }

// replayNames returns the names that the lease uses up, in its scope.
func (v leaseValue) replayNames() []string {
	scope := v.Tenant + "/" + v.Workspace + "/"
	return slices.Compact([]string{scope + v.attemptName(), scope + v.planName()})
}

type storedEvents struct {
	Format int       `json:"format"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Events []event   `json:"events"`
}

type event struct {
	Kind   string `json:"kind"`
	By     string `json:"by"`
	Reason string `json:"reason"`
	Note   string `json:"note"`
	Lease  string `json:"lease"`
	State  string `json:"state"`
	Worker string `json:"worker"`
	Run    string `json:"run"`
	names
	Units int `json:"units"`
}

// commit is one pool's part of a revision.
type commit struct {
	*pool
	wasOpen                      bool
	head, froze, permitted       bool
	freezeDeleted, permitDeleted bool
	configured                   bool
	putSlots                     map[int]slot
	putLeases, putEnded          map[string]leaseValue
	deletedLeases                []string
	putWorkers                   map[string]*worker
	putReplays                   map[string]bool
	putRuns                      map[string]runValue
	sweptLeases, sweptRuns       []string
	putCarried, sweptCarried     []string
	sweptEvents                  []int64
	sequences                    []int64
	events                       []event
	// by is the replica that made it, and at the time of its events on that one's clock.
	by string
	at time.Time
	// claims and waiters are the leases that this revision gave a slot, or a new place in line.
	claims, waiters []leaseValue
	admitted        []admission
}

// sort takes the changes apart by pool, and puts a new config in force.
func (l *Ledger) sort(changes []Change) map[string]*commit {
	commits := map[string]*commit{}
	of := func(name string) *commit {
		if commits[name] == nil {
			commits[name] = &commit{
				pool: l.pool(name), putSlots: map[int]slot{}, putLeases: map[string]leaseValue{}, putEnded: map[string]leaseValue{},
				putWorkers: map[string]*worker{}, putReplays: map[string]bool{}, putRuns: map[string]runValue{},
			}
		}
		return commits[name]
	}
	var version *Change
	for _, change := range changes {
		path, ours := strings.CutPrefix(change.Key, root)
		folder, rest, _ := strings.Cut(path, "/")
		switch {
		case !ours, path == "events/turn":
		case path == "config/version":
			version, of(allPools).configured = &change, true
		case folder == "config" && change.Deleted:
			delete(l.parts, rest)
		case folder == "config":
			l.parts[rest] = change.Value
		case path == "events/head":
			of(allPools).head = true
		case folder == "heads":
			of(rest).head, of(rest).by = true, writerOf(change)
		case folder == "permits":
			_, name, _ := strings.Cut(rest, "/")
			of(name).permitted, of(name).permitDeleted = true, change.Deleted
		case folder == "pools":
			name, rest, _ := strings.Cut(rest, "/")
			l.addChange(of(name), rest, change)
		case folder == "freeze", folder == "events":
			l.addChange(of(allPools), path, change)
		}
	}
	if version != nil {
		l.configure(*version)
	}
	return commits
}

func (l *Ledger) addChange(c *commit, path string, change Change) {
	folder, name, _ := strings.Cut(path, "/")
	switch {
	case folder == "freeze":
		c.froze, c.freezeDeleted = true, change.Deleted
	case folder == "slots" && change.Deleted:
		n, err := strconv.Atoi(name)
		unneeded := err == nil && l.config.pool(c.name).Name == "" && c.slots[n].Holder.Lease == ""
		l.check(unneeded, Format, "%s was deleted, and is not an open slot of a pool that was removed", change.Key)
		delete(c.slots, n)
	case folder == "slots":
		n, err := strconv.Atoi(name)
		if l.check(err == nil, Format, "%s is no slot", change.Key) {
			c.addSlot(n, decode[slot](l, change))
		}
	case folder == "leases" && change.Deleted:
		c.deletedLeases = append(c.deletedLeases, name)
	case folder == "leases":
		c.putLeases[name] = l.decodeLease(folder, change)
	case folder == "ended":
		l.addEnded(c, name, change)
	case folder == "attempts":
		l.addAttempt(c, name, change)
	case folder == "carried" && change.Deleted:
		c.sweptCarried = append(c.sweptCarried, name)
	case folder == "carried":
		c.putCarried = append(c.putCarried, name)
	case folder == "workers" && change.Deleted:
		c.putWorkers[name] = nil
	case folder == "workers":
		c.putWorkers[name] = new(decode[worker](l, change))
	case folder == "runners" && change.Deleted:
		delete(c.runnerKeys, name)
	case folder == "runners":
		c.runnerKeys[name] = true
	case folder == "replay":
		c.putReplays[name] = !change.Deleted
	case folder == "runs" && change.Deleted:
		c.sweptRuns = append(c.sweptRuns, name)
	case folder == "runs":
		c.putRuns[name] = decode[runValue](l, change)
	case folder == "events" && change.Deleted:
		n, _ := strconv.ParseInt(name, 10, 64)
		c.sweptEvents = append(c.sweptEvents, n)
	case folder == "events":
		n, _ := strconv.ParseInt(name, 10, 64)
		c.sequences = append(c.sequences, n)
		c.addEvents(decode[storedEvents](l, change))
	}
}

// writerOf returns the replica that a head names.
func writerOf(head Change) string {
	var value struct {
		By string `json:"by"`
	}
	_ = json.Unmarshal(head.Value, &value) // A head that does not parse names nobody.
	return value.By
}

func (l *Ledger) decodeLease(folder string, change Change) leaseValue {
	v := decode[leaseValue](l, change)
	v.folder = folder
	return v
}

func decode[T any](l *Ledger, change Change) (value T) {
	err := json.Unmarshal(change.Value, &value)
	l.check(err == nil, Format, "%s does not parse: %v", change.Key, err)
	return value
}
