package state_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/internal/ledger/upgrade"
	"github.com/leasehold-dev/leasehold/internal/ledger/view"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/lease"
)

// TestScripts runs the scripts in testdata, on the real committer and a store in memory. Each step is a
// line, perhaps some lines of input, "----", and then the answers and all that was written.
// After a change of behaviour, run it with -rewrite, and review the difference.
//
// A step is one of the commands of [script.command], or one of these:
//
//	config [format=1]    stores the YAML config in the input. Proof pools get their keys.
//	upgrade              raises the store's format
//	batch                decides the commands in the input together
//	wait DURATION        moves every clock on. The replica then catches up, and does what is due.
//	catch-up             is a wait of no time
//	start                loads the replica afresh
//	sweep                deletes what is older than the retention window
//	show LEASE, pool     read a live lease or a pool
//	resources            lists a pool's resources
//	budgets              shows what is spent of each budget
//	tamper KIND[=NAME]   writes the input to a key as etcdctl would, or deletes the key if there is none.
//	                     With as-of=REVISION it puts an earlier value back.
//	unfreeze             does all that an operator does to lift a freeze
//
// Any step takes on=REPLICA, where the default is r1 and "operator" expires and grants nothing, and
// pool=NAME, where the default is the first pool and "all" is all pools. A replica learns of others'
// commits only by catching up or by losing a compare, so it is stale unless the script says otherwise.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{replicas: map[string]*sim.Solo{}, leases: map[string]lease.Info{}}
		datadriven.RunTest(t, path, s.step)
	})
}

// script is the installation that one file's steps act on.
type script struct {
	t         *testing.T
	scene     *sim.Scene
	replicas  map[string]*sim.Solo
	elapsed   time.Duration
	firstPool lease.PoolName
	// leases has the latest answer about each lease, by the name that the script gave it.
	leases map[string]lease.Info
	asks   int
	output []string
}

func (s *script) printf(format string, args ...any) {
	s.output = append(s.output, fmt.Sprintf(format, args...))
}

func (s *script) step(t *testing.T, d *datadriven.TestData) string {
	s.t, s.output = t, nil
	if d.Cmd == "config" {
		s.configure(d.Input, d.HasArg("format"))
		return "ok"
	}
	args, before := parseArgs(t, d.CmdArgs), s.scene.Revision()
	s.run(d.Cmd, args, d.Input)
	require.Empty(t, args.named, "%s: unknown arguments", d.Pos)

	revisions, err := s.scene.Since(before)
	require.NoError(t, err)
	for _, revision := range revisions {
		s.printf("revision %d", revision.Number)
		for _, line := range describeWrites(revision.Changes) {
			s.printf("  %s", line)
		}
	}
	if len(revisions) == 0 {
		s.printf("nothing is written")
	}
	text := strings.Join(s.output, "\n")
	for name, info := range s.leases {
		text = strings.ReplaceAll(text, string(info.ID), name)
	}
	return text
}

func (s *script) run(verb string, args *arguments, input string) {
	replicaName := cmp.Or(args.take("on"), "r1")
	if verb == "start" {
		delete(s.replicas, replicaName)
	}
	replica := s.replica(replicaName)
	switch verb {
	case "wait":
		d, err := time.ParseDuration(args.subject)
		require.NoError(s.t, err)
		s.elapsed += d
		for _, r := range s.replicas {
			r.Pause(s.t.Context(), d)
		}
		require.NoError(s.t, replica.Rest())
	case "start", "catch-up":
		require.NoError(s.t, replica.Rest())
	case "sweep":
		_, err := history.NewSweeper(sweeping{replica}, replica.Now).Pass(s.t.Context())
		require.NoError(s.t, err)
	case "show":
		s.showLease(replica, args.subject, args.caller())
	case "pool":
		s.showPool(replica, s.pool(args))
	case "resources":
		s.showResources(replica, s.pool(args), args.caller())
	case "budgets":
		s.showBudgets(replica)
	case "tamper":
		s.tamper(args, input)
	case "unfreeze":
		require.NoError(s.t, replica.Unfreeze(s.pool(args)))
	case "upgrade":
		s.send(replica, []string{""}, []state.Command{upgrade.Command{}})
	case "batch":
		s.runBatch(replica, input)
	default:
		s.send(replica, []string{args.subject}, []state.Command{s.command(verb, args)})
	}
}

func (s *script) configure(text string, format1 bool) {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(s.t, err)
	cfg := decodeStrictly[config.Config](s.t, data)
	for i, pool := range cfg.Pools {
		if pool.Reopen == lease.ReopenProof {
			pinned := sim.ProofPool(pool.Name, pool.Slots)
			cfg.Pools[i].ReceiptKeys, cfg.Pools[i].WitnessKeys = pinned.ReceiptKeys, pinned.WitnessKeys
		}
	}
	if s.scene == nil {
		format := record.Newest
		if format1 {
			format = record.Format1
		}
		s.scene, s.firstPool = sim.NewSceneIn(s.t, format, cfg), cfg.Pools[0].Name
		return
	}
	s.scene.Do(s.replica("operator"), sim.Configure{Config: cfg})
}

