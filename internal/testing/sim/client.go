package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

const (
	ttl = 2 * time.Second
	// maxSends is how often a client sends one request, to any replica.
	maxSends = 3
)

var tenants = []lease.Tenant{"a", "b"}

// client does one job after another. During the fault phase it also dies, gives up, replays and freezes.
type client struct{ *schedule }

func (c *client) send(command state.Command) (info lease.Info, err error) {
	for range maxSends {
		ask, ok := command.(*state.Ask)
		if ok {
			// A replica gives each ask a new id, a resend too.
			command = &state.Ask{ID: LeaseID(ask.Pool(), c.serial()), Request: ask.Request, Secret: ask.Secret, Listener: ask.Listener}
		}
		r := pick(c.scheduler, c.replicas)
		q := r.submit(command)
		if c.wait(ttl/4, func() bool { return q.judged || r.dead }); !q.judged {
			err = commit.Unreachable(errTimeout)
			continue
		}
		if err = q.Err; q.Result.Lease != nil {
			info = *q.Result.Lease
		}
		// One answer in a while is lost on its way to the client.
		if !errors.Is(err, lease.ErrUnavailable) && !c.strikes(LostReply, 10) {
			break
		}
		c.sleep(c.between(0, 100*time.Millisecond))
	}
	return info, err
}

func (c *client) newSecret() lease.Digest { return lease.DigestOf(fmt.Append(nil, c.serial())) }

func (c *client) newAsk(pool lease.PoolName) *state.Ask {
	request := lease.Request{Pool: pool, Job: fmt.Sprint("job-", c.serial()), Tenant: pick(c.scheduler, tenants), Priority: c.IntN(2)}
	return &state.Ask{Request: request, Secret: c.newSecret()}
}

// randomAsk may repeat an earlier job or plan, want several units, or refuse to wait.
func (c *client) randomAsk() *state.Ask {
	ask := c.newAsk(pick(c.scheduler, c.holderPools()).Name)
	request := &ask.Request
	if c.oneIn(4) {
		request.Plan = "plan-of-" + request.Job
	}
	if len(c.asked) > 0 && c.oneIn(4) {
		earlier := pick(c.scheduler, c.asked)
		request.Pool, request.Tenant = earlier.Pool, earlier.Tenant
		if earlier.Plan != "" && c.oneIn(2) {
			request.Plan = earlier.Plan
		} else {
			request.Job = earlier.Job
		}
	}
	if c.oneIn(8) {
		request.Units = 2
	}
	request.Preemptible = c.ledger.preemptionOf(request.Pool).Enabled() && c.oneIn(2)
	if c.oneIn(4) {
		request.Queue = new(false)
	}
	c.drawSelectors(request)
	c.drawMembers(request)
	c.chooseDevice(request)
	c.asked = append(c.asked, *request)
	return ask
}

func (c *client) run() {
	for c.sleep(c.between(0, 300*time.Millisecond)); c.injecting; c.sleep(c.between(0, 900*time.Millisecond)) {
		lapsed := c.ledger.in(lease.StateLapsed)
		if len(lapsed) > 0 && c.oneIn(2) {
			holder := state.Holder{Target: state.Target{ID: pick(c.scheduler, lapsed)}, Secret: c.newSecret()}
			info, err := c.send(state.Recover{Holder: holder})
			if err == nil {
				_ = c.giveBack(info, holder)
			}
		} else if c.strikes(AskedFreeze, 8) {
			gate := c.anyGate()
			c.ledger.allowFreeze(gate, freeze.Operator)
			_, _ = c.send(&state.Freeze{PoolName: gate, Cause: freeze.Cause{Reason: freeze.Operator, Note: fmt.Sprint("note ", c.serial())}})
		} else if c.oneIn(30) {
			_, _ = c.send(&state.Record{PoolName: proofPool, Event: lease.Event{Kind: lease.EventDenied, Reason: lease.ReasonNoGrant}})
		} else if c.sweeps() && c.oneIn(4) {
			c.renewEnded()
		} else {
			c.job(c.randomAsk())
		}
	}
}

