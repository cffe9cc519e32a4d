package state_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/ledger/record"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/internal/testing/sim"
	"github.com/leasehold-dev/leasehold/internal/util/environ"
	"github.com/leasehold-dev/leasehold/internal/util/parse"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// command returns the command for one line of a script. A lease's job and its secret are its name, unless
// job= or secret= says otherwise, and as=TENANT sends the command as that tenant's identity.
//
//	ask LEASE field=value…            with the fields of a request, and labels=KEY:VALUE. Its member in a pool is then LEASE.POOL
//	renew, cancel, recover LEASE
//	revoke LEASE grace= [note=]
//	release LEASE [outcome=]
//	retire LEASE [worker=]            with a receipt for the lease as it was last answered
//	fail LEASE [owed=true]            reports a lifecycle failure
//	clear LEASE [attest=]             for the lease as it was last answered
//	deployed LEASE run= [worker=]
//	take LEASE run=
//	run-refused, run-ended RUN
//	register WORKER field=value…      with the fields of a worker
//	heartbeat WORKER field=value…
//	deregister, drain, undrain WORKER
//	disable, enable RESOURCE [note=]
//	clean RESOURCE [id= failures=]    stores a cleaner, whose id is c1 by default
//	clean-renew RESOURCE [id=]
//	cleaned, clean-failed, clean-interrupted RESOURCE [id= note=]
//	freeze [note= reason=]
//	repair [attest=]
//	record KIND                       stores an event
func (s *script) command(verb string, args *arguments) state.Command {
	caller := args.caller()
	worker := func() state.WorkerTarget {
		return state.WorkerTarget{PoolName: s.pool(args), ID: lease.WorkerID(args.subject), Caller: caller}
	}
	switch verb {
	case "ask":
		return s.ask(args, caller)
	case "run-refused":
		return state.RunReport{PoolName: s.pool(args), Run: lease.RunID(args.subject), State: lease.RunRefused, Caller: caller}
	case "run-ended":
		return state.RunReport{PoolName: s.pool(args), Run: lease.RunID(args.subject), State: lease.RunEnded, Caller: caller}
	case "register":
		return &state.Register{WorkerTarget: worker(), Worker: takeRest[lease.Worker](args)}
	case "heartbeat":
		return state.Beat{WorkerTarget: worker(), Heartbeat: takeRest[lease.Heartbeat](args)}
	case "deregister":
		return state.Deregister{WorkerTarget: worker()}
	case "drain", "undrain":
		return state.Drain{WorkerTarget: worker(), Draining: verb == "drain"}
	case "disable", "enable", "clean", "clean-renew", "cleaned", "clean-failed", "clean-interrupted":
		return s.resourceCommand(verb, args, caller)
	case "freeze":
		reason := cmp.Or(freeze.Reason(args.take("reason")), freeze.Operator)
		return &state.Freeze{PoolName: s.pool(args), Cause: freeze.Cause{Reason: reason, Note: args.take("note")}, Caller: caller}
	case "repair":
		return state.Repair{PoolName: s.pool(args), By: "operator", Attestation: args.take("attest")}
	case "record":
		return &state.Record{PoolName: s.pool(args), Event: lease.Event{Kind: lease.EventKind(args.subject)}}
	default:
		return s.leaseCommand(verb, args, caller)
	}
}

func secretOf(args *arguments) lease.Digest {
	return lease.DigestOf([]byte(cmp.Or(args.take("secret"), args.subject)))
}

func (s *script) ask(args *arguments, caller lease.Caller) *state.Ask {
	pool, secret := s.pool(args), secretOf(args)
	labels, members := takeLabels(args), takeMembers(args)
	request := takeRest[lease.Request](args)
	request.Labels, request.With = labels, members
	request.Pool, request.Job = pool, cmp.Or(request.Job, args.subject)
	require.NoError(s.t, request.Validate())
	s.asks++
	return &state.Ask{ID: sim.LeaseID(pool, s.asks), Request: request, Secret: secret, Caller: caller}
}

// takeMembers reads with=POOL[:KEY=VALUE], or a list of those.
func takeMembers(args *arguments) (members []lease.Member) {
	for _, entry := range strings.Fields(strings.ReplaceAll(args.take("with"), ",", " ")) {
		pool, label, _ := strings.Cut(entry, ":")
		labels, err := parse.Labels("with", strings.Fields(label))
		require.NoError(args.t, err)
		members = append(members, lease.Member{Pool: lease.PoolName(pool), Labels: labels})
	}
	return members
}

