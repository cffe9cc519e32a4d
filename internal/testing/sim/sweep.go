package sim

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/internal/ledger/history"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/ledger/store"
	"github.com/leasehold-dev/leasehold/lease"
)

// shortRetention passes twice in the fault phase. The other schedules have the default, which never passes.
const shortRetention = faultPhase / 2

// longerRetention is what one pool may have in place of shortRetention.
const longerRetention = faultPhase * 3 / 4

func (s *schedule) sweeps() bool { return s.config.Retention.Std() == shortRetention }

// sweep runs the real sweeper and its roll-ups, at uneven times.
func (r *replica) sweep() {
	r.wait(forever, func() bool { return r.loads > 0 })
	sweeper := history.NewSweeper(sweptLedger{r}, r.Now)
	for {
		// A pass that fails is made again, as it is in a real replica.
		pause, _ := sweeper.Pass(context.Background())
		pause = min(pause, faultPhase/4)
		r.sleep(r.between(pause/2, 3*pause))
		_ = sweeper.RollUp(context.Background())
		r.sleep(r.between(pause/2, 3*pause))
	}
}

// sweptLedger is a replica as its sweeper sees it.
type sweptLedger struct{ *replica }

func (l sweptLedger) View(read func(*state.State)) { l.mirror.View(read) }
func (sweptLedger) Serves(lease.PoolName) bool     { return true }

func (l sweptLedger) Get(ctx context.Context, wanted ...keys.Key) (store.Reply, error) {
	return link(l).Get(ctx, 0, wanted...)
}

func (l sweptLedger) List(ctx context.Context, queries ...store.Query) ([]store.Reply, error) {
	return link(l).List(ctx, queries...)
}

func (l sweptLedger) Do(_ context.Context, command state.Command) (state.Result, error) {
	sweep, ok := command.(*state.Sweep)
	if ok && sweep.Alone {
		l.noteSweptWhileFull(sweep)
	}
	q := l.submit(command)
	l.wait(forever, func() bool { return q.judged })
	return q.Result, q.Err
}

func (l sweptLedger) noteSweptWhileFull(sweep *state.Sweep) {
	if l.stats.Faults[FullStore] == 0 {
		l.failf("a sweep was sent as for a full store, and the store was never full")
	}
	for _, key := range sweep.Keys {
		l.ledger.sweptWhileFull[l.memory.Entry(key).Revision] = true
	}
}

// sweepAsFirstRelease deletes an old run record in a revision of its own, as the first release does.
func (s *schedule) sweepAsFirstRelease() {
	for _, entry := range s.stored(keys.KindRun) {
		if s.ledger.old(entry) && s.strikes(FirstReleaseSweep, 1) {
			s.ledger.byHand(entry.Key, nil)
			return
		}
	}
}

// stored returns the keys of some kinds that exist now.
func (s *schedule) stored(kinds ...keys.Kind) []store.Entry {
	all := keys.Under(keys.Root)
	return slices.DeleteFunc(s.memory.within(all.From, all.To, s.memory.Revision()), func(entry store.Entry) bool {
		return !slices.Contains(kinds, keys.Parse(entry.Key).Kind)
	})
}

// age removes every pool but one, and waits until nothing is left of the past. A pool that then comes back has to work.
func (s *schedule) age() {
	whole := s.config
	s.configure(config.Config{Pools: whole.Pools[:1], Retention: whole.Retention})
	for start := s.now; ; s.sleep(shortRetention) {
		left := s.stored(keys.KindEvents, keys.KindEnded, keys.KindReplay, keys.KindAttempt, keys.KindCarried, keys.KindRun, keys.KindWorker, keys.KindSlot)
		left = slices.DeleteFunc(left, func(entry store.Entry) bool {
			key := keys.Parse(entry.Key)
			return key.Kind == keys.KindSlot && key.Pool == proofPool
		})
		if len(left) == 0 {
			break
		}
		if s.now-start > recoveryTimeout {
			s.failf("%s is never swept", left[0].Key)
		}
	}
	s.configure(whole)
	s.lastJobs()
}

