package schedule_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/schedule"
	"github.com/leasehold-dev/leasehold/lease"
)

// TestScenarios runs the scripts in testdata. A line that starts with ">" is a command, and the
// lines after it are its output, then the grants that it led to. "#" starts a comment.
//
//	pool NAME key=value…    sets a pool, as in the config. The first is the default for the rest.
//	quota key=value…        sets a quota, as in the config
//	classes CLASS…          sets the order of classes
//	worker ID key=value…    registers a worker, or replaces it
//	remove ID               unregisters it
//	used ID                 shows its units in use
//	ask ID key=value…       asks. The tenant is the id up to its dash, and acme-1..3 is three requests.
//	release ID, cancel ID   ends holders or waiters
//	lapse ID, recover ID    makes holders stuck, or brings them back
//	churn N                 ends the oldest holder N times, and shows the grants on one line
//	why ID                  explains waiters
//	offers, collect ID      makes each later grant an offer, and admits offers
//	room key=value…         shows how many such requests fit, now and at most
//	blocks HOLDER WAITER    shows whether a holder keeps a waiter out
//	queue [TENANT]          lists waiters
//	quotas [TENANT]         shows usage
//	freeze POOL, unfreeze POOL, wait DURATION
//	reset                   starts again from nothing
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			s := &script{world: newWorld(t)}
			for _, step := range readScript(t, path) {
				s.output = nil
				s.run(step.words[0], step.words[1:])
				for _, grant := range s.drain() {
					s.printf("%s granted%s", grant.ID, onWorker(grant.Worker))
				}
				require.Equal(t, step.want, s.output, "%s:%d: %s", path, step.line, strings.Join(step.words, " "))
			}
		})
	}
}

type scriptStep struct {
	line        int
	words, want []string
}

func readScript(t *testing.T, path string) (steps []scriptStep) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for i, line := range strings.Split(string(text), "\n") {
		command, ok := strings.CutPrefix(line, "> ")
		if ok {
			steps = append(steps, scriptStep{line: i + 1, words: strings.Fields(command)})
		} else if line != "" && !strings.HasPrefix(line, "#") {
			steps[len(steps)-1].want = append(steps[len(steps)-1].want, line)
		}
	}
	return steps
}

type script struct {
	*world
	output []string
}

func (s *script) printf(format string, args ...any) {
	s.output = append(s.output, fmt.Sprintf(format, args...))
}

func (s *script) run(command string, args []string) {
	switch command {
	case "reset":
		s.world = newWorld(s.t)
	case "pool":
		pool := decode(s.t, config.Pool{Name: lease.PoolName(args[0]), Reopen: lease.ReopenRelease}, args[1:])
		s.apply(put(s.config.Pools, pool, func(p config.Pool) bool { return p.Name == pool.Name }), s.config.Quotas)
	case "quota":
		quota := decode(s.t, config.Quota{}, args)
		s.apply(s.config.Pools, put(s.config.Quotas, quota, func(q config.Quota) bool { return sameName(q, quota) }))
	case "classes":
		s.config.ClassOrder = decode(s.t, config.Config{}, []string{"class_order=[" + strings.Join(args, ",") + "]"}).ClassOrder
		s.apply(s.config.Pools, s.config.Quotas)
	case "offers":
		s.offers = true
	case "room":
		now, atMost := s.board.Room(s.arrive(decode(s.t, schedule.Demand{Pool: s.firstPool()}, args)))
		s.printf("%d now, %d at most", now, atMost)
	case "blocks":
		i := slices.IndexFunc(s.holders, func(h holder) bool { return h.ID == lease.ID(args[0]) })
		s.printf("%t", s.board.Blocks(s.holders[i].Demand, s.waiter(lease.ID(args[1]))))
	case "worker":
		s.putWorker(new(decode(s.t, schedule.Worker{ID: lease.WorkerID(args[0]), Pool: s.firstPool()}, args[1:])))
	case "remove":
		s.removeWorker(s.firstPool(), lease.WorkerID(args[0]))
	case "used":
		s.printf("%d", s.board.Used(s.firstPool(), lease.WorkerID(args[0])))
	case "ask", "release", "cancel", "why", "lapse", "recover", "collect":
		for _, id := range s.expand(args[0]) {
			s.runOn(id, command, args[1:])
		}
	case "churn":
		s.churn(s.number(args[0]))
	case "queue":
		for d := range s.board.Waiters(s.firstPool(), lease.Tenant(cmp.Or(args...))) {
			s.printf("%d %s", s.board.Position(d), d.ID)
		}
	case "quotas":
		for use := range s.board.Quotas(lease.Tenant(cmp.Or(args...)), "", s.now) {
			s.printQuota(use)
		}
	case "freeze", "unfreeze":
		s.freeze(lease.PoolName(args[0]), command == "freeze")
	case "wait":
		d, err := time.ParseDuration(args[0])
		require.NoError(s.t, err)
		s.wait(d)
	default:
		require.Fail(s.t, "unknown command "+command)
	}
}

