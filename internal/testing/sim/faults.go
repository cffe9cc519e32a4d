package sim

import (
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// Fault is a kind of trouble. Each schedule draws a few kinds, so that none drowns out the others.
type Fault string

// The faults.
const (
	LaggingWatch  Fault = "lagging watch"
	LostRequest   Fault = "lost request"
	LostReply     Fault = "lost reply"
	LateWrite     Fault = "late write"
	Duplicate     Fault = "duplicate"
	FullStore     Fault = "full store"
	Compaction    Fault = "compaction"
	LyingReadback Fault = "lying readback"
	NoLeader      Fault = "no leader"
	RefusedPool   Fault = "refused pool"
	Crash         Fault = "crash"
	Stall         Fault = "stalled replica"
	ShortOutage   Fault = "short outage"
	LongOutage    Fault = "long outage"
	FreezeByHand  Fault = "freeze key written by hand"
	SlotByHand    Fault = "slot written by hand"
	AskedFreeze   Fault = "freeze that a caller asks for"
	Reconfigure   Fault = "resize or new quotas"
	Restore       Fault = "store gone back in time"
	// FirstReleaseSweep is what a replica of the first release does, beside the others.
	FirstReleaseSweep Fault = "run record swept by itself"
)

// Faults lists every fault.
func Faults() []Fault {
	return []Fault{
		LaggingWatch, LostRequest, LostReply, LateWrite, Duplicate, FullStore, Compaction, LyingReadback, NoLeader,
		RefusedPool, Crash, Stall, ShortOutage, LongOutage, FreezeByHand, SlotByHand, AskedFreeze, Reconfigure, Restore,
		FirstReleaseSweep,
	}
}

// strikes reports whether a fault happens now, which it does one time in n during the fault phase.
func (s *schedule) strikes(fault Fault, n int) bool {
	if !s.injecting || !s.faults[fault] || !s.oneIn(n) {
		return false
	}
	s.stats.Faults[fault]++
	s.logf("fault: %s", fault)
	return true
}

// injectFaults may start each fault that is not tied to a request.
func (s *schedule) injectFaults() {
	at, faultEnd := s.IntN(len(s.replicas)), s.now+s.between(0, 1500*time.Millisecond)
	r := s.replicas[at]
	if s.strikes(NoLeader, 8) {
		s.leaderlessUntil = faultEnd
	}
	if s.strikes(RefusedPool, 3) {
		r.line.refused, r.line.refusedUntil = s.anyGate(), faultEnd+time.Second
	}
	if s.strikes(Stall, 6) {
		r.pausedUntil = faultEnd + time.Second
	}
	if s.strikes(ShortOutage, 6) {
		r.line.cutUntil, r.line.oneWay = max(r.line.cutUntil, faultEnd), s.oneIn(2)
	}
	if s.strikes(LongOutage, 12) {
		r.line.cutUntil, r.line.oneWay, s.ledger.hadLongOutage = faultEnd+settleTimeout+2*time.Second, s.oneIn(2), true
	}
	if s.strikes(Crash, 6) {
		s.kill(&r.process)
		s.replicas[at] = s.boot(r.line)
	}
	s.sweepAsFirstRelease()
	s.actAsOperator()
}

// actAsOperator may edit keys by hand, repair one, change the config, or lift a freeze.
func (s *schedule) actAsOperator() {
	if s.strikes(FreezeByHand, 10) {
		gate := s.anyGate()
		s.ledger.allowFreeze(gate, freeze.Operator)
		s.ledger.byHand(keys.Freeze(gate), pick(s.scheduler, [][]byte{nil, []byte("stop"), []byte(`{"frozen":false}`)}))
	}
	for _, pool := range s.config.Pools {
		if s.ledger.drifted(pool.Name) && s.oneIn(4) && !s.memory.Full {
			s.repairOneKey(pool.Name)
		}
		if s.oneIn(8) && !s.memory.Full {
			s.clearQuarantined(pool.Name)
		}
	}
	if s.strikes(SlotByHand, 6) {
		s.editSlots()
	}
	if s.strikes(Reconfigure, 6) {
		s.reconfigure()
	}
	gate := s.anyGate()
	if s.ledger.closed(gate) && s.oneIn(3) && !s.memory.Full {
		s.must("unfreezing", s.operator().Unfreeze(gate))
	}
}

// anyGate draws a pool, or all pools.
func (s *schedule) anyGate() lease.PoolName { return pick(s.scheduler, s.gates()) }

func (s *schedule) gates() []lease.PoolName {
	gates := []lease.PoolName{keys.All}
	for _, pool := range s.config.Pools {
		gates = append(gates, pool.Name)
	}
	return gates
}

// restore puts the store back under replicas that have seen what it loses, and which have to notice.
// What was acknowledged is lost by then, so the schedule ends there.
func (s *schedule) restore() {
	lost := pick(s.scheduler, s.config.Pools).Name
	head := s.memory.Entry(keys.Head(lost)).Revision
	if head <= s.installed {
		return
	}
	s.stats.Faults[Restore]++
	s.ledger.restored = true
	bump := pick(s.scheduler, []int64{0, 1000})
	s.memory.Restore(s.installed+s.Int64N(head-s.installed), bump)
	if bump > 0 && s.oneIn(2) {
		s.freezeAsRestoreDoes()
	}
	s.logf("fault: the store is back at revision %d", s.memory.Revision())
	c := &client{schedule: s}
	info, err := c.send(c.newAsk(lost))
	if err == nil && info.State == lease.StateHeld {
		s.failf("lease %s was granted on a store that had gone back in time", info.ID)
	}
	s.sleep(3 * probeEvery)
	for _, pool := range s.config.Pools {
		if !s.ledger.closed(pool.Name) {
			s.failf("missed freeze: pool %s is open after the store went back in time", pool.Name)
		}
	}
}

// freezeAsRestoreDoes freezes every pool before any replica has seen the store, as the command restore does.
func (s *schedule) freezeAsRestoreDoes() {
	solo, err := NewSolo(s.memory, commit.Options{Replica: operatorName, Passive: true})
	s.must("loading the restored ledger", err)
	solo.stats = s.stats
	_, err = solo.Do(state.FreezeEachPool{Cause: freeze.Cause{Reason: freeze.Restored}})
	s.must("freezing the restored ledger", err)
	for _, pool := range s.config.Pools {
		if !s.ledger.closed(pool.Name) {
			s.failf("missed freeze: a restore left pool %s open", pool.Name)
		}
	}
}