func (c *client) job(ask *state.Ask) {
	info, err := c.send(ask)
	holder := state.Holder{Target: state.Target{ID: info.ID}, Secret: ask.Secret}
	c.holders = append(c.holders, holder)
	for renewals := c.IntN(2); err == nil && c.injecting && (renewals > 0 || info.State.Waits() && !c.oneIn(4)); renewals-- {
		if c.oneIn(12) {
			// It stalls for about its ttl, so that its renewal races its expiry.
			c.sleep(ttl - 10*time.Millisecond)
			c.sleep(c.between(0, 30*time.Millisecond))
		} else {
			c.sleep(c.between(0, ttl/3))
		}
		c.freezeUnderOffer(holder.ID)
		info, err = c.send(state.Renew{Holder: holder})
	}
	if err == nil && info.State == lease.StateHeld && c.oneIn(2) {
		c.launch(info)
		// A receipt has to name the run, and the client may have missed the answer that did.
		info, err = c.send(state.Renew{Holder: holder})
	}
	if err == nil && info.Stop != nil && c.oneIn(2) {
		c.ignoreNotice(holder)
	}
	c.sleep(c.between(0, ttl/5))
	switch {
	case err != nil, c.oneIn(8):
	case info.State == lease.StateHeld && c.endsInFailure(info):
		c.reportFailure(info, holder)
	default:
		_ = c.giveBack(info, holder)
	}
}

// plainJob waits for as long as it takes, and nothing but an eviction may go wrong for it.
func (c *client) plainJob(pool lease.PoolName, with ...lease.Member) {
	ask := c.newAsk(pool)
	ask.Request.With = with
	info, err := c.send(ask)
	holder := state.Holder{Target: state.Target{ID: info.ID}, Secret: ask.Secret}
	for err == nil && info.State.Waits() {
		c.sleep(ttl / 3)
		info, err = c.send(state.Renew{Holder: holder})
	}
	switch {
	case err == nil:
		c.sleep(50 * time.Millisecond)
		err = c.giveBack(info, holder)
	case c.ledger.wasEvicted(holder.ID):
		// In a release pool it can be granted and evicted between two renewals.
		_, err = c.send(state.Release{Holder: holder})
	}
	c.must("a job after healing", err)
}

func (c *client) giveBack(info lease.Info, holder state.Holder) error {
	if err := c.retireMembers(info, holder); err != nil {
		return err
	}
	if info.Reopen == lease.ReopenRelease || info.State.Waits() {
		outcome := lease.Success
		if c.injecting && c.oneIn(4) {
			outcome = lease.Failure
		}
		_, err := c.send(state.Release{Holder: holder, Outcome: outcome})
		return err
	}
	worker := cmp.Or(info.Worker, "worker")
	receipt := verify.ReceiptFor(info, worker, epoch)
	claim, _ := info.Claim()
	var evidence lease.Evidence
	var first, second error
	evidence.Receipt, first = verify.SignReceipt(context.Background(), receiptKey, receipt)
	evidence.WorkerProof, second = verify.SignWorkerProof(context.Background(), witnessKey, verify.WorkerProofFor(info, worker, epoch))
	c.must("signing", errors.Join(first, second))
	_, err := c.send(&state.Retire{Holder: holder, Proof: state.ControllerProof(claim, evidence, receipt)})
	return err
}

// worker keeps one worker registered during the fault phase, but is sometimes late with a heartbeat.
func (c *client) worker(id lease.WorkerID) {
	c.register(id)
	for c.wait(c.between(ttl/2, 2*ttl), func() bool { return !c.injecting }); c.injecting; c.sleep(c.between(ttl/2, 2*ttl)) {
		if _, err := c.send(state.Beat{WorkerTarget: state.WorkerTarget{PoolName: placedPool, ID: id}}); errors.Is(err, lease.ErrNotFound) {
			c.register(id)
		}
	}
}

func (c *client) register(id lease.WorkerID) {
	_, _ = c.send(&state.Register{WorkerTarget: state.WorkerTarget{PoolName: placedPool, ID: id}, Worker: lease.Worker{Capacity: 1 + c.IntN(2)}})
}
