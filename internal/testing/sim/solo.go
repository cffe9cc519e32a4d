package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/mirror"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/unfreeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/lease"
)

// epoch is when simulated time begins.
var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// clock has only Now, which is all that a committer asks of one.
type clock struct {
	clockwork.Clock
	now func() time.Time
}

func (c clock) Now() time.Time { return c.now() }

// Solo is one replica that is driven by hand. Its mirror moves only when it commits, meets a
// conflict or is told to catch up, and its clock only when it pauses.
type Solo struct {
	Mirror    *mirror.Mirror
	Committer *commit.Committer
	// Store is what it commits through. Replace it to inject a fault.
	Store store.Store

	memory  *Memory
	name    lease.Actor
	now     time.Time
	commits int
	// stats is set in a schedule.
	stats *Stats
}

// NewSolo loads a replica from a store. Its clock replaces the one in the options.
func NewSolo(memory *Memory, options commit.Options) (*Solo, error) {
	s := &Solo{Store: memory, memory: memory, name: options.Replica, now: epoch}
	options.Clock, s.Mirror = clock{now: s.Now}, mirror.New(s.Now)
	s.Committer = commit.NewCommitter(options, through{s}, s.Mirror, s)
	return s, s.Reload(context.Background())
}

type through struct{ *Solo }

func (t through) Commit(ctx context.Context, txn store.Txn) (store.Reply, error) {
	return t.Store.Commit(ctx, txn)
}

func (t through) Get(ctx context.Context, revision int64, wanted ...keys.Key) (store.Reply, error) {
	return t.Store.Get(ctx, revision, wanted...)
}

func (t through) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	return t.Store.List(ctx, queries...)
}

// Now implements [commit.Environment].
func (s *Solo) Now() time.Time { return s.now }

// Pause implements [commit.Environment].
func (s *Solo) Pause(_ context.Context, d time.Duration) bool {
	s.now = s.now.Add(d)
	return true
}

// Reach implements [commit.Environment]. It catches up with the whole store.
func (s *Solo) Reach(ctx context.Context, _ int64) error {
	revisions, err := s.memory.Since(s.Mirror.Revision())
	if err != nil {
		return s.Reload(ctx)
	}
	for _, revision := range revisions {
		s.Mirror.Apply(revision)
	}
	return nil
}

// Reload implements [commit.Environment].
func (s *Solo) Reload(ctx context.Context) error { return s.Mirror.Load(ctx, s.memory) }

// CommitID implements [commit.Environment].
func (s *Solo) CommitID() record.CommitID {
	s.commits++
	return record.CommitID(fmt.Sprintf("%s-%d-%d", s.name, s.memory.Revision(), s.commits))
}

// Report implements [commit.Environment].
func (*Solo) Report(commit.Report) {}

// ErrRestless means that a replica went on deciding for far longer than its work could need.
var ErrRestless = errors.New("the replica never came to rest")

const maxRounds = 1000

// Do runs rounds until a command has its answer.
func (s *Solo) Do(command state.Command) (state.Result, error) {
	calls, err := s.DoBatch(command)
	if err != nil {
		return state.Result{}, err
	}
	if s.stats != nil {
		s.stats.noteAnswer(calls[0])
	}
	return calls[0].Result, calls[0].Err
}

// DoBatch brings some commands to one round together, and runs rounds until each has its answer.
func (s *Solo) DoBatch(commands ...state.Command) ([]*commit.Call, error) {
	calls := make([]*commit.Call, len(commands))
	for i, command := range commands {
		calls[i] = commit.NewCall(command)
	}
	unanswered := func(call *commit.Call) bool { return !answered(call) }
	left := slices.Clone(calls)
	for range maxRounds {
		left = s.round(left).Remaining
		if !slices.ContainsFunc(calls, unanswered) {
			return calls, nil
		}
	}
	return nil, ErrRestless
}

// Rest catches up, and runs rounds until there is nothing left to do.
func (s *Solo) Rest() error {
	if err := s.Reach(context.Background(), 0); err != nil {
		return err
	}
	for range maxRounds {
		if s.round(nil).Idle {
			return nil
		}
	}
	return ErrRestless
}

func (s *Solo) round(calls []*commit.Call) commit.RoundResult {
	if err := s.Mirror.LoadSpending(context.Background(), s.memory); err != nil {
		return commit.RoundResult{Remaining: calls, Err: s.Reload(context.Background())}
	}
	round := s.Committer.Round(context.Background(), calls)
	if round.Unconfirmed != nil {
		s.Committer.Confirm(context.Background(), round.Unconfirmed, nil)
	}
	return round
}

func answered(call *commit.Call) bool {
	select {
	case <-call.Done:
		return true
	default:
		return false
	}
}

// Configure is a command that stores a config and opens its new pools, with none of an operator's checks.
type Configure struct{ Config config.Config }

// Pool implements [state.Command].
func (Configure) Pool() lease.PoolName { return keys.All }

