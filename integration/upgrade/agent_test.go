package upgrade

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/lease"
)

// failingOver sends the heartbeats of an agent to one server until the first that waits, and then to another.
type failingOver struct {
	*client.Client
	next *client.Client
}

func (f *failingOver) AwaitWork(ctx context.Context, pool lease.PoolName, id lease.WorkerID, beat lease.Heartbeat, wait time.Duration) (lease.WorkerInfo, error) {
	if wait > 0 {
		f.Client = f.next
	}
	return f.Client.AwaitWork(ctx, pool, id, beat, wait)
}

func TestAnAgentSaysThatItsReplicaIsOfTheFirstRelease(t *testing.T) {
	s := newSite(t)
	apply(s.released, "pools: [{name: ci, slots: 2, reopen: release, placement: workers}]\n")
	released, current := s.connect(s.join(s.released, "released")), s.connect(s.join(s.current, "current"))
	agent := client.Agent{
		Pool: "ci", ID: "w1", Worker: lease.Worker{Capacity: 1},
		Work: func(context.Context, *client.Task) { t.Error("work was started") },
	}
	for when, registry := range map[string]client.Registry{"at the start": released, "after a failover": &failingOver{current, released}} {
		err := agent.Run(t.Context(), registry)
		require.ErrorContains(t, err, "runs the first release", when)
		require.Equal(t, lease.ReasonUpgradeRequired, lease.ReasonOf(err), when)
	}
}