func (s *script) leaseCommand(verb string, args *arguments, caller lease.Caller) state.Command {
	info := s.lease(args.subject)
	target := state.Target{ID: info.ID, Caller: caller}
	holder := state.Holder{Target: target, Secret: secretOf(args)}
	switch verb {
	case "renew":
		return state.Renew{Holder: holder}
	case "release":
		return state.Release{Holder: holder, Outcome: lease.Outcome(args.take("outcome"))}
	case "cancel":
		return state.Cancel{Holder: holder}
	case "revoke":
		notice := takeRest[record.Stop](args)
		notice.Reason = lease.ReasonRevoked
		return state.Revoke{Target: target, Notice: notice}
	case "recover":
		return state.Recover{Holder: holder}
	case "fail":
		return &state.Fail{Holder: holder, Reason: freeze.LifecycleFailure, Owed: args.take("owed") != ""}
	case "retire":
		claim, _ := info.Claim()
		receipt := verify.ReceiptFor(info, cmp.Or(lease.WorkerID(args.take("worker")), info.Worker, "vm"), time.Unix(1, 0))
		return &state.Retire{Holder: holder, Proof: state.ControllerProof(claim, lease.Evidence{}, receipt)}
	case "clear":
		return &state.Clear{Target: target, Seen: info, Attestation: args.take("attest")}
	case "deployed":
		return state.Deployed{Target: target, Run: lease.RunID(args.take("run")), Worker: lease.WorkerID(args.take("worker"))}
	case "take":
		return state.Take{Target: target, Run: lease.RunID(args.take("run"))}
	default:
		s.t.Fatalf("unknown command %q", verb)
		return nil
	}
}

func describeAnswer(result state.Result, err error) string {
	if refusal, ok := errors.AsType[*lease.Error](err); ok {
		return fmt.Sprintf("refused, %s: %s", refusal.Reason, refusal.Message)
	}
	text := "ok"
	switch {
	case err != nil:
		text = "error: " + err.Error()
	case result.Lease != nil:
		text = describeLease(*result.Lease)
	case result.Worker != nil:
		w := result.Worker
		text = join(string(w.Health), fmt.Sprintf("%d of %d used", w.Used, w.Capacity), labelled("circuit", w.Circuit), flag("draining", w.Draining))
	case result.Resource != nil:
		text = describeResource(*result.Resource)
	case result.Clean != nil:
		text = fmt.Sprintf("run %v with %v", result.Clean.Command, environ.OfResource("", result.Clean.Resource))
	case result.Run != nil:
		text = join(string(result.Run.State), labelled("of", result.Run.Lease))
	}
	return join(text, flag("repeated", result.Repeated))
}

func describeLease(info lease.Info) string {
	parts := []string{string(info.State)}
	if info.Reason != lease.ReasonAdmitted {
		parts[0] += " (" + string(info.Reason) + ")"
	}
	if info.Slot != nil && info.State != lease.StateEnded {
		parts = append(parts, fmt.Sprintf("slot %d, generation %d, fence %d", *info.Slot, *info.Generation, info.Fence))
	}
	if info.Resource != nil {
		parts = append(parts, fmt.Sprintf("resource %s %v", info.Resource.Name, info.Resource.Data))
	}
	if info.Reason == lease.ReasonNoResource && info.Evicting == nil {
		parts = append(parts, fmt.Sprintf("%q", info.Message))
	}
	if info.WorkerState.OfRegistered() && info.WorkerState != lease.WorkerUp {
		parts = append(parts, "worker "+string(info.WorkerState))
	}
	if info.Stop != nil && info.State != lease.StateEnded {
		parts = append(parts, "stop in "+info.Stop.In.String())
	}
	if info.WaitsFor != "" {
		parts = append(parts, fmt.Sprintf("%q", info.Message))
	}
	for _, member := range info.With {
		member.WaitsFor = ""
		parts = append(parts, fmt.Sprintf("with {%s: %s}", member.ID, describeLease(member)))
	}
	if info.Evicting != nil {
		parts = append(parts, fmt.Sprintf("%q", info.Message), labelled("victims", words(info.Evicting.Victims...)), flag("more", info.Evicting.More))
	}
	return join(append(parts,
		labelled("position", info.Position), labelled("on", info.Worker), labelled("run", words(info.Run, lease.RunID(info.RunState))),
		labelled("failed launches", info.FailedLaunches), labelled("residency", words(info.Residency...)))...)
}

// join puts commas between the parts that are not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// labelled returns a label and its value, or nothing if the value is zero.
func labelled[T comparable](label string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf("%s %v", label, value)
}

func flag(name string, set bool) string {
	if !set {
		return ""
	}
	return name
}

// words puts spaces between the values that are not empty.
func words[T ~string](values ...T) string {
	var all []string
	for _, value := range values {
		if value != "" {
			all = append(all, string(value))
		}
	}
	return strings.Join(all, " ")
}