// old reports whether its pool's whole retention window has passed since a key was written.
func (l *ledger) old(entry store.Entry) bool {
	pool, _ := l.s.config.Pool(keys.Parse(entry.Key).Pool)
	return l.s.sweeps() && l.s.now-l.timeAt[entry.Revision] >= max(shortRetention, pool.Retention.Std())
}

// checkSwept checks that a deleted key had outlived the retention window, and was no longer needed.
func (l *ledger) checkSwept(c *change, deleted keys.Key) {
	key, was := keys.Parse(deleted), l.s.memory.at(deleted, c.revision-1)
	c.sweptPools = append(c.sweptPools, key.Pool)
	// An event that was carried over is older than its key.
	if !l.old(was) && key.Kind != keys.KindCarried {
		l.s.failf("%s was deleted within the retention window", deleted)
	}
	_, configured := l.s.config.Pool(key.Pool)
	switch key.Kind {
	case keys.KindEvents:
		l.sweptThrough[key.Pool] = max(l.sweptThrough[key.Pool], was.Revision)
		for _, life := range l.lives {
			endedThere := life.ended == was.Revision && life.id.Pool() == key.Pool
			life.swept = life.swept || endedThere
		}
	case keys.KindEnded, keys.KindCarried:
		if !l.forgotten(key.Lease()) {
			l.s.failf("%s was deleted before a retention window had passed since the lease's end", deleted)
		}
	case keys.KindReplay, keys.KindAttempt:
		var used record.Replay
		l.s.must(string(deleted), json.Unmarshal(was.Value, &used))
		if !l.lives[used.Lease].swept {
			l.s.failf("the replay record of lease %s was deleted before a retention window had passed since its end", used.Lease)
		}
	case keys.KindWorker:
		if configured && !l.workers[lease.WorkerID(key.Name)].Silent {
			l.s.failf("worker %s was removed, and was not silent", key.Name)
		}
		delete(l.workers, lease.WorkerID(key.Name))
	case keys.KindSlot:
		n, _ := key.SlotNumber()
		if configured || l.slots[slotID{key.Pool, n}].Holder != nil {
			l.s.failf("%s was deleted while it was needed", deleted)
		}
		delete(l.slots, slotID{key.Pool, n})
		delete(l.granted, slotID{key.Pool, n})
	default:
	}
	l.s.stats.Swept[key.Kind]++
}

// checkNoDriftToFirstRelease checks that each deletion comes with its pool's head or with deleted events. The
// first release takes any other for drift.
func (l *ledger) checkNoDriftToFirstRelease(revision store.Revision) {
	for _, entry := range revision.Changes {
		key := keys.Parse(entry.Key)
		explains := func(other store.Entry) bool {
			beside := keys.Parse(other.Key)
			swept := beside.Kind == keys.KindEvents && !other.Exists() && !key.Kind.Live()
			return beside.Pool == key.Pool && (beside.Kind == keys.KindHead || swept)
		}
		if !entry.Exists() && key.Kind != keys.KindFreeze && key.Kind != keys.KindConfig && !isRunnerSetKey(entry.Key) && !slices.ContainsFunc(revision.Changes, explains) {
			l.s.failf("the first release would take the deletion of %s for drift", entry.Key)
		}
	}
}

// mayBeUnknown reports whether a replica may fail to find a lease by its id.
func (l *ledger) mayBeUnknown(id lease.ID) bool {
	known := l.lives[id]
	return known != nil && known.ended != 0 && (known.swept || l.mayBeUntraceable(known))
}

// forgotten reports whether a lease ended so long ago that it has been swept.
func (l *ledger) forgotten(id lease.ID) bool { return l.lives[id] != nil && l.lives[id].swept }