// replica loads a replica at its first use. The operator is loaded for each step, as its commands are.
func (s *script) replica(name string) *sim.Solo {
	if r, ok := s.replicas[name]; ok {
		return r
	}
	r, err := sim.NewSolo(s.scene.Memory, commit.Options{Replica: lease.Actor(name), Passive: name == "operator"})
	require.NoError(s.t, err)
	r.Pause(s.t.Context(), s.elapsed)
	require.NoError(s.t, r.Reload(s.t.Context()), "loading again starts its timers at the script's present")
	if name != "operator" {
		s.replicas[name] = r
	}
	return r
}

func (s *script) pool(args *arguments) lease.PoolName {
	name := lease.PoolName(args.take("pool"))
	if name == "all" {
		return keys.All
	}
	return cmp.Or(name, s.firstPool)
}

func (s *script) runBatch(replica *sim.Solo, input string) {
	var subjects []string
	var commands []state.Command
	for line := range strings.Lines(input) {
		verb, words, err := datadriven.ParseLine(line)
		require.NoError(s.t, err)
		args := parseArgs(s.t, words)
		subjects, commands = append(subjects, args.subject), append(commands, s.command(verb, args))
		require.Empty(s.t, args.named, "%s: unknown arguments", line)
	}
	s.send(replica, subjects, commands)
}

// send has a replica decide some commands as one batch, and prints each answer under its command's subject.
func (s *script) send(replica *sim.Solo, subjects []string, commands []state.Command) {
	calls, err := replica.DoBatch(commands...)
	require.NoError(s.t, err)
	for i, call := range calls {
		subject := cmp.Or(subjects[i], "answer")
		if call.Result.Lease != nil {
			s.leases[subject] = *call.Result.Lease
			for _, member := range call.Result.Lease.With {
				s.leases[subject+"."+string(member.Pool)] = member
			}
		}
		s.printf("%s: %s", subject, describeAnswer(call.Result, call.Err))
	}
}

func (s *script) showLease(replica *sim.Solo, name string, caller lease.Caller) {
	replica.Mirror.View(func(st *state.State) {
		l := st.Lease(s.lease(name).ID)
		require.NotNil(s.t, l, "%s is not live", name)
		s.leases[name] = view.Lease(st, l, caller, replica.Now())
	})
	s.printf("%s: %s", name, describeLease(s.leases[name]))
}

func (s *script) showPool(replica *sim.Solo, name lease.PoolName) {
	replica.Mirror.View(func(st *state.State) {
		p, err := view.PoolNamed(st, name, lease.Caller{})
		require.NoError(s.t, err)
		s.printf("%s: %s", name, join(
			fmt.Sprintf("%d of %d slots taken", p.Held, p.Slots),
			labelled("queued", p.Queued), labelled("lapsed", p.Lapsed), labelled("failed", p.Failed), labelled("frozen for", p.FreezeReason)))
	})
}

func (s *script) lease(name string) lease.Info {
	info, ok := s.leases[name]
	require.True(s.t, ok, "no ask of %q has been answered with a lease", name)
	return info
}

// sweeping gives a replica that is driven by hand the methods that a sweeper needs.
type sweeping struct{ *sim.Solo }

func (r sweeping) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	return r.Store.List(ctx, queries...)
}

func (r sweeping) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	return r.Store.Get(ctx, 0, wanted...)
}

func (r sweeping) Do(_ context.Context, command state.Command) (state.Result, error) {
	return r.Solo.Do(command)
}

func (r sweeping) View(read func(*state.State)) { r.Mirror.View(read) }

func (sweeping) Serves(lease.PoolName) bool { return true }

// arguments are the words after a step's verb. Each named one is removed when it is used, so that a misspelt one is noticed.
type arguments struct {
	t *testing.T
	// subject is the one word without a value.
	subject string
	named   map[string]string
}

func parseArgs(t *testing.T, words []datadriven.CmdArg) *arguments {
	args := &arguments{t: t, named: map[string]string{}}
	for _, word := range words {
		if len(word.Vals) == 0 {
			require.Empty(t, args.subject, "a second subject: %s", word.Key)
			args.subject = word.Key
		} else {
			args.named[word.Key] = strings.Join(word.Vals, ", ")
		}
	}
	return args
}

func (a *arguments) take(name string) string {
	value := a.named[name]
	delete(a.named, name)
	return value
}

// caller is confined to the tenant that as=TENANT names, and to nothing without it.
func (a *arguments) caller() lease.Caller {
	tenant := a.take("as")
	return lease.Caller{Name: lease.Actor(tenant), Tenant: lease.Tenant(tenant)}
}

// takeRest sets a value's fields from all the remaining arguments, by their JSON names. What is not JSON is a string.
func takeRest[T any](a *arguments) T {
	fields := map[string]json.RawMessage{}
	for name, value := range a.named {
		if !json.Valid([]byte(value)) {
			value = strconv.Quote(value)
		}
		fields[name] = json.RawMessage(value)
	}
	clear(a.named)
	data, err := json.Marshal(fields)
	require.NoError(a.t, err)
	return decodeStrictly[T](a.t, data)
}

func decodeStrictly[T any](t *testing.T, data []byte) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&value))
	return value
}