// Phase implements [state.Command].
func (Configure) Phase() state.Phase { return state.PhaseAsk }

// Apply implements [state.Command].
func (c Configure) Apply(tx *state.Tx) (state.Result, error) {
	text, err := json.Marshal(c.Config.WithDefaults())
	if err = errors.Join(err, c.Config.Validate()); err != nil {
		return state.Result{}, err
	}
	open := func(name lease.PoolName) {
		b := tx.UseNamed(name)
		unfreeze.OpenNew(tx, b, operatorName)
		tx.Emit(b, lease.Event{Kind: lease.EventConfigApplied})
	}
	open(keys.All)
	for _, pool := range c.Config.Pools {
		if tx.State().Pool(pool.Name) == nil {
			open(pool.Name)
		}
	}
	digest := lease.DigestOf(text)
	tx.Put(keys.ConfigPart(digest, 0), text)
	tx.Put(keys.ConfigVersion, record.Encode(&record.Version{Format: tx.State().Format(), Installation: installation, Stage: digest, Parts: 1, Digest: digest}))
	return state.Result{}, nil
}

const (
	installation             = "simulation"
	attestation              = "no worker is left"
	operatorName lease.Actor = "operator"
)

// Unfreeze does what an operator does who vouches for everything: it repairs drift, clears the
// failed leases that are not quarantined, stores a reconciliation and lifts the freeze.
func (s *Solo) Unfreeze(pool lease.PoolName) error {
	if _, err := s.Do(look{}); err != nil {
		return err
	}
	if pool != keys.All {
		if err := s.repair(pool); err != nil {
			return err
		}
		if err := s.attestFailed(pool, lease.ReasonNeedsReconciling); err != nil {
			return err
		}
	}
	basis := unfreeze.Basis{Installation: installation, Pool: pool}
	s.Mirror.View(func(st *state.State) { basis.Freeze = st.Pool(pool).Freeze() })
	if !basis.Freeze.Frozen {
		return nil
	}
	report, _ := json.Marshal(basis) // Strings, numbers and times always marshal.
	review, _ := json.Marshal(unfreeze.Review{Report: report})
	s.memory.Put(keys.Review(pool), review)
	_, err := s.Do(&unfreeze.Open{PoolName: pool, Revision: basis.Freeze.Revision, By: s.name})
	return err
}

// repair sends as many repairs as the pool's damage needs.
func (s *Solo) repair(pool lease.PoolName) error {
	for range maxRounds {
		if _, err := s.Do(state.Repair{PoolName: pool, By: s.name, Attestation: attestation}); err != nil {
			return err
		}
		drifted := false
		s.Mirror.View(func(st *state.State) { drifted = st.Pool(pool).Drifted() })
		if !drifted {
			return nil
		}
	}
	return ErrRestless
}

// look does nothing by itself. Every decision begins by recording freezes that were made by hand.
type look struct{ Configure }

func (look) Apply(*state.Tx) (state.Result, error) { return state.Result{}, nil }

// Attest clears a pool's leases that are in one state, on the operator's word.
func (s *Solo) Attest(pool lease.PoolName, in lease.State) error {
	return s.attest(s.leasesIn(pool, in))
}

// attestFailed clears those of a pool's failed leases that have one reason.
func (s *Solo) attestFailed(pool lease.PoolName, reason lease.Reason) error {
	return s.attest(slices.DeleteFunc(s.leasesIn(pool, lease.StateFailed), func(l lease.Info) bool { return l.Reason != reason }))
}

func (s *Solo) leasesIn(pool lease.PoolName, in lease.State) (found []lease.Info) {
	s.Mirror.View(func(st *state.State) {
		found = view.Leases(st, lease.Caller{}, lease.Filter{Pool: pool, State: in, Limit: lease.MaxPageSize}, view.Cursor{}, s.now).Leases
	})
	return found
}

func (s *Solo) attest(leases []lease.Info) error {
	for _, l := range leases {
		if _, err := s.Do(&state.Clear{Target: state.Target{ID: l.ID}, Seen: l, Attestation: "its worker is gone"}); err != nil {
			return err
		}
	}
	return nil
}

// Describe returns all that a mirror shows of the ledger, so that two can be compared.
func Describe(m *mirror.Mirror) string {
	var text []byte
	m.View(func(s *state.State) {
		text, _ = json.Marshal(view.Snapshot(s, lease.Caller{}, lease.Filter{}, epoch)) // A snapshot always marshals.
		for p := range s.Pools() {
			head, revision := p.Head()
			text = fmt.Appendf(text, "\npool %q: head %s at %d with %d events, drifted %t", p.Name(), head.Commit, revision, head.Events, p.Drifted())
		}
	})
	return string(text)
}

// LeaseID returns the nth id of a pool, in place of a random one.
func LeaseID(pool lease.PoolName, n int) lease.ID {
	return lease.ID(fmt.Sprintf("%s-%0*d", pool, idDigits, n))
}

var idDigits = len(lease.NewID("p")) - len("p-")
