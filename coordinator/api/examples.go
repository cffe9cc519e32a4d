package api

import (
	"reflect"
	"time"

	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/internal/server/wire"
	"github.com/leasehold-dev/leasehold/lease"
)

// The examples that more than one part of the document has.
const (
	exampleLease     lease.ID           = "ci-q3k7mzt2x5a4nw6d"
	examplePool      lease.PoolName     = "ci"
	exampleTenant    lease.Tenant       = "acme"
	exampleWorkspace lease.Workspace    = "web"
	exampleWorker    lease.WorkerID     = "builder-7"
	exampleRun       lease.RunID        = "launch-41"
	exampleResource  lease.ResourceName = "pixel-3"
	// exampleToken has the form of a signed statement, and says nothing.
	exampleToken lease.Token = "eyJhbGciOiJFUzI1NiJ9.e30.c2lnbmF0dXJl"
)

// examples has one value for each of its types. Every field or body of that type shows it.
var examples = byType(
	exampleLease, examplePool, exampleTenant, exampleWorkspace, exampleWorker, exampleRun, exampleResource,
	lease.Platform("leasehold"), lease.Actor("ci-runner"), lease.Provider("aws"), lease.Runtime("python"), lease.Region("eu-west-1"),
	lease.Key("refs/heads/main"), lease.KeyID("3f9a1c0b7d2e4a68"), lease.SecretName("deploy-token"), lease.VolumeID("vol-0a1b2c3d"),
	lease.Provisioner("ec2"), lease.InstanceType("c7g.large"), lease.RunnerSetName("linux"), lease.RunnerLabel("ubuntu"),
	lease.Fence(1042), lease.Generation(3), lease.Duration(30*time.Second), time.Date(2026, time.March, 9, 14, 30, 0, 0, time.UTC),
	lease.Labels{"os": "android"}, lease.ResourceData{"serial": "R58M123"}, lease.TextValues(map[string]string{"branch": "main"}),

	lease.Request{Pool: examplePool, Job: "build-41", TTL: lease.Duration(time.Minute)},
	lease.Evidence{Receipt: exampleToken, WorkerProof: exampleToken},
	lease.Revocation{Note: "the branch was deleted", Grace: new(lease.Duration(10 * time.Second))},
	lease.BulkRevocation{Pool: examplePool, State: lease.StateQueued, DryRun: true},
	lease.Worker{Capacity: 4, Regions: []lease.Region{"eu-west-1"}, Labels: lease.Labels{"arch": "arm64"}},
	lease.Heartbeat{Health: lease.Healthy, QueueDepth: 2},
	wire.Release{Outcome: lease.Success},
	wire.Freeze{Reason: freeze.LifecycleFailure, Note: "the worker does not shut down"},
	wire.Deployed{Run: exampleRun, Worker: exampleWorker},
	wire.Take{Run: exampleRun},
	wire.ResourceNote{Note: "cracked screen"},
)

func byType(values ...any) map[reflect.Type]any {
	found := make(map[reflect.Type]any, len(values))
	for _, value := range values {
		found[reflect.TypeOf(value)] = value
	}
	return found
}

// examplesOf returns the examples of a type, or nil if it has none.
func examplesOf(t reflect.Type) []any {
	example, ok := examples[t]
	switch {
	case ok:
		return []any{example}
	case t.Kind() == reflect.Pointer:
		return examplesOf(t.Elem())
	case t.Kind() == reflect.Slice && examplesOf(t.Elem()) != nil:
		return []any{examplesOf(t.Elem())}
	}
	return nil
}