func (s *script) runOn(id lease.ID, command string, args []string) {
	switch command {
	case "ask":
		s.request(id, decode(s.t, lease.Request{Pool: s.firstPool()}, args))
	case "lapse", "recover":
		s.setStuck(id, command == "lapse")
	case "collect":
		s.collect(id)
	case "why":
		d := s.waiter(id)
		v := s.board.Explain(d, s.now)
		s.printf("%s is number %d, %s: %s%s", id, s.board.Position(d), v.Reason, v.Message, unlessZero(", for at least ", s.board.RateWait(d, s.now)))
	default:
		require.Equal(s.t, command == "release", slices.ContainsFunc(s.holders, func(h holder) bool { return h.ID == id }), "whether %s holds a slot", id)
		s.end(id)
	}
}

func (s *script) request(id lease.ID, r lease.Request) {
	tenant, _, _ := strings.Cut(string(id), "-")
	residency, ok := s.board.Residency(lease.Tenant(tenant), r.Residency)
	if !ok {
		s.printf("%s has no region in common with its tenant", id)
		return
	}
	d := s.arrive(schedule.Demand{
		ID: id, Pool: r.Pool, Tenant: lease.Tenant(tenant), Workspace: r.Workspace, Class: r.Class, Units: r.Units, Priority: r.Priority,
		Provider: r.Provider, Runtime: r.Runtime, Region: r.Region, Residency: residency, Key: r.Key,
	})
	if err := s.board.CheckSpelling(d); err != nil {
		s.printf("%s is invalid: %v", id, err)
		return
	}
	v := s.ask(d, r.Queues())
	switch {
	case v.Decision == lease.DecisionAdmitted:
		s.printf("%s admitted%s", id, onWorker(v.Worker))
	case v.Never:
		s.printf("%s %s for good, %s: %s", id, v.Decision, v.Reason, v.Message)
	case v.Decision != lease.DecisionQueued && s.board.RetryAfter(d, s.now) > 0:
		s.printf("%s %s, %s, retry after %s", id, v.Decision, v.Reason, s.board.RetryAfter(d, s.now))
	case v.Message != v.Reason.Message():
		s.printf("%s %s, %s: %s", id, v.Decision, v.Reason, v.Message)
	default:
		s.printf("%s %s, %s", id, v.Decision, v.Reason)
	}
}

func (s *script) printQuota(use lease.QuotaUse) {
	name := cmp.Or(strings.Join(strings.Fields(fmt.Sprintln(use.Tenant, use.Workspace, use.Provider, use.Runtime)), "/"), "platform")
	if use.Entry != nil {
		name = fmt.Sprintf("%s (%s)", selectorOfUse(use), use.Entry)
	}
	rate := ""
	if use.Rate != nil {
		rate = fmt.Sprintf(", granted %d of %d in %s", use.Rate.Granted, use.Rate.Units, use.Rate.Per)
	}
	s.printf("%s: active %s, queued %s%s", name, outOf(use.Active, use.ActiveLimit), outOf(use.Queued, use.QueuedLimit), rate)
}

func unlessZero(label string, d time.Duration) string {
	if d == 0 {
		return ""
	}
	return label + d.String()
}

func (s *script) churn(times int) {
	var ids []string
	for range times {
		s.end(s.holders[0].ID)
		for _, grant := range s.drain() {
			ids = append(ids, string(grant.ID))
		}
	}
	s.printf("granted %s", strings.Join(ids, " "))
}

func (s *script) apply(pools []config.Pool, quotas []config.Quota) {
	cfg := config.Config{Pools: pools, Quotas: quotas, ClassOrder: s.config.ClassOrder}
	require.NoError(s.t, cfg.Validate())
	s.configure(cfg)
}

func (s *script) firstPool() lease.PoolName { return s.config.Pools[0].Name }

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *script) expand(id string) (ids []lease.ID) {
	first, last, ok := strings.Cut(id, "..")
	if !ok {
		return []lease.ID{lease.ID(id)}
	}
	tenant, from, _ := strings.Cut(first, "-")
	for n := s.number(from); n <= s.number(last); n++ {
		ids = append(ids, lease.ID(fmt.Sprintf("%s-%d", tenant, n)))
	}
	return ids
}

// decode sets fields from key=value words, by their JSON names. A list is written [a,b].
func decode[T any](t require.TestingT, into T, words []string) T {
	var fields []string
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if strings.HasPrefix(value, "[") {
			value = strings.NewReplacer("[", `["`, ",", `","`, "]", `"]`).Replace(value)
		} else if !json.Valid([]byte(value)) {
			value = strconv.Quote(value)
		}
		fields = append(fields, strconv.Quote(key)+":"+value)
	}
	decoder := json.NewDecoder(strings.NewReader("{" + strings.Join(fields, ",") + "}"))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&into))
	return into
}

// put returns a copy of a list with an item in place of the one that matches, or else at the end.
func put[T any](list []T, item T, matches func(T) bool) []T {
	list = slices.Clone(list)
	i := slices.IndexFunc(list, matches)
	if i >= 0 {
		return slices.Replace(list, i, i+1, item)
	}
	return append(list, item)
}

func onWorker(id lease.WorkerID) string {
	if id == "" {
		return ""
	}
	return " on " + string(id)
}

func outOf(n int, limit *int) string {
	if limit == nil {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%d of %d", n, *limit)
}
